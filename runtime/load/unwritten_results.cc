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
      for (const Operand& input : thunk->inputs()) {
        Read(input.slice());
        ReadIndices(input);
      }
      for (const Operand& output : thunk->outputs()) ReadIndices(output);
      for (const ThunkSequence& nested : thunk->sequences()) {
        Visit(nested, always_runs && thunk->kind() == "call");
      }
      // A loop that makes no trip leaves its counter alone.
      if (!always_runs || !thunk->sequences().empty()) continue;
      for (const Operand& output : thunk->outputs()) Write(output);
    }
  }

  Coverage& result(int32_t index) { return results_[index]; }

 private:
  Coverage* CoverageOf(const Slice& slice) {
    const Allocation& allocation = allocations_[slice.allocation];
    return allocation.kind == Allocation::Kind::kResult
               ? &results_[allocation.index]
               : nullptr;
  }

  void Read(const Slice& slice) {
    if (Coverage* coverage = CoverageOf(slice)) {
      coverage->Read(slice.offset, slice.end());
    }
  }

  void ReadIndices(const Operand& operand) {
    for (const DynamicOffset& dynamic : operand.dynamic_offsets) {
      Read(dynamic.slice());
    }
  }

  // An output's elements are distinct, so it has no gaps if it is as large as
  // its slice.
  void Write(const Operand& output) {
    const Slice slice = output.slice();
    Coverage* coverage = CoverageOf(slice);
    if (coverage != nullptr && slice.size == output.shape.num_bytes()) {
      coverage->Write(slice.offset, slice.end());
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
