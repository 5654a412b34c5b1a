#include "compiler/ir/combiners.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

namespace thunkrt {

bool IsIdentity(const Scalar& initial, const Expression& combiner) {
  const ElementType type = initial.type();
  // Infinities are the ends of an integer's range, and spoil complex products.
  const double end =
      IsComplex(type) ? 1e30 : std::numeric_limits<double>::infinity();
  return std::ranges::all_of(
      std::array{0.0, 1.0, -3.0, 1e30, -1e30, end, -end}, [&](double number) {
        const Scalar x = Scalar::FromDouble(type, number);
        return combiner.Evaluate({initial, x})[0] == x;
      });
}

op::Cumulative CumulativeOfWindows(int64_t dimension, bool reverse,
                                   Expression combiner) {
  // A reverse scan meets the later elements first.
  for (Term& term : combiner.terms) {
    if (reverse && term.op == ScalarOp::kInput) term.index = 1 - term.index;
  }
  return {dimension, reverse, std::move(combiner)};
}

}  // namespace thunkrt
