#include <array>
#include <functional>

#include "compiler/ir/evaluation/operations.h"
#include "compiler/ir/term_of.h"

namespace thunkrt::evaluation {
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
bool TryFloatArithmetic(const op::Elementwise& op, In in, Tensor& result) {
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

void Compute(const op::Iota& op, In, Out out) {
  const int64_t stride = RowMajorStrides(op.shape.dims)[op.dimension];
  const int64_t size = op.shape.dims[op.dimension];
  const int64_t count = op.shape.num_elements();
  for (int64_t i = 0; i < count; ++i) {
    out[0].Set(i, Scalar::FromInt(op.shape.type, i / stride % size));
  }
}

void Compute(const op::Elementwise& op, In in, Out out) {
  const Term term = TermOf(op);
  if (TryFloatArithmetic(op, in, out[0]) || TryByteTable(term, in, out[0])) {
    return;
  }
  const int64_t count = out[0].shape().num_elements();
  std::vector<Scalar> arguments(in.size());
  for (int64_t i = 0; i < count; ++i) {
    for (size_t a = 0; a < in.size(); ++a) arguments[a] = in[a].Get(i);
    out[0].Set(i, EvaluateTerm(term, arguments));
  }
}

}  // namespace thunkrt::evaluation
