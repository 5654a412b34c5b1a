// The names and typing rules of scalar operations.

#include <iterator>

#include "base/expression.h"
#include "base/status.h"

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
  std::string_view name;
  uint8_t types;
};

// In the order of ScalarOp.
constexpr OpTraits kTraits[] = {
    {"input", kAny},
    {"constant", kAny},
    {"iota", kIntegers},
    {"convert", kAny},
    {"bitcast-convert", kNumbers},
    {"reduce-precision", kFloats},
    {"total-order-key", kFloats},
    {"abs", kNumbers},
    {"negate", kNumbers},
    {"sign", kNumbers},
    {"not", kLogical},
    {"popcnt", kIntegers},
    {"count-leading-zeros", kIntegers},
    {"floor", kFloats},
    {"ceil", kFloats},
    {"round-nearest-afz", kFloats},
    {"round-nearest-even", kFloats},
    {"is-finite", kFloats},
    {"sqrt", kInexact},
    {"rsqrt", kInexact},
    {"cbrt", kInexact},
    {"exponential", kInexact},
    {"exponential-minus-one", kInexact},
    {"log", kInexact},
    {"log-plus-one", kInexact},
    {"logistic", kInexact},
    {"erf", kFloats},
    {"sine", kInexact},
    {"cosine", kInexact},
    {"tan", kInexact},
    {"asin", kInexact},
    {"acos", kInexact},
    {"sinh", kInexact},
    {"cosh", kInexact},
    {"tanh", kInexact},
    {"asinh", kInexact},
    {"acosh", kInexact},
    {"atanh", kInexact},
    {"real", kInexact},
    {"imag", kInexact},
    {"add", kAny},
    {"subtract", kAny},
    {"multiply", kAny},
    {"divide", kNumbers},
    {"remainder", kIntegers | kFloats},
    {"power", kNumbers},
    {"atan2", kInexact},
    {"maximum", kAny},
    {"minimum", kAny},
    {"and", kLogical},
    {"or", kLogical},
    {"xor", kLogical},
    {"shift-left", kIntegers},
    {"shift-right-arithmetic", kIntegers},
    {"shift-right-logical", kIntegers},
    {"complex", kFloats},
    {"equal", kAny},
    {"not-equal", kAny},
    {"less", kAny},
    {"less-equal", kAny},
    {"greater", kAny},
    {"greater-equal", kAny},
    {"select", kAny},
    {"row-sum", kAny},
    {"row-product", kAny},
    {"row-maximum", kAny},
    {"row-minimum", kAny},
    {"row-and", kLogical},
    {"row-or", kLogical},
};
static_assert(std::size(kTraits) == kNumScalarOps);

// In the order of the row reductions.
constexpr ScalarOp kCombiners[] = {kAdd,     kMultiply, kMaximum,
                                   kMinimum, kAnd,      kOr};

// The type that `op` gives for arguments of a `type` that its traits allow.
absl::StatusOr<ElementType> ResultType(ScalarOp op, ElementType type,
                                       ElementType target) {
  if (op >= kEqual && op <= kGreaterEqual) return ElementType::kPred;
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
  return kTraits[static_cast<int>(op)].name;
}

std::optional<ScalarOp> ParseScalarOp(std::string_view name) {
  for (int i = 0; i < kNumScalarOps; ++i) {
    if (kTraits[i].name == name) return static_cast<ScalarOp>(i);
  }
  return std::nullopt;
}

int Arity(ScalarOp op) {
  if (op <= kIota) return 0;
  if (op == kSelect) return 3;
  return op >= kAdd && op <= kGreaterEqual ? 2 : 1;
}

ScalarOp CombinerOf(ScalarOp row_reduction) {
  return kCombiners[static_cast<int>(row_reduction) -
                    static_cast<int>(kRowSum)];
}

std::optional<ScalarOp> RowReductionOf(ScalarOp combiner) {
  for (int i = 0; i < std::ssize(kCombiners); ++i) {
    if (kCombiners[i] == combiner) {
      return static_cast<ScalarOp>(static_cast<int>(kRowSum) + i);
    }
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
