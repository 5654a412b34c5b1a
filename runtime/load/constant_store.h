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

#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "program/operand.h"
#include "runtime/prepare_params.h"

namespace thunkrt {

// A program's constants, and the packed copies that its entries' thunks share.
// So that weights are in memory once, the pages of a packed constant are given
// back while nobody holds it. Its address never changes. Thread-safe.
class ConstantStore {
 public:
  enum class Backing : uint8_t {
    kBorrowed,  // Memory that must stay as it is.
    // A read-only mapping of a file: the kernel reads pages again.
    kOwnFileMapping,
    // Private memory, where constants do not overlap: they are unpacked again.
    kOwnMemory,
  };

  explicit ConstantStore(std::vector<Tensor> constants,
                         Backing backing = Backing::kBorrowed);

  const std::byte* address(int32_t constant) const {
    return constants_[constant].data();
  }

  // A constant can be read from Restore until the last Hold is Released.
  void Hold(int32_t constant);
  void Restore(int32_t constant);
  void Release(int32_t constant);
  // Holds and restores every constant: until ReleaseAll, or for good.
  void HoldAll();
  void ReleaseAll();
  void KeepAll();

  // These two are as PrepareParams's, for an operand that lies in constant
  // number `constant`.
  bool Passes(int32_t constant, const Operand& operand, std::string_view name,
              ConstantTest test);
  // A copy lasts as long as some thunk holds it, or the store does in place of
  // the constant.
  absl::StatusOr<std::shared_ptr<const std::byte>> PackedCopyOf(
      int32_t constant, const Operand& operand, std::string_view format,
      int64_t size, Pack pack, Unpack unpack = nullptr);

 private:
  struct State {
    std::mutex mutex;
    int64_t holds = 0;
    bool is_dropped = false;
    std::shared_ptr<const std::byte> stand_in;  // What `unpack` reads.
    Unpack unpack;
  };
  struct PackedCopy {
    std::mutex mutex;  // Held while packing, so that it is done once.
    std::weak_ptr<const std::byte> bytes;
  };

  absl::StatusOr<std::shared_ptr<std::byte>> AllocatePacked(int64_t size);

  const std::vector<Tensor> constants_;
  const Backing backing_;
  std::vector<State> states_;
  std::once_flag kept_;
  std::mutex mutex_;
  std::map<std::string, PackedCopy> packed_;
  std::map<std::string, bool> verdicts_;
  int64_t packed_bytes_ = 0;
  std::weak_ptr<std::byte> slab_;
  int64_t slab_used_ = 0;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_LOAD_CONSTANT_STORE_H_
