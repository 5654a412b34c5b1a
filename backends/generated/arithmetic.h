#ifndef THUNKRT_BACKENDS_GENERATED_ARITHMETIC_H_
#define THUNKRT_BACKENDS_GENERATED_ARITHMETIC_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "backends/generated/function.h"

namespace thunkrt::generated {

// Appends instructions without effects to a function. It folds constants,
// reuses what the block has computed, and moves values between the banks. No
// rewrite changes a bit of a result.
class Arithmetic {
 public:
  Arithmetic(int lanes, bool has_avx512);

  // Of the vectors that it makes. An argument has as many, or one.
  int lanes() const { return lanes_; }
  void set_lanes(int lanes);
  int64_t size() const { return std::ssize(function_.instructions); }
  int WidthOf(Value value) const { return at(value).width; }
  std::optional<uint64_t> BitsOf(Value value) const;
  std::optional<int64_t> IntegerOf(Value value) const;  // With its sign.

  Value Constant(int width, uint64_t bits);
  Value Like(Value other, uint64_t bits) {
    return Constant(WidthOf(other), bits);
  }
  Value FloatLike(Value other, double number);

  // Vectors of AVX2 have no kMultiply or kShiftRightSigned of 64 bits, and no
  // vectors have a division.
  Value Integer(Op op, Value a, Value b);
  Value Integer(Op op, Value a, uint64_t b) {
    return Integer(op, a, Like(a, b));
  }
  Value Not(Value a) { return Integer(Op::kXor, a, ~uint64_t{0}); }
  Value Float(Op op, Value a, Value b = kNone, Value c = kNone);
  Value Round(Value a, RoundingMode mode);
  // From kSignExtend to kTruncate, and from kToFloat to kToHalf.
  Value Convert(Op op, int width, Value a);

  // A mask is as wide as what was compared, and selects at either width.
  Value Compare(Condition condition, Value a, Value b);
  Value Select(Value mask, Value on_true, Value on_false);

  Value LaneNumbers(int width);
  Value Exchange(Value a, int flipped_bits);

  // The function keeps `detail` alive.
  int32_t AddHelper(Helper helper, std::shared_ptr<const void> detail = {});
  Value CallHelper(int32_t helper, Bank bank,
                   absl::Span<const Value> arguments);
  // `usual`, or what the helper makes of `a` and `b` if any lane is `unusual`.
  Value Patch(Value usual, Value unusual, int32_t helper, Value a, Value b);

 protected:
  const Instruction& at(Value value) const {
    return function_.instructions[value];
  }
  Value Append(Instruction instruction);
  Value In(Bank bank, Value value);
  // The condition and the two general arguments that a mask stands for.
  Instruction AsTest(Value mask);
  // Forgets all values.
  void StartBlock() { block_start_ = static_cast<Value>(size()); }

  Function function_;

 private:
  Value Reuse(Instruction instruction);
  uint8_t LanesIn(Bank bank) const {
    return bank == Bank::kVector ? lanes_ : 1;
  }
  Value Make(Op op, Bank bank, int width, std::array<Value, 4> arguments,
             Condition condition = {}, uint64_t immediate = 0);
  bool Is(Value value, Op op) const { return at(value).op == op; }
  bool IsMask(Value value) const { return is_mask_[value]; }
  bool IsVector(Value value) const;
  Bank BankOf(Value a, Value b, bool vectors_can) const;
  Value WithoutResizing(Value mask) const;
  Value Resized(Value mask, int width);
  std::optional<Value> SimplifyInteger(Op op, Value a, Value b);
  std::optional<Value> SimplifyCompare(Condition condition, Value a, Value b);
  Value CompareWithoutAvx512(Condition condition, Value a, Value b);

  uint8_t lanes_ = 1;
  std::vector<bool> is_mask_;
  std::vector<Value> recent_;  // By hash. A collision only forgets a value.
  Value block_start_ = 0;
};

}  // namespace thunkrt::generated

#endif  // THUNKRT_BACKENDS_GENERATED_ARITHMETIC_H_
