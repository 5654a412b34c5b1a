#include "thunks/elementwise/fusion_thunk.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "absl/memory/memory.h"
#include "base/broadcast.h"
#include "base/status.h"
#include "thunks/checks.h"
#include "thunks/create_thunk.h"
#include "thunks/work_split.h"

namespace thunkrt {
namespace {

int FirstRowDimension(const spec::Fusion& spec) {
  return static_cast<int>(spec.dims.size()) - spec.row_rank;
}

// The dimensions of an output that has one element for each row.
Dims ReducedDims(const spec::Fusion& spec) {
  Dims dims = spec.dims;
  std::fill(dims.begin() + FirstRowDimension(spec), dims.end(), 1);
  return dims;
}

absl::Status CheckExpression(const ThunkInfo& info, const spec::Fusion& spec) {
  RETURN_IF_ERROR(ValidateShape({ElementType::kPred, spec.dims}));
  const int rank = static_cast<int>(spec.dims.size());
  if (spec.row_rank < 0 || spec.row_rank > rank) {
    return InvalidArgument("a row of ", spec.row_rank,
                           " dimensions does not fit ",
                           DimsToString(spec.dims));
  }
  std::vector<ElementType> types;
  types.reserve(info.inputs.size());
  for (const Operand& input : info.inputs) types.push_back(input.shape.type);
  RETURN_IF_ERROR(spec.expression.Validate(types, rank));
  return ExpectCounts(info, info.inputs.size(), spec.expression.results.size());
}

// For each input, the output that has the same elements, or -1.
std::vector<int> FindAliases(const ThunkInfo& info) {
  std::map<std::pair<int32_t, int64_t>, int> by_address;
  for (int i = 0; i < std::ssize(info.outputs); ++i) {
    const Operand& output = info.outputs[i];
    if (output.shape.num_elements() > 0)
      by_address[{output.allocation, output.offset}] = i;
  }
  std::vector<int> aliases;
  aliases.reserve(info.inputs.size());
  for (const Operand& input : info.inputs) {
    const auto found = by_address.find({input.allocation, input.offset});
    const bool same = found != by_address.end() &&
                      info.outputs[found->second].SameElementsAs(input);
    aliases.push_back(same ? found->second : -1);
  }
  return aliases;
}

absl::StatusOr<std::vector<LoopAccess>> InputAccesses(
    const ThunkInfo& info, const spec::Fusion& spec) {
  const std::vector<int> aliases = FindAliases(info);
  std::vector<LoopAccess> accesses;
  for (const Operand& input : info.inputs) {
    absl::StatusOr<Dims> strides =
        BroadcastStrides(input.shape.dims, input.strides, spec.dims);
    if (!strides.ok())
      return Annotate(strides.status(),
                      absl::StrCat("input ", accesses.size()));
    accesses.push_back({.type = input.shape.type,
                        .strides = *std::move(strides),
                        .alias = aliases[accesses.size()]});
  }
  return accesses;
}

absl::StatusOr<std::vector<LoopAccess>> OutputAccesses(
    const ThunkInfo& info, const spec::Fusion& spec,
    const std::vector<LoopAccess>& inputs) {
  const int first = FirstRowDimension(spec);
  std::vector<bool> input_varies;
  for (size_t i = 0; i < inputs.size(); ++i) {
    bool varies = info.inputs[i].shape.num_elements() == 0;
    for (size_t d = first; d < spec.dims.size(); ++d) {
      varies = varies || (spec.dims[d] != 1 && inputs[i].strides[d] != 0);
    }
    input_varies.push_back(varies);
  }
  const std::vector<bool> varies =
      VariesAlongRow(spec.expression, input_varies, first);

  std::vector<LoopAccess> accesses;
  for (int i = 0; i < std::ssize(info.outputs); ++i) {
    const Operand& output = info.outputs[i];
    const int32_t result = spec.expression.results[i];
    const Shape full{spec.expression.terms[result].type, spec.dims};
    const bool reduced = output.shape != full;
    if (reduced && output.shape != Shape{full.type, ReducedDims(spec)}) {
      return InvalidArgument("output ", i, " is ", output.shape.ToString(),
                             ", but its result is ", full.ToString());
    }
    if (reduced && varies[result] && output.shape.num_elements() > 0) {
      return InvalidArgument("output ", i,
                             " has one element for each row, but its result "
                             "changes along the row");
    }

    accesses.push_back({full.type, output.strides, reduced});
    if (reduced)
      std::fill_n(accesses.back().strides.begin() + first, spec.row_rank, 0);
  }
  for (const LoopAccess& input : inputs) {
    if (input.alias >= 0) accesses[input.alias].alias = input.alias;
  }
  return accesses;
}

// Leaves a fusion that gives what an empty row reduces to.
void DropEmptyRow(spec::Fusion& spec) {
  spec.dims = ReducedDims(spec);
  for (Term& term : spec.expression.terms) {
    if (!IsRowReduction(term.op)) continue;
    term = {.type = term.type,
            .constant = IdentityOf(CombinerOf(term.op), term.type)};
  }
}

}  // namespace

absl::StatusOr<ThunkPtr> FusionThunk::Create(ThunkInfo info,
                                             const spec::Fusion& spec) {
  RETURN_IF_ERROR(CheckExpression(info, spec));
  ASSIGN_OR_RETURN(const std::vector<LoopAccess> inputs,
                   InputAccesses(info, spec));
  ASSIGN_OR_RETURN(const std::vector<LoopAccess> all_outputs,
                   OutputAccesses(info, spec, inputs));
  RETURN_IF_ERROR(ExpectNoOverlap(info, /*first_in_place=*/0));

  spec::Fusion work{spec.dims, spec.row_rank, {spec.expression.terms, {}}};
  std::vector<size_t> written;
  std::vector<LoopAccess> outputs;
  for (size_t i = 0; i < info.outputs.size(); ++i) {
    if (info.outputs[i].shape.num_elements() == 0) continue;
    written.push_back(i);
    outputs.push_back(all_outputs[i]);
    work.expression.results.push_back(spec.expression.results[i]);
  }
  std::optional<FusedLoop> loop;
  if (!written.empty()) {
    if (Product(work.dims) == 0) DropEmptyRow(work);
    ASSIGN_OR_RETURN(loop,
                     FusedLoop::Compile(std::move(work.expression), work.dims,
                                        work.row_rank, inputs, outputs));
  }
  const double operations = std::ranges::count_if(
      spec.expression.terms,
      [](const Term& term) { return Arity(term.op) > 0; });
  return absl::WrapUnique(new FusionThunk(std::move(info), written,
                                          std::move(loop),
                                          operations * Product(spec.dims)));
}

FusionThunk::FusionThunk(ThunkInfo info, const std::vector<size_t>& written,
                         std::optional<FusedLoop> loop, double flops)
    : Thunk(std::move(info)), loop_(std::move(loop)), flops_(flops) {
  const auto add = [&](const Operand& operand) {
    addresses_.push_back(
        {operand.allocation, operand.offset,
         operand.dynamic_offsets.empty() ? nullptr : &operand});
  };
  for (const Operand& input : inputs()) add(input);
  for (const size_t output : written) add(outputs()[output]);
}

ThunkCost FusionThunk::cost() const {
  if (!loop_) return {};
  return WorkSplit::Cost({.flops = flops_, .bytes = Thunk::cost().bytes},
                         loop_->max_tasks(), loop_->nanoseconds());
}

absl::Status FusionThunk::Prepare(const PrepareParams& params) {
  set_implementation("highway:tiles");
  if (!loop_) return absl::OkStatus();
  loop_->SetNumTasks(
      WorkSplit(loop_->max_tasks(), loop_->nanoseconds(), params.num_threads())
          .tasks());
  set_scratch_bytes(loop_->shared_scratch_bytes());
  set_task_scratch_bytes(loop_->task_scratch_bytes());
  return absl::OkStatus();
}

absl::Status FusionThunk::Execute(const ExecuteParams& params) const {
  if (loop_) {
    const auto address = [&](int64_t i) {
      const auto& [allocation, offset, dynamic] = addresses_[i];
      return dynamic != nullptr ? params.Data(*dynamic)
                                : params.allocations[allocation] + offset;
    };
    loop_->Run(
        address, params.scratch, params.task_scratch,
        [&](int64_t count, auto body) { params.ParallelFor(count, body); });
  }
  return absl::OkStatus();
}

absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const spec::Fusion& spec) {
  return FusionThunk::Create(std::move(info), spec);
}

}  // namespace thunkrt
