#ifndef THUNKRT_TENSOR_IO_LITERAL_H_
#define THUNKRT_TENSOR_IO_LITERAL_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "base/tensor.h"

namespace thunkrt {

// Whether `text` is a single number or starts a list.
bool LooksLikeLiteral(std::string_view text);

// Reads a number or nested lists, such as 1e-3 or [[1, 2], [nan, true]]. The
// result is s64 if that holds every element, else u64 if that does, else f64.
absl::StatusOr<Tensor> ParseLiteral(std::string_view text);

}  // namespace thunkrt

#endif  // THUNKRT_TENSOR_IO_LITERAL_H_
