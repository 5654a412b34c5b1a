// The names and typing rules of scalar operations.

#include <iterator>
#include <utility>

#include "base/status.h"
#include "program/expression.h"

namespace thunkrt {
namespace {

using enum ScalarOp;

// Sets of element types.
constexpr uint8_t kPreds = 1;
constexpr uint8_t kIntegers = 2;
constexpr uint8_t kFloats = 4;
constexpr uint8_t kComplexes = 8;
constexpr uint8_t kLogical = kPreds | kIntegers;
constexpr uint8_t kInexact = kFloats | kComplexes;
constexpr uint8_t kNumbers = kIntegers | kInexact;
constexpr uint8_t kAny = kPreds | kNumbers;

uint8_t SetOf(ElementType type) {
  if (IsInteger(type)) return kIntegers;
  if (IsFloat(type)) return kFloats;
  return IsComplex(type) ? kComplexes : kPreds;
}

struct OpTraits {
  ScalarOp op;
  int arity;
  std::string_view name;
  uint8_t types;
};

constexpr OpTraits kTraits[] = {
    {kInput, 0, "input", kAny},
    {kConstant, 0, "constant", kAny},
    {kIota, 0, "iota", kIntegers},
    {kConvert, 1, "convert", kAny},
    {kBitcast, 1, "bitcast-convert", kNumbers},
    {kReducePrecision, 1, "reduce-precision", kFloats},
    {kTotalOrderKey, 1, "total-order-key", kFloats},
    {kAbs, 1, "abs", kNumbers},
    {kNegate, 1, "negate", kNumbers},
    {kSign, 1, "sign", kNumbers},
    {kNot, 1, "not", kLogical},
    {kPopulationCount, 1, "popcnt", kIntegers},
    {kCountLeadingZeros, 1, "count-leading-zeros", kIntegers},
    {kFloor, 1, "floor", kFloats},
    {kCeil, 1, "ceil", kFloats},
    {kRoundAwayFromZero, 1, "round-nearest-afz", kFloats},
    {kRoundToEven, 1, "round-nearest-even", kFloats},
    {kIsFinite, 1, "is-finite", kFloats},
    {kSqrt, 1, "sqrt", kInexact},
    {kRsqrt, 1, "rsqrt", kInexact},
    {kCbrt, 1, "cbrt", kInexact},
    {kExp, 1, "exponential", kInexact},
    {kExpm1, 1, "exponential-minus-one", kInexact},
    {kLog, 1, "log", kInexact},
    {kLog1p, 1, "log-plus-one", kInexact},
    {kLogistic, 1, "logistic", kInexact},
    {kErf, 1, "erf", kFloats},
    {kSin, 1, "sine", kInexact},
    {kCos, 1, "cosine", kInexact},
    {kTan, 1, "tan", kInexact},
    {kAsin, 1, "asin", kInexact},
    {kAcos, 1, "acos", kInexact},
    {kSinh, 1, "sinh", kInexact},
    {kCosh, 1, "cosh", kInexact},
    {kTanh, 1, "tanh", kInexact},
    {kAsinh, 1, "asinh", kInexact},
    {kAcosh, 1, "acosh", kInexact},
    {kAtanh, 1, "atanh", kInexact},
    {kReal, 1, "real", kInexact},
    {kImag, 1, "imag", kInexact},
    {kAdd, 2, "add", kAny},
    {kSubtract, 2, "subtract", kAny},
    {kMultiply, 2, "multiply", kAny},
    {kDivide, 2, "divide", kNumbers},
    {kRemainder, 2, "remainder", kIntegers | kFloats},
    {kPower, 2, "power", kNumbers},
    {kAtan2, 2, "atan2", kInexact},
    {kMaximum, 2, "maximum", kAny},
    {kMinimum, 2, "minimum", kAny},
    {kAnd, 2, "and", kLogical},
    {kOr, 2, "or", kLogical},
    {kXor, 2, "xor", kLogical},
    {kShiftLeft, 2, "shift-left", kIntegers},
    {kShiftRightArithmetic, 2, "shift-right-arithmetic", kIntegers},
    {kShiftRightLogical, 2, "shift-right-logical", kIntegers},
    {kComplex, 2, "complex", kFloats},
    {kEqual, 2, "equal", kAny},
    {kNotEqual, 2, "not-equal", kAny},
    {kLess, 2, "less", kAny},
    {kLessEqual, 2, "less-equal", kAny},
    {kGreater, 2, "greater", kAny},
    {kGreaterEqual, 2, "greater-equal", kAny},
    {kSelect, 3, "select", kAny},
    {kRowSum, 1, "row-sum", kAny},
    {kRowProduct, 1, "row-product", kAny},
    {kRowMaximum, 1, "row-maximum", kAny},
    {kRowMinimum, 1, "row-minimum", kAny},
    {kRowAnd, 1, "row-and", kLogical},
    {kRowOr, 1, "row-or", kLogical},
};
static_assert(IsIndexedBy(kTraits, &OpTraits::op, kNumScalarOps));

constexpr std::pair<ScalarOp, ScalarOp> kRowCombiners[] = {
    {kRowSum, kAdd},         {kRowProduct, kMultiply}, {kRowMaximum, kMaximum},
    {kRowMinimum, kMinimum}, {kRowAnd, kAnd},          {kRowOr, kOr}};

// The type that `op` gives for arguments of a `type` that its traits allow.
absl::StatusOr<ElementType> ResultType(ScalarOp op, ElementType type,
                                       ElementType target) {
  if (IsComparison(op)) return ElementType::kPred;
  switch (op) {
    case kConvert:
      return target;
    case kBitcast:
      if (BitWidth(type) == BitWidth(target)) return target;
      return InvalidArgument("bitcast-convert from ", ElementTypeName(type),
                             " to ", ElementTypeName(target),
                             " changes the width");
    case kTotalOrderKey:
      return type == ElementType::kF64 ? ElementType::kS64 : ElementType::kS32;
    case kIsFinite:
      return ElementType::kPred;
    case kAbs:
    case kReal:
    case kImag:
      return RealType(type);
    case kComplex:
      if (type == ElementType::kF32) return ElementType::kC64;
      if (type == ElementType::kF64) return ElementType::kC128;
      return InvalidArgument("complex takes f32 or f64, not ",
                             ElementTypeName(type));
    default:
      return type;
  }
}

}  // namespace

std::string_view ScalarOpName(ScalarOp op) {
  const int index = static_cast<int>(op);
  return index < kNumScalarOps ? kTraits[index].name : "";
}

std::optional<ScalarOp> ParseScalarOp(std::string_view name) {
  for (const OpTraits& traits : kTraits) {
    if (traits.name == name) return traits.op;
  }
  return std::nullopt;
}

int Arity(ScalarOp op) { return kTraits[static_cast<int>(op)].arity; }

bool IsComparison(ScalarOp op) {
  return op == kEqual || op == kNotEqual || op == kLess || op == kLessEqual ||
         op == kGreater || op == kGreaterEqual;
}

bool IsRowReduction(ScalarOp op) { return CombinerOf(op) != op; }

ScalarOp CombinerOf(ScalarOp op) {
  for (const auto& [reduction, combiner] : kRowCombiners) {
    if (reduction == op) return combiner;
  }
  return op;
}

std::optional<ScalarOp> RowReductionOf(ScalarOp op) {
  for (const auto& [reduction, combiner] : kRowCombiners) {
    if (combiner == op) return reduction;
  }
  return std::nullopt;
}

Scalar IdentityOf(ScalarOp combiner, ElementType type) {
  switch (combiner) {
    case kMultiply:
      return Scalar::FromInt(type, 1);
    case kMaximum:
      return Scalar::Lowest(type);
    case kMinimum:
      return Scalar::Highest(type);
    case kAnd:
      return Scalar::FromInt(type, -1);
    default:
      return Scalar::FromInt(type, 0);
  }
}

absl::StatusOr<ElementType> InferScalarType(
    ScalarOp op, absl::Span<const ElementType> arguments, ElementType target) {
  const std::string_view name = ScalarOpName(op);
  if (Arity(op) == 0) return InvalidArgument(name, " is not an operation");
  if (std::ssize(arguments) != Arity(op)) {
    return InvalidArgument(name, " takes ", Arity(op), " operands, not ",
                           arguments.size());
  }
  if (op == kSelect) {
    if (arguments[0] != ElementType::kPred) {
      return InvalidArgument("select chooses by a pred, not by ",
                             ElementTypeName(arguments[0]));
    }
    arguments.remove_prefix(1);
  }
  const ElementType type = arguments.front();
  if (arguments.back() != type) {
    return InvalidArgument(name, " takes operands of one type, not ",
                           ElementTypeName(type), " and ",
                           ElementTypeName(arguments.back()));
  }
  if ((kTraits[static_cast<int>(op)].types & SetOf(type)) == 0) {
    return InvalidArgument(name, " does not take ", ElementTypeName(type));
  }
  return ResultType(op, type, target);
}

}  // namespace thunkrt
