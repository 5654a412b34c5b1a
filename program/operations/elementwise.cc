#include "program/operations/elementwise.h"

#include <array>
#include <functional>

#include "base/status.h"
#include "program/operations/shape_checks.h"
#include "program/sizes/scalar_sizes.h"

namespace thunkrt::op {
namespace {

template <typename Function>
bool MapFloats(Function function, In in, Tensor& result) {
  const absl::Span<const float> a = in[0].elements<float>();
  const absl::Span<const float> b = in[1].elements<float>();
  auto* c = reinterpret_cast<float*>(result.mutable_data());
  for (size_t i = 0; i < a.size(); ++i) c[i] = function(a[i], b[i]);
  return true;
}

// Scales are folded into whole weight arrays, so this much must be quick.
bool TryFloatArithmetic(const Elementwise& op, In in, Tensor& result) {
  if (op.type != ElementType::kF32) return false;
  switch (op.op) {
    case ScalarOp::kAdd:
      return MapFloats(std::plus<>(), in, result);
    case ScalarOp::kSubtract:
      return MapFloats(std::minus<>(), in, result);
    case ScalarOp::kMultiply:
      return MapFloats(std::multiplies<>(), in, result);
    case ScalarOp::kDivide:
      return MapFloats(std::divides<>(), in, result);
    default:
      return false;
  }
}

// Quantised weights are bytes, and a function of a byte is a small table.
bool TryByteTable(const Term& term, In in, Tensor& result) {
  constexpr int kBytes = 256;
  const Shape& shape = in[0].shape();
  if (in.size() != 1 || ByteWidth(shape.type) != 1 ||
      shape.num_elements() < kBytes) {
    return false;
  }
  std::array<Scalar, kBytes> table;
  for (int i = 0; i < kBytes; ++i) {
    const auto byte = static_cast<uint8_t>(i);
    table[i] = EvaluateTerm(term, {Scalar::Load(shape.type, &byte)});
  }
  int64_t index = 0;
  for (uint8_t byte : in[0].elements<uint8_t>())
    result.Set(index++, table[byte]);
  return true;
}

}  // namespace

Inferred Iota::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 0));
  RETURN_IF_ERROR(ExpectDimensions("dimensions", {dimension}, shape.rank()));
  return std::vector<SymbolicShape>{shape};
}

void Iota::Evaluate(In, Out out) const {
  const Shape& fixed = out[0].shape();
  const int64_t stride = RowMajorStrides(fixed.dims)[dimension];
  const int64_t size = fixed.dims[dimension];
  const int64_t count = fixed.num_elements();
  for (int64_t i = 0; i < count; ++i) {
    out[0].Set(i, Scalar::FromInt(shape.type, i / stride % size));
  }
}

Inferred SizeValues::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 0));
  if (IsComplex(shape.type) || shape.num_elements() != values.size()) {
    return InvalidArgument(shape, " cannot hold ", values.size(), " sizes");
  }
  return Validated({shape});
}

void SizeValues::Evaluate(In, Out out) const {
  for (int64_t i = 0; i < values.size(); ++i)
    out[0].Set(i, ScalarFromSize(shape.type, values[i].fixed()));
}

Inferred Elementwise::InferShapes(Inputs inputs) const {
  if (Arity(op) == 0 || IsRowReduction(op)) {
    return InvalidArgument("is not an elementwise operation");
  }
  RETURN_IF_ERROR(ExpectInputCount(inputs, Arity(op)));
  for (const SymbolicShape& input : inputs) {
    if (input.dims == inputs[0].dims) continue;
    RETURN_IF_ERROR(Require(AllEqual(input.dims, inputs[0].dims), "operands ",
                            ShapesToString(inputs),
                            " must have equal dimensions"));
  }
  ASSIGN_OR_RETURN(const ElementType given,
                   InferScalarType(op, TypesOf(inputs), type));
  if (given != type) {
    return InvalidArgument("gives ", ElementTypeName(given), " on ",
                           ShapesToString(inputs), ", not ",
                           ElementTypeName(type));
  }
  if (op == ScalarOp::kReducePrecision &&
      (exponent_bits < 1 || mantissa_bits < 0)) {
    return InvalidArgument("cannot keep ", exponent_bits, " exponent and ",
                           mantissa_bits, " mantissa bits");
  }
  return std::vector<SymbolicShape>{{type, inputs[0].dims}};
}

void Elementwise::Evaluate(In in, Out out) const {
  const Term term = AsTerm();
  if (TryFloatArithmetic(*this, in, out[0]) || TryByteTable(term, in, out[0])) {
    return;
  }
  const int64_t count = out[0].shape().num_elements();
  std::vector<Scalar> arguments(in.size());
  for (int64_t i = 0; i < count; ++i) {
    for (size_t a = 0; a < in.size(); ++a) arguments[a] = in[a].Get(i);
    out[0].Set(i, EvaluateTerm(term, arguments));
  }
}

}  // namespace thunkrt::op
