#ifndef THUNKRT_RUNTIME_PREPARE_PARAMS_H_
#define THUNKRT_RUNTIME_PREPARE_PARAMS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "program/operand.h"

namespace thunkrt {

class Runtime;

// What a thunk sees while it is prepared. Thunks are prepared concurrently.
class PrepareParams {
 public:
  virtual ~PrepareParams() = default;

  // The threads that this thunk should split its work for.
  virtual int num_threads() const = 0;
  virtual const Runtime& runtime() const = 0;

  // The operand's first element if its value is known now, else null.
  virtual const std::byte* ConstantData(const Operand& operand) const = 0;

  // A repacked copy of the constant `operand`: `size` aligned, zeroed bytes
  // that `pack` fills. Thunks of one program that ask for the same operand in
  // the same `format` share the copy, across entry points too. The original's
  // mapped pages are released afterwards.
  virtual absl::StatusOr<std::shared_ptr<const std::byte>> PackConstant(
      const Operand& operand, std::string_view format, int64_t size,
      absl::FunctionRef<absl::Status(std::byte*)> pack) const = 0;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_PREPARE_PARAMS_H_
