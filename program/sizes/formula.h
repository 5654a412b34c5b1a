#ifndef THUNKRT_PROGRAM_SIZES_FORMULA_H_
#define THUNKRT_PROGRAM_SIZES_FORMULA_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "program/expression.h"
#include "program/sizes/size.h"

// What a Size is made of: a polynomial in atoms, which are variables and the
// operations that polynomials cannot express.

namespace thunkrt {

// Formulas are evaluated with room to spare, so that only a result can be too
// large. kUnbounded, of either sign, is an overflow or a missing bound.
using WideSize = __int128;
inline constexpr WideSize kUnbounded = WideSize{1} << 120;

WideSize SaturatingSum(WideSize a, WideSize b);
WideSize SaturatingProduct(WideSize a, WideSize b);
WideSize FloorQuotient(WideSize a, WideSize b);
int64_t Saturated(WideSize value);

struct Interval {
  WideSize low = -kUnbounded;
  WideSize high = kUnbounded;
};

struct Monomial {
  using Atoms = absl::InlinedVector<const Formula*, 4>;
  int64_t coefficient = 0;
  Atoms atoms;  // In the order of their texts.
};

// Highest degree first, and then in the order of the atoms. Zero is empty.
using Polynomial = std::vector<Monomial>;

struct Formula {
  enum class Kind : uint8_t {
    kPolynomial,
    kVariable,
    kFloorDiv,
    kMin,
    kMax,
    kBroadcast,  // The first argument that is not 1, if any.
    kNonNegative,
    kZero,
    kSelect,
    kScalar,  // See ApplyToSizes.
    // Arithmetic whose polynomial would be too large.
    kAdd,
    kSubtract,
    kMultiply,
  };
  Kind kind = Kind::kPolynomial;
  Polynomial terms;
  std::vector<Size> arguments;
  int32_t variable = 0;  // Its position in the space.
  ScalarOp op = ScalarOp::kConvert;
  ElementType type = ElementType::kS64;
  ElementType argument_type = ElementType::kS64;

  // The space fills in the rest.
  SizeSpace* space = nullptr;
  int32_t id = 0;  // Its parts have lower ones.
  std::string text;
  // If not empty, `text` is a name that stands for this, which is long.
  std::string definition;
  Interval bounds;
  WideSize typical = 0;

  // Calls `visit` on the formulas that it is made of.
  void ForEachPart(absl::FunctionRef<void(const Formula&)> visit) const;
  // Its value, given theirs. Not for a variable.
  WideSize Evaluate(absl::FunctionRef<WideSize(const Formula&)> part) const;
};

// The formula of `size`, if it is of that kind.
inline const Formula* FormulaOf(Size size, Formula::Kind kind) {
  return !size.is_fixed() && size.formula()->kind == kind ? size.formula()
                                                          : nullptr;
}

// polynomial.cc. What would be too large, or overflow, is nothing.
Polynomial PolynomialOf(Size size);
Size SizeOf(Polynomial polynomial);
std::optional<Polynomial> AddScaled(const Polynomial& a, const Polynomial& b,
                                    int64_t scale);
std::optional<Polynomial> Multiply(const Polynomial& a, const Polynomial& b);
std::optional<Polynomial> DivideExactly(Polynomial a, const Polynomial& b);
int64_t ConstantTerm(const Polynomial& polynomial);
// The greatest common divisor of the other coefficients.
int64_t CommonFactor(const Polynomial& polynomial);

// size.cc. BroadcastSize, for sizes that are known to have one.
Size FirstThatIsNotOne(Size a, Size b);

// bounds.cc.
Interval BoundsOf(Size size);
Interval BoundsOf(const Formula& formula);
// False if that cannot be shown with a bounded effort.
bool IsNeverNegative(const Polynomial& polynomial);

// size_text.cc.
std::string TextOf(const Formula& formula);
std::string QuotedName(const std::string& name);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_SIZES_FORMULA_H_
