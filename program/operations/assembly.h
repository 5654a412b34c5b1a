#ifndef THUNKRT_PROGRAM_OPERATIONS_ASSEMBLY_H_
#define THUNKRT_PROGRAM_OPERATIONS_ASSEMBLY_H_

#include <cstdint>

#include "program/operation.h"

namespace thunkrt::op {

// (operand, one integer scalar for each dimension). Starts are clamped.
struct DynamicSlice {
  static constexpr Traits kTraits = {.name = "dynamic-slice"};
  Sizes sizes;
  friend THUNKRT_FIELDS(DynamicSlice, sizes);
  bool operator==(const DynamicSlice&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

// (operand, update, one integer scalar for each dimension).
struct DynamicUpdateSlice {
  static constexpr Traits kTraits = {.name = "dynamic-update-slice"};
  friend THUNKRT_FIELDS(DynamicUpdateSlice);
  bool operator==(const DynamicUpdateSlice&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

// (operand, scalar). `low` and `high` may be negative.
struct Pad {
  static constexpr Traits kTraits = {.name = "pad"};
  Sizes low;
  Sizes high;
  Dims interior;
  friend THUNKRT_FIELDS(Pad, low, high, interior);
  bool operator==(const Pad&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

// (pieces...) -> array.
struct Concatenate {
  static constexpr Traits kTraits = {
      .name = "concatenate", .tag = 8, .operands = Operands::kStrided};
  int64_t dimension = 0;
  friend THUNKRT_FIELDS(Concatenate, dimension);
  bool operator==(const Concatenate&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_ASSEMBLY_H_
