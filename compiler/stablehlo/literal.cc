#include "compiler/stablehlo/literal.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "compiler/hlo/arrays.h"
#include "compiler/stablehlo/tokens.h"
#include "compiler/stablehlo/types.h"

namespace thunkrt::stablehlo {
namespace {

// Attributes list dimensions or devices. A splat could ask for any number.
constexpr int64_t kMaxListedIntegers = 1 << 12;
// A resource starts with its alignment, as a u32.
constexpr size_t kResourceHeaderBytes = 4;

// A number in hex gives the element's bits, as for NaN and the infinities.
Scalar ReadReal(hlo::Scanner& scanner, ElementType type) {
  if (!scanner.Rest().starts_with("0x")) return hlo::ReadReal(scanner, type);
  const std::string_view digits = scanner.PeekWord().substr(2);
  uint64_t bits = 0;
  const auto [end, error] =
      std::from_chars(digits.begin(), digits.end(), bits, 16);
  if (error != std::errc() || end != digits.end() ||
      bits > UINT64_MAX >> (64 - BitWidth(type))) {
    scanner.FailExpecting(absl::StrCat("the bits of ", ElementTypeName(type)));
  }
  scanner.Word();
  return Scalar::Load(type, &bits);
}

constexpr hlo::LiteralSpelling kSpelling = {"[", "]", ReadReal};

// Older versions of MLIR pack eight preds in a byte, the first lowest.
absl::StatusOr<Tensor> UnpackPreds(std::string_view bytes, const Shape& shape) {
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Zeros(shape));
  for (int64_t i = 0, count = shape.num_elements(); i < count; ++i)
    tensor.Set(i, Scalar::FromInt(shape.type, (bytes[i / 8] >> (i % 8)) & 1));
  return tensor;
}

absl::StatusOr<Tensor> FromHex(std::string_view digits, size_t header_bytes,
                               const Shape& shape) {
  std::string decoded;
  if (!absl::ConsumePrefix(&digits, "0x") ||
      !absl::HexStringToBytes(digits, &decoded) ||
      decoded.size() < header_bytes) {
    return InvalidArgument("expected pairs of hex digits after 0x");
  }
  const std::string_view bytes = std::string_view(decoded).substr(header_bytes);
  const int64_t size = std::ssize(bytes);
  if (size == shape.num_bytes()) return Tensor::CopyOf(shape, bytes.data());
  if (shape.type == ElementType::kPred &&
      size == CeilDiv(shape.num_elements(), 8)) {
    return UnpackPreds(bytes, shape);
  }
  if (size == ByteWidth(shape.type))
    return Tensor::FromScalar(Scalar::Load(shape.type, bytes.data()));
  return InvalidArgument(shape.ToString(), " needs ", shape.num_bytes(),
                         " bytes, but has ", size);
}

Tensor ReadHex(hlo::Scanner& scanner, size_t header_bytes, const Shape& shape) {
  const std::string_view digits = scanner.Quoted();
  absl::StatusOr<Tensor> tensor = FromHex(digits, header_bytes, shape);
  if (tensor.ok()) return *std::move(tensor);
  scanner.Fail(tensor.status(), digits);
  return {};
}

Tensor ReadElements(hlo::Scanner& scanner, const Shape& shape) {
  if (scanner.AtEnd() && shape.num_elements() == 0)
    return Tensor::Zeros(shape).value_or(Tensor());
  if (scanner.Peek() == '"') return ReadHex(scanner, 0, shape);
  const bool is_splat = scanner.Peek() != '[';
  return hlo::ReadLiteral(scanner, is_splat ? Shape{shape.type, {}} : shape,
                          kSpelling);
}

}  // namespace

Literal ReadLiteral(const hlo::Source& source, std::string_view value,
                    const Resources& resources, absl::Status& status) {
  hlo::Scanner scanner(source, value, status);
  const bool is_resource = scanner.Accept("dense_resource<");
  if (!is_resource) scanner.Expect("dense<");
  std::string_view inside = ReadNested(scanner, "");
  scanner.Expect(">");
  scanner.Expect(":");
  std::vector<std::string> refused;
  const hlo::Type type =
      stablehlo::ReadType(scanner, /*max_nesting=*/0, refused);
  if (!type.is_array() || !refused.empty() || !scanner.AtEnd() ||
      hlo::HasUndeclaredSize(type.arrays[0].shape)) {
    scanner.Fail(InvalidArgument("a literal must be an array of fixed sizes"),
                 value);
  }
  if (!status.ok()) return {};

  Literal literal{type.arrays[0].shape};
  if (is_resource) {
    hlo::Scanner name(source, inside, status);
    const auto found = resources.find(ReadName(name));
    if (found == resources.end()) return literal;
    inside = found->second;
  }
  hlo::Scanner elements(source, inside, status);
  literal.elements =
      is_resource ? ReadHex(elements, kResourceHeaderBytes, literal.shape)
                  : ReadElements(elements, literal.shape);
  if (!elements.AtEnd()) elements.FailExpecting("the end of the literal");
  return status.ok() ? literal : Literal();
}

Dims ReadIntegers(const hlo::Source& source, std::string_view value,
                  absl::Status& status) {
  hlo::Scanner scanner(source, value, status);
  Dims values;
  const auto read_one = [&] {
    const bool is_true = scanner.AcceptWord("true");
    values.push_back(is_true || scanner.AcceptWord("false")
                         ? int64_t{is_true}
                         : scanner.Integer());
  };
  if (scanner.Accept("array<")) {
    scanner.Word();
    if (!scanner.Accept(">")) scanner.List(":", ">", read_one);
  } else if (!value.starts_with("dense<")) {
    scanner.List("[", "]", read_one);
  } else {
    const auto [shape, elements] = ReadLiteral(source, value, {}, status);
    if (!elements || IsFloat(RealType(shape.type)) ||
        shape.num_elements() > kMaxListedIntegers) {
      scanner.FailExpecting("a short list of integers");
      return {};
    }
    for (int64_t i = 0; i < shape.num_elements(); ++i)
      values.push_back(
          elements->Get(elements->shape() == shape ? i : 0).AsInt());
    return values;
  }
  if (!scanner.AtEnd()) scanner.FailExpecting("the end of the list");
  return values;
}

}  // namespace thunkrt::stablehlo
