#include <charconv>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/charconv.h"
#include "absl/strings/str_cat.h"
#include "base/float_format.h"
#include "base/status.h"
#include "compiler/hlo/arrays.h"

namespace thunkrt::hlo {
namespace {

Scalar ReadInteger(Scanner& scanner, ElementType type) {
  if (type == ElementType::kPred) {
    if (scanner.Accept("true")) return Scalar::FromInt(type, 1);
    if (scanner.Accept("false")) return Scalar::FromInt(type, 0);
  }
  const std::string_view rest = scanner.Rest();
  const bool negative = rest.starts_with('-');
  uint64_t magnitude = 0;
  const auto [end, error] =
      std::from_chars(rest.begin() + (negative ? 1 : 0), rest.end(), magnitude);
  uint64_t largest = UINT64_MAX >> (64 - BitWidth(type));
  if (IsSignedInteger(type)) {
    largest = largest / 2 + (negative ? 1 : 0);
  } else if (negative) {
    largest = 0;
  }
  if (error != std::errc() || magnitude > largest) {
    scanner.FailExpecting(absl::StrCat("a value of ", ElementTypeName(type)));
  } else {
    scanner.Skip(end - rest.begin());
  }
  return Scalar::FromInt(
      type, static_cast<int64_t>(negative ? 0 - magnitude : magnitude));
}

// `spelling` is nan or nan(0x7f), signed or not. Sorting in the total order and
// bitcasts tell such NaNs apart.
Scalar MakeNan(std::string_view spelling, ElementType type) {
  uint64_t bits = 0;
  Scalar::FromDouble(type, std::nan("")).Store(&bits);
  const uint64_t sign = FloatFormat::Of(type).sign_mask();
  bits = spelling.starts_with('-') ? bits | sign : bits & ~sign;
  if (const size_t at = spelling.find("0x"); at != std::string_view::npos) {
    uint64_t payload = 0;
    std::from_chars(spelling.begin() + at + 2, spelling.end(), payload, 16);
    const uint64_t mask = FloatFormat::Of(type).mantissa_mask();
    if ((payload & mask) != 0) bits = (bits & ~mask) | (payload & mask);
  }
  return Scalar::Load(type, &bits);
}

Scalar ReadFloat(Scanner& scanner, ElementType type) {
  const std::string_view rest = scanner.Rest();
  double value = 0;
  const auto [end, error] = absl::from_chars(rest.begin(), rest.end(), value);
  if (error == std::errc::invalid_argument) {
    scanner.FailExpecting("a number");
    return Scalar::FromDouble(type, 0);
  }
  if (error == std::errc::result_out_of_range && std::abs(value) > 1) {
    value = std::copysign(HUGE_VAL, value);
  }
  scanner.Skip(end - rest.begin());
  return std::isnan(value) ? MakeNan({rest.begin(), end}, type)
                           : Scalar::FromDouble(type, value);
}

Scalar ReadElement(Scanner& scanner, ElementType type,
                   const LiteralSpelling& spelling) {
  if (!IsComplex(type)) return spelling.read_real(scanner, type);
  scanner.Expect("(");
  const double real = spelling.read_real(scanner, RealType(type)).AsDouble();
  scanner.Expect(",");
  const double imaginary =
      spelling.read_real(scanner, RealType(type)).AsDouble();
  scanner.Expect(")");
  return Scalar::FromComplex(type, {real, imaginary});
}

// Reads the sub-array at `depth` into the elements from `next` on.
void ReadElements(Scanner& scanner, const LiteralSpelling& spelling, int depth,
                  Tensor& tensor, int64_t& next) {
  const Shape& shape = tensor.shape();
  if (depth == shape.rank()) {
    tensor.Set(next++, ReadElement(scanner, shape.type, spelling));
    return;
  }
  const std::string_view start = scanner.Rest();
  const int64_t size = shape.dims[depth];
  int64_t count = 0;
  const auto fail = [&](std::string_view found) {
    scanner.Fail(InvalidArgument("dimension ", depth, " of ", shape.ToString(),
                                 " needs ", size, " entries, but has ", found),
                 start);
  };
  scanner.List(spelling.open, spelling.close, [&] {
    if (++count > size) return fail("more");
    ReadElements(scanner, spelling, depth + 1, tensor, next);
  });
  if (count < size && shape.num_elements() > 0) fail(absl::StrCat(count));
}

}  // namespace

Scalar ReadReal(Scanner& scanner, ElementType type) {
  return IsFloat(type) ? ReadFloat(scanner, type) : ReadInteger(scanner, type);
}

Tensor ReadLiteral(Scanner& scanner, const Shape& shape,
                   const LiteralSpelling& spelling) {
  // Checked first, so that a short text cannot ask for much memory.
  if (std::cmp_greater(shape.num_elements(), scanner.Rest().size())) {
    scanner.Fail(InvalidArgument("the text ends before all the elements of ",
                                 shape.ToString()),
                 scanner.Rest());
    return {};
  }
  absl::StatusOr<Tensor> tensor = Tensor::Zeros(shape);
  if (!tensor.ok()) {
    scanner.Fail(tensor.status(), scanner.Rest());
    return {};
  }
  int64_t next = 0;
  ReadElements(scanner, spelling, 0, *tensor, next);
  return *std::move(tensor);
}

}  // namespace thunkrt::hlo
