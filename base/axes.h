#ifndef THUNKRT_BASE_AXES_H_
#define THUNKRT_BASE_AXES_H_

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <vector>

#include "base/shape.h"

namespace thunkrt {

// A loop over several arrays at once, with each one's stride.
struct Axis {
  int64_t size = 1;
  Dims strides;
};

// Nested loops, outermost first. Their iterations are numbered in order.
using Axes = std::vector<Axis>;

int64_t Count(const Axes& axes);

// The same loops, over one of their arrays.
inline Axes LoopsOf(const Axes& axes, int array) {
  Axes loops;
  for (const Axis& axis : axes)
    loops.push_back({axis.size, {axis.strides[array]}});
  return loops;
}

enum class LoopOrder : uint8_t { kKept, kFree };

// Drops the loops of one trip, and joins each loop to a later one that it
// continues in every array: to the next, if the order is to be kept. Only loops
// that are `alike` join. A Loop has the members of an Axis, and maybe more.
template <typename Loop, typename Alike>
void JoinLoops(std::vector<Loop>& loops, LoopOrder order, Alike alike) {
  std::erase_if(loops, [](const Loop& loop) { return loop.size == 1; });
  for (auto outer = loops.begin(); std::distance(outer, loops.end()) > 1;) {
    const auto end = order == LoopOrder::kKept ? outer + 2 : loops.end();
    const auto inner = std::find_if(outer + 1, end, [&](const Loop& loop) {
      return alike(*outer, loop) &&
             std::ranges::equal(
                 outer->strides, loop.strides,
                 [&](auto a, auto b) { return a == b * loop.size; });
    });
    if (inner == end) {
      ++outer;
    } else {
      inner->size *= outer->size;
      outer = loops.erase(outer);
    }
  }
}

template <typename Loop>
void JoinLoops(std::vector<Loop>& loops) {
  JoinLoops(loops, LoopOrder::kKept,
            [](const Loop&, const Loop&) { return true; });
}

// The same iterations in as few loops as can be, but at least one, over only
// the arrays that `arrays` names, which are renumbered in that order.
Axes Collapse(const Axes& axes, DimsView arrays);

// Where `array` is at iteration `index` of collapsed `axes`.
inline int64_t OffsetOf(const Axes& axes, int64_t index, int array) {
  int64_t offset = 0;
  for (size_t i = axes.size() - 1; i > 0; --i) {
    offset += index % axes[i].size * axes[i].strides[array];
    index /= axes[i].size;
  }
  return offset + index * axes[0].strides[array];
}

// The same for array 0 at `count` iterations from `first` on.
void OffsetsOf(const Axes& axes, int64_t first, int64_t count,
               int64_t* offsets);

// Where part `part` of `total` things begins, if they are cut into `parts`
// parts whose sizes differ by at most one.
constexpr int64_t PartBegin(int64_t total, int64_t parts, int64_t part) {
  const int64_t extra = total % parts;
  return total / parts * part + (part < extra ? part : extra);
}

}  // namespace thunkrt

#endif  // THUNKRT_BASE_AXES_H_
