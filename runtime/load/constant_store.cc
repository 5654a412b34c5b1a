#include "runtime/load/constant_store.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "base/status.h"

namespace thunkrt {
namespace {

// Drops the pages that lie wholly inside the range.
void ReleasePages(const std::byte* data, int64_t size) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t skipped = -reinterpret_cast<uintptr_t>(data) % page;
  const int64_t length = (size - skipped) / page * page;
  if (length > 0) {
    madvise(const_cast<std::byte*>(data + skipped), length, MADV_DONTNEED);
  }
}

}  // namespace

ConstantStore::ConstantStore(std::vector<Tensor> constants, Backing backing)
    : constants_(std::move(constants)), backing_(backing) {}

absl::StatusOr<std::shared_ptr<const std::byte>> ConstantStore::Pack(
    int32_t constant, const Operand& operand, std::string_view format,
    int64_t size, absl::FunctionRef<absl::Status(std::byte*)> pack) {
  const std::string key =
      absl::StrCat(constant, "+", operand.offset, operand.shape.ToString(),
                   DimsToString(operand.strides), size, ":", format);
  std::unique_lock table_lock(mutex_);
  PackedCopy& copy = packed_[key];
  table_lock.unlock();

  const std::lock_guard copy_lock(copy.mutex);
  if (auto shared = copy.bytes.lock()) return shared;
  ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> bytes, AllocateBytes(size));
  RETURN_IF_ERROR(pack(bytes.get()));
  copy.bytes = bytes;
  if (backing_ == Backing::kOwnFileMapping) {
    const Slice slice = operand.slice();
    ReleasePages(constants_[constant].data() + slice.offset, slice.size);
  }
  return bytes;
}

}  // namespace thunkrt
