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
    const bool reuses = spare != spare_.end() && spare->first < 2 * size &&
                        used_bytes_ + spare->first <= limit_;
    if (reuses) {
      size = spare->first;
      block = std::move(spare_.extract(spare).mapped());
      spare_bytes_ -= size;
    } else {
      RETURN_IF_ERROR(
          CheckLimit("max_context_bytes", used_bytes_ + size, limit_));
      // Blocks that fit nothing make way, so that the pool stays within twice
      // what one call has needed.
      most_used_bytes_ = std::max(most_used_bytes_, used_bytes_ + size);
      while (spare_bytes_ >
             std::min(most_used_bytes_, limit_ - used_bytes_ - size)) {
        spare_bytes_ -= spare_.extract(spare_.begin()).key();
      }
      ASSIGN_OR_RETURN(block, AllocateBytes(size));
    }
    used_bytes_ += size;
  }
  const std::byte* data = block.get();
  return Tensor(shape, {data, [pool = weak_from_this(), size,
                               block = std::move(block)](auto) mutable {
                          if (const auto owner = pool.lock())
                            owner->GiveBack(size, std::move(block));
                        }});
}

void ArrayPool::GiveBack(int64_t size,
                         std::shared_ptr<std::byte> block) noexcept {
  const std::lock_guard lock(mutex_);
  used_bytes_ -= size;
  try {
    spare_.emplace(size, std::move(block));
    spare_bytes_ += size;
  } catch (const std::bad_alloc&) {
    block.reset();
  }
}

}  // namespace thunkrt
