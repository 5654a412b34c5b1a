// The simplifier's rules for elementwise operations. All keep NaN, infinities
// and the sign of zero.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "compiler/passes/patterns.h"
#include "compiler/passes/simplifier.h"
#include "program/widening.h"

namespace thunkrt {
namespace {

using enum ScalarOp;

bool Commutes(ScalarOp op) {
  return op == kAdd || op == kMultiply || op == kMaximum || op == kMinimum ||
         op == kAnd || op == kOr || op == kXor;
}

// True if `x op right` is x for every x.
bool IsRightIdentity(ScalarOp op, Value right) {
  const std::optional<Scalar> splat = SplatOf(right);
  const ElementType type = right->type();
  if (!splat || IsComplex(type)) return false;
  switch (op) {
    case kAdd:
      return IsSplatOf(right, -0.0);
    case kSubtract:
    case kXor:
    case kShiftLeft:
    case kShiftRightArithmetic:
    case kShiftRightLogical:
      return IsSplatOf(right, 0);
    case kMultiply:
    case kDivide:
    case kPower:
      return IsSplatOf(right, 1);
    case kMaximum:
    case kMinimum:
    case kAnd:
    case kOr:
      return *splat == IdentityOf(op, type);
    default:
      return false;
  }
}

// True if converting keeps every value.
bool IsWidening(ElementType from, ElementType to) {
  if (IsFloat(from))
    return (to == ElementType::kF32 || to == ElementType::kF64) &&
           ByteWidth(to) > ByteWidth(from);
  return IsInteger(from) && BitWidth(to) > BitWidth(from) &&
         (IsSignedInteger(to) ||
          (IsUnsignedInteger(to) && IsUnsignedInteger(from)));
}

// The reciprocal of a constant power of two, if both are normal. Multiplying by
// any other would round twice.
std::optional<Scalar> ExactReciprocal(Value divisor) {
  const std::optional<Scalar> splat = SplatOf(divisor);
  const ElementType type = divisor->type();
  if (!splat || (type != ElementType::kF32 && type != ElementType::kF64))
    return std::nullopt;
  int exponent = 0;
  if (std::abs(std::frexp(splat->AsDouble(), &exponent)) != 0.5 ||
      std::abs(exponent) > -std::numeric_limits<float>::min_exponent)
    return std::nullopt;
  return Scalar::FromDouble(type, 1 / splat->AsDouble());
}

// x, if `numerator / denominator` is 1 / (exp(-x) + 1).
Value LogisticArgument(Value numerator, Value denominator) {
  if (numerator->type() != ElementType::kF32 || !IsSplatOf(numerator, 1) ||
      !denominator->Is(kAdd) || !IsSplatOf(denominator->operands[1], 1)) {
    return nullptr;
  }
  const Value exponential = denominator->operands[0];
  if (!exponential->Is(kExp) || !exponential->operands[0]->Is(kNegate))
    return nullptr;
  return exponential->operands[0]->operands[0];
}

// The first operand of `value`, if that is `op` of it and `number`.
Value OperandBeside(Value value, ScalarOp op, double number) {
  const bool matches = value != nullptr && value->Is(op) &&
                       IsSplatOf(value->operands[1], number);
  return matches ? value->operands[0] : nullptr;
}

// x `op` `number`.
struct BitForm {
  ScalarOp op;
  Value x;
  int64_t number;
};

// JAX rounds a quotient down, and its remainder with it, by selecting a
// correction of what truncates. By a power of two, either is one operation.
std::optional<BitForm> FlooredByPowerOfTwo(Value test, Value corrected,
                                           Value truncated) {
  const bool divides = truncated->Is(kDivide);
  if (!IsSignedInteger(truncated->type()) || !test->Is(kAnd) ||
      (!divides && !truncated->Is(kRemainder))) {
    return std::nullopt;
  }
  const Value x = truncated->operands[0];
  const std::optional<Scalar> splat = SplatOf(truncated->operands[1]);
  const uint64_t divisor = splat ? std::max<int64_t>(splat->AsInt(), 0) : 0;
  const Value rest = OperandBeside(test->operands[1], kNotEqual, 0);
  if (!std::has_single_bit(divisor) || rest == nullptr ||
      !rest->Is(kRemainder) || rest->operands[0] != x ||
      SplatOf(rest->operands[1]) != splat) {
    return std::nullopt;
  }
  if (!divides && OperandBeside(test->operands[0], kLess, 0) == rest &&
      OperandBeside(corrected, kAdd, divisor) == truncated) {
    return BitForm{kAnd, x, static_cast<int64_t>(divisor - 1)};
  }
  const Value sign = OperandBeside(test->operands[0], kNotEqual, 1);
  if (divides && sign != nullptr && sign->Is(kSign) && sign->operands[0] == x &&
      OperandBeside(corrected, kSubtract, 1) == truncated) {
    return BitForm{kShiftRightArithmetic, x, std::countr_zero(divisor)};
  }
  return std::nullopt;
}

}  // namespace

Value Simplifier::Simplify(const op::Elementwise& op, const Values& operands) {
  const Sizes& dims = operands[0]->dims();
  if (Squeezed(dims) != dims) {
    Values squeezed;
    for (Value operand : operands) squeezed.push_back(Squeeze(operand));
    return Reshape(Add(op, squeezed), dims);
  }
  if (Commutes(op.op) && SplatOf(operands[0]) && !SplatOf(operands[1]))
    return Add(op, {operands[1], operands[0]});
  if (const Value simpler = ApplyIdentities(op, operands)) return simpler;
  if (const Value decided = CompareRanges(op.op, operands)) return decided;
  return BeforeBroadcast(op, operands);
}

Value Simplifier::ApplyIdentities(const op::Elementwise& op,
                                  const Values& operands) {
  const Value x = operands[0];
  const Value last = operands.back();
  auto apply = [&](ScalarOp other, const Values& arguments) {
    return Add(op::Elementwise{other, op.type}, arguments);
  };
  if (operands.size() == 2 && IsRightIdentity(op.op, last)) return x;
  switch (op.op) {
    case kConvert:
      if (x->type() == op.type) return x;
      if (x->Is(kConvert) && IsWidening(x->operands[0]->type(), x->type()))
        return Add(op, x->operands);
      return nullptr;
    case kNegate:
      return x->Is(kNegate) ? x->operands[0] : nullptr;
    case kSelect:
      if (const std::optional<Scalar> predicate = SplatOf(x))
        return operands[predicate->AsInt() != 0 ? 1 : 2];
      if (const auto form = FlooredByPowerOfTwo(x, operands[1], last)) {
        return apply(
            form->op,
            {form->x, Full(Scalar::FromInt(op.type, form->number), x->dims())});
      }
      return operands[1] == last ? last : nullptr;
    case kNotEqual:
      return x->type() == ElementType::kPred && IsSplatOf(last, 0) ? x
                                                                   : nullptr;
    case kAnd:
      return IsSplatOf(last, 0) ? last : nullptr;
    case kPower:
      if (!IsFloat(op.type)) return nullptr;
      if (IsSplatOf(last, 2)) return apply(kMultiply, {x, x});
      // A narrow float would lose too much in the square.
      return IsSplatOf(last, 3) && !IsNarrowFloat(op.type)
                 ? apply(kMultiply, {apply(kMultiply, {x, x}), x})
                 : nullptr;
    case kDivide: {
      if (const std::optional<Scalar> reciprocal = ExactReciprocal(last))
        return apply(kMultiply, {x, Full(*reciprocal, x->dims())});
      const Value argument = LogisticArgument(x, last);
      return argument != nullptr ? apply(kLogistic, {argument}) : nullptr;
    }
    case kReal:
    case kImag:
      return x->Is(kComplex) ? x->operands[op.op == kReal ? 0 : 1] : nullptr;
    default:
      return nullptr;
  }
}

// Works on the operands of broadcasts, if they agree or are scalars.
Value Simplifier::BeforeBroadcast(const op::Elementwise& op,
                                  const Values& operands) {
  if (!std::ranges::all_of(operands,
                           [](Value x) { return x->Is<op::Broadcast>(); }))
    return nullptr;
  const Value widest = *std::ranges::max_element(
      operands, {}, [](Value x) { return x->operands[0]->rank(); });
  const op::Broadcast& broadcast = *widest->As<op::Broadcast>();
  const Sizes& dims = widest->operands[0]->dims();
  Values sources;
  for (Value operand : operands) {
    const Value source = operand->operands[0];
    if (source->rank() > 0 &&
        (operand->operation != widest->operation || source->dims() != dims))
      return nullptr;
    sources.push_back(
        source->rank() > 0 ? source : Add(op::Broadcast{dims, {}}, {source}));
  }
  return Add(broadcast, {Add(op, sources)});
}

// Decides the tests that guard indices, such as a loop counter's being
// negative.
Value Simplifier::CompareRanges(ScalarOp op, const Values& operands) {
  if (!IsComparison(op) || op == kEqual || op == kNotEqual) return nullptr;
  const bool flipped = op == kGreater || op == kLessEqual;
  const std::optional<Range> a = RangeOf(operands[flipped ? 1 : 0]);
  const std::optional<Range> b = RangeOf(operands[flipped ? 0 : 1]);
  if (!a || !b || (a->high >= b->low && a->low < b->high)) return nullptr;
  const bool is_less = a->high < b->low;
  const bool is_strict = op == kLess || op == kGreater;
  return Full(Scalar::FromInt(ElementType::kPred, is_less == is_strict ? 1 : 0),
              operands[0]->dims());
}

std::optional<Simplifier::Range> Simplifier::RangeOf(Value value) const {
  const auto known = ranges_.find(SkipViews(value));
  return known == ranges_.end() ? std::nullopt : std::optional(known->second);
}

// Ranges are kept for s32 and s64, and within s32, so nothing here overflows.
void Simplifier::RecordRange(Value value) {
  if (value->type() != ElementType::kS32 && value->type() != ElementType::kS64)
    return;
  std::optional<Range> range;
  if (value->Is<op::Iota>()) {
    range = {0, value->dims()[value->As<op::Iota>()->dimension].most()};
  } else if (const std::optional<Scalar> splat = SplatOf(value)) {
    range = {splat->AsInt(), splat->AsInt()};
  } else if (const std::optional<Size> size = SizeSplatOf(value)) {
    range = {size->least(), size->most()};
  } else if (value->Is(kConvert)) {
    range = RangeOf(value->operands[0]);
  } else if (value->Is(kAdd) || value->Is(kSubtract) || value->Is(kMultiply)) {
    const std::optional<Range> a = RangeOf(value->operands[0]);
    const std::optional<Range> b = RangeOf(value->operands[1]);
    if (!a || !b) return;
    if (value->Is(kAdd)) range = {a->low + b->low, a->high + b->high};
    if (value->Is(kSubtract)) range = {a->low - b->high, a->high - b->low};
    if (value->Is(kMultiply)) {
      const auto [low, high] =
          std::minmax({a->low * b->low, a->low * b->high, a->high * b->low,
                       a->high * b->high});
      range = {low, high};
    }
  }
  if (range && range->low >= INT32_MIN && range->high <= INT32_MAX)
    ranges_[value] = *range;
}

}  // namespace thunkrt
