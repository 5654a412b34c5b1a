#ifndef THUNKRT_PROGRAM_EXPRESSION_H_
#define THUNKRT_PROGRAM_EXPRESSION_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/element_type.h"
#include "base/scalar.h"
#include "program/fields.h"

namespace thunkrt {

// Operations on elements, with the meaning that HLO gives them.
// The values are part of the file format: only append.
enum class ScalarOp : uint8_t {
  // Leaves.
  kInput,     // Input number `index`.
  kConstant,  // `constant`.
  kIota,      // The position along dimension `index`, as an s32 or s64.
  // Unary.
  kConvert,  // Floats round to even; to integers they truncate and saturate,
             // and NaN gives 0. Integers wrap. Any nonzero gives a true pred.
  kBitcast,  // Between types of one width, pred aside.
  kReducePrecision,
  kTotalOrderKey,  // A signed integer that sorts as the float does in IEEE
                   // 754's total order: s64 for f64, else s32.
  kAbs,
  kNegate,
  kSign,
  kNot,
  kPopulationCount,
  kCountLeadingZeros,
  kFloor,
  kCeil,
  kRoundAwayFromZero,
  kRoundToEven,
  kIsFinite,
  kSqrt,
  kRsqrt,
  kCbrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kLogistic,
  kErf,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kReal,
  kImag,
  // Binary. x / 0 is all ones and x % 0 is x; the lowest integer / -1 is
  // itself and leaves 0. Maximum and minimum give NaN if either side is.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kRemainder,
  kPower,
  kAtan2,
  kMaximum,
  kMinimum,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRightArithmetic,
  kShiftRightLogical,
  kComplex,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  // Ternary: (pred, on true, on false).
  kSelect,
  // Unary, in fusion thunks only: the argument combined over the row, which
  // every element of the row then sees. An empty row gives the identity.
  kRowSum,
  kRowProduct,
  kRowMaximum,
  kRowMinimum,
  kRowAnd,
  kRowOr,
};
inline constexpr int kNumScalarOps = static_cast<int>(ScalarOp::kRowOr) + 1;

// HLO's spelling where it has one: "add", "exponential", "row-sum".
std::string_view ScalarOpName(ScalarOp op);
std::optional<ScalarOp> ParseScalarOp(std::string_view name);
inline std::string_view EnumName(ScalarOp op) { return ScalarOpName(op); }
int Arity(ScalarOp op);

bool IsComparison(ScalarOp op);
bool IsRowReduction(ScalarOp op);
// kAdd for kRowSum and so on, and the reverse where there is one.
ScalarOp CombinerOf(ScalarOp op);
std::optional<ScalarOp> RowReductionOf(ScalarOp op);
// The element that `combiner`, one with a row reduction, leaves others alone
// by.
Scalar IdentityOf(ScalarOp combiner, ElementType type);

// The type that `op` gives, or why it does not take `arguments`. `target` is
// read only by kConvert and kBitcast.
absl::StatusOr<ElementType> InferScalarType(
    ScalarOp op, absl::Span<const ElementType> arguments, ElementType target);

// One step of an Expression. Fields that its op does not use keep their
// defaults.
struct Term {
  ScalarOp op = ScalarOp::kConstant;
  ElementType type = ElementType::kF32;
  std::array<int32_t, 3> arguments = {-1, -1, -1};  // Earlier terms.
  int32_t index = 0;
  int32_t exponent_bits = 0;
  int32_t mantissa_bits = 0;
  Scalar constant;

  friend THUNKRT_FIELDS(Term, op, type, arguments, index, exponent_bits,
                        mantissa_bits, constant);
  bool operator==(const Term&) const = default;
};

// The meaning of every op that is neither a leaf nor a row reduction.
Scalar EvaluateTerm(const Term& term, absl::Span<const Scalar> arguments);

// A typed SSA function of elements: a fusion, epilogue, combiner or comparator.
struct Expression {
  std::vector<Term> terms;
  std::vector<int32_t> results;
  friend THUNKRT_FIELDS(Expression, terms, results);

  // (a, b) -> op(a, b).
  static Expression Binary(ScalarOp op, ElementType type);

  // Each appends a term and returns its number. Validate checks them.
  int32_t Add(const Term& term);
  int32_t AddInput(int32_t index, ElementType type);
  int32_t AddConstant(const Scalar& value);
  int32_t AddOp(ScalarOp op, ElementType type,
                absl::Span<const int32_t> arguments);

  // Checks every term against the inputs' types. Iota and row reductions need
  // an index space, so they are refused unless its `rank` is given.
  absl::Status Validate(absl::Span<const ElementType> inputs,
                        std::optional<int> rank = std::nullopt) const;
  std::vector<ElementType> ResultTypes() const;

  // The op, if this is (a, b) -> op(a, b), or op(b, a) for one that commutes.
  std::optional<ScalarOp> AsBinaryOp() const;

  // Slow and plain: the oracle for kernels. Not for iota or row reductions.
  std::vector<Scalar> Evaluate(absl::Span<const Scalar> inputs) const;

  bool empty() const { return results.empty(); }
  std::string ToString() const;
  bool operator==(const Expression&) const = default;
};

// For each term, whether it can change along the row, which is the dimensions
// from `first_row_dimension` on. `inputs` says the same of each input.
std::vector<bool> VariesAlongRow(const Expression& expression,
                                 const std::vector<bool>& inputs,
                                 int first_row_dimension);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_EXPRESSION_H_
