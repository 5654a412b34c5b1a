#include "tensor_io/npy.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "tensor_io/storage.h"

namespace thunkrt {
namespace {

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
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Dims> dims;
};

absl::Status Damaged(std::string_view cause) {
  return absl::DataLossError(absl::StrCat("damaged .npy: ", cause));
}

// Reads the Python dictionary that describes the array.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  absl::StatusOr<Header> Parse() {
    Header header;
    if (!Take("{")) return Expected("{");
    while (!Take("}")) {
      RETURN_IF_ERROR(ParseItem(header));
      Take(",");
    }
    if (!header.descr || !header.fortran_order || !header.dims) {
      return Damaged("the header lacks descr, fortran_order or shape");
    }
    return header;
  }

 private:
  absl::Status ParseItem(Header& header) {
    ASSIGN_OR_RETURN(const std::string_view key, ParseString());
    if (!Take(":")) return Expected(":");
    if (key == "descr") {
      if (Take("[")) {
        return Unimplemented(
            "record arrays are not supported; save each "
            "field as an array of its own");
      }
      ASSIGN_OR_RETURN(header.descr, ParseString());
    } else if (key == "fortran_order") {
      header.fortran_order = Take("True");
      if (!*header.fortran_order && !Take("False")) {
        return Expected("True or False");
      }
    } else if (key == "shape") {
      ASSIGN_OR_RETURN(header.dims, ParseTuple());
    } else {
      return Damaged(absl::StrCat("the header has the unknown key ", key));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string_view> ParseString() {
    for (const std::string_view quote : {"'", "\""}) {
      if (!Take(quote)) continue;
      const size_t end = rest_.find(quote);
      if (end == std::string_view::npos) break;
      const std::string_view text = rest_.substr(0, end);
      rest_.remove_prefix(end + 1);
      return text;
    }
    return Expected("a string");
  }

  absl::StatusOr<Dims> ParseTuple() {
    if (!Take("(")) return Expected("(");
    Dims dims;
    while (!Take(")")) {
      const std::string_view digits =
          rest_.substr(0, rest_.find_first_not_of("0123456789"));
      if (!absl::SimpleAtoi(digits, &dims.emplace_back())) {
        return Expected("a size");
      }
      rest_.remove_prefix(digits.size());
      Take("L");  // Python 2's long integers.
      Take(",");
    }
    return dims;
  }

  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  static absl::Status Expected(std::string_view what) {
    return Damaged(absl::StrCat("expected ", what, " in the header"));
  }

  std::string_view rest_;
};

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
                   HeaderParser(view.substr(header_start, length)).Parse());
  ASSIGN_OR_RETURN(const ElementType type, ParseDescr(*header.descr));
  ASSIGN_OR_RETURN(Tensor tensor, TensorAt(bytes, header_start + length,
                                           bytes.size, {type, *header.dims}));
  if (header.descr->starts_with('>')) {
    ASSIGN_OR_RETURN(tensor, SwapBytes(tensor));
  }
  if (!*header.fortran_order) return tensor;
  return FromLayout(tensor, Layout{Sequence(header.dims->size())});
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
