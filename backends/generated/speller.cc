#include "backends/generated/speller.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "backends/generated/conversions.h"
#include "backends/generated/elementary.h"

namespace thunkrt::generated {
namespace {

using enum ElementType;
using enum Condition;
using S = ScalarOp;
using M = tile::MachineOp;
using tile::Node;
using tile::Opcode;

// A kernel, set up to work on the frame's helper area.
struct KernelCall {
  tile::Step step;
  tile::Evaluation evaluation;
  int64_t columns = 1;
  // Arguments whose spare lanes must not send it down a slow path.
  size_t num_splats = 0;
};

bool CallKernel(const void* detail, std::byte* frame) {
  const auto& call = *static_cast<const KernelCall*>(detail);
  const auto area = reinterpret_cast<tile::Slot>(frame + kHelperArea);
  for (size_t i = 1; i <= call.num_splats; ++i) {
    std::byte* lanes = call.step.At(&area, static_cast<int>(i));
    const int64_t width = call.step.strides[i].column;
    for (int64_t at = width; at < kWidestVector; at += width)
      std::memcpy(lanes + at, lanes, width);
  }
  call.step.run(call.step, &area, 1, call.columns);
  return true;
}

Value Less(Arithmetic& code, ElementType type, Value a, Value b) {
  return code.Compare(IsSignedInteger(type) ? kLess : kBelow, a, b);
}

Value Extremum(Arithmetic& code, bool maximum, ElementType type, Value a,
               Value b) {
  if (IsInteger(type)) {
    return maximum ? code.Select(Less(code, type, a, b), b, a)
                   : code.Select(Less(code, type, b, a), b, a);
  }
  if (maximum) {
    const Value larger = code.Select(code.Compare(kFloatLess, b, a), a, b);
    const Value number = code.Select(code.Compare(kFloatEqual, a, b),
                                     code.Integer(Op::kAnd, a, b), larger);
    return code.Select(code.Compare(kUnordered, a, a), a, number);
  }
  // These differ only for zeros and NaN, whose bits then win.
  const Value first = code.Select(code.Compare(kFloatLessEqual, a, b), a, b);
  return code.Integer(Op::kOr, first,
                      code.Select(code.Compare(kFloatLessEqual, b, a), b, a));
}

// By the high half of a product, for a `divisor` of 3 or more.
Value DivideByConstant32(Arithmetic& code, Value a, uint64_t divisor) {
  const uint64_t shift = 31 + std::bit_width(divisor - 1);
  const Value product =
      code.Integer(Op::kMultiply, code.Convert(Op::kSignExtend, 8, a),
                   (uint64_t{1} << shift) / divisor + 1);
  const Value floor = code.Convert(
      Op::kTruncate, 4, code.Integer(Op::kShiftRightSigned, product, shift));
  return code.Integer(Op::kAdd, floor,
                      code.Integer(Op::kShiftRight, a, uint64_t{31}));
}

// What makes a shift by log2(divisor) round toward zero.
Value BiasFor(Arithmetic& code, Value a, uint64_t divisor) {
  const uint64_t bits = 8 * code.WidthOf(a);
  if (divisor == 2) return code.Integer(Op::kShiftRight, a, bits - 1);
  return code.Integer(Op::kAnd, code.Compare(kLess, a, code.Like(a, 0)),
                      divisor - 1);
}

Value Quotient(Arithmetic& code, ElementType type, Value a, Value b) {
  const Value zero = code.Like(a, 0), one = code.Like(a, 1);
  const Value all = code.Not(zero);
  const Value by_zero = code.Compare(kEqual, b, zero);
  if (!IsSignedInteger(type)) {
    return code.Select(
        by_zero, all,
        code.Integer(Op::kDivide, a, code.Select(by_zero, one, b)));
  }
  if (const int64_t known = code.IntegerOf(b).value_or(0); known > 0) {
    const auto divisor = static_cast<uint64_t>(known);
    if (std::has_single_bit(divisor)) {
      const uint64_t count = std::countr_zero(divisor);
      return code.Integer(Op::kShiftRightSigned,
                          code.Integer(Op::kAdd, a, BiasFor(code, a, divisor)),
                          count);
    }
    if (type == kS32) return DivideByConstant32(code, a, divisor);
  }
  const Value negates = code.Compare(kEqual, b, all);
  const Value safe =
      code.Select(code.Integer(Op::kOr, by_zero, negates), one, b);
  return code.Select(by_zero, all,
                     code.Select(negates, code.Integer(Op::kSubtract, zero, a),
                                 code.Integer(Op::kDivideSigned, a, safe)));
}

Value Remainder(Arithmetic& code, ElementType type, Value a, Value b) {
  const uint64_t divisor = std::max<int64_t>(code.IntegerOf(b).value_or(0), 0);
  if (!std::has_single_bit(divisor)) {
    return code.Integer(
        Op::kSubtract, a,
        code.Integer(Op::kMultiply, Quotient(code, type, a, b), b));
  }
  const Value bias =
      IsSignedInteger(type) ? BiasFor(code, a, divisor) : code.Like(a, 0);
  return code.Integer(
      Op::kSubtract,
      code.Integer(Op::kAnd, code.Integer(Op::kAdd, a, bias), divisor - 1),
      bias);
}

Value Shift(Arithmetic& code, Op op, Value a, Value count) {
  const Value last = code.Like(a, 8 * code.WidthOf(a) - 1);
  const Value too_far = code.Compare(kBelow, last, count);
  if (op == Op::kShiftRightSigned)
    return code.Integer(op, a, code.Select(too_far, last, count));
  return code.Select(too_far, code.Like(a, 0),
                     code.Integer(op, a, code.Integer(Op::kAnd, count, last)));
}

Value OnIntegers(Arithmetic& code, const Node& node, const Arguments& in) {
  const Opcode op = node.op;
  const auto [a, b, c, d] = in;
  const auto apply = [&](Op primitive, Value x, Value y) {
    return code.Integer(primitive, x, y);
  };
  if (op == S::kAdd) return apply(Op::kAdd, a, b);
  if (op == S::kSubtract) return apply(Op::kSubtract, a, b);
  if (op == S::kMultiply) return apply(Op::kMultiply, a, b);
  if (op == S::kAnd) return apply(Op::kAnd, a, b);
  if (op == S::kOr) return apply(Op::kOr, a, b);
  if (op == S::kXor) return apply(Op::kXor, a, b);
  if (op == M::kAddAdd) return apply(Op::kAdd, apply(Op::kAdd, a, b), c);
  if (op == S::kSelect) return code.Select(a, b, c);
  if (op == S::kEqual) return code.Compare(kEqual, a, b);
  if (op == S::kNotEqual) return code.Compare(kNotEqual, a, b);
  if (op == S::kLess) return Less(code, node.type, a, b);
  if (op == S::kLessEqual)
    return code.Compare(IsSignedInteger(node.type) ? kLessEqual : kBelowEqual,
                        a, b);
  if (op == S::kMaximum || op == S::kMinimum)
    return Extremum(code, op == S::kMaximum, node.type, a, b);
  if (op == S::kDivide) return Quotient(code, node.type, a, b);
  if (op == S::kRemainder) return Remainder(code, node.type, a, b);
  if (op == S::kShiftLeft) return Shift(code, Op::kShiftLeft, a, b);
  if (op == S::kShiftRightLogical) return Shift(code, Op::kShiftRight, a, b);
  if (op == S::kShiftRightArithmetic)
    return Shift(code, Op::kShiftRightSigned, a, b);
  if (op == M::kShiftLeftInRange) return apply(Op::kShiftLeft, a, b);
  if (op == M::kShiftRightLogicalInRange) return apply(Op::kShiftRight, a, b);
  if (op == M::kShiftRightArithmeticInRange)
    return apply(Op::kShiftRightSigned, a, b);
  if (op == M::kShiftLeftOr)
    return apply(Op::kOr, apply(Op::kShiftLeft, a, b), c);
  if (op == M::kShiftsOr) {
    const Value right = apply(Op::kShiftRight, a, b);
    return apply(Op::kOr, right, apply(Op::kShiftLeft, c, d));
  }
  if (op == M::kRotateLeft) return apply(Op::kRotateLeft, a, b);
  if (op == M::kRotateLeftXor)
    return apply(Op::kXor, apply(Op::kRotateLeft, a, b), c);
  return kNone;
}

Value RoundAwayFromZero(Arithmetic& code, Value x) {
  const Value one = code.FloatLike(x, 1);
  const Value whole = code.Round(x, kTowardZero);
  const Value fraction = Abs(code, code.Float(Op::kFloatSubtract, x, whole));
  return code.Select(
      code.Compare(kFloatLessEqual, one,
                   code.Float(Op::kFloatAdd, fraction, fraction)),
      code.Float(Op::kFloatAdd, whole, WithSignOf(code, one, x)), whole);
}

// The operations that round nothing.
Value ExactlyOnFloats(Arithmetic& code, const Node& node, const Arguments& in) {
  const Opcode op = node.op;
  const auto [a, b, c, d] = in;
  if (op == S::kEqual) return code.Compare(kFloatEqual, a, b);
  if (op == S::kNotEqual) return code.Compare(kFloatNotEqual, a, b);
  if (op == S::kLess) return code.Compare(kFloatLess, a, b);
  if (op == S::kLessEqual) return code.Compare(kFloatLessEqual, a, b);
  if (op == M::kSelectEqual)
    return code.Select(code.Compare(kFloatEqual, a, b), c, d);
  if (op == M::kSelectLess)
    return code.Select(code.Compare(kFloatLess, a, b), c, d);
  if (op == M::kSelectLessEqual)
    return code.Select(code.Compare(kFloatLessEqual, a, b), c, d);
  if (op == S::kMaximum || op == S::kMinimum)
    return Extremum(code, op == S::kMaximum, node.type, a, b);
  if (op == S::kIsFinite) return IsFinite(code, a);
  if (op == S::kFloor) return code.Round(a, kDown);
  if (op == S::kCeil) return code.Round(a, kUp);
  if (op == S::kRoundToEven) return code.Round(a, kToEven);
  if (op == S::kRoundAwayFromZero) return RoundAwayFromZero(code, a);
  if (op == S::kSign) {
    return code.Select(
        code.Compare(kFloatLess, code.FloatLike(a, 0), Abs(code, a)),
        WithSignOf(code, code.FloatLike(a, 1), a), a);
  }
  return kNone;
}

}  // namespace

bool HasVectorForm(const Node& node, bool has_avx512) {
  const Opcode op = node.op;
  if (node.kernel.lanes == 0 || node.arguments.empty() ||
      IsComplex(node.type) || op == S::kComplex || op == S::kPopulationCount) {
    return false;
  }
  if (op == S::kConvert) {
    const ElementType from = node.type, to = node.evaluation.term.type;
    if (IsFloat(from) == IsFloat(to)) return true;
    return to != kU32 && (has_avx512 || (from != kS64 && to != kS64));
  }
  if (!IsInteger(node.type)) return true;
  return op != S::kDivide && op != S::kRemainder &&
         (has_avx512 || node.width == 4 ||
          (op != S::kMultiply && op != S::kShiftRightArithmetic));
}

int32_t Speller::HelperFor(const Node& node) {
  const auto [known, is_new] = helpers_.try_emplace({&node, code_.lanes()});
  if (!is_new) return known->second;
  const auto call = std::make_shared<KernelCall>();
  call->evaluation = node.evaluation;
  call->step = {.run = node.kernel.run, .detail = &call->evaluation};
  call->columns = code_.lanes();
  if (code_.lanes() == 1 && node.kernel.lanes > 0)
    call->num_splats = node.arguments.size();
  for (size_t i = 0; i <= node.arguments.size(); ++i) {
    call->step.places[i].offset = static_cast<int32_t>(i * kWidestVector);
    call->step.strides[i].column =
        i == 0 ? node.width : graph_[node.arguments[i - 1]].width;
  }
  return known->second = code_.AddHelper(
             {CallKernel, call.get(), static_cast<uint8_t>(node.width)}, call);
}

Value Speller::Elementary(const Node& node, ScalarOp op, Value a, Value b) {
  const auto [value, unusual] = Approximate(code_, op, a, b);
  if (unusual == kNone) return value;
  return code_.Patch(value, unusual, HelperFor(node), a, b);
}

Value Speller::OnFloats(const Node& node, const Arguments& arguments) {
  const Opcode op = node.op;
  auto [a, b, c, d] = arguments;
  const auto binary = [this](Op primitive) {
    return [this, primitive](Value x, Value y) {
      return code_.Float(primitive, x, y);
    };
  };
  const auto add = binary(Op::kFloatAdd), sub = binary(Op::kFloatSubtract),
             mul = binary(Op::kFloatMultiply), div = binary(Op::kFloatDivide);
  const auto fma = [this](Value x, Value y, Value z) {
    return code_.Float(Op::kMulAdd, x, y, z);
  };
  const auto at_least = [this](Value x, Value bound) {
    return code_.Select(code_.Compare(kFloatLessEqual, x, bound), bound, x);
  };
  const auto at_most = [this](Value x, Value bound) {
    return code_.Select(code_.Compare(kFloatLessEqual, bound, x), bound, x);
  };

  // As in FindByteKernel.
  if (graph_[node.arguments[0]].width == 1) {
    a = code_.Convert(Op::kToFloat, 4, a);
    if (op == S::kDivide || op == M::kDivSubDiv) {
      a = fma(a, code_.FloatLike(a, 257 * 0x1p-16f),
              mul(a, code_.FloatLike(a, 0x1p-16f / 255)));
      return op == S::kDivide ? a : div(sub(a, c), d);
    }
  }

  if (op == S::kAdd) return add(a, b);
  if (op == S::kSubtract) return sub(a, b);
  if (op == S::kMultiply) return mul(a, b);
  if (op == S::kDivide) return div(a, b);
  if (op == M::kMulAdd) return fma(a, b, c);
  if (op == M::kMulSub) return code_.Float(Op::kMulSub, a, b, c);
  if (op == M::kNegMulAdd) return code_.Float(Op::kNegMulAdd, a, b, c);
  if (op == M::kAddMul) return mul(add(a, b), c);
  if (op == M::kSubMul) return mul(sub(a, b), c);
  if (op == M::kMulMul) return mul(mul(a, b), c);
  if (op == M::kAddAdd) return add(add(a, b), c);
  if (op == M::kProductAdd) return add(mul(a, b), c);
  if (op == M::kDivSubDiv) return div(sub(div(a, b), c), d);
  if (op == M::kDivSub) return sub(div(a, b), c);
  if (op == M::kMulAddMul) return mul(fma(a, b, c), d);
  if (op == M::kMulAddProduct) return fma(a, b, mul(c, d));
  if (op == M::kSubMulAdd) return fma(sub(a, b), c, d);
  if (op == M::kMulSubMul) return mul(code_.Float(Op::kMulSub, a, b, c), d);
  if (op == M::kMulDiv) return div(mul(a, b), c);
  if (op == M::kMulAddDiv) return div(fma(a, b, c), d);
  if (op == S::kSqrt) return code_.Float(Op::kSqrt, a);
  if (op == S::kRsqrt)
    return div(code_.FloatLike(a, 1), code_.Float(Op::kSqrt, a));
  if (op == M::kSqrtMul) return mul(code_.Float(Op::kSqrt, a), b);
  if (op == M::kSqrtAdd) return add(code_.Float(Op::kSqrt, a), b);
  if (op == M::kAtLeast) return at_least(a, b);
  if (op == M::kAtMost) return at_most(a, b);
  if (op == M::kAddAtLeast) return at_least(add(a, b), c);
  if (op == M::kMulAddAtLeast) return at_least(fma(a, b, c), d);
  if (op == M::kClamp) return at_most(at_least(a, b), c);
  if (op == M::kExpOfProduct) return Elementary(node, S::kExp, mul(a, b));
  if (op == M::kExpOfDifference) return Elementary(node, S::kExp, sub(a, b));
  if (op == M::kErfOfProduct) return Elementary(node, S::kErf, mul(a, b));
  if (op == M::kErfOfQuotient) return Elementary(node, S::kErf, div(a, b));
  if (op == M::kLogisticMul) return mul(Elementary(node, S::kLogistic, a), b);
  for (const S each :
       {S::kExp, S::kExpm1, S::kTanh, S::kLogistic, S::kErf, S::kLog, S::kLog1p,
        S::kSin, S::kCos, S::kTan, S::kPower}) {
    if (op == each) return Elementary(node, each, a, b);
  }
  return ExactlyOnFloats(code_, node, arguments);
}

Value Speller::Spell(const Node& node, Arguments arguments) {
  if (node.op == S::kConstant) {
    uint64_t bits = 0;
    std::memcpy(&bits, node.evaluation.term.constant.data(), node.width);
    return code_.Constant(std::max<int>(node.width, 4), bits);
  }
  std::fill(arguments.begin() + node.arguments.size(), arguments.end(), kNone);
  if (node.op == M::kSplat) return arguments[0];
  Value value = kNone;
  ElementType result = node.type;
  if (node.op == S::kConvert) {
    result = node.evaluation.term.type;
    value = Convert(code_, arguments[0], node.type, result);
  } else if (node.op != M::kEvaluate && IsInteger(node.type)) {
    value = OnIntegers(code_, node, arguments);
  } else if (IsFloat(node.type) && node.kernel.lanes > 0) {
    value = OnFloats(node, arguments);
  }
  if (value != kNone) return value;
  const bool is_float = result == kF32 || result == kF64;
  return code_.CallHelper(
      HelperFor(node),
      is_float || code_.lanes() > 1 ? Bank::kVector : Bank::kGeneral,
      {arguments.data(), node.arguments.size()});
}

Value Speller::Identity(const Node& node) {
  const S combiner = node.evaluation.term.op;
  uint64_t bits = 0;
  std::memcpy(&bits, IdentityOf(combiner, node.type).data(), node.width);
  // The kernels start a sum from +0.
  return code_.Constant(static_cast<int>(node.width),
                        combiner == S::kAdd ? 0 : bits);
}

Value Speller::Combine(const Node& node, Value a, Value b) {
  const S op = node.evaluation.term.op;
  if (op == S::kMaximum || op == S::kMinimum) {
    const auto identity = code_.BitsOf(Identity(node));
    if (code_.BitsOf(a) == identity) return b;
    if (code_.BitsOf(b) == identity) return a;
    return Extremum(code_, op == S::kMaximum, node.type, a, b);
  }
  if (IsFloat(node.type))
    return code_.Float(op == S::kAdd ? Op::kFloatAdd : Op::kFloatMultiply, a,
                       b);
  if (op == S::kAdd || op == S::kMultiply)
    return code_.Integer(op == S::kAdd ? Op::kAdd : Op::kMultiply, a, b);
  return code_.Integer(op == S::kAnd ? Op::kAnd : Op::kOr, a, b);
}

Value Speller::Include(const Node& node, Value total, const Arguments& next) {
  if (node.op == M::kRowSumOfProducts)
    return code_.Float(Op::kMulAdd, next[0], next[1], total);
  return Combine(node, total, next[0]);
}

}  // namespace thunkrt::generated
