#ifndef THUNKRT_CLI_RUN_TENSOR_ARGUMENTS_H_
#define THUNKRT_CLI_RUN_TENSOR_ARGUMENTS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/limits.h"
#include "base/tensor.h"
#include "program/signature.h"

namespace thunkrt::cli {

// The tensors behind the uses of --input, --weights or --expect.
struct TensorArguments {
  std::vector<NamedTensor> tensors;
  std::set<const std::byte*> literals;  // The data of those that were typed.
  std::map<std::string, std::string> metadata;

  bool IsLiteral(const Tensor& tensor) const {
    return literals.contains(tensor.data());
  }
};

// Each argument is FILE, NAME=FILE, LITERAL or NAME=LITERAL.
absl::StatusOr<TensorArguments> ReadTensorArguments(
    absl::Span<const std::string> arguments, const Limits& limits);

// "'x' (arg0)"
std::string DescribeParameter(const Port& port);

// Whether FitTensor accepts the tensor's shape. Its values may still not fit.
bool CanFit(const Tensor& tensor, const Shape& shape, bool is_literal);

// Converts a tensor whose type stands for the wanted one, with a note about
// `what` unless it is a literal. A literal that is one number fills any shape.
absl::StatusOr<Tensor> FitTensor(const Tensor& tensor, const Shape& shape,
                                 bool is_literal, std::string_view what);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_RUN_TENSOR_ARGUMENTS_H_
