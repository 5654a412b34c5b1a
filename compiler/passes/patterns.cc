#include "compiler/passes/patterns.h"

#include <algorithm>
#include <utility>

namespace thunkrt {
namespace {

// Simplified graphs have no longer runs of views; in others, looking further
// would make a long run quadratic.
constexpr int kMaxViewsSkipped = 16;

}  // namespace

bool IsView(const Operation& operation) {
  return std::holds_alternative<op::Broadcast>(operation) ||
         std::holds_alternative<op::Reshape>(operation) ||
         std::holds_alternative<op::Transpose>(operation) ||
         std::holds_alternative<op::Slice>(operation) ||
         std::holds_alternative<op::Reverse>(operation);
}

Value SkipViews(Value value) {
  for (int i = 0; i < kMaxViewsSkipped && IsView(value->operation); ++i)
    value = value->operands[0];
  return value;
}

Value SkipReshapes(Value value) {
  for (int i = 0; i < kMaxViewsSkipped && value->Is<op::Reshape>(); ++i)
    value = value->operands[0];
  return value;
}

std::optional<Scalar> SplatOf(Value value) {
  const auto* constant = SkipViews(value)->As<op::Constant>();
  if (constant == nullptr || constant->value.shape().num_elements() != 1)
    return std::nullopt;
  return constant->value.Get(0);
}

bool IsSplatOf(Value value, double number) {
  const std::optional<Scalar> splat = SplatOf(value);
  return splat && *splat == Scalar::FromDouble(value->type(), number) &&
         splat->AsDouble() == number;
}

Dims Squeezed(DimsView dims) {
  Dims squeezed(dims.begin(), dims.end());
  std::erase(squeezed, 1);
  return squeezed;
}

Dims MatrixTransposition(int rank) {
  Dims permutation = Sequence(rank);
  std::swap(permutation[rank - 1], permutation[rank - 2]);
  return permutation;
}

int64_t ClampIndex(const Scalar& index, int64_t limit) {
  const int64_t value = index.AsInt();
  if (value < 0 && IsUnsignedInteger(index.type())) return limit;
  return std::clamp<int64_t>(value, 0, limit);
}

bool IsInvariant(const op::While& loop, size_t index) {
  return loop.body->results()[index] == loop.body->parameters()[index];
}

}  // namespace thunkrt
