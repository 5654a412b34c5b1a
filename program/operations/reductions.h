#ifndef THUNKRT_PROGRAM_OPERATIONS_REDUCTIONS_H_
#define THUNKRT_PROGRAM_OPERATIONS_REDUCTIONS_H_

#include <cstdint>

#include "program/expression.h"
#include "program/operation.h"
#include "program/window.h"

namespace thunkrt::op {

// (arrays..., initial scalars...) -> arrays. Here and below, `combiner` takes
// every accumulator and then every new element.
struct Reduce {
  static constexpr Traits kTraits = {.name = "reduce", .tag = 9};
  Dims dimensions;
  Expression combiner;
  friend THUNKRT_FIELDS(Reduce, dimensions, combiner);
  bool operator==(const Reduce&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  double Work(Inputs inputs, Inputs results) const;
  void Evaluate(In in, Out out) const;
};

// (arrays..., initial scalars...) -> arrays.
struct ReduceWindow {
  static constexpr Traits kTraits = {.name = "reduce-window", .tag = 10};
  Window window;
  Expression combiner;
  friend THUNKRT_FIELDS(ReduceWindow, window, combiner);
  bool operator==(const ReduceWindow&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  double Work(Inputs inputs, Inputs results) const;
  void Evaluate(In in, Out out) const;
};

// (array) -> array: each element combined with all before it along `dimension`,
// or all after it if `reverse`.
struct Cumulative {
  static constexpr Traits kTraits = {.name = "cumulative", .tag = 11};
  int64_t dimension = 0;
  bool reverse = false;
  Expression combiner;
  friend THUNKRT_FIELDS(Cumulative, dimension, reverse, combiner);
  bool operator==(const Cumulative&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

// (operand, source, initial scalar) -> array.
struct SelectAndScatter {
  static constexpr Traits kTraits = {.name = "select-and-scatter", .tag = 12};
  Window window;
  Expression select;
  Expression scatter;
  friend THUNKRT_FIELDS(SelectAndScatter, window, select, scatter);
  bool operator==(const SelectAndScatter&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  double Work(Inputs inputs, Inputs results) const;
  void Evaluate(In in, Out out) const;
};

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_REDUCTIONS_H_
