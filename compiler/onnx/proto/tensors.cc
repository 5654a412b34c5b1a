#include <algorithm>
#include <climits>
#include <cstring>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/status.h"
#include "compiler/onnx/importer.h"
#include "compiler/onnx/proto/conversion.h"

namespace thunkrt {
namespace onnx_import {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;
using enum ElementType;

constexpr std::pair<ElementType, TensorProto::DataType> kDataTypes[] = {
    {kPred, TensorProto::BOOL},         {kS4, TensorProto::INT4},
    {kS8, TensorProto::INT8},           {kS16, TensorProto::INT16},
    {kS32, TensorProto::INT32},         {kS64, TensorProto::INT64},
    {kU4, TensorProto::UINT4},          {kU8, TensorProto::UINT8},
    {kU16, TensorProto::UINT16},        {kU32, TensorProto::UINT32},
    {kU64, TensorProto::UINT64},        {kF8E4M3FN, TensorProto::FLOAT8E4M3FN},
    {kF8E5M2, TensorProto::FLOAT8E5M2}, {kF16, TensorProto::FLOAT16},
    {kBF16, TensorProto::BFLOAT16},     {kF32, TensorProto::FLOAT},
    {kF64, TensorProto::DOUBLE},        {kC64, TensorProto::COMPLEX64},
    {kC128, TensorProto::COMPLEX128}};

bool IsInside(const fs::path& file, const fs::path& folder) {
  const fs::path relative = file.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

FileBytes Own(std::string* bytes) {
  const std::shared_ptr<const std::string> owner(bytes);
  return {{owner, reinterpret_cast<const std::byte*>(owner->data())},
          static_cast<int64_t>(owner->size())};
}

// The low `width` bytes of each of `numbers`, which are then dropped.
template <typename T>
FileBytes TakeNumbers(google::protobuf::RepeatedField<T>& numbers,
                      size_t width) {
  google::protobuf::RepeatedField<T> taken;
  taken.Swap(&numbers);
  width = std::min(width, sizeof(T));
  auto bytes = std::make_unique<std::string>(taken.size() * width, '\0');
  for (int i = 0; i < taken.size(); ++i) {
    std::memcpy(bytes->data() + i * width, &taken[i], width);
  }
  return Own(bytes.release());
}

absl::StatusOr<FileBytes> MapExternal(const TensorProto& proto, int64_t size,
                                      ExternalData& data) {
  std::string location;
  int64_t offset = 0;
  int64_t length = size;
  for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    int64_t& number = entry.key() == "offset" ? offset : length;
    if (!absl::SimpleAtoi(entry.value(), &number) || number < 0) {
      return InvalidArgument("its external ", entry.key(), " is ",
                             entry.value());
    }
  }
  ASSIGN_OR_RETURN(const FileBytes file, data.Read(location));
  if (offset > file.size || length > file.size - offset) {
    return absl::DataLossError(absl::StrCat(location, " has ", file.size,
                                            " bytes, too few for ", length,
                                            " at offset ", offset));
  }
  return FileBytes{file.At(offset), length};
}

absl::StatusOr<FileBytes> TakeBytes(TensorProto& proto, ElementType type,
                                    int64_t size, ExternalData& data) {
  if (proto.data_location() == TensorProto::EXTERNAL) {
    return MapExternal(proto, size, data);
  }
  if (proto.has_raw_data()) return Own(proto.release_raw_data());
  const size_t width = ByteWidth(type);
  switch (RealType(type)) {
    case ElementType::kF32:
      return TakeNumbers(*proto.mutable_float_data(), width);
    case ElementType::kF64:
      return TakeNumbers(*proto.mutable_double_data(), width);
    case ElementType::kS64:
      return TakeNumbers(*proto.mutable_int64_data(), width);
    case ElementType::kU32:
    case ElementType::kU64:
      return TakeNumbers(*proto.mutable_uint64_data(), width);
    default:
      return TakeNumbers(*proto.mutable_int32_data(), width);
  }
}

// ONNX packs two 4-bit elements into a byte, the first in the low half.
absl::StatusOr<Tensor> Unpack(const Shape& shape, const std::byte* packed) {
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Zeros(shape));
  const int64_t count = shape.num_elements();
  for (int64_t i = 0; i < count; ++i) {
    tensor.mutable_data()[i] = (packed[i / 2] >> (i % 2 * 4)) & std::byte{0xF};
  }
  return tensor;
}

}  // namespace

absl::StatusOr<FileBytes> ExternalData::Read(const std::string& location) {
  if (files_.contains(location)) return files_.at(location);
  if (const auto given = model_.files.find(location);
      given != model_.files.end())
    return files_[location] = Own(new std::string(given->second));
  if (model_.path.empty()) {
    return InvalidArgument(
        "its external data \"", location,
        "\" cannot be found from a model in memory; give the model's path");
  }
  std::error_code error;
  const fs::path folder = fs::absolute(model_.path, error).parent_path();
  const fs::path named = fs::path(location).lexically_normal();
  const fs::path file = fs::weakly_canonical(folder / named, error);
  // In a model hub's cache, the model and its data are links to one folder.
  const bool stays =
      !error && named.is_relative() && IsInside(named, ".") &&
      (IsInside(file, fs::canonical(folder, error)) ||
       IsInside(file, fs::canonical(model_.path, error).parent_path()));
  if (!stays) {
    return InvalidArgument("its external data \"", location,
                           "\" is not inside the model's folder");
  }
  if (fs::exists(file, error) && !fs::is_regular_file(file, error)) {
    return InvalidArgument("its external data ", location, " is not a file");
  }
  ASSIGN_OR_RETURN(FileBytes bytes, ReadFile(file.string(), limits_));
  return files_[location] = std::move(bytes);
}

absl::Status ParseFile(const ModelSource& source, const Limits& limits,
                       std::string_view what,
                       google::protobuf::MessageLite& message) {
  FileBytes file;
  if (!source.bytes) {
    ASSIGN_OR_RETURN(file, ReadFile(source.path, limits));
  }
  const std::string_view bytes = source.bytes.value_or(file.view());
  if (bytes.size() > INT_MAX) {
    return InvalidArgument(source.name(),
                           " is over protobuf's limit of 2 GiB; ",
                           "save its weights as external data");
  }
  if (!message.ParseFromString(bytes)) {
    return absl::DataLossError(
        absl::StrCat(source.name(), " is not ", what, ", or is damaged"));
  }
  return absl::OkStatus();
}

TensorProto::DataType DataTypeOf(ElementType type) {
  for (const auto& [ours, theirs] : kDataTypes) {
    if (ours == type) return theirs;
  }
  return TensorProto::UNDEFINED;
}

absl::StatusOr<ElementType> ElementTypeOf(int64_t data_type) {
  for (const auto& [ours, theirs] : kDataTypes) {
    if (theirs == data_type) return ours;
  }
  if (data_type < 0 || data_type > TensorProto::DataType_MAX) {
    return Unimplemented("the element type number ", data_type);
  }
  return Unimplemented("the element type ",
                       absl::AsciiStrToLower(TensorProto::DataType_Name(
                           static_cast<TensorProto::DataType>(data_type))));
}

absl::StatusOr<Tensor> TakeTensor(TensorProto& proto, ExternalData& data) {
  ASSIGN_OR_RETURN(const ElementType type, ElementTypeOf(proto.data_type()));
  const Shape shape{type, {proto.dims().begin(), proto.dims().end()}};
  RETURN_IF_ERROR(ValidateShape(shape));
  const bool packed = BitWidth(type) == 4;
  const int64_t size =
      packed ? CeilDiv(shape.num_bytes(), 2) : shape.num_bytes();
  ASSIGN_OR_RETURN(const FileBytes bytes, TakeBytes(proto, type, size, data));
  if (bytes.size != size) {
    return InvalidArgument(shape.ToString(), " needs ", size,
                           " bytes, but has ", bytes.size);
  }
  if (packed) return Unpack(shape, bytes.data.get());
  if (reinterpret_cast<uintptr_t>(bytes.data.get()) % ByteWidth(type) != 0) {
    return Tensor::CopyOf(shape, bytes.data.get());
  }
  return Tensor(shape, bytes.data);
}

}  // namespace onnx_import

absl::StatusOr<NamedTensor> ReadOnnxTensor(const std::string& path) {
  onnx::TensorProto proto;
  RETURN_IF_ERROR(onnx_import::ParseFile({path}, {}, "an ONNX tensor", proto));
  if (!proto.has_data_type()) {
    return InvalidArgument(path, " is not an ONNX tensor");
  }
  onnx_import::ExternalData data({path}, {});
  absl::StatusOr<Tensor> tensor = onnx_import::TakeTensor(proto, data);
  RETURN_IF_ERROR(Annotate(tensor.status(), path));
  return NamedTensor{proto.name(), *std::move(tensor)};
}

}  // namespace thunkrt
