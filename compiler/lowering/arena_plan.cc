#include "compiler/lowering/arena_plan.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/tensor.h"

namespace thunkrt {
namespace {

// Reusing a buffer makes its next writer wait for its last readers. Up to this
// size the arena grows instead, if the two could otherwise overlap. Beyond it,
// thunks are mostly large enough to fill the threads one at a time.
constexpr int64_t kOverlapBudgetBytes = int64_t{1} << 20;

// How many blocks are searched for a gap, which keeps assignment linear.
constexpr int kMaxBlocksSearched = 256;

}  // namespace

bool ArenaPlan::Block::IsBusy(int64_t now, const Ancestors* ancestors) const {
  if (users->back() >= now || ancestors == nullptr) return users->back() >= now;
  for (auto user = users->rbegin();
       user != users->rend() && now - *user < kOverlapWindow; ++user) {
    if (!(*ancestors)[now - *user]) return true;
  }
  return false;
}

size_t ArenaPlan::Add(Size bytes, const std::vector<int64_t>& users,
                      const Ancestors& ancestors) {
  const size_t number = blocks_.size();
  Block& block = blocks_.emplace_back(
      Block{.bytes = RoundUp(bytes, kAlignment), .users = &users});
  if (bytes == 0) return number;
  const int64_t typical =
      std::clamp(block.bytes.typical(), kAlignment, 2 * kMaxBytes);
  const int64_t now = users.front();
  const Ancestors* spared = &ancestors;
  block.start = reuse_ ? FindGap(typical, now, spared) : end_;
  if (reuse_ && block.start + typical > std::max(end_, kOverlapBudgetBytes)) {
    spared = nullptr;
    block.start = FindGap(typical, now, spared);
  }
  block.end = block.start + typical;
  end_ = std::min(std::max(end_, block.end), 2 * kMaxBytes);
  if (has_free_sizes_) KeepApart(number, spared);
  if (!reuse_) recent_.clear();
  recent_.emplace(block.start, number);
  return number;
}

// The lowest gap between live blocks and, given `ancestors`, between dead ones
// whose users the thunk does not wait for anyway.
int64_t ArenaPlan::FindGap(int64_t bytes, int64_t now,
                           const Ancestors* ancestors) {
  int64_t offset = 0;
  int searched = 0;
  for (auto entry = recent_.begin();
       entry != recent_.end() && entry->first < offset + bytes;) {
    const Block& block = blocks_[entry->second];
    const int64_t last_use = block.users->back();
    if (now - last_use >= kOverlapWindow) {
      entry = recent_.erase(entry);
      continue;
    }
    if (last_use >= now && ++searched > kMaxBlocksSearched) return end_;
    if (block.IsBusy(now, ancestors)) offset = std::max(offset, block.end);
    ++entry;
  }
  return offset;
}

void ArenaPlan::KeepApart(size_t number, const Ancestors* ancestors) {
  Block& block = blocks_[number];
  for (const auto& [start, other] : recent_) {
    if (reuse_ && !blocks_[other].IsBusy(block.users->front(), ancestors))
      continue;
    if (start <= block.start) {
      block.beneath.push_back(other);
    } else {
      blocks_[other].beneath.push_back(number);
    }
  }
}

ArenaPlan::Places ArenaPlan::Finish() const {
  Places places{Sizes(blocks_.size()), has_free_sizes_ ? 0 : end_};
  Dims lowest_first = Sequence(std::ssize(blocks_));
  std::ranges::stable_sort(lowest_first, {},
                           [&](int64_t i) { return blocks_[i].start; });
  // The end of the highest of some blocks. Those that are known to lie beneath
  // another are left out, which keeps the formula short.
  const auto end_of = [&](std::vector<size_t> numbers) {
    std::ranges::sort(numbers, std::greater(),
                      [&](size_t i) { return blocks_[i].end; });
    absl::flat_hash_set<size_t> covered;
    Size end;
    for (const size_t i : numbers) {
      if (!covered.contains(i))
        end = Max(end, places.offsets[i] + blocks_[i].bytes);
      covered.insert(blocks_[i].beneath.begin(), blocks_[i].beneath.end());
    }
    return end;
  };
  for (const int64_t i : lowest_first)
    places.offsets[i] =
        has_free_sizes_ ? end_of(blocks_[i].beneath) : blocks_[i].start;
  if (has_free_sizes_)
    places.bytes = end_of({lowest_first.begin(), lowest_first.end()});
  return places;
}

}  // namespace thunkrt
