#include "program/sizes/scalar_sizes.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "program/sizes/size_space.h"

namespace thunkrt {
namespace {

using enum ElementType;
using enum ScalarOp;

// Every integer up to this is exact in an f32.
constexpr int64_t kMaxExactInF32 = int64_t{1} << 24;

// True if a Size holds elements of `type` by their values.
bool IsCounted(ElementType type) {
  return type == kPred || (IsInteger(type) && type != kU64);
}

Claim FitsIn(ElementType type, Size value) {
  if (type == kS64) return true;
  return (value >= Scalar::Lowest(type).AsInt()) &
         (value <= Scalar::Highest(type).AsInt());
}

// C's quotient, where the signs are known.
std::optional<Size> TruncatedQuotient(Size a, Size b) {
  if (!Always(b > 0)) return std::nullopt;
  if (const std::optional<Size> exact = ExactQuotient(a, b)) return exact;
  return Select(a >= 0, FloorDiv(a, b), -FloorDiv(-a, b));
}

std::optional<Size> ApplyToIntegers(ScalarOp op, bool are_preds, Size a,
                                    Size b) {
  switch (op) {
    case kEqual:
      return Equal(a, b).value();
    case kNotEqual:
      return (!Equal(a, b)).value();
    case kLess:
      return (a < b).value();
    case kLessEqual:
      return (a <= b).value();
    case kGreater:
      return (a > b).value();
    case kGreaterEqual:
      return (a >= b).value();
    case kMaximum:
      return Max(a, b);
    case kMinimum:
      return Min(a, b);
    default:
      break;
  }
  if (are_preds) {
    if (op == kAnd) return Min(a, b);
    if (op == kOr) return Max(a, b);
    if (op == kNot) return (!Claim::FromValue(a)).value();
    return std::nullopt;
  }
  switch (op) {
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    case kNegate:
      return -a;
    case kAbs:
      return Abs(a);
    case kSign:
      return Clamp(a, -1, 1);
    case kDivide:
      return TruncatedQuotient(a, b);
    case kRemainder: {
      const std::optional<Size> quotient = TruncatedQuotient(a, b);
      return quotient ? std::optional(a - *quotient * b) : std::nullopt;
    }
    default:
      return std::nullopt;
  }
}

// The conversion of an integer that `value` is, or null.
const Formula* AsConvertedInteger(Size value) {
  const Formula* atom = FormulaOf(value, Formula::Kind::kScalar);
  return atom && atom->op == kConvert && IsCounted(atom->argument_type)
             ? atom
             : nullptr;
}

// The integer that the float `value` was converted from, if that was exact.
std::optional<Size> IntegerBehind(Size value) {
  const Formula* atom = AsConvertedInteger(value);
  if (atom == nullptr || (atom->type != kF32 && atom->type != kF64)) {
    return std::nullopt;
  }
  const Size integer = atom->arguments[0];
  const int64_t most =
      atom->type == kF32 ? kMaxExactInF32 : kMaxExactInF32 * kMaxExactInF32;
  return Presume((integer >= -most) & (integer <= most))
             ? std::optional(integer)
             : std::nullopt;
}

}  // namespace

int64_t SizeFromScalar(const Scalar& value) {
  return IsFloat(value.type()) ? std::bit_cast<int64_t>(value.AsDouble())
                               : value.AsInt();
}

Scalar ScalarFromSize(ElementType type, int64_t value) {
  return IsFloat(type) ? Scalar::FromDouble(type, std::bit_cast<double>(value))
                       : Scalar::FromInt(type, value);
}

bool CanApplyToSizes(ScalarOp op, ElementType type, ElementType argument_type) {
  if (Arity(op) == 0 || IsRowReduction(op) || op == kReducePrecision ||
      IsComplex(type) || IsComplex(argument_type)) {
    return false;
  }
  const absl::StatusOr<ElementType> given =
      InferScalarType(op, std::vector(Arity(op), argument_type), type);
  return op == kSelect || (given.ok() && *given == type);
}

int64_t ApplyToValues(ScalarOp op, ElementType type, ElementType argument_type,
                      absl::Span<const int64_t> arguments) {
  std::vector<Scalar> scalars;
  for (int64_t value : arguments)
    scalars.push_back(ScalarFromSize(argument_type, value));
  return SizeFromScalar(EvaluateTerm({.op = op, .type = type}, scalars));
}

Size ApplyAsItIs(ScalarOp op, ElementType type, ElementType argument_type,
                 absl::Span<const Size> arguments) {
  std::vector<int64_t> values;
  for (const Size argument : arguments) {
    if (!argument.is_fixed()) {
      return argument.space()->Intern(
          {.kind = Formula::Kind::kScalar,
           .arguments = {arguments.begin(), arguments.end()},
           .op = op,
           .type = type,
           .argument_type = argument_type});
    }
    values.push_back(argument.fixed());
  }
  return ApplyToValues(op, type, argument_type, values);
}

Size ApplyToSizes(ScalarOp op, ElementType type, ElementType argument_type,
                  absl::Span<const Size> arguments) {
  const Size a = arguments.front();
  if (op == kSelect)
    return Select(Claim::FromValue(a), arguments[1], arguments[2]);
  if (op == kConvert && type == argument_type) return a;
  if ((op == kFloor || op == kCeil) && AsConvertedInteger(a)) return a;
  std::optional<Size> exact;
  if (IsCounted(type) && !std::ranges::all_of(arguments, &Size::is_fixed)) {
    if (op == kConvert) {
      exact = IsCounted(argument_type) ? a : IntegerBehind(a);
      if (exact && type == kPred) return (!Equal(*exact, 0)).value();
    } else if (IsCounted(argument_type)) {
      exact = ApplyToIntegers(op, argument_type == kPred, a, arguments.back());
    }
  }
  if (exact) {
    const Claim fits = FitsIn(type, *exact);
    const std::string what =
        absl::StrCat("a size overflows ", ElementTypeName(type));
    if (Always(fits) || (type == kS32 && Assume(fits, what))) return *exact;
  }
  return ApplyAsItIs(op, type, argument_type, arguments);
}

}  // namespace thunkrt
