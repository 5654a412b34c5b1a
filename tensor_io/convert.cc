#include "tensor_io/convert.h"

#include <cmath>
#include <complex>

#include "base/status.h"
#include "tensor_io/compare.h"

namespace thunkrt {
namespace {

using enum ElementType;

// Holds every integer and float exactly, on x86-64 and AArch64 Linux alike.
long double ExactValue(const Scalar& value) {
  if (value.type() == kU64) return static_cast<uint64_t>(value.AsInt());
  if (IsInteger(value.type())) return value.AsInt();
  return value.AsDouble();
}

bool RoundsTo(double from, double to, ElementType type) {
  // With so narrow a range, what vanishes in 8 bits is not negligible.
  if (ByteWidth(type) == 1 && from != 0 && to == 0) return false;
  return std::isfinite(from) == std::isfinite(to) &&
         std::isnan(from) == std::isnan(to);
}

bool Fits(const Scalar& from, const Scalar& to) {
  const auto rounds = [](ElementType type) { return IsFloat(RealType(type)); };
  const std::complex<double> a = from.AsComplex(), b = to.AsComplex();
  if (!IsComplex(to.type()) && a.imag() != 0) return false;
  if (rounds(from.type()) && rounds(to.type())) {
    return RoundsTo(a.real(), b.real(), to.type()) &&
           RoundsTo(a.imag(), b.imag(), to.type());
  }
  return ExactValue(from) == ExactValue(to);
}

}  // namespace

bool StandsFor(ElementType stored, ElementType wanted) {
  return stored == kF64 || stored == kS64 || stored == kC128 ||
         (stored == kS8 && wanted == kS4) || (stored == kU8 && wanted == kU4);
}

absl::StatusOr<Tensor> ConvertTensor(const Tensor& tensor, ElementType type) {
  const Shape& from = tensor.shape();
  const Shape shape{type, from.dims};
  if (from.type == type) return tensor;
  ASSIGN_OR_RETURN(Tensor converted, Tensor::Zeros(shape));
  for (int64_t i = 0, count = shape.num_elements(); i < count; ++i) {
    const Scalar value = tensor.Get(i);
    const Scalar result = value.ConvertTo(type);
    if (!Fits(value, result)) {
      return InvalidArgument("the ", ElementTypeName(from.type), " value ",
                             value.ToString(), " at ",
                             DimsToString(IndexOfElement(shape.dims, i)),
                             " does not fit in ", ElementTypeName(type));
    }
    converted.Set(i, result);
  }
  return converted;
}

}  // namespace thunkrt
