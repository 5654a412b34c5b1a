#include "cli/run/tensor_arguments.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "base/status.h"
#include "cli/terminal.h"
#include "compiler/onnx/importer.h"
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
  return TensorFile{.tensors = {std::move(tensor)}, .names_every_type = true};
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

}  // namespace

absl::StatusOr<TensorArguments> TensorArguments::Read(
    absl::Span<const std::string> arguments, const Limits& limits) {
  TensorArguments all;
  for (const std::string& argument : arguments) {
    RETURN_IF_ERROR(all.Add(argument, limits));
  }
  return all;
}

absl::Status TensorArguments::Add(const std::string& argument,
                                  const Limits& limits) {
  std::string name, source = argument;
  if (const size_t equals = argument.find('=');
      equals != std::string::npos && !Exists(argument)) {
    name = argument.substr(0, equals);
    source = argument.substr(equals + 1);
  }
  if (LooksLikeLiteral(source) && !Exists(source)) {
    ASSIGN_OR_RETURN(const Tensor literal, ParseLiteral(source),
                     Annotate(_, argument));
    literals_.insert(literal.data());
    tensors.push_back({name, literal});
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(TensorFile file, ReadAnyFormat(source, limits));
  for (const auto& [key, value] : file.metadata) {
    std::string& note = metadata.emplace(key, value).first->second;
    if (note != value) absl::StrAppend(&note, " and ", value);
  }
  if (!name.empty()) {
    ASSIGN_OR_RETURN(const NamedTensor picked, PickTensor(file, name, source));
    file.tensors = {picked};
  }
  for (const NamedTensor& item : file.tensors) {
    if (!file.names_every_type) from_numpy_.insert(item.tensor.data());
    tensors.push_back(item);
  }
  return absl::OkStatus();
}

bool TensorArguments::IsRawBytesOf(const Tensor& tensor,
                                   ElementType type) const {
  return from_numpy_.contains(tensor.data()) &&
         tensor.shape().type == ElementType::kF8E4M3FN &&
         (BitWidth(type) == 4 || type == ElementType::kF8E5M2);
}

bool TensorArguments::Fills(const Tensor& tensor) const {
  return literals_.contains(tensor.data()) && tensor.shape().rank() == 0;
}

bool TensorArguments::CanFit(const Tensor& tensor,
                             const SymbolicShape& shape) const {
  const Shape& given = tensor.shape();
  const bool has_dims = std::ranges::equal(
      given.dims, shape.dims,
      [](int64_t own, Size size) { return size.known().value_or(own) == own; });
  if (literals_.contains(tensor.data())) return has_dims || Fills(tensor);
  return has_dims &&
         (given.type == shape.type || StandsFor(given.type, shape.type) ||
          IsRawBytesOf(tensor, shape.type));
}

absl::StatusOr<Tensor> TensorArguments::Convert(const Tensor& tensor,
                                                ElementType type) const {
  if (!IsRawBytesOf(tensor, type)) return ConvertTensor(tensor, type);
  return Tensor({type, tensor.shape().dims}, tensor.shared_data());
}

absl::StatusOr<Tensor> TensorArguments::Fit(const Tensor& tensor,
                                            const SymbolicShape& shape,
                                            std::string_view what) const {
  const Shape& given = tensor.shape();
  if (!CanFit(tensor, shape)) {
    return InvalidArgument(what, " is ", given.ToString(), ", but ",
                           shape.ToString(), " is expected");
  }
  if (given.type == shape.type && given.rank() == shape.rank()) return tensor;
  ASSIGN_OR_RETURN(const Tensor converted, Convert(tensor, shape.type),
                   Annotate(_, what));
  if (given.type != shape.type && !literals_.contains(tensor.data())) {
    PrintNote(absl::StrCat(what, " is converted from ",
                           IsRawBytesOf(tensor, shape.type)
                               ? "raw bytes"
                               : ElementTypeName(given.type),
                           " to ", ElementTypeName(shape.type)));
  }
  if (given.rank() == shape.rank() || !shape.is_fixed()) return converted;
  return GatherStrided(Fixed(shape), converted.data(), Dims(shape.rank(), 0));
}

}  // namespace thunkrt::cli
