#include "compiler/lowering/assign_buffers.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "compiler/lowering/arena_plan.h"
#include "compiler/lowering/thunk_order.h"

namespace thunkrt {
namespace {

// How much of each end of a constant its hash reads.
constexpr int64_t kHashedBytes = 512;

// Lays out the temporaries of one sequence. Those that only a nested sequence
// uses are laid out by it, in a block that lasts as long as its thunk runs.
class SequenceLayout {
 public:
  // `outer` tells the temporaries that an enclosing sequence places.
  SequenceLayout(const SequenceDef& sequence, const Buffers& buffers,
                 bool reuse, const std::function<bool(int32_t)>& outer)
      : buffers_(buffers),
        reuse_(reuse),
        arena_(reuse, buffers.has_free_sizes()),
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
        offsets.emplace_back(buffer, 0);
        blocks_.push_back(arena_.Add(buffers[buffer].size, users_[buffer],
                                     ancestors_[position]));
      }
      moments[position] = {static_cast<int64_t>(position)};
      if (!inner.empty()) PlaceNested(thunk, inner, moments[position]);
    }
    const ArenaPlan::Places places = arena_.Finish();
    for (size_t i = 0; i < offsets.size(); ++i)
      offsets[i].second += places.offsets[blocks_[i]];
    size = places.bytes;
  }

  Size size;
  std::vector<std::pair<int32_t, Size>> offsets;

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
    for (const SymbolicOperand& operand : thunk.info.inputs)
      owners[operand.allocation] = nullptr;
    for (const SymbolicOperand& operand : thunk.info.outputs)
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
    Size bytes;
    for (const SequenceDef* sequence : thunk.sequences()) {
      const SequenceLayout nested(
          *sequence, buffers_, reuse_,
          [&](int32_t buffer) { return !inner.contains(buffer); });
      const Size start = reuse_ ? 0 : bytes;
      for (const auto& [buffer, offset] : nested.offsets)
        offsets.emplace_back(buffer, start + offset);
      bytes = Max(bytes, start + nested.size);
    }
    blocks_.resize(offsets.size(),
                   arena_.Add(bytes, moment, ancestors_[moment.front()]));
  }

  const Buffers& buffers_;
  const bool reuse_;
  ArenaPlan arena_;
  std::vector<size_t> blocks_;  // The one that each of `offsets` is in.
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
      Annotate(CheckLimit("max_context_bytes", layout.size.least(),
                          std::min(limits.max_context_bytes, kMaxBytes)),
               "the bytes of temporary arrays"));

  std::vector<int32_t> allocation_of(buffers.size(), -1);
  Sizes offset_of(buffers.size());
  auto add = [&](SymbolicAllocation allocation) {
    entry.allocations.push_back(allocation);
    return static_cast<int32_t>(entry.allocations.size()) - 1;
  };
  for (int32_t buffer = 0; buffer < buffers.size(); ++buffer) {
    if (buffers.Is(buffer, Allocation::Kind::kParameter) ||
        buffers.Is(buffer, Allocation::Kind::kResult)) {
      allocation_of[buffer] = add(buffers[buffer]);
    }
  }
  const int32_t arena = add({Allocation::Kind::kTemporary, 0, layout.size});
  for (const auto& [buffer, offset] : layout.offsets) {
    allocation_of[buffer] = arena;
    offset_of[buffer] = offset;
  }
  absl::flat_hash_map<int32_t, int32_t> constant_allocations;
  for (ThunkDef& thunk : entry.thunks) {
    ForEachAddress(thunk, [&](int32_t& buffer, Size& offset) {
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
