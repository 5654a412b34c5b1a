#ifndef THUNKRT_RUNTIME_LOAD_CONSTANT_STORE_H_
#define THUNKRT_RUNTIME_LOAD_CONSTANT_STORE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "program/operand.h"

namespace thunkrt {

// A program's constants, and the packed copies that its entries' thunks share.
// Thread-safe.
class ConstantStore {
 public:
  enum class Backing : uint8_t {
    kMemory,
    // Every constant lies in a read-only mapping of a file that we made, so a
    // page can be dropped, and is read again if it is needed.
    kOwnFileMapping,
  };

  explicit ConstantStore(std::vector<Tensor> constants,
                         Backing backing = Backing::kMemory);

  const std::vector<Tensor>& constants() const { return constants_; }

  // As PrepareParams::PackConstant, for an operand that lies in constant number
  // `constant`. A copy lasts as long as some thunk holds it.
  absl::StatusOr<std::shared_ptr<const std::byte>> Pack(
      int32_t constant, const Operand& operand, std::string_view format,
      int64_t size, absl::FunctionRef<absl::Status(std::byte*)> pack);

 private:
  struct PackedCopy {
    std::mutex mutex;  // Held while packing, so that it is done once.
    std::weak_ptr<const std::byte> bytes;
  };

  const std::vector<Tensor> constants_;
  const Backing backing_;
  std::mutex mutex_;
  std::map<std::string, PackedCopy> packed_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_LOAD_CONSTANT_STORE_H_
