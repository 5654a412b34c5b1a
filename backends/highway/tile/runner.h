#ifndef THUNKRT_BACKENDS_HIGHWAY_TILE_RUNNER_H_
#define THUNKRT_BACKENDS_HIGHWAY_TILE_RUNNER_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "absl/functional/function_ref.h"
#include "backends/highway/tile/plan.h"

namespace thunkrt::tile {

// Calls a function for each number below a count, perhaps on several threads,
// and gives it aligned scratch of its own.
using ParallelFor = absl::FunctionRef<void(
    int64_t, absl::FunctionRef<void(int64_t, std::byte*)>)>;

// The slots of the operands within a plan's scratch.
inline Slot* OperandSlots(std::byte* scratch) {
  return reinterpret_cast<Slot*>(scratch) + kFirstOperandSlot;
}

int64_t CountTiles(const std::vector<Loop>& loops);

// Walks a plan's loops on one thread.
class Runner {
 public:
  // `scratch` has its operands' slots filled. `rows` and `columns` stand for
  // the plan's own, and are not 0.
  Runner(const Plan& plan, std::byte* scratch, int64_t rows, int64_t columns)
      : plan_(plan), rows_(rows), columns_(columns) {
    Bind(scratch);
    extents_[kUniform] = {1, 1};
    SetTile(std::min(rows, plan.tile_rows),
            std::min(columns, plan.tile_columns));
  }

  void RunAll() {
    if (plan_.kept.empty() && plan_.reduced.empty())
      return RunTile(plan_.passes.front());
    RunBlocks({});
  }
  // Runs part `task` of the blocks.
  void RunShare(int64_t task, int64_t num_tasks);
  // Runs every block, with the tiles of each pass shared among tasks. Each has
  // the plan's scratch to itself within `task_scratch`.
  void RunSplittingRows(int64_t num_tasks, std::byte* task_scratch,
                        ParallelFor parallel_for);

 private:
  struct Extent {
    int64_t rows;
    int64_t columns;
  };
  // Tiles in the order of their loops.
  struct Range {
    int64_t first = 0;
    int64_t count = std::numeric_limits<int64_t>::max();
  };

  static Range Share(const std::vector<Loop>& loops, int64_t task,
                     int64_t num_tasks);

  void Bind(std::byte* scratch) {
    slots_ = reinterpret_cast<Slot*>(scratch);
    slots_[kRegisterSlot] = reinterpret_cast<Slot>(scratch + plan_.slot_bytes);
    slots_[kConstantSlot] = reinterpret_cast<Slot>(plan_.constants.data());
  }
  void SetTile(int64_t rows, int64_t columns) {
    extents_[kPerRow] = {1, rows};
    extents_[kPerColumn] = {1, columns};
    extents_[kFull] = {rows, columns};
    extents_[kFlat] = {1, (rows - 1) * plan_.pitch + columns};
  }
  void Run(const Steps& steps) const {
    const Slot* const slots = slots_;
    for (const Step& step : steps) {
      const Extent& extent = extents_[step.extent];
      step.run(step, slots, extent.rows, extent.columns);
    }
  }
  void RunTile(const Pass& pass) const {
    const bool whole = (extents_[kFull].columns & (plan_.granule - 1)) == 0;
    Run(whole ? pass.whole : pass.ragged);
  }

  int64_t SizeOf(const Loop& loop) const;
  void Move(const Loop& loop, int64_t& position, int64_t destination);
  template <typename Body>
  void ForEachTile(const std::vector<Loop>& loops, Range range, Body body);
  void RunPass(const Pass& pass, Range range);
  void RunBlocks(Range range);

  const Plan& plan_;
  int64_t rows_;
  int64_t columns_;
  Slot* slots_;
  std::array<Extent, kNumExtents> extents_;
};

}  // namespace thunkrt::tile

#endif  // THUNKRT_BACKENDS_HIGHWAY_TILE_RUNNER_H_
