#include <algorithm>
#include <cstring>
#include <functional>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "tensor_io/formats.h"
#include "tensor_io/storage.h"

namespace thunkrt {
namespace {

using Json = nlohmann::json;
using enum ElementType;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kLengthOffset = kMagic.size() + 2;  // After the version.
constexpr int kNewestVersion = 3;

// Reading takes the first row of a code, and writing that of a type. NumPy
// cannot load the f1 that ml_dtypes saves for f8e5m2, but it is unambiguous.
using Dtype = std::pair<std::string_view, ElementType>;
constexpr Dtype kDtypes[] = {
    {"b1", kPred}, {"i1", kS8},    {"i2", kS16},    {"i4", kS32},
    {"i8", kS64},  {"u1", kU8},    {"u2", kU16},    {"u4", kU32},
    {"u8", kU64},  {"f2", kF16},   {"f4", kF32},    {"f8", kF64},
    {"c8", kC64},  {"c16", kC128}, {"V2", kBF16},   {"V1", kF8E4M3FN},
    {"V1", kS4},   {"V1", kU4},    {"V1", kF8E5M2}, {"f1", kF8E5M2},
};

struct Header {
  std::string descr;
  bool fortran_order = false;
  Dims dims;
};

absl::Status Damaged(std::string_view cause) {
  return absl::DataLossError(absl::StrCat("damaged .npy: ", cause));
}

// Reads the Python dictionary that describes the array, respelt as JSON. An L
// ends an integer that Python 2 wrote.
absl::StatusOr<Header> ParseHeader(std::string_view python) {
  std::string text = absl::StrReplaceAll(python, {{" ", ""},
                                                  {"L", ""},
                                                  {"'", "\""},
                                                  {"(", "["},
                                                  {")", "]"},
                                                  {"True", "true"},
                                                  {"False", "false"}});
  absl::StrReplaceAll({{",]", "]"}, {",}", "}"}}, &text);
  Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) return Damaged("the header is not a dictionary");
  if (header["descr"].is_array()) {
    return Unimplemented(
        "record arrays are not supported; save each field as an array of its "
        "own");
  }
  const Json &descr = header["descr"], &order = header["fortran_order"],
             &shape = header["shape"];
  if (header.size() != 3 || !descr.is_string() || !order.is_boolean() ||
      !shape.is_array() ||
      !std::all_of(shape.begin(), shape.end(),
                   std::mem_fn(&Json::is_number_unsigned))) {
    return Damaged("the header is not a descr, a fortran_order and a shape");
  }
  return Header{descr, order, shape};
}

absl::StatusOr<ElementType> ParseDescr(std::string_view descr) {
  std::string_view code = descr;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (code.starts_with('O')) {
    return InvalidArgument(
        "the array holds pickled Python objects, which are "
        "never loaded; save an array of numbers");
  }
  const Dtype* dtype = std::ranges::find(kDtypes, code, &Dtype::first);
  if (dtype == std::end(kDtypes)) {
    return Unimplemented("NumPy's dtype '", descr, "' is not supported");
  }
  return dtype->second;
}

absl::StatusOr<Tensor> SwapBytes(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  ASSIGN_OR_RETURN(Tensor swapped, Tensor::CopyOf(shape, tensor.data()));
  const int64_t width = ByteWidth(RealType(shape.type));
  std::byte* const end = swapped.mutable_data() + shape.num_bytes();
  for (std::byte* word = swapped.mutable_data(); word < end; word += width) {
    std::reverse(word, word + width);
  }
  return swapped;
}

}  // namespace

bool IsNpy(std::string_view bytes) { return bytes.starts_with(kMagic); }

absl::StatusOr<Tensor> ParseNpy(const FileBytes& bytes) {
  const std::string_view view = bytes.view();
  if (!IsNpy(view) || view.size() < kLengthOffset + sizeof(uint32_t)) {
    return Damaged("there is no header");
  }
  const int version = static_cast<uint8_t>(view[kMagic.size()]);
  if (version < 1 || version > kNewestVersion) {
    return Unimplemented(".npy version ", version, " is not supported");
  }
  const int64_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, view.data() + kLengthOffset, length_bytes);
  const int64_t header_start = kLengthOffset + length_bytes;
  if (length > bytes.size - header_start) {
    return Damaged("the header is cut short");
  }
  ASSIGN_OR_RETURN(const Header header,
                   ParseHeader(view.substr(header_start, length)));
  ASSIGN_OR_RETURN(const ElementType type, ParseDescr(header.descr));
  ASSIGN_OR_RETURN(Tensor tensor, TensorAt(bytes, header_start + length,
                                           bytes.size, {type, header.dims}));
  if (header.descr.starts_with('>')) {
    ASSIGN_OR_RETURN(tensor, SwapBytes(tensor));
  }
  if (!header.fortran_order) return tensor;
  return FromLayout(tensor, Layout{Sequence(header.dims.size())});
}

std::string NpyHeader(const Shape& shape) {
  std::string text = absl::StrCat(
      "{'descr': '", ByteWidth(shape.type) == 1 ? "|" : "<",
      std::ranges::find(kDtypes, shape.type, &Dtype::second)->first,
      "', 'fortran_order': False, 'shape': (", absl::StrJoin(shape.dims, ", "),
      shape.rank() == 1 ? "," : "", "), }");
  constexpr int64_t kStart = kLengthOffset + sizeof(uint16_t);
  const uint16_t length =
      RoundUp(kStart + text.size() + 1, kAlignment) - kStart;
  text.resize(length, ' ');
  text.back() = '\n';
  const char fields[] = {1, 0, static_cast<char>(length),
                         static_cast<char>(length >> 8)};
  return absl::StrCat(kMagic, std::string_view(fields, sizeof(fields)), text);
}

absl::Status WriteNpy(const std::string& path, const Tensor& tensor) {
  ASSIGN_OR_RETURN(FileWriter writer, FileWriter::Create(path));
  RETURN_IF_ERROR(writer.Append(NpyHeader(tensor.shape())));
  RETURN_IF_ERROR(writer.Append(tensor.data(), tensor.shape().num_bytes()));
  return writer.Commit();
}

}  // namespace thunkrt
