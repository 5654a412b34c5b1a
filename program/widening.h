#ifndef THUNKRT_PROGRAM_WIDENING_H_
#define THUNKRT_PROGRAM_WIDENING_H_

#include <cstdint>
#include <type_traits>
#include <vector>

#include "base/element_type.h"
#include "program/expression.h"
#include "program/fields.h"

// Totals are kept in wider floats than their terms, so that they do not stall.

namespace thunkrt {

// The most terms that are added to one f32 in turn. The error grows with their
// number, and is about 4e-5 for so many equal ones.
inline constexpr int64_t kMaxSerialTerms = 4096;
// The same for the kernels of products that cannot pause. Ordinary layers are
// shallower, and so keep them.
inline constexpr int64_t kMaxSerialProducts = 4 * kMaxSerialTerms;

constexpr bool IsNarrowFloat(ElementType type) {
  return IsFloat(type) && ByteWidth(type) < 4;
}

// Replaces the floats that are narrower than some type by that type.
class Widening {
 public:
  Widening() = default;  // It changes nothing.
  // `least` is f32 or f64.
  explicit Widening(ElementType least) : least_bytes_(ByteWidth(least)) {}

  // What `op` needs if its functions combine so many `terms` in turn. Nothing,
  // if they do no arithmetic or depend on the bits of a float.
  template <typename Op>
  static Widening For(Op op, double terms) {
    std::vector<const Expression*> functions;
    ForEachFunction(op, [&](Expression& one) { functions.push_back(&one); });
    return ForFunctions(functions, terms);
  }

  explicit operator bool() const { return least_bytes_ > 0; }

  ElementType operator()(ElementType type) const;
  template <typename Op>
  Op operator()(Op op) const {
    ForEachFunction(op, [&](Expression& function) { Retype(function); });
    return op;
  }

 private:
  template <typename Op, typename Visit>
  static void ForEachFunction(Op& op, Visit visit) {
    ForEachField<Op>([&](const char*, auto member) {
      if constexpr (std::is_same_v<decltype(op.*member), Expression&>)
        visit(op.*member);
    });
  }
  static Widening ForFunctions(absl::Span<const Expression* const> functions,
                               double terms);
  void Retype(Expression& function) const;

  int64_t least_bytes_ = 0;
};

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_WIDENING_H_
