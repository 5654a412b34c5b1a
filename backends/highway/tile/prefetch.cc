#include "backends/highway/tile/prefetch.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "hwy/cache_control.h"

namespace thunkrt::tile {
namespace {

constexpr int64_t kLineBytes = 64;

// With less work than this, the processor keeps memory as busy on its own.
constexpr double kLeastCyclesPerLine = 20;

// The detail lists the lines.
void Prefetch(const Step& step, const Slot* slots, int64_t, int64_t) {
  for (const Place& line :
       *static_cast<const std::vector<Place>*>(step.detail)) {
    hwy::Prefetch(
        reinterpret_cast<const std::byte*>(slots[line.slot] + line.offset));
  }
}

double OperandBytes(const LoopNest& nest, int operand) {
  double bytes = ByteWidth(nest.operands[operand].type);
  const auto include = [&](const Loop& loop) {
    if (loop.strides[operand] != 0) bytes *= loop.size;
  };
  include(nest.rows);
  include(nest.columns);
  for (const Loop& loop : nest.outer) include(loop);
  return bytes;
}

// Adds the lines that the tile `distance` bytes on has of `operand`.
void AddLines(const LoopNest& nest, int operand, int64_t distance,
              std::vector<Place>& lines) {
  const Loop* across = &nest.rows;
  const Loop* along = &nest.columns;
  const auto stride = [&](const Loop* loop) { return loop->strides[operand]; };
  if (stride(across) != 0 &&
      (stride(along) == 0 || stride(across) < stride(along)))
    std::swap(across, along);
  if (stride(along) <= 0 || stride(along) > kLineBytes) return;
  int64_t runs = stride(across) == 0 ? 1 : across->tile_size;
  int64_t run_bytes = stride(along) * along->tile_size;
  if (stride(across) > 0 && stride(across) <= run_bytes)
    run_bytes = stride(across) * std::exchange(runs, 1);
  for (int64_t run = 0; run < runs; ++run) {
    for (int64_t i = 0; i < run_bytes; i += kLineBytes) {
      const int64_t offset = distance + run * stride(across) + i;
      if (!std::in_range<int32_t>(offset)) return;
      lines.push_back(
          {kFirstOperandSlot + operand, static_cast<int32_t>(offset)});
    }
  }
}

std::vector<Place> NextLines(const LoopNest& nest, const Loop& innermost,
                             const Steps& steps) {
  std::vector<bool> used(nest.operands.size());
  for (const Step& step : steps) {
    for (const Place& place : step.places) {
      if (place.slot >= kFirstOperandSlot)
        used[place.slot - kFirstOperandSlot] = true;
    }
  }
  const int num_arrays = nest.num_inputs + nest.num_outputs;
  double bytes = 0;
  for (int i = 0; i < num_arrays; ++i) {
    const bool read_already =
        i >= nest.num_inputs && nest.operands[i].alias >= 0;
    if (read_already || innermost.strides[i] == 0) used[i] = false;
    if (used[i]) bytes += OperandBytes(nest, i);
  }
  std::vector<Place> lines;
  // Less than this is likely to be near already.
  if (bytes < 2 * nest.target().l2_bytes) return lines;
  for (int i = 0; i < num_arrays; ++i) {
    if (used[i])
      AddLines(nest, i, innermost.strides[i] * innermost.tile_size, lines);
  }
  return lines;
}

}  // namespace

void AddPrefetches(const LoopNest& nest, Plan& plan, Steps& steps) {
  const std::vector<Loop>& loops =
      plan.reduced.empty() ? plan.kept : plan.reduced;
  if (loops.empty() || !nest.sizes_are_fixed) return;
  const std::vector<Place> lines = NextLines(nest, loops.back(), steps);

  double total = 0;
  for (const Step& step : steps) total += step.cycles;
  if (lines.empty() || total < kLeastCyclesPerLine * lines.size()) return;

  Steps merged;
  double elapsed = 0;
  auto next = lines.begin();
  for (const Step& step : steps) {
    elapsed += step.cycles;
    const auto end =
        lines.begin() + std::lround(elapsed / total * lines.size());
    if (end != next) {
      merged.push_back({.run = Prefetch,
                        .extent = kUniform,
                        .detail = &plan.prefetches.emplace_front(next, end)});
    }
    next = end;
    merged.push_back(step);
  }
  steps = std::move(merged);
}

}  // namespace thunkrt::tile
