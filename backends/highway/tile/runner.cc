#include "backends/highway/tile/runner.h"

#include <cstring>

#include "base/axes.h"

namespace thunkrt::tile {

int64_t CountTiles(const std::vector<Loop>& loops) {
  int64_t count = 1;
  for (const Loop& loop : loops) count *= CeilDiv(loop.size, loop.tile_size);
  return count;
}

Runner::Range Runner::Share(const std::vector<Loop>& loops, int64_t task,
                            int64_t num_tasks) {
  const int64_t tiles = CountTiles(loops);
  const int64_t first = PartBegin(tiles, num_tasks, task);
  return {first, PartBegin(tiles, num_tasks, task + 1) - first};
}

inline int64_t Runner::SizeOf(const Loop& loop) const {
  if (loop.axis == kUniform) return loop.size;
  return loop.axis == kPerRow ? rows_ : columns_;
}

inline void Runner::Move(const Loop& loop, int64_t& position,
                         int64_t destination) {
  const Slot distance = destination - position;
  if (distance == 0) return;
  position = destination;
  Slot* slot = slots_ + kFirstOperandSlot;
  for (const int64_t stride : loop.strides) *slot++ += distance * stride;
  const int64_t size = std::min(loop.tile_size, SizeOf(loop) - destination);
  const auto [rows, columns] = extents_[kFull];
  if (loop.axis == kPerRow && size != rows) SetTile(size, columns);
  if (loop.axis == kPerColumn && size != columns) SetTile(rows, size);
}

// Starts from the first tile of `loops`, and returns there.
template <typename Body>
void Runner::ForEachTile(const std::vector<Loop>& loops, Range range,
                         Body body) {
  const int last = static_cast<int>(loops.size()) - 1;
  int64_t positions[kMaxRank];
  for (int i = last; i >= 0; --i) {
    positions[i] = 0;
    if (range.first == 0) continue;
    const int64_t tiles = CeilDiv(loops[i].size, loops[i].tile_size);
    Move(loops[i], positions[i], range.first % tiles * loops[i].tile_size);
    range.first /= tiles;
  }
  for (; range.count > 0; --range.count) {
    body();
    int i = last;
    for (; i >= 0 && positions[i] + loops[i].tile_size >= SizeOf(loops[i]);
         --i) {
      Move(loops[i], positions[i], 0);
    }
    if (i < 0) return;
    Move(loops[i], positions[i], positions[i] + loops[i].tile_size);
  }
  for (int i = last; i >= 0; --i) Move(loops[i], positions[i], 0);
}

void Runner::RunPass(const Pass& pass, Range range) {
  ForEachTile(plan_.reduced, range, [&] { RunTile(pass); });
}

void Runner::RunBlocks(Range range) {
  Run(plan_.setup);
  if (plan_.reduced.empty()) {
    return ForEachTile(plan_.kept, range,
                       [&] { RunTile(plan_.passes.front()); });
  }
  ForEachTile(plan_.kept, range, [&] {
    for (const Pass& pass : plan_.passes) {
      Run(pass.start);
      RunPass(pass, {});
    }
    Run(plan_.finish);
  });
}

void Runner::RunShare(int64_t task, int64_t num_tasks) {
  RunBlocks(Share(plan_.kept, task, num_tasks));
}

void Runner::RunSplittingRows(int64_t num_tasks, std::byte* task_scratch,
                              ParallelFor parallel_for) {
  const auto scratch_of = [&](int64_t task) {
    return task_scratch + task * plan_.scratch_bytes;
  };
  Run(plan_.setup);
  ForEachTile(plan_.kept, {}, [&] {
    for (const Pass& pass : plan_.passes) {
      Run(pass.start);
      parallel_for(num_tasks, [&](int64_t task, std::byte*) {
        std::memcpy(scratch_of(task), slots_, plan_.lasting_bytes);
        Runner partner = *this;
        partner.Bind(scratch_of(task));
        partner.RunPass(pass, Share(plan_.reduced, task, num_tasks));
      });
      for (int64_t task = 0; task < num_tasks; ++task) {
        slots_[kPartnerSlot] =
            reinterpret_cast<Slot>(scratch_of(task) + plan_.slot_bytes);
        Run(pass.merge);
      }
    }
    Run(plan_.finish);
  });
}

}  // namespace thunkrt::tile
