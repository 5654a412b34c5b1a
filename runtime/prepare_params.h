#ifndef THUNKRT_RUNTIME_PREPARE_PARAMS_H_
#define THUNKRT_RUNTIME_PREPARE_PARAMS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "program/operand.h"

namespace thunkrt {

class Runtime;

// Writes every byte of an operand's slice, as it was, from a packed copy.
using Unpack = std::function<void(const std::byte* packed, std::byte* slice)>;

// What a thunk sees while it is prepared. Thunks are prepared concurrently.
class PrepareParams {
 public:
  virtual ~PrepareParams() = default;

  // The threads that this thunk should split its work for.
  virtual int num_threads() const = 0;
  virtual const Runtime& runtime() const = 0;

  // Whether the operand's value is known now.
  virtual bool IsConstant(const Operand& operand) const = 0;
  // Its first element if so, else null. It may have to be unpacked for this.
  virtual const std::byte* ConstantData(const Operand& operand) const = 0;

  // A repacked copy of the constant `operand`: `size` aligned, zeroed bytes
  // that `pack` fills. Thunks of one program that ask for the same operand in
  // the same `format` share the copy, across entry points too. By giving
  // `unpack`, a thunk promises not to read the operand when it runs, so that
  // the original's memory can be given back.
  virtual absl::StatusOr<std::shared_ptr<const std::byte>> PackConstant(
      const Operand& operand, std::string_view format, int64_t size,
      absl::FunctionRef<absl::Status(std::byte*)> pack,
      Unpack unpack) const = 0;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_PREPARE_PARAMS_H_
