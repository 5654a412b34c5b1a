#include "backends/generated/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace thunkrt::generated {
namespace {

using enum Op;
using enum Bank;
using enum Condition;

constexpr int kRecentBits = 11;

uint64_t AllOnes(int width) { return ~uint64_t{0} >> (64 - 8 * width); }

int64_t Signed(uint64_t bits, int width) {
  return width == 4 ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits);
}

bool Commutes(Op op) {
  return op == kAdd || op == kMultiply || op == kAnd || op == kOr || op == kXor;
}

uint64_t FoldInteger(Op op, int width, uint64_t a, uint64_t b) {
  const int bits = 8 * width;
  const int count = static_cast<int>(b % bits);
  switch (op) {
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    case kAnd:
      return a & b;
    case kOr:
      return a | b;
    case kXor:
      return a ^ b;
    case kShiftLeft:
      return a << count;
    case kShiftRight:
      return a >> count;
    case kShiftRightSigned:
      return Signed(a, width) >> count;
    case kRotateLeft:
      return a << count | a >> (bits - count) % bits;
    case kDivide:
      return a / b;
    default:
      return Signed(a, width) / Signed(b, width);
  }
}

// The thread treats denormals as it will when the code runs.
template <typename T, typename Bits>
std::optional<uint64_t> FoldFloat(Op op, Bits x, Bits y, Bits z) {
  const T a = std::bit_cast<T>(x), b = std::bit_cast<T>(y);
  if (op == kFloatAdd) return std::bit_cast<Bits>(a + b);
  if (op == kFloatSubtract) return std::bit_cast<Bits>(a - b);
  if (op == kFloatMultiply) return std::bit_cast<Bits>(a * b);
  if (op == kFloatDivide) return std::bit_cast<Bits>(a / b);
  if (op == kMulAdd)
    return std::bit_cast<Bits>(std::fma(a, b, std::bit_cast<T>(z)));
  return std::nullopt;
}

template <typename T>
bool Holds(Condition condition, T a, T b) {
  switch (condition) {
    case kEqual:
    case kFloatEqual:
      return a == b;
    case kNotEqual:
    case kFloatNotEqual:
      return a != b;
    case kLess:
    case kBelow:
    case kFloatLess:
      return a < b;
    case kUnordered:
      return std::isunordered(a, b);
    default:
      return a <= b;
  }
}

bool FoldCompare(Condition condition, int width, uint64_t a, uint64_t b) {
  if (condition == kBelow || condition == kBelowEqual)
    return Holds(condition, a, b);
  if (!OnFloats(condition))
    return Holds(condition, Signed(a, width), Signed(b, width));
  if (width == 8)
    return Holds(condition, std::bit_cast<double>(a), std::bit_cast<double>(b));
  return Holds(condition, std::bit_cast<float>(static_cast<uint32_t>(a)),
               std::bit_cast<float>(static_cast<uint32_t>(b)));
}

}  // namespace

Arithmetic::Arithmetic(int lanes, bool has_avx512)
    : function_{.has_avx512 = has_avx512},
      recent_(size_t{1} << kRecentBits, kNone) {
  set_lanes(lanes);
}

void Arithmetic::set_lanes(int lanes) {
  lanes_ = static_cast<uint8_t>(lanes);
  function_.has_several_lanes |= lanes > 1;
}

std::optional<uint64_t> Arithmetic::BitsOf(Value value) const {
  if (!Is(value, kConstant)) return std::nullopt;
  return at(value).immediate;
}

std::optional<int64_t> Arithmetic::IntegerOf(Value value) const {
  if (!Is(value, kConstant)) return std::nullopt;
  return Signed(at(value).immediate, WidthOf(value));
}

Value Arithmetic::Append(Instruction instruction) {
  instruction.lanes = LanesIn(instruction.bank);
  const auto [a, b, c, d] = instruction.arguments;
  bool is_mask = instruction.op == kCompare;
  if (instruction.op == kConstant) {
    is_mask = instruction.immediate == 0 ||
              instruction.immediate == AllOnes(instruction.width);
  } else if (instruction.op >= kAnd && instruction.op <= kXor) {
    is_mask = IsMask(a) && IsMask(b);
  } else if (instruction.op == kMove || instruction.op == kSignExtend ||
             instruction.op == kTruncate) {
    is_mask = IsMask(a);
  }
  is_mask_.push_back(is_mask);
  function_.instructions.push_back(instruction);
  return static_cast<Value>(size() - 1);
}

Value Arithmetic::Reuse(Instruction instruction) {
  instruction.lanes = LanesIn(instruction.bank);
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  uint64_t hash = (instruction.immediate ^ instruction.immediate >> 32) * kOdd;
  hash += static_cast<uint64_t>(instruction.op) << 16 | instruction.lanes << 8 |
          instruction.width |
          static_cast<uint64_t>(instruction.condition) << 4 |
          static_cast<uint64_t>(instruction.bank);
  for (const Value argument : instruction.arguments)
    hash = hash * kOdd + static_cast<uint32_t>(argument);
  Value& known = recent_[hash * kOdd >> (64 - kRecentBits)];
  if (known < block_start_ || at(known) != instruction)
    known = Append(instruction);
  return known;
}

Value Arithmetic::Make(Op op, Bank bank, int width,
                       std::array<Value, 4> arguments, Condition condition,
                       uint64_t immediate) {
  for (Value& argument : arguments) {
    if (argument != kNone) argument = In(bank, argument);
  }
  return Reuse({op, bank, static_cast<uint8_t>(width), condition, arguments, 1,
                immediate});
}

Value Arithmetic::In(Bank bank, Value value) {
  Instruction source = at(value);
  if (source.bank == bank && source.lanes == LanesIn(bank)) return value;
  if (source.op == kMove) return In(bank, source.arguments[0]);
  const Op op = source.bank == bank ? kSplat : kMove;
  source.bank = bank;
  if (source.op == kConstant) return Reuse(source);
  return Reuse({op, bank, source.width, {}, {value, kNone, kNone, kNone}});
}

Value Arithmetic::Constant(int width, uint64_t bits) {
  return Reuse({.bank = lanes() > 1 ? kVector : kGeneral,
                .width = static_cast<uint8_t>(width),
                .immediate = bits & AllOnes(width)});
}

Value Arithmetic::FloatLike(Value other, double number) {
  return Reuse(
      {.bank = kVector,
       .width = at(other).width,
       .immediate = WidthOf(other) == 8
                        ? std::bit_cast<uint64_t>(number)
                        : std::bit_cast<uint32_t>(static_cast<float>(number))});
}

bool Arithmetic::IsVector(Value value) const {
  return at(value).bank == kVector && !Is(value, kConstant);
}

// One lane stays with the floats if it can, since crossing takes cycles.
Bank Arithmetic::BankOf(Value a, Value b, bool vectors_can) const {
  if (lanes() > 1) return IsVector(a) || IsVector(b) ? kVector : kGeneral;
  const auto suits = [&](Value x) { return IsVector(x) || Is(x, kConstant); };
  return vectors_can && suits(a) && suits(b) ? kVector : kGeneral;
}

std::optional<Value> Arithmetic::SimplifyInteger(Op op, Value a, Value b) {
  if (a == b && (op == kAnd || op == kOr)) return a;
  if (op == kAnd && Is(a, kCompare) && Is(b, kCompare) &&
      at(a).arguments == at(b).arguments) {
    // As in the floor of a quotient: what is less is not equal.
    if (at(a).condition == kLess && at(b).condition == kNotEqual) return a;
    if (at(b).condition == kLess && at(a).condition == kNotEqual) return b;
  }
  const std::optional<uint64_t> bits = BitsOf(b);
  if (!bits) return std::nullopt;
  if (*bits == 0) return op == kAnd || op == kMultiply ? b : a;
  if (*bits == AllOnes(WidthOf(a)) && (op == kAnd || op == kOr))
    return op == kAnd ? a : b;
  if ((op == kMultiply || op == kDivide) && std::has_single_bit(*bits)) {
    const uint64_t count = std::countr_zero(*bits);
    return Integer(op == kMultiply ? kShiftLeft : kShiftRight, a, count);
  }
  if (Commutes(op) && Is(a, op) && BitsOf(at(a).arguments[1])) {
    const auto [x, y, unused, also_unused] = at(a).arguments;
    return Integer(op, x, Integer(op, y, b));
  }
  return std::nullopt;
}

Value Arithmetic::Integer(Op op, Value a, Value b) {
  const int width = WidthOf(a);
  if (BitsOf(a) && BitsOf(b))
    return Constant(width, FoldInteger(op, width, *BitsOf(a), *BitsOf(b)));
  if (BitsOf(a) && Commutes(op)) std::swap(a, b);
  if (const std::optional<Value> simpler = SimplifyInteger(op, a, b))
    return *simpler;
  const bool shifts = op == kShiftLeft || op == kShiftRight;
  const Bank bank =
      BankOf(a, b, op <= kXor ? op != kMultiply : shifts && BitsOf(b));
  if (op == kRotateLeft && bank == kVector && !function_.has_avx512) {
    const Value left = Integer(kShiftLeft, a, b);
    return Integer(kOr, left, Integer(kShiftRight, a, 8 * width - *BitsOf(b)));
  }
  return Make(op, bank, width, {a, b, kNone, kNone});
}

Value Arithmetic::Float(Op op, Value a, Value b, Value c) {
  const int width = WidthOf(a);
  if (b != kNone && BitsOf(a) && BitsOf(b) && (c == kNone || BitsOf(c))) {
    const uint64_t x = *BitsOf(a), y = *BitsOf(b);
    const uint64_t z = c == kNone ? 0 : *BitsOf(c);
    const std::optional<uint64_t> bits =
        width == 8 ? FoldFloat<double, uint64_t>(op, x, y, z)
                   : FoldFloat<float, uint32_t>(op, x, y, z);
    if (bits) return Constant(width, *bits);
  }
  // Only the second may be read from memory.
  if (BitsOf(a) && (op == kFloatAdd || op == kFloatMultiply || c != kNone))
    std::swap(a, b);
  return Make(op, kVector, width, {a, b, c, kNone});
}

Value Arithmetic::Round(Value a, RoundingMode mode) {
  return Make(kRound, kVector, WidthOf(a), {a, kNone, kNone, kNone}, {}, mode);
}

Value Arithmetic::WithoutResizing(Value mask) const {
  while (IsMask(mask) &&
         (Is(mask, kSignExtend) || Is(mask, kTruncate) || Is(mask, kMove))) {
    mask = at(mask).arguments[0];
  }
  return mask;
}

Value Arithmetic::Resized(Value mask, int width) {
  if (WidthOf(mask) == width) return mask;
  return Convert(width == 8 ? kSignExtend : kTruncate, width, mask);
}

Value Arithmetic::Convert(Op op, int width, Value a) {
  if (op <= kTruncate) {
    if (BitsOf(a))
      return Constant(width, op == kSignExtend ? *IntegerOf(a) : *BitsOf(a));
    if (op != kZeroExtend && WidthOf(WithoutResizing(a)) == width)
      return WithoutResizing(a);
    if (op == kTruncate && (Is(a, kSignExtend) || Is(a, kZeroExtend)))
      return at(a).arguments[0];
    return Make(op, BankOf(a, a, true), width, {a, kNone, kNone, kNone});
  }
  if (op == kToFloat && BitsOf(a)) {
    const int64_t number = *IntegerOf(a);
    return Constant(width,
                    width == 8
                        ? std::bit_cast<uint64_t>(static_cast<double>(number))
                        : std::bit_cast<uint32_t>(static_cast<float>(number)));
  }
  const bool is_one = lanes() == 1;
  const Value from = In(is_one && op == kToFloat ? kGeneral : kVector, a);
  return Reuse({op,
                is_one && op == kToInteger ? kGeneral : kVector,
                static_cast<uint8_t>(width),
                {},
                {from, kNone, kNone, kNone}});
}

std::optional<Value> Arithmetic::SimplifyCompare(Condition condition, Value a,
                                                 Value b) {
  if (BitsOf(a) && BitsOf(b)) {
    const bool holds =
        FoldCompare(condition, WidthOf(a), *BitsOf(a), *BitsOf(b));
    return Like(a, holds ? ~uint64_t{0} : 0);
  }
  if (condition != kEqual && condition != kNotEqual) return std::nullopt;
  if (BitsOf(a)) std::swap(a, b);
  if (IsMask(a) && IsMask(b)) {
    const Value differ = Integer(kXor, a, b);
    return condition == kEqual ? Not(differ) : differ;
  }
  // A truth value that was made a number, as a stored pred is.
  if (Is(a, kMove)) a = at(a).arguments[0];
  if (BitsOf(b) == 0 && Is(a, kAnd) && IsMask(at(a).arguments[0]) &&
      BitsOf(at(a).arguments[1]) == 1) {
    return Compare(condition, at(a).arguments[0], b);
  }
  return std::nullopt;
}

Value Arithmetic::CompareWithoutAvx512(Condition condition, Value a, Value b) {
  if (condition == kNotEqual) return Not(Compare(kEqual, a, b));
  if (condition == kLessEqual) return Not(Compare(kLess, b, a));
  if (condition == kBelowEqual) return Not(Compare(kBelow, b, a));
  const uint64_t sign = uint64_t{1} << (8 * WidthOf(a) - 1);
  const Value flipped = Integer(kXor, a, sign);
  return Compare(kLess, flipped, Integer(kXor, b, sign));
}

Value Arithmetic::Compare(Condition condition, Value a, Value b) {
  if (const std::optional<Value> simpler = SimplifyCompare(condition, a, b))
    return *simpler;
  const bool is_plain =
      OnFloats(condition) || condition == kEqual || condition == kLess;
  const Bank bank = OnFloats(condition) ? kVector : BankOf(a, b, is_plain);
  if (bank == kVector && !is_plain && !function_.has_avx512)
    return CompareWithoutAvx512(condition, a, b);
  return Make(kCompare, bank, WidthOf(a), {a, b, kNone, kNone}, condition);
}

Instruction Arithmetic::AsTest(Value mask) {
  mask = WithoutResizing(mask);
  Condition condition = kNotEqual;
  if (Is(mask, kXor) && IntegerOf(at(mask).arguments[1]) == -1) {
    mask = WithoutResizing(at(mask).arguments[0]);
    condition = kEqual;
  }
  if (!Is(mask, kCompare) || IsVector(mask)) {
    mask = In(kGeneral, mask);
    const Value zero = In(kGeneral, Like(mask, 0));
    return {.condition = condition, .arguments = {mask, zero, kNone, kNone}};
  }
  Instruction test = at(mask);
  if (condition == kEqual) {
    // The conditions come in pairs of opposites, but for the arguments' order.
    test.condition = Condition{
        static_cast<uint8_t>(static_cast<uint8_t>(test.condition) ^ 1)};
    if (test.condition > kNotEqual)
      std::swap(test.arguments[0], test.arguments[1]);
  }
  return test;
}

Value Arithmetic::Select(Value mask, Value on_true, Value on_false) {
  if (const std::optional<uint64_t> bits = BitsOf(mask))
    return *bits != 0 ? on_true : on_false;
  if (on_true == on_false) return on_true;
  mask = WithoutResizing(mask);
  if (Is(mask, kXor) && IntegerOf(at(mask).arguments[1]) == -1)
    return Select(at(mask).arguments[0], on_false, on_true);
  const int width = WidthOf(on_true);
  if (!IsVector(on_true) && !IsVector(on_false) &&
      !(IsVector(mask) &&
        (lanes() > 1 || (BitsOf(on_true) && BitsOf(on_false))))) {
    const Instruction test = AsTest(mask);
    return Make(kChoose, kGeneral, width,
                {test.arguments[0], test.arguments[1], on_true, on_false},
                test.condition);
  }
  if (Is(mask, kCompare) && IsVector(mask)) {
    const Condition condition = at(mask).condition;
    const Value a = at(mask).arguments[0], b = at(mask).arguments[1];
    if (function_.has_avx512)
      return Make(kChoose, kVector, width, {a, b, on_true, on_false},
                  condition);
    if (condition == kLess && BitsOf(b) == 0 && WidthOf(a) == width)
      return Make(kBlend, kVector, width, {a, on_true, on_false, kNone});
  }
  return Make(kBlend, kVector, width,
              {Resized(mask, width), on_true, on_false, kNone});
}

Value Arithmetic::LaneNumbers(int width) {
  return Make(kLaneNumbers, kVector, width, {kNone, kNone, kNone, kNone});
}

Value Arithmetic::Exchange(Value a, int flipped_bits) {
  return Make(kExchange, kVector, WidthOf(a), {a, kNone, kNone, kNone}, {},
              flipped_bits);
}

int32_t Arithmetic::AddHelper(Helper helper,
                              std::shared_ptr<const void> detail) {
  if (detail != nullptr) function_.details.push_back(std::move(detail));
  function_.helpers.push_back(helper);
  return static_cast<int32_t>(function_.helpers.size() - 1);
}

Value Arithmetic::CallHelper(int32_t helper, Bank bank,
                             absl::Span<const Value> arguments) {
  Instruction call{
      .op = kHelper,
      .bank = bank,
      .width = std::max<uint8_t>(function_.helpers[helper].result_bytes, 4),
      .immediate = static_cast<uint64_t>(helper)};
  std::ranges::copy(arguments, call.arguments.begin());
  return Reuse(call);
}

Value Arithmetic::Patch(Value usual, Value unusual, int32_t helper, Value a,
                        Value b) {
  if (BitsOf(unusual) == 0) return usual;
  return Make(kPatch, kVector, WidthOf(usual), {usual, unusual, a, b}, {},
              helper);
}

}  // namespace thunkrt::generated
