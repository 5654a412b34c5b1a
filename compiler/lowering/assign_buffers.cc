#include "compiler/lowering/assign_buffers.h"

#include <algorithm>
#include <bitset>
#include <cstring>
#include <functional>
#include <map>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "compiler/lowering/thunk_order.h"

namespace thunkrt {
namespace {

// Reusing a buffer makes its next writer wait for its last readers. Up to this
// size the arena grows instead, if the two could otherwise overlap. Beyond it,
// thunks are mostly large enough to fill the threads one at a time.
constexpr int64_t kOverlapBudgetBytes = int64_t{1} << 20;

// Thunks further apart than this are taken to be ordered anyway.
constexpr int64_t kOverlapWindow = 512;

// How many blocks are searched for a gap, which keeps assignment linear.
constexpr int kMaxBlocksSearched = 256;

// How much of each end of a constant its hash reads.
constexpr int64_t kHashedBytes = 512;

// Bit i is set if a thunk follows from the one i places before it.
using Ancestors = std::bitset<kOverlapWindow>;

// Places blocks, in the order of the thunks that first use them.
class Arena {
 public:
  explicit Arena(bool reuse) : reuse_(reuse) {}
  int64_t size() const { return size_; }

  // `users` are the positions of the block's thunks, in order.
  int64_t Place(int64_t bytes, const std::vector<int64_t>& users,
                const Ancestors& ancestors) {
    if (bytes == 0) return 0;
    bytes = RoundUp(bytes, kAlignment);
    const int64_t now = users.front();
    int64_t offset = size_;
    if (reuse_) {
      offset = FindGap(bytes, now, &ancestors);
      if (offset + bytes > std::max(size_, kOverlapBudgetBytes))
        offset = FindGap(bytes, now, nullptr);
      blocks_.insert({offset, {bytes, &users}});
    }
    size_ = std::min(std::max(size_, offset + bytes), 2 * kMaxBytes);
    return offset;
  }

 private:
  struct Block {
    int64_t bytes;
    const std::vector<int64_t>* users;
  };

  static bool IsAwaited(const Block& block, int64_t now,
                        const Ancestors& ancestors) {
    for (auto user = block.users->rbegin();
         user != block.users->rend() && now - *user < kOverlapWindow; ++user) {
      if (!ancestors[now - *user]) return false;
    }
    return true;
  }

  // The lowest gap between live blocks and, given `ancestors`, between dead
  // ones whose users the thunk does not wait for anyway.
  int64_t FindGap(int64_t bytes, int64_t now, const Ancestors* ancestors) {
    int64_t offset = 0;
    int searched = 0;
    for (auto entry = blocks_.begin();
         entry != blocks_.end() && entry->first < offset + bytes;) {
      const auto& [start, block] = *entry;
      const int64_t last_use = block.users->back();
      if (now - last_use >= kOverlapWindow) {
        entry = blocks_.erase(entry);
        continue;
      }
      if (last_use >= now && ++searched > kMaxBlocksSearched) return size_;
      if (last_use >= now ||
          (ancestors != nullptr && !IsAwaited(block, now, *ancestors))) {
        offset = std::max(offset, start + block.bytes);
      }
      ++entry;
    }
    return offset;
  }

  const bool reuse_;
  int64_t size_ = 0;
  std::multimap<int64_t, Block> blocks_;
};

// Lays out the temporaries of one sequence. Those that only a nested sequence
// uses are laid out by it, in a block that lasts as long as its thunk runs.
class SequenceLayout {
 public:
  // `outer` tells the temporaries that an enclosing sequence places.
  SequenceLayout(const SequenceDef& sequence, const Buffers& buffers,
                 bool reuse, const std::function<bool(int32_t)>& outer)
      : buffers_(buffers),
        reuse_(reuse),
        arena_(reuse),
        ancestors_(sequence.size()) {
    std::vector<std::vector<int32_t>> first_used(sequence.size());
    for (size_t position = 0; position < sequence.size(); ++position) {
      first_used[position] = RecordUses(sequence[position], position, outer);
    }
    std::vector<std::vector<int64_t>> moments(sequence.size());
    for (size_t position = 0; position < sequence.size(); ++position) {
      const ThunkDef& thunk = sequence[position];
      const absl::flat_hash_set<int32_t> inner =
          InnerBuffers(thunk, first_used[position]);
      for (int32_t buffer : first_used[position]) {
        if (inner.contains(buffer)) continue;
        offsets.emplace_back(buffer,
                             arena_.Place(buffers[buffer].size, users_[buffer],
                                          ancestors_[position]));
      }
      moments[position] = {static_cast<int64_t>(position)};
      if (!inner.empty()) PlaceNested(thunk, inner, moments[position]);
    }
  }

  int64_t size() const { return arena_.size(); }
  std::vector<std::pair<int32_t, int64_t>> offsets;

 private:
  // Returns the temporaries that `thunk` is the first to use.
  std::vector<int32_t> RecordUses(const ThunkDef& thunk, int64_t position,
                                  const std::function<bool(int32_t)>& outer) {
    std::vector<int32_t> first_used;
    const std::vector<Access> accesses = AccessesOf(thunk);
    for (const auto& [slice, writes] : accesses) {
      const int32_t buffer = slice.allocation;
      if (const auto writer = last_writer_.find(buffer);
          writer != last_writer_.end()) {
        ancestors_[position] |= ancestors_[writer->second]
                                << (position - writer->second);
      }
      if (!buffers_.Is(buffer, Allocation::Kind::kTemporary) || outer(buffer))
        continue;
      std::vector<int64_t>& users = users_[buffer];
      if (users.empty()) first_used.push_back(buffer);
      if (users.empty() || users.back() != position) users.push_back(position);
    }
    for (const auto& [slice, writes] : accesses) {
      if (writes) last_writer_[slice.allocation] = position;
    }
    ancestors_[position].set(0);
    return first_used;
  }

  // Those of `candidates` that one nested sequence of `thunk` has to itself.
  absl::flat_hash_set<int32_t> InnerBuffers(
      const ThunkDef& thunk, const std::vector<int32_t>& candidates) {
    absl::flat_hash_set<int32_t> inner;
    const std::vector<const SequenceDef*> sequences = thunk.sequences();
    if (sequences.empty()) return inner;
    // The sequence that uses each buffer, or null if anything else does too.
    absl::flat_hash_map<int32_t, const SequenceDef*> owners;
    for (const Operand& operand : thunk.info.inputs)
      owners[operand.allocation] = nullptr;
    for (const Operand& operand : thunk.info.outputs)
      owners[operand.allocation] = nullptr;
    for (const SequenceDef* sequence : sequences) {
      for (const ThunkDef& nested : *sequence) {
        for (const Access& access : AccessesOf(nested)) {
          const SequenceDef*& owner =
              owners.try_emplace(access.slice.allocation, sequence)
                  .first->second;
          if (owner != sequence) owner = nullptr;
        }
      }
    }
    for (int32_t buffer : candidates) {
      if (users_[buffer].size() == 1 && owners[buffer] != nullptr)
        inner.insert(buffer);
    }
    return inner;
  }

  void PlaceNested(const ThunkDef& thunk,
                   const absl::flat_hash_set<int32_t>& inner,
                   const std::vector<int64_t>& moment) {
    const size_t first = offsets.size();
    int64_t bytes = 0;
    for (const SequenceDef* sequence : thunk.sequences()) {
      const SequenceLayout nested(
          *sequence, buffers_, reuse_,
          [&](int32_t buffer) { return !inner.contains(buffer); });
      const int64_t start = reuse_ ? 0 : bytes;
      for (const auto& [buffer, offset] : nested.offsets)
        offsets.emplace_back(buffer, start + offset);
      bytes = std::min(std::max(bytes, start + nested.size()), 2 * kMaxBytes);
    }
    const int64_t start =
        arena_.Place(bytes, moment, ancestors_[moment.front()]);
    for (size_t i = first; i < offsets.size(); ++i) offsets[i].second += start;
  }

  const Buffers& buffers_;
  const bool reuse_;
  Arena arena_;
  std::vector<Ancestors> ancestors_;
  absl::flat_hash_map<int32_t, int64_t> last_writer_;
  std::map<int32_t, std::vector<int64_t>> users_;  // The arena points into it.
};

}  // namespace

int32_t ConstantPool::Add(const Tensor& value) {
  const std::string_view bytes(reinterpret_cast<const char*>(value.data()),
                               value.shape().num_bytes());
  const size_t hashed = std::min<size_t>(bytes.size(), kHashedBytes);
  std::vector<int32_t>& alike =
      by_hash_[absl::HashOf(bytes.size(), bytes.substr(0, hashed),
                            bytes.substr(bytes.size() - hashed))];
  for (int32_t index : alike) {
    const Tensor& other = constants_[index];
    if (other.shape().num_bytes() == bytes.size() &&
        other == Tensor(other.shape(), value.shared_data()))
      return index;
  }
  alike.push_back(static_cast<int32_t>(constants_.size()));
  constants_.push_back(value);
  return alike.back();
}

absl::Status AssignBuffers(const Buffers& buffers, bool reuse,
                           const Limits& limits, ConstantPool& constants,
                           EntryDef& entry) {
  const SequenceLayout layout(entry.thunks, buffers, reuse,
                              [](int32_t) { return false; });
  RETURN_IF_ERROR(
      Annotate(CheckLimit("max_context_bytes", layout.size(),
                          std::min(limits.max_context_bytes, kMaxBytes)),
               "the bytes of temporary arrays"));

  std::vector<int32_t> allocation_of(buffers.size(), -1);
  std::vector<int64_t> offset_of(buffers.size(), 0);
  auto add = [&](Allocation allocation) {
    entry.allocations.push_back(allocation);
    return static_cast<int32_t>(entry.allocations.size()) - 1;
  };
  for (int32_t buffer = 0; buffer < buffers.size(); ++buffer) {
    if (buffers.Is(buffer, Allocation::Kind::kParameter) ||
        buffers.Is(buffer, Allocation::Kind::kResult)) {
      allocation_of[buffer] = add(buffers[buffer]);
    }
  }
  const int32_t arena = add({Allocation::Kind::kTemporary, 0, layout.size()});
  for (const auto& [buffer, offset] : layout.offsets) {
    allocation_of[buffer] = arena;
    offset_of[buffer] = offset;
  }
  absl::flat_hash_map<int32_t, int32_t> constant_allocations;
  for (ThunkDef& thunk : entry.thunks) {
    ForEachAddress(thunk, [&](int32_t& buffer, int64_t& offset) {
      if (allocation_of[buffer] < 0) {
        const int32_t index = constants.Add(buffers.ConstantOf(buffer));
        const auto [known, is_new] = constant_allocations.try_emplace(index);
        if (is_new)
          known->second =
              add({Allocation::Kind::kConstant, index, buffers[buffer].size});
        allocation_of[buffer] = known->second;
      }
      offset += offset_of[buffer];
      buffer = allocation_of[buffer];
    });
  }
  return absl::OkStatus();
}

}  // namespace thunkrt
