#include "runtime/schedule/dependency_graph.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "program/footprint.h"

namespace thunkrt {
namespace {

// An operand of up to this many runs is tracked run by run, so that thunks that
// write column blocks of one small matrix stay independent. Any other counts as
// using its whole slice. More finds more overlap, and slows loading.
constexpr int64_t kMaxRunsPerOperand = 64;

// The steps allowed for finding conflicts: far more than real programs take,
// and still linear where thousands of readers meet thousands of writers.
constexpr int64_t kBaseSteps = 1 << 20;
constexpr int64_t kStepsPerUse = 32;

// Side effects are ordered as writes to this imaginary byte.
constexpr Slice kSideEffects = {.allocation = -1, .offset = 0, .size = 1};

// What a thunk and its nested sequences may touch, read-only memory aside.
class Uses {
 public:
  Uses(const Thunk& thunk, absl::Span<const Allocation> allocations)
      : allocations_(allocations) {
    AddThunk(thunk);
    Coalesce(reads_);
    Coalesce(writes_);
  }

  const std::vector<Slice>& reads() const { return reads_; }
  const std::vector<Slice>& writes() const { return writes_; }

 private:
  bool IsWritable(int32_t allocation) const {
    const Allocation::Kind kind = allocations_[allocation].kind;
    return kind == Allocation::Kind::kResult ||
           kind == Allocation::Kind::kTemporary;
  }

  void AddThunk(const Thunk& thunk) {
    if (thunk.shares_plan()) {
      // Whole slices, since its operands would first have to be worked out.
      thunk.ForEachUse([this](const MemoryUse& use) {
        if (use.slice.size == 0 || !IsWritable(use.slice.allocation)) return;
        (use.kind == MemoryUse::Kind::kRead ? reads_ : writes_)
            .push_back(use.slice);
      });
    } else {
      for (const Operand& input : thunk.inputs()) AddOperand(input, reads_);
      for (const Operand& output : thunk.outputs()) AddOperand(output, writes_);
    }
    if (thunk.has_side_effect()) writes_.push_back(kSideEffects);
    for (const ThunkSequence& sequence : thunk.sequences()) {
      for (const ThunkPtr& nested : sequence) AddThunk(*nested);
    }
  }

  void AddOperand(const Operand& operand, std::vector<Slice>& slices) {
    for (const DynamicOffset& dynamic : operand.dynamic_offsets) {
      if (IsWritable(dynamic.allocation)) reads_.push_back(dynamic.slice());
    }
    if (!IsWritable(operand.allocation)) return;
    const Footprint footprint = Footprint::Of(operand);
    if (footprint.run == 0) return;

    const size_t first = slices.size();
    slices.push_back({operand.allocation, footprint.start, footprint.run});
    for (const auto& [stride, count] : footprint.repeats) {
      const int64_t runs = slices.size() - first;
      if (count > kMaxRunsPerOperand / runs) {
        slices.resize(first);
        slices.push_back(operand.slice());
        return;
      }
      for (int64_t run = 0; run < runs * (count - 1); ++run) {
        Slice next = slices[first + run];
        next.offset += stride;
        slices.push_back(next);
      }
    }
  }

  static void Coalesce(std::vector<Slice>& slices) {
    std::ranges::sort(slices, {}, [](const Slice& slice) {
      return std::pair(slice.allocation, slice.offset);
    });
    size_t kept = 0;
    for (const Slice& slice : slices) {
      Slice* last = kept > 0 ? &slices[kept - 1] : nullptr;
      if (last != nullptr && last->allocation == slice.allocation &&
          slice.offset <= last->end()) {
        last->size = std::max(last->end(), slice.end()) - last->offset;
      } else {
        slices[kept++] = slice;
      }
    }
    slices.resize(kept);
  }

  absl::Span<const Allocation> allocations_;
  std::vector<Slice> reads_;
  std::vector<Slice> writes_;
};

// For every byte, the thunk that wrote it last and those that have read it
// since. Read and Write append the thunks in conflict, or return false once the
// steps allowed are used up.
class IntervalMap {
 public:
  IntervalMap() { intervals_[{kSideEffects.allocation, 0}] = {}; }

  bool Read(const Slice& slice, int32_t thunk, std::vector<int32_t>& found) {
    const auto [first, last] = Cover(slice);
    for (auto it = first; it != last; ++it) {
      Interval& interval = it->second;
      if (interval.writer != kNone) found.push_back(interval.writer);
      readers_.push_back({thunk, interval.last_reader});
      interval.last_reader = std::ssize(readers_) - 1;
      if (--steps_left_ < 0) return false;
    }
    return true;
  }

  bool Write(const Slice& slice, int32_t thunk, std::vector<int32_t>& found) {
    const auto [first, last] = Cover(slice);
    for (auto it = first; it != last; ++it) {
      const Interval& interval = it->second;
      // Readers already follow the writer.
      if (interval.last_reader == kNone && interval.writer != kNone) {
        found.push_back(interval.writer);
      }
      for (int64_t link = interval.last_reader; link != kNone;
           link = readers_[link].previous) {
        found.push_back(readers_[link].thunk);
        if (--steps_left_ < 0) return false;
      }
    }
    first->second = {.writer = thunk};
    intervals_.erase(std::next(first), last);
    return true;
  }

 private:
  static constexpr int32_t kNone = -1;

  // Readers are linked lists with shared tails, so splitting copies nothing.
  struct Reader {
    int32_t thunk;
    int64_t previous;
  };
  // Lasts from its key, an allocation and offset, to the next.
  struct Interval {
    int32_t writer = kNone;
    int64_t last_reader = kNone;
  };
  using Intervals = std::map<std::pair<int32_t, int64_t>, Interval>;

  Intervals::iterator SplitAt(int32_t allocation, int64_t offset) {
    const auto after = intervals_.upper_bound({allocation, offset});
    return intervals_.try_emplace(after, {allocation, offset},
                                  std::prev(after)->second);
  }

  std::pair<Intervals::iterator, Intervals::iterator> Cover(
      const Slice& slice) {
    steps_left_ += kStepsPerUse;
    return {SplitAt(slice.allocation, slice.offset),
            SplitAt(slice.allocation, slice.end())};
  }

  Intervals intervals_;
  std::vector<Reader> readers_;
  int64_t steps_left_ = kBaseSteps;
};

bool FindPredecessors(const ThunkSequence& thunks,
                      absl::Span<const Allocation> allocations,
                      DependencyGraph& graph) {
  IntervalMap memory;
  std::vector<int32_t> found;
  for (int32_t node = 0; node < graph.size(); ++node) {
    const Uses uses(*thunks[node], allocations);
    found.clear();
    for (const Slice& slice : uses.reads()) {
      if (!memory.Read(slice, node, found)) return false;
    }
    for (const Slice& slice : uses.writes()) {
      if (!memory.Write(slice, node, found)) return false;
    }
    std::erase(found, node);
    std::ranges::sort(found);
    graph.predecessors[node].assign(found.begin(),
                                    std::ranges::unique(found).begin());
  }
  return true;
}

}  // namespace

DependencyGraph BuildDependencyGraph(const ThunkSequence& thunks,
                                     absl::Span<const Allocation> allocations) {
  DependencyGraph graph;
  graph.predecessors.resize(thunks.size());
  graph.successors.resize(thunks.size());
  if (!FindPredecessors(thunks, allocations, graph)) {
    for (int32_t node = 1; node < graph.size(); ++node) {
      graph.predecessors[node] = {node - 1};
    }
  }
  for (int32_t node = 0; node < graph.size(); ++node) {
    for (const int32_t predecessor : graph.predecessors[node]) {
      graph.successors[predecessor].push_back(node);
    }
  }
  return graph;
}

}  // namespace thunkrt
