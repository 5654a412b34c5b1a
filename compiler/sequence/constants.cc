#include "compiler/sequence/constants.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "compiler/sequence/values.h"
#include "serialization/checksum.h"

namespace thunkrt::sequence {
namespace {

// A complex array is spelt as a real one with a last dimension of 2.
Shape AsReal(Shape shape) {
  if (IsComplex(shape.type)) shape.dims.push_back(2);
  shape.type = RealType(shape.type);
  return shape;
}

std::string ChecksumOf(const Tensor& tensor) {
  const std::string_view bytes(reinterpret_cast<const char*>(tensor.data()),
                               tensor.shape().num_bytes());
  return absl::StrCat(absl::Hex(Hash(bytes), absl::kZeroPad16));
}

absl::StatusOr<Scalar> ReadElement(const Json& json, ElementType type) {
  if (json.is_list() || json.is_object()) {
    return json.Error("this must be one value of type ", ElementTypeName(type));
  }
  return json.Locate(ParseElement(type, json.text));
}

Json ElementToJson(const Scalar& value) {
  // Many tools hold numbers as doubles, and would round a longer integer.
  constexpr size_t kMaxExactDigits = 15;
  std::string text = PrintElement(value);
  if (text == "true" || text == "false") return {Json::Kind::kBool, text};
  const bool is_number =
      text.find_first_not_of("+-.0123456789e") == text.npos &&
      (IsFloat(value.type()) || text.size() <= kMaxExactDigits);
  if (text == "-0") text = "-0.0";
  return {is_number ? Json::Kind::kNumber : Json::Kind::kString, text};
}

// Takes lists nested as `dims` are, or one flat list. Advances `elements`.
absl::Status ReadValues(const Json& json, ElementType type, DimsView dims,
                        std::byte*& elements) {
  if (dims.empty() && !json.is_list()) {
    ASSIGN_OR_RETURN(const Scalar value, ReadElement(json, type));
    value.Store(elements);
    elements += ByteWidth(type);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const absl::Span<const Json> items, ItemsOf(json));
  const bool nested = !items.empty() && items.front().is_list();
  if (nested && dims.empty()) return json.Error("the lists nest too deeply");
  const int64_t count = nested ? dims.front() : Product(dims);
  if (items.size() != count) {
    return json.Error("this list has ", items.size(), " items, not ", count);
  }
  for (const Json& item : items) {
    RETURN_IF_ERROR(ReadValues(
        item, type, nested ? dims.subspan(1) : DimsView(), elements));
  }
  return absl::OkStatus();
}

struct Range {
  double low = 0;
  double high = 0;
};

absl::StatusOr<Range> ReadRange(const Json* json, ElementType type) {
  if (json == nullptr) {
    if (IsFloat(type)) return Range{-1, 1};
    return Range{0, IsInteger(type) ? 8.0 : 2.0};  // Even an s4 holds 0 to 7.
  }
  double bounds[2];
  auto* next = reinterpret_cast<std::byte*>(bounds);
  RETURN_IF_ERROR(ReadValues(*json, ElementType::kF64, {2}, next));
  if (!std::isfinite(bounds[1] - bounds[0]) || bounds[0] >= bounds[1]) {
    return json->Error("\"range\" must be finite and rising");
  }
  return Range{bounds[0], bounds[1]};
}

// The standard fixes this generator's output, but not its distributions'.
absl::Status Randomize(const Json& json, Tensor& tensor) {
  const Shape shape = AsReal(tensor.shape());
  ASSIGN_OR_RETURN(const auto seed, ReadRequired<int64_t>(json, "random"));
  ASSIGN_OR_RETURN(const Range range,
                   ReadRange(json.Find("range"), shape.type));
  std::mt19937_64 generator(seed);
  const int64_t count = shape.num_elements();
  for (int64_t i = 0; i < count; ++i) {
    const double unit = static_cast<double>(generator() >> 11) * 0x1p-53;
    const double value = range.low + unit * (range.high - range.low);
    Scalar::FromDouble(shape.type,
                       IsFloat(shape.type) ? value : std::floor(value))
        .Store(tensor.mutable_data() + i * ByteWidth(shape.type));
  }
  return absl::OkStatus();
}

absl::Status ExpectOneSource(const Json& json) {
  RETURN_IF_ERROR(ExpectObject(json, {"shape", "values", "fill", "random",
                                      "range", "file", "offset", "checksum"}));
  if (json.Find("values")) return ExpectObject(json, {"shape", "values"});
  if (json.Find("fill")) return ExpectObject(json, {"shape", "fill"});
  if (json.Find("random")) {
    return ExpectObject(json, {"shape", "random", "range"});
  }
  if (json.Find("file")) {
    return ExpectObject(json, {"shape", "file", "offset", "checksum"});
  }
  return json.Error(R"(a constant needs "values", "fill", "random" or "file")");
}

}  // namespace

absl::StatusOr<Tensor> ConstantReader::Read(const Json& json) {
  RETURN_IF_ERROR(ExpectOneSource(json));
  ASSIGN_OR_RETURN(const Shape shape, ReadRequired<Shape>(json, "shape"));
  total_bytes_ += shape.num_bytes();
  RETURN_IF_ERROR(
      json.Locate(CheckLimit("max_file_bytes", total_bytes_,
                             std::min(limits_.max_file_bytes, kMaxBytes))));
  if (json.Find("file")) return ReadFromFile(json, shape);

  ASSIGN_OR_RETURN(Tensor tensor, json.Locate(Tensor::Zeros(shape)));
  if (const Json* values = json.Find("values")) {
    const Shape real = AsReal(shape);
    std::byte* elements = tensor.mutable_data();
    RETURN_IF_ERROR(ReadValues(*values, real.type, real.dims, elements));
  } else if (const Json* fill = json.Find("fill")) {
    ASSIGN_OR_RETURN(const Scalar value, ReadElement(*fill, shape.type));
    for (int64_t i = 0, n = shape.num_elements(); i < n; ++i)
      tensor.Set(i, value);
  } else {
    RETURN_IF_ERROR(Randomize(json, tensor));
  }
  return tensor;
}

absl::StatusOr<FileBytes> ConstantReader::OpenSideFile(
    const std::string& name) {
  const auto path = std::filesystem::path(name).lexically_normal();
  if (path.empty() || path.is_absolute() || *path.begin() == "..") {
    return InvalidArgument("the side file '", name,
                           "' must lie in the sequence's folder or below it");
  }
  FileBytes& file = files_[name];
  if (file.data == nullptr) {
    ASSIGN_OR_RETURN(file, ReadFile(folder_ / path, limits_));
  }
  return file;
}

absl::StatusOr<Tensor> ConstantReader::ReadFromFile(const Json& json,
                                                    const Shape& shape) {
  ASSIGN_OR_RETURN(const auto name, ReadRequired<std::string>(json, "file"));
  int64_t offset = 0;
  std::optional<std::string> checksum;
  RETURN_IF_ERROR(ReadKey(json, "offset", offset));
  RETURN_IF_ERROR(ReadKey(json, "checksum", checksum));
  ASSIGN_OR_RETURN(const FileBytes file, json.Locate(OpenSideFile(name)));
  if (offset < 0 || offset > file.size - shape.num_bytes()) {
    return json.Error(shape.ToString(), " at offset ", offset,
                      " does not fit in the ", file.size, " bytes of ", name);
  }
  Tensor tensor(shape, file.At(offset));
  if (checksum && *checksum != ChecksumOf(tensor)) {
    return json.Locate(absl::DataLossError(absl::StrCat(
        "the constant in ", name,
        " has changed; if that was meant, remove its \"checksum\"")));
  }
  if (offset % kAlignment == 0) return tensor;
  return json.Locate(Tensor::CopyOf(shape, tensor.data()));
}

Json InlineConstant(const Tensor& tensor) {
  const Tensor real(AsReal(tensor.shape()), tensor.shared_data());
  Json values{Json::Kind::kList};
  const int64_t count = real.shape().num_elements();
  for (int64_t i = 0; i < count; ++i) {
    values.items.push_back(ElementToJson(real.Get(i)));
  }
  return Object("shape", tensor.shape(), "values", std::move(values));
}

Json SideFileConstant(const Tensor& tensor, const std::string& file,
                      int64_t offset) {
  return Object("shape", tensor.shape(), "file", file, "offset", offset,
                "checksum", ChecksumOf(tensor));
}

}  // namespace thunkrt::sequence
