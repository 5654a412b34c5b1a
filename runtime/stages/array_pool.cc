#include "runtime/stages/array_pool.h"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

#include "base/limits.h"
#include "base/status.h"

namespace thunkrt {
namespace {

// Blocks come in this many sizes between two powers of two, so that an array
// that varies a little finds its old one.
constexpr int64_t kSizesPerDoubling = 4;
// What an array costs beside its elements, so that endless empty ones are
// stopped too.
constexpr int64_t kLeastBytes = 4 * kAlignment;

int64_t BlockSizeFor(int64_t bytes) {
  bytes = std::max(bytes, kLeastBytes);
  const auto power = static_cast<int64_t>(std::bit_floor<uint64_t>(bytes));
  return RoundUp(bytes, power / kSizesPerDoubling);
}

}  // namespace

absl::StatusOr<Tensor> ArrayPool::New(const Shape& shape) {
  RETURN_IF_ERROR(ValidateShape(shape));
  int64_t size = BlockSizeFor(shape.num_bytes());
  std::shared_ptr<std::byte> block;
  {
    const std::lock_guard lock(mutex_);
    const auto spare = spare_.lower_bound(size);
    const int64_t taken = aside_bytes_ + used_bytes_;
    const bool reuses = spare != spare_.end() && spare->first < 2 * size &&
                        taken + spare->first <= limit_;
    if (reuses) {
      size = spare->first;
      block = std::move(spare_.extract(spare).mapped());
      spare_bytes_ -= size;
    } else {
      RETURN_IF_ERROR(CheckLimit("max_context_bytes", taken + size, limit_));
      // Blocks that fit nothing make way, so that the pool stays within twice
      // what one call has needed.
      ShrinkSpareTo(std::min(std::max(most_used_bytes_, used_bytes_ + size),
                             limit_ - taken - size));
      ASSIGN_OR_RETURN(block, AllocateBytes(size));
    }
    used_bytes_ += size;
    most_used_bytes_ = std::max(most_used_bytes_, used_bytes_);
  }
  const std::byte* data = block.get();
  return Tensor(shape, {data, [pool = weak_from_this(), call = call_.load(),
                               size, block = std::move(block)](auto) mutable {
                          if (const auto owner = pool.lock())
                            owner->GiveBack(call, size, std::move(block));
                        }});
}

absl::Status ArrayPool::SetAside(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(CheckLimit("max_context_bytes", bytes + used_bytes_, limit_));
  aside_bytes_ = bytes;
  ShrinkSpareTo(limit_ - bytes - used_bytes_);
  return absl::OkStatus();
}

void ArrayPool::EndCall() {
  const std::lock_guard lock(mutex_);
  ++call_;
  aside_bytes_ = used_bytes_ = 0;
}

void ArrayPool::ShrinkSpareTo(int64_t bytes) {
  while (spare_bytes_ > bytes)
    spare_bytes_ -= spare_.extract(spare_.begin()).key();
}

void ArrayPool::GiveBack(int64_t call, int64_t size,
                         std::shared_ptr<std::byte> block) noexcept {
  std::unique_lock lock(mutex_, std::defer_lock);
  if (call == call_) {
    lock.lock();
    used_bytes_ -= size;
  } else if (!lock.try_lock()) {
    return;  // A host never waits: it may be a child, forked during a call.
  }
  // A host may give back the results of many calls at once.
  if (spare_bytes_ + size >
      std::min(2 * most_used_bytes_, limit_ - aside_bytes_ - used_bytes_)) {
    return;
  }
  try {
    spare_.emplace(size, std::move(block));
    spare_bytes_ += size;
  } catch (const std::bad_alloc&) {
    block.reset();
  }
}

}  // namespace thunkrt
