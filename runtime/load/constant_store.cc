#include "runtime/load/constant_store.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"

namespace thunkrt {
namespace {

// A smaller constant is not worth the system calls.
constexpr int64_t kMinDroppedBytes = 32 << 10;
// MADV_COLD, which the headers of glibc 2.28 lack. Linux has it from 5.4 on.
constexpr int kAdviseCold = 20;

// Once so much is packed, it is streamed from memory, which is faster in huge
// pages. Copies then share slabs, of which the last may waste one such page.
constexpr int64_t kBytesBeforeSlabs = 8 << 20;
constexpr int64_t kSlabBytes = 64 << 20;

// Drops the pages that lie wholly inside the range.
void ReleasePages(const std::byte* data, int64_t size) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t skipped = -reinterpret_cast<uintptr_t>(data) % page;
  const int64_t length = (size - skipped) / page * page;
  if (length <= 0) return;
  auto* start = const_cast<std::byte*>(data + skipped);
  // This splits the huge pages at each end, which would be freed only once
  // memory is short.
  madvise(start, page, kAdviseCold);
  madvise(start + length - page, page, kAdviseCold);
  madvise(start, length, MADV_DONTNEED);
}

// Leaves out the outermost dimensions that only repeat the rest, as a batch of
// any size does with its weights.
std::string KeyOf(int32_t constant, const Operand& operand) {
  const Dims& dims = operand.shape.dims;
  std::string key = absl::StrCat(constant, "+", operand.offset,
                                 ElementTypeName(operand.shape.type));
  size_t d = 0;
  while (d < dims.size() &&
         (dims[d] == 1 || (dims[d] > 1 && operand.strides[d] == 0))) {
    ++d;
  }
  for (; d < dims.size(); ++d) {
    absl::StrAppend(&key, ",", dims[d], "*", operand.strides[d]);
  }
  return key;
}

}  // namespace

ConstantStore::ConstantStore(std::vector<Tensor> constants, Backing backing)
    : constants_(std::move(constants)),
      backing_(backing),
      states_(constants_.size()) {}

void ConstantStore::Hold(int32_t constant) {
  const std::lock_guard lock(states_[constant].mutex);
  ++states_[constant].holds;
}

void ConstantStore::Restore(int32_t constant) {
  State& state = states_[constant];
  const std::lock_guard lock(state.mutex);
  if (!state.is_dropped) return;
  state.unpack(state.stand_in.get(), const_cast<std::byte*>(address(constant)));
  state.is_dropped = false;
}

void ConstantStore::Release(int32_t constant) {
  State& state = states_[constant];
  const std::lock_guard lock(state.mutex);
  if (--state.holds > 0 || state.is_dropped || !state.unpack) return;
  ReleasePages(address(constant), constants_[constant].shape().num_bytes());
  state.is_dropped = true;
}

void ConstantStore::HoldAll() {
  for (int32_t constant = 0; constant < constants_.size(); ++constant) {
    Hold(constant);
    Restore(constant);
  }
}

void ConstantStore::ReleaseAll() {
  for (int32_t constant = 0; constant < constants_.size(); ++constant) {
    Release(constant);
  }
}

void ConstantStore::KeepAll() {
  std::call_once(kept_, [this] { HoldAll(); });
}

bool ConstantStore::Passes(int32_t constant, const Operand& operand,
                           std::string_view name, ConstantTest test) {
  std::string key = absl::StrCat(KeyOf(constant, operand), ":", name);
  std::unique_lock lock(mutex_);
  if (const auto known = verdicts_.find(key); known != verdicts_.end()) {
    return known->second;
  }
  lock.unlock();
  Hold(constant);
  const absl::Cleanup release = [&] { Release(constant); };
  Restore(constant);
  const bool passes = test(address(constant) + operand.offset);
  lock.lock();
  verdicts_.emplace(std::move(key), passes);
  return passes;
}

absl::StatusOr<std::shared_ptr<std::byte>> ConstantStore::AllocatePacked(
    int64_t size) {
  std::unique_lock lock(mutex_);
  packed_bytes_ = std::min(packed_bytes_ + size, kMaxBytes);
  if (packed_bytes_ <= kBytesBeforeSlabs || size > kSlabBytes / 8) {
    lock.unlock();
    return AllocateBytes(size);
  }
  std::shared_ptr<std::byte> slab = slab_.lock();
  if (slab == nullptr || slab_used_ + size > kSlabBytes) {
    ASSIGN_OR_RETURN(slab, AllocateBytes(kSlabBytes));
    slab_ = slab;
    slab_used_ = 0;
  }
  std::byte* first = slab.get() + slab_used_;
  slab_used_ += RoundUp(size, kAlignment);
  // A count of its own, so that the table sees when the copy is no longer held.
  return std::shared_ptr<std::byte>(
      first, [slab](std::byte*) mutable { slab.reset(); });
}

absl::StatusOr<std::shared_ptr<const std::byte>> ConstantStore::PackedCopyOf(
    int32_t constant, const Operand& operand, std::string_view format,
    int64_t size, Pack pack, Unpack unpack) {
  const std::string key =
      absl::StrCat(KeyOf(constant, operand), ":", size, ":", format);
  std::unique_lock table_lock(mutex_);
  PackedCopy& copy = packed_[key];
  table_lock.unlock();

  const std::lock_guard copy_lock(copy.mutex);
  if (auto shared = copy.bytes.lock()) return shared;
  ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> bytes,
                   AllocatePacked(size));
  Hold(constant);
  const absl::Cleanup release = [&] { Release(constant); };
  Restore(constant);
  RETURN_IF_ERROR(pack(address(constant) + operand.offset, bytes.get()));
  copy.bytes = bytes;
  const Slice slice = operand.slice();
  if (backing_ == Backing::kOwnFileMapping) {
    ReleasePages(address(constant) + slice.offset, slice.size);
  }
  if (backing_ == Backing::kOwnMemory && unpack &&
      slice.size >= kMinDroppedBytes &&
      slice.size == constants_[constant].shape().num_bytes()) {
    State& state = states_[constant];
    const std::lock_guard lock(state.mutex);
    state.stand_in = bytes;
    state.unpack = std::move(unpack);
  }
  return bytes;
}

}  // namespace thunkrt
