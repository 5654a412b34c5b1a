#include "cli/run/tensor_arguments.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "base/status.h"
#include "cli/terminal.h"
#include "compiler/onnx/tensor_file.h"
#include "tensor_io/convert.h"
#include "tensor_io/literal.h"
#include "tensor_io/storage.h"
#include "tensor_io/tensor_file.h"

namespace thunkrt::cli {
namespace {

bool Exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

absl::StatusOr<TensorFile> ReadAnyFormat(const std::string& path,
                                         const Limits& limits) {
  // A TensorProto has no magic number to tell it by.
  if (!path.ends_with(".pb")) return ReadTensorFile(path, limits);
  ASSIGN_OR_RETURN(NamedTensor tensor, ReadOnnxTensor(path));
  return TensorFile{{std::move(tensor)}};
}

// NAME=FILE renames a file's only tensor, or picks one from several.
absl::StatusOr<NamedTensor> PickTensor(const TensorFile& file,
                                       const std::string& name,
                                       const std::string& path) {
  if (file.tensors.size() == 1)
    return NamedTensor{name, file.tensors[0].tensor};
  const auto named = std::ranges::find(file.tensors, name, &NamedTensor::name);
  if (named != file.tensors.end()) return *named;
  return InvalidArgument(path, " holds ", file.tensors.size(),
                         " tensors, and none is called '", name, "'");
}

absl::Status ReadArgument(const std::string& argument, const Limits& limits,
                          TensorArguments& all) {
  std::string name, source = argument;
  if (const size_t equals = argument.find('=');
      equals != std::string::npos && !Exists(argument)) {
    name = argument.substr(0, equals);
    source = argument.substr(equals + 1);
  }
  if (LooksLikeLiteral(source) && !Exists(source)) {
    const absl::StatusOr<Tensor> literal = ParseLiteral(source);
    RETURN_IF_ERROR(Annotate(literal.status(), argument));
    all.literals.insert(literal->data());
    all.tensors.push_back({name, *literal});
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(TensorFile file, ReadAnyFormat(source, limits));
  all.metadata.merge(file.metadata);
  if (name.empty()) {
    all.tensors.insert(all.tensors.end(), file.tensors.begin(),
                       file.tensors.end());
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(all.tensors.emplace_back(), PickTensor(file, name, source));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TensorArguments> ReadTensorArguments(
    absl::Span<const std::string> arguments, const Limits& limits) {
  TensorArguments all;
  for (const std::string& argument : arguments) {
    RETURN_IF_ERROR(ReadArgument(argument, limits, all));
  }
  return all;
}

std::string DescribeParameter(const Port& port) {
  return absl::StrCat("'", port.name, "' (arg", port.number, ")");
}

bool CanFit(const Tensor& tensor, const Shape& shape, bool is_literal) {
  const Shape& given = tensor.shape();
  if (is_literal) return given.dims == shape.dims || given.rank() == 0;
  return given.dims == shape.dims &&
         (given.type == shape.type || StandsFor(given.type, shape.type));
}

absl::StatusOr<Tensor> FitTensor(const Tensor& tensor, const Shape& shape,
                                 bool is_literal, std::string_view what) {
  const Shape& given = tensor.shape();
  if (given == shape) return tensor;
  if (!CanFit(tensor, shape, is_literal)) {
    return InvalidArgument(what, " is ", given.ToString(), ", but ",
                           shape.ToString(), " is expected");
  }
  const absl::StatusOr<Tensor> converted = ConvertTensor(tensor, shape.type);
  RETURN_IF_ERROR(Annotate(converted.status(), what));
  if (!is_literal) {
    PrintNote(absl::StrCat(what, " is converted from ",
                           ElementTypeName(given.type), " to ",
                           ElementTypeName(shape.type)));
  }
  if (given.dims == shape.dims) return converted;
  return GatherStrided(shape, converted->data(), Dims(shape.rank(), 0));
}

}  // namespace thunkrt::cli
