#include "runtime/load/unwritten_results.h"

#include <algorithm>
#include <iterator>
#include <map>

namespace thunkrt {
namespace {

// What has been written of one result.
class Coverage {
 public:
  void Write(int64_t begin, int64_t end) {
    auto next = ranges_.upper_bound(begin);
    if (next != ranges_.begin() && std::prev(next)->second >= begin) --next;
    while (next != ranges_.end() && next->first <= end) {
      begin = std::min(begin, next->first);
      end = std::max(end, next->second);
      next = ranges_.erase(next);
    }
    ranges_[begin] = end;
  }

  void Read(int64_t begin, int64_t end) {
    const auto next = ranges_.upper_bound(begin);
    read_too_early_ |= begin < end && (next == ranges_.begin() ||
                                       std::prev(next)->second < end);
  }

  bool read_too_early() const { return read_too_early_; }

 private:
  std::map<int64_t, int64_t> ranges_;  // Begin to end; no two touch.
  bool read_too_early_ = false;
};

class Walk {
 public:
  Walk(absl::Span<const Allocation> allocations, size_t num_results)
      : allocations_(allocations), results_(num_results) {}

  // Writes count only if `always_runs`.
  void Visit(const ThunkSequence& thunks, bool always_runs) {
    for (const ThunkPtr& thunk : thunks) {
      // A loop that makes no trip leaves its counter alone.
      const bool writes_count = always_runs && thunk->sequences().empty();
      thunk->ForEachUse([&](const MemoryUse& use) { Note(use, writes_count); });
      for (const ThunkSequence& nested : thunk->sequences()) {
        Visit(nested, always_runs && thunk->kind() == "call");
      }
    }
  }

  Coverage& result(int32_t index) { return results_[index]; }

 private:
  void Note(const MemoryUse& use, bool writes_count) {
    const Allocation& allocation = allocations_[use.slice.allocation];
    if (allocation.kind != Allocation::Kind::kResult) return;
    Coverage& coverage = results_[allocation.index];
    if (use.kind == MemoryUse::Kind::kRead) {
      coverage.Read(use.slice.offset, use.slice.end());
    } else if (use.kind == MemoryUse::Kind::kFilled && writes_count) {
      coverage.Write(use.slice.offset, use.slice.end());
    }
  }

  absl::Span<const Allocation> allocations_;
  std::vector<Coverage> results_;
};

}  // namespace

std::vector<int32_t> FindUnwrittenResults(
    const Signature& signature, absl::Span<const Allocation> allocations,
    const ThunkSequence& thunks) {
  const std::vector<Port>& results = signature.results;
  Walk walk(allocations, results.size());
  for (const Alias& alias : signature.aliases) {
    walk.result(alias.result).Write(0, results[alias.result].shape.num_bytes());
  }
  walk.Visit(thunks, /*always_runs=*/true);
  std::vector<int32_t> unwritten;
  for (int32_t i = 0; i < std::ssize(results); ++i) {
    walk.result(i).Read(0, results[i].shape.num_bytes());  // As the host will.
    if (walk.result(i).read_too_early()) unwritten.push_back(i);
  }
  return unwritten;
}

}  // namespace thunkrt
