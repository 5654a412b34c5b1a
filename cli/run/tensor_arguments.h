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
class TensorArguments {
 public:
  // Each argument is FILE, NAME=FILE, LITERAL or NAME=LITERAL.
  static absl::StatusOr<TensorArguments> Read(
      absl::Span<const std::string> arguments, const Limits& limits);

  // These take one of `tensors`. Its values may not fit where its shape can.
  bool CanFit(const Tensor& tensor, const SymbolicShape& shape) const;
  // Whether it is a literal that is one number, which fills any shape.
  bool Fills(const Tensor& tensor) const;
  // Converts a tensor whose type stands for the wanted one, and fills a shape
  // that is fixed. Errors, and a note, call the tensor `what`.
  absl::StatusOr<Tensor> Fit(const Tensor& tensor, const SymbolicShape& shape,
                             std::string_view what) const;
  // Only the conversion, without the note.
  absl::StatusOr<Tensor> Convert(const Tensor& tensor, ElementType type) const;

  std::vector<NamedTensor> tensors;
  std::map<std::string, std::string> metadata;

 private:
  absl::Status Add(const std::string& argument, const Limits& limits);
  bool IsRawBytesOf(const Tensor& tensor, ElementType type) const;

  // The data of those that were typed, and of those that NumPy saved.
  std::set<const std::byte*> literals_, from_numpy_;
};

// "'x' (arg0)"
template <typename S>
std::string DescribeParameter(const BasicPort<S>& port) {
  return absl::StrCat("'", port.name, "' (arg", port.number, ")");
}

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_RUN_TENSOR_ARGUMENTS_H_
