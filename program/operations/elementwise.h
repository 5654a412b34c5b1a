#ifndef THUNKRT_PROGRAM_OPERATIONS_ELEMENTWISE_H_
#define THUNKRT_PROGRAM_OPERATIONS_ELEMENTWISE_H_

#include <cstdint>

#include "program/expression.h"
#include "program/operation.h"

namespace thunkrt::op {

struct Iota {
  static constexpr Traits kTraits = {.name = "iota"};
  SymbolicShape shape;
  int64_t dimension = 0;
  friend THUNKRT_FIELDS(Iota, shape, dimension);
  bool operator==(const Iota&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

// () -> an array of a fixed shape, whose elements are formulas, in the form
// that scalar_sizes.h gives them.
struct SizeValues {
  static constexpr Traits kTraits = {
      .name = "size-values", .tag = 25, .since = 2};
  SymbolicShape shape;
  Sizes values;
  friend THUNKRT_FIELDS(SizeValues, shape, values);
  bool operator==(const SizeValues&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

// Any ScalarOp but a leaf or a row reduction, on operands of equal dimensions.
struct Elementwise {
  static constexpr Traits kTraits = {.name = "elementwise"};
  ScalarOp op = ScalarOp::kAdd;
  ElementType type = ElementType::kF32;  // The result's.
  int32_t exponent_bits = 0;
  int32_t mantissa_bits = 0;
  friend THUNKRT_FIELDS(Elementwise, op, type, exponent_bits, mantissa_bits);
  bool operator==(const Elementwise&) const = default;

  // The term that computes it, without arguments.
  Term AsTerm() const {
    return {.op = op,
            .type = type,
            .exponent_bits = exponent_bits,
            .mantissa_bits = mantissa_bits};
  }
  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_ELEMENTWISE_H_
