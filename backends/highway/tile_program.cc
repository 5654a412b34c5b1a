#include "backends/highway/tile_program.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "backends/highway/fused_loop.h"
#include "backends/highway/tile/plan.h"
#include "backends/highway/tile/runner.h"
#include "base/status.h"
#include "runtime/plan_memo.h"

namespace thunkrt {
namespace {

// More rows than a tile has, so that the plan keeps a loop over them.
constexpr int64_t kManyRows = int64_t{1} << 30;

// Row strides say nothing, since a run may have one row.
bool MayAlias(const BlockAccess& a, const BlockAccess& b) {
  return ByteWidth(a.type) == ByteWidth(b.type) &&
         a.column_stride == b.column_stride;
}

// The first output that may share elements with `access`, or -1.
int AliasOf(const BlockAccess& access, absl::Span<const BlockAccess> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (MayAlias(access, outputs[i])) return static_cast<int>(i);
  }
  return -1;
}

}  // namespace

struct TileProgram::Plan : tile::Plan {
  int num_inputs = 0;
  int num_outputs = 0;
};

absl::StatusOr<TileProgram> TileProgram::Compile(
    const ThunkSettings& settings, const Expression& expression,
    absl::Span<const BlockAccess> inputs, absl::Span<const BlockAccess> outputs,
    int64_t columns) {
  if (settings.memo == nullptr)
    return CompileAnew(settings, expression, inputs, outputs, columns);
  Dims key;
  key.reserve(2 + 3 * (inputs.size() + outputs.size()));
  key.assign({columns, std::ssize(inputs)});
  for (const auto accesses : {inputs, outputs}) {
    for (const auto& [type, row_stride, column_stride] : accesses) {
      key.insert(key.end(),
                 {static_cast<int64_t>(type), row_stride, column_stride});
    }
  }
  TileProgram program;
  program.plan_ = settings.memo->Find<Plan>(expression, key);
  if (program.plan_ != nullptr) return program;
  ASSIGN_OR_RETURN(program,
                   CompileAnew(settings, expression, inputs, outputs, columns));
  settings.memo->Keep(expression, std::move(key), program.plan_);
  return program;
}

absl::StatusOr<TileProgram> TileProgram::CompileAnew(
    const ThunkSettings& settings, const Expression& expression,
    absl::Span<const BlockAccess> inputs, absl::Span<const BlockAccess> outputs,
    int64_t columns) {
  tile::LoopNest nest{
      .settings = settings,
      .num_inputs = static_cast<int>(inputs.size()),
      .num_outputs = static_cast<int>(outputs.size()),
      .rows = {.size = kManyRows},
      .columns = {.size = std::max<int64_t>(columns, 1),
                  .reduces = std::ranges::any_of(expression.terms,
                                                 IsRowReduction, &Term::op)},
      .sizes_are_fixed = false};
  const auto add = [&](const BlockAccess& access, bool reduced) {
    nest.operands.push_back({access.type, reduced, AliasOf(access, outputs)});
    nest.rows.strides.push_back(access.row_stride * ByteWidth(access.type));
    nest.columns.strides.push_back(access.column_stride *
                                   ByteWidth(access.type));
  };
  std::vector<bool> input_varies;
  for (const BlockAccess& input : inputs) {
    add(input, /*reduced=*/false);
    input_varies.push_back(input.column_stride != 0);
  }
  const std::vector<bool> varies = VariesAlongRow(expression, input_varies, 0);
  for (size_t i = 0; i < outputs.size(); ++i) {
    add(outputs[i], nest.reduces() && outputs[i].column_stride == 0 &&
                        !varies[expression.results[i]]);
  }

  ASSIGN_OR_RETURN(tile::Plan plan,
                   tile::MakePlan(expression, std::move(nest)));
  TileProgram program;
  program.plan_ = std::make_shared<const Plan>(
      Plan{std::move(plan), static_cast<int>(inputs.size()),
           static_cast<int>(outputs.size())});
  return program;
}

int64_t TileProgram::scratch_bytes() const { return plan_->scratch_bytes; }

void TileProgram::Run(const std::byte* const* inputs, std::byte* const* outputs,
                      int64_t rows, int64_t columns, std::byte* scratch) const {
  if (rows == 0 || columns == 0) return;
  tile::Slot* slot = tile::OperandSlots(scratch);
  for (int i = 0; i < plan_->num_inputs; ++i)
    *slot++ = reinterpret_cast<tile::Slot>(inputs[i]);
  for (int i = 0; i < plan_->num_outputs; ++i)
    *slot++ = reinterpret_cast<tile::Slot>(outputs[i]);
  tile::Runner(*plan_, scratch, rows, columns).RunAll();
}

}  // namespace thunkrt
