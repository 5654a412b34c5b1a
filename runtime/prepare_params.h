#ifndef THUNKRT_RUNTIME_PREPARE_PARAMS_H_
#define THUNKRT_RUNTIME_PREPARE_PARAMS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "program/operand.h"
#include "runtime/execute_params.h"

namespace thunkrt {

class Runtime;

// These two are given the first element of a constant operand.
using ConstantTest = absl::FunctionRef<bool(const std::byte* source)>;
using Pack =
    absl::FunctionRef<absl::Status(const std::byte* source, std::byte* packed)>;
// Writes every byte of an operand's slice, as it was, from a packed copy.
using Unpack = std::function<void(const std::byte* packed, std::byte* slice)>;

// The packed copy of an operand, for each of the thunks that share a plan.
class PackedConstant {
 public:
  using Copies = std::vector<std::shared_ptr<const std::byte>>;

  PackedConstant() = default;
  explicit PackedConstant(Copies copies)
      : copies_(std::make_shared<const Copies>(std::move(copies))) {}

  explicit operator bool() const { return copies_ != nullptr; }
  const Copies& copies() const { return *copies_; }
  // That of the thunk which is running, or null if nothing was packed.
  const std::byte* Data(const ExecuteParams& params) const {
    return copies_ ? (*copies_)[params.instance].get() : nullptr;
  }

 private:
  std::shared_ptr<const Copies> copies_;
};

// What a thunk sees while it is prepared. Thunks are prepared concurrently. One
// may stand for several that differ only in where their operands are, so it
// reads constants only through the functions here.
class PrepareParams {
 public:
  virtual ~PrepareParams() = default;

  // The threads that this thunk should split its work for.
  virtual int num_threads() const = 0;
  virtual const Runtime& runtime() const = 0;

  // Whether the operand's value is known now, and is the same at every size.
  virtual bool IsConstant(const Operand& operand) const = 0;

  // True only if the constant `operand` passes `test`. The answer is remembered
  // under `name`, so weights are scanned once.
  virtual bool ConstantPasses(const Operand& operand, std::string_view name,
                              ConstantTest test) const = 0;

  // A repacked copy of the constant `operand`: `size` aligned, zeroed bytes
  // that `pack` fills. Thunks of one program that ask for the same operand in
  // the same `format` share the copy, across entry points and sizes too. Giving
  // `unpack` also does what Forgo does.
  virtual absl::StatusOr<PackedConstant> PackConstant(const Operand& operand,
                                                      std::string_view format,
                                                      int64_t size, Pack pack,
                                                      Unpack unpack) const = 0;

  // Promises not to read `operand` when the thunk runs, so that a constant's
  // memory can be given back.
  virtual void Forgo(const Operand& operand) const = 0;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_PREPARE_PARAMS_H_
