#ifndef THUNKRT_PROGRAM_OPERATIONS_VIEWS_H_
#define THUNKRT_PROGRAM_OPERATIONS_VIEWS_H_

#include <cstdint>

#include "program/operation.h"

namespace thunkrt::op {

// Operand dimension i, of that size or of size 1, becomes `dimensions[i]`.
struct Broadcast {
  static constexpr Traits kTraits = {.name = "broadcast"};
  Sizes dims;
  Dims dimensions;
  friend THUNKRT_FIELDS(Broadcast, dims, dimensions);
  bool operator==(const Broadcast&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

struct Reshape {
  static constexpr Traits kTraits = {.name = "reshape"};
  Sizes dims;
  friend THUNKRT_FIELDS(Reshape, dims);
  bool operator==(const Reshape&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

// Result dimension i is operand dimension `permutation[i]`.
struct Transpose {
  static constexpr Traits kTraits = {.name = "transpose"};
  Dims permutation;
  friend THUNKRT_FIELDS(Transpose, permutation);
  bool operator==(const Transpose&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

struct Slice {
  static constexpr Traits kTraits = {.name = "slice"};
  Sizes starts;
  Sizes limits;
  Sizes strides;
  friend THUNKRT_FIELDS(Slice, starts, limits, strides);
  bool operator==(const Slice&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

struct Reverse {
  static constexpr Traits kTraits = {.name = "reverse"};
  Dims dimensions;
  friend THUNKRT_FIELDS(Reverse, dimensions);
  bool operator==(const Reverse&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

// The operand's row-major bytes, read as `shape`, which has as many.
struct Reinterpret {
  static constexpr Traits kTraits = {.name = "reinterpret"};
  SymbolicShape shape;
  friend THUNKRT_FIELDS(Reinterpret, shape);
  bool operator==(const Reinterpret&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_VIEWS_H_
