#ifndef THUNKRT_RUNTIME_ONEDNN_MEMORY_H_
#define THUNKRT_RUNTIME_ONEDNN_MEMORY_H_

#include <oneapi/dnnl/dnnl.hpp>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "program/operand.h"

// Operands as oneDNN's memory descriptors.

namespace thunkrt {

// Turns what `function` throws into a status: Unimplemented if oneDNN has no
// implementation.
absl::Status CatchOneDnn(absl::FunctionRef<void()> function);

// None for types that oneDNN lacks or stores otherwise, such as pred and s4.
std::optional<dnnl::memory::data_type> OneDnnType(ElementType type);

// Describes the elements at ExecuteParams::Data(operand), with leading
// dimensions of size 1 up to `min_rank`, so a scalar is {1}. Unimplemented for
// a type, a rank or a negative stride that oneDNN does not take.
absl::StatusOr<dnnl::memory::desc> OneDnnDesc(const Operand& operand,
                                              int min_rank = 1);

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_ONEDNN_MEMORY_H_
