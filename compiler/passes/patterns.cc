#include "compiler/passes/patterns.h"

#include <algorithm>
#include <utility>

#include "program/operations/elements.h"

namespace thunkrt {
namespace {

// Simplified graphs have no longer runs of views; in others, looking further
// would make a long run quadratic.
constexpr int kMaxViewsSkipped = 16;

// Index arithmetic takes a few operations.
constexpr int kMaxProgressionDepth = 6;

std::optional<Progression> ProgressionOf(Value value, const op::While& loop,
                                         int depth) {
  const ElementType type = value->type();
  if (depth > kMaxProgressionDepth ||
      (type != ElementType::kS32 && type != ElementType::kS64))
    return std::nullopt;
  if (value == loop.body->parameters().back()) return Progression{0, 1};
  if (value->Is(ScalarOp::kConvert))
    return ProgressionOf(value->operands[0], loop, depth + 1);
  Progression result;
  if (const std::optional<Size> splat = SizeSplatOf(value)) {
    result.start = *splat;
  } else if (value->Is(ScalarOp::kAdd) || value->Is(ScalarOp::kSubtract) ||
             value->Is(ScalarOp::kMultiply)) {
    const std::optional<Progression> a =
        ProgressionOf(value->operands[0], loop, depth + 1);
    const std::optional<Progression> b =
        ProgressionOf(value->operands[1], loop, depth + 1);
    if (!a || !b ||
        (value->Is(ScalarOp::kMultiply) &&
         (b->step != 0 || !b->start.is_fixed())))
      return std::nullopt;
    const int64_t sign = value->Is(ScalarOp::kSubtract) ? -1 : 1;
    result =
        value->Is(ScalarOp::kMultiply)
            ? Progression{a->start * b->start, a->step * b->start.fixed()}
            : Progression{a->start + sign * b->start, a->step + sign * b->step};
  } else {
    return std::nullopt;
  }
  // Within s32 nothing has wrapped, and nothing here overflows.
  auto fits = [](Size number) {
    return Always(number >= INT32_MIN) && Always(number <= INT32_MAX);
  };
  const bool in_range =
      fits(result.start) && fits(result.step) && fits(*loop.trip_count) &&
      fits(result.start + result.step * (*loop.trip_count - 1));
  return in_range ? std::optional(result) : std::nullopt;
}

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

std::optional<Size> SizeSplatOf(Value value) {
  if (!IsInteger(value->type())) return std::nullopt;
  if (const std::optional<Scalar> splat = SplatOf(value))
    return op::AsIndex(*splat);
  const auto* sizes = SkipViews(value)->As<op::SizeValues>();
  if (sizes == nullptr || sizes->values.size() != 1 ||
      value->type() == ElementType::kU64)
    return std::nullopt;
  return sizes->values[0];
}

Sizes Squeezed(SizesView dims) {
  Sizes squeezed(dims);
  std::erase(squeezed, Size(1));
  return squeezed;
}

bool IsPlainBroadcast(const op::Broadcast& broadcast, Value operand) {
  for (int d = 0; d < operand->rank(); ++d) {
    const Size size = operand->dims()[d];
    if (size != 1 && size != broadcast.dims[broadcast.dimensions[d]])
      return false;
  }
  return true;
}

Dims MatrixTransposition(int rank) {
  Dims permutation = Sequence(rank);
  std::swap(permutation[rank - 1], permutation[rank - 2]);
  return permutation;
}

bool IsInvariant(const op::While& loop, size_t index) {
  return loop.body->results()[index] == loop.body->parameters()[index];
}

std::optional<Progression> ProgressionOf(Value value, const op::While& loop) {
  return loop.trip_count.value_or(0) != 0 ? ProgressionOf(value, loop, 0)
                                          : std::nullopt;
}

bool IsStackedOutput(const op::While& loop, size_t index,
                     const Uses& body_uses) {
  const Value stack = loop.body->parameters()[index];
  const Value update = loop.body->results()[index];
  if (!update->Is<op::DynamicUpdateSlice>() || update->operands[0] != stack ||
      !body_uses.HasOneUser(stack) || !body_uses.HasOneUser(update) ||
      stack->rank() == 0 || loop.trip_count != stack->dims()[0]) {
    return false;
  }
  Sizes slice = stack->dims();
  slice[0] = 1;
  const std::optional<Progression> place =
      ProgressionOf(update->operands[2], loop);
  return update->operands[1]->dims() == slice && place &&
         ((place->start == 0 && place->step == 1) ||
          (place->start == *loop.trip_count - 1 && place->step == -1));
}

}  // namespace thunkrt
