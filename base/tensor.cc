#include "base/tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/status.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace thunkrt {
namespace {

// From this size on, blocks come straight from the kernel: zeroed for free,
// and given back when freed. AddressSanitizer watches only the heap.
#ifdef __SANITIZE_ADDRESS__
constexpr int64_t kMinMappedBytes = int64_t{32} << 20;
#else
constexpr int64_t kMinMappedBytes = int64_t{128} << 10;
#endif

// Blocks of at least this size ask for huge pages, which save TLB misses and
// page faults. Only their whole huge pages do, so no memory is wasted.
constexpr int64_t kHugePageBytes = int64_t{2} << 20;

std::shared_ptr<std::byte> AllocateFromHeap(int64_t size) {
  const int64_t padded = RoundUp(std::max<int64_t>(size, 1), kAlignment);
  void* block = std::aligned_alloc(kAlignment, padded);
  if (block == nullptr) return nullptr;
  std::memset(block, 0, padded);
#ifdef __SANITIZE_ADDRESS__
  __asan_poison_memory_region(static_cast<char*>(block) + size, padded - size);
#endif
  return {static_cast<std::byte*>(block), [](std::byte* p) { std::free(p); }};
}

std::shared_ptr<std::byte> AllocateFromKernel(int64_t size) {
  const bool huge = size >= kHugePageBytes;
  const int64_t length = size + (huge ? kHugePageBytes : 0);
  void* block = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(block);
  if (huge) {
    start += -reinterpret_cast<uintptr_t>(block) % kHugePageBytes;
    madvise(start, size / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  }
  return {start, [block, length](std::byte*) { munmap(block, length); }};
}

}  // namespace

absl::StatusOr<std::shared_ptr<std::byte>> AllocateBytes(int64_t size) {
  std::shared_ptr<std::byte> block;
  if (size >= 0 && size <= kMaxBytes) {
    block = size < kMinMappedBytes ? AllocateFromHeap(size)
                                   : AllocateFromKernel(size);
  }
  if (block == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("out of memory: cannot allocate ", size, " bytes"));
  }
  return block;
}

absl::StatusOr<Tensor> Tensor::Zeros(const Shape& shape) {
  RETURN_IF_ERROR(ValidateShape(shape));
  ASSIGN_OR_RETURN(std::shared_ptr<std::byte> data,
                   AllocateBytes(shape.num_bytes()));
  return Tensor(shape, std::move(data));
}

absl::StatusOr<Tensor> Tensor::CopyOf(const Shape& shape,
                                      const void* elements) {
  ASSIGN_OR_RETURN(Tensor tensor, Zeros(shape));
  std::copy_n(static_cast<const std::byte*>(elements), shape.num_bytes(),
              tensor.mutable_data());
  return tensor;
}

Tensor Tensor::FromScalar(const Scalar& value) {
  auto owner = std::make_shared<Scalar>(value);
  return {Shape{value.type(), {}},
          std::shared_ptr<const std::byte>(owner, owner->data())};
}

bool Tensor::operator==(const Tensor& other) const {
  if (shape_ != other.shape_) return false;
  return data() == other.data() || shape_.num_bytes() == 0 ||
         std::memcmp(data(), other.data(), shape_.num_bytes()) == 0;
}

}  // namespace thunkrt
