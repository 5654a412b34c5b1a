#include "backends/highway/fused_loop.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

#include "base/status.h"

namespace thunkrt {
namespace {

constexpr double kCyclesPerRun = 15;

// Splitting rows makes tasks meet after every pass, so it takes this many tiles
// for each, and is chosen only if whole blocks are too few to share.
constexpr int64_t kLeastTilesPerSplit = 32;

// Returns the bytes that the array takes.
double AddOperand(const LoopAccess& access, std::vector<tile::Loop>& loops,
                  tile::LoopNest& nest) {
  nest.operands.push_back({access.type, access.reduced, access.alias});
  double bytes = ByteWidth(access.type);
  for (size_t i = 0; i < loops.size(); ++i) {
    const bool moves = loops[i].size > 1 && access.strides[i] != 0;
    loops[i].strides.push_back(
        moves ? access.strides[i] * ByteWidth(access.type) : 0);
    if (moves) bytes *= loops[i].size;
  }
  return bytes;
}

// An iota is an operand whose address is its value.
void AddIotas(Expression& expression, std::vector<tile::Loop>& loops,
              tile::LoopNest& nest) {
  std::vector<int32_t> operands(loops.size(), -1);
  for (Term& term : expression.terms) {
    if (term.op != ScalarOp::kIota) continue;
    int32_t& operand = operands[term.index];
    if (operand < 0) {
      operand = static_cast<int32_t>(nest.operands.size());
      nest.operands.emplace_back();
      for (tile::Loop& loop : loops) loop.strides.push_back(0);
      loops[term.index].strides.back() = 1;
    }
    term.index = operand;
  }
}

}  // namespace

absl::StatusOr<FusedLoop> FusedLoop::Compile(
    const ThunkSettings& settings, Expression expression, DimsView dims,
    int row_rank, absl::Span<const LoopAccess> inputs,
    absl::Span<const LoopAccess> outputs) {
  const bool reduces =
      std::ranges::any_of(outputs, &LoopAccess::reduced) ||
      std::ranges::any_of(expression.terms, IsRowReduction, &Term::op);
  const size_t num_arrays = inputs.size() + outputs.size();
  std::vector<tile::Loop> loops;
  loops.reserve(dims.size() + 3);  // The row's, and two that ArrangeLoops adds.
  for (size_t i = 0; i < dims.size(); ++i) {
    loops.push_back({dims[i], reduces && i + row_rank >= dims.size()});
    loops.back().strides.reserve(num_arrays);
  }
  tile::LoopNest nest{.settings = settings,
                      .num_inputs = static_cast<int>(inputs.size()),
                      .num_outputs = static_cast<int>(outputs.size())};
  nest.operands.reserve(num_arrays);
  double bytes = 0;
  for (const LoopAccess& input : inputs)
    bytes += AddOperand(input, loops, nest);
  for (const LoopAccess& output : outputs)
    bytes += AddOperand(output, loops, nest);
  AddIotas(expression, loops, nest);
  if (reduces)
    loops.push_back({.reduces = true});  // The row may have no dimensions.
  const int64_t num_steps =
      1 + std::ranges::count_if(expression.terms, [](const Term& term) {
        return Arity(term.op) > 0;
      });
  tile::ArrangeLoops(std::move(loops), num_steps, nest);

  FusedLoop loop;
  ASSIGN_OR_RETURN(loop.plan_, tile::MakePlan(expression, std::move(nest)));
  loop.num_arrays_ = static_cast<int64_t>(num_arrays);
  const Costs& costs = settings.target->costs;
  const double cycles = kCyclesPerRun + loop.plan_.cycles_per_tile *
                                            CountTiles(loop.plan_.kept) *
                                            CountTiles(loop.plan_.reduced);
  loop.nanoseconds_ = cycles * costs.cycle + bytes * costs.overlapped_byte;
  return loop;
}

int64_t FusedLoop::max_tasks() const {
  return std::max(CountTiles(plan_.kept),
                  CountTiles(plan_.reduced) / kLeastTilesPerSplit);
}

void FusedLoop::SetNumTasks(int64_t num_tasks) {
  num_tasks_ = std::clamp<int64_t>(num_tasks, 1, max_tasks());
  splits_rows_ = num_tasks_ > CountTiles(plan_.kept);
}

int64_t FusedLoop::shared_scratch_bytes() const {
  if (num_tasks_ == 1) return 0;
  return splits_rows_ ? (1 + num_tasks_) * plan_.scratch_bytes
                      : plan_.slot_bytes;
}

void FusedLoop::RunTasks(std::byte* shared_scratch,
                         tile::ParallelFor parallel_for) const {
  if (splits_rows_) {
    tile::Runner(plan_, shared_scratch, plan_.rows, plan_.columns)
        .RunSplittingRows(num_tasks_, shared_scratch + plan_.scratch_bytes,
                          parallel_for);
    return;
  }
  parallel_for(num_tasks_, [&](int64_t task, std::byte* scratch) {
    std::memcpy(scratch, shared_scratch, plan_.slot_bytes);
    tile::Runner(plan_, scratch, plan_.rows, plan_.columns)
        .RunShare(task, num_tasks_);
  });
}

}  // namespace thunkrt
