#ifndef THUNKRT_PROGRAM_OPERATIONS_ORDERING_H_
#define THUNKRT_PROGRAM_OPERATIONS_ORDERING_H_

#include <cstdint>

#include "program/expression.h"
#include "program/operation.h"

namespace thunkrt::op {

// (arrays...) -> arrays, always stable. `comparator` takes (a0, b0, a1, b1...).
struct Sort {
  static constexpr Traits kTraits = {.name = "sort", .tag = 15};
  int64_t dimension = 0;
  Expression comparator;
  friend THUNKRT_FIELDS(Sort, dimension, comparator);
  bool operator==(const Sort&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  double Work(Inputs inputs, Inputs results) const;
  void Evaluate(In in, Out out) const;
};

// (array) -> (values, s32 indices) along the last dimension, best first in the
// total order; ties go to the lower index.
struct TopK {
  static constexpr Traits kTraits = {.name = "topk", .tag = 16};
  Size k;
  bool largest = true;
  friend THUNKRT_FIELDS(TopK, k, largest);
  bool operator==(const TopK&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  double Work(Inputs inputs, Inputs results) const;
  void Evaluate(In in, Out out) const;
};

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_ORDERING_H_
