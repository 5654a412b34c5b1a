#ifndef THUNKRT_PROGRAM_OPERATIONS_PRODUCTS_H_
#define THUNKRT_PROGRAM_OPERATIONS_PRODUCTS_H_

#include <cstdint>

#include "program/expression.h"
#include "program/operation.h"
#include "program/window.h"

namespace thunkrt::op {

// (lhs [..., M, K], rhs [..., K, N]) -> [..., M, N] of `type`. Batches
// broadcast as in NumPy. The operands' types may differ from each other and
// from `type`; floats narrower than f32 are summed in f32 and rounded once.
//
// With a `block_size`, rhs is a 2-D integer array, and two more inputs follow:
// scales (floats) and zero points (f32, s8 or u8), [ceil(K / block_size), N].
// The weight is then
// (rhs[k, n] - zero_points[k / block_size, n]) * scales[k / block_size, n].
struct Matmul {
  static constexpr Traits kTraits = {
      .name = "matmul", .tag = 5, .operands = Operands::kStrided};
  ElementType type = ElementType::kF32;
  int64_t block_size = 0;
  // With blocks: rhs is u8 [ceil(K / 2), N], and each byte holds two rows of
  // u4, the even one in its low half.
  bool paired = false;
  // With blocks: each block of each row of lhs may first be rounded to whole
  // multiples of its largest magnitude over 127.
  bool rounds_lhs = false;
  friend THUNKRT_FIELDS(Matmul, type, block_size, paired, rounds_lhs);
  bool operator==(const Matmul&) const = default;

  int num_inputs() const { return block_size == 0 ? 2 : 4; }
  Inferred InferShapes(Inputs inputs) const;
  double Work(Inputs inputs, Inputs results) const;
  void Evaluate(In in, Out out) const;
};

// (input [N, spatial..., C], kernel [spatial..., C / groups, O]) ->
// [N, spatial..., O] of `type`, summed as Matmul sums.
struct Convolution {
  static constexpr Traits kTraits = {
      .name = "convolution", .tag = 6, .operands = Operands::kStrided};
  ElementType type = ElementType::kF32;
  Window window;  // One for each spatial dimension.
  int64_t groups = 1;
  friend THUNKRT_FIELDS(Convolution, type, window, groups);
  bool operator==(const Convolution&) const = default;

  static int num_inputs() { return 2; }
  Inferred InferShapes(Inputs inputs) const;
  double Work(Inputs inputs, Inputs results) const;
  void Evaluate(In in, Out out) const;
};

// (q [..., M, D], k [..., N, D], v [..., N, E], extras...) -> [..., M, E], in
// f32: softmax(scores(q @ k^T, extras...)) @ v, with softmax spelt
// exp(x - max) / sum over N. q, k and v have the same batch dimensions, and
// extras, of any type, broadcast to [..., M, N]. Empty `scores` change nothing.
// Keys and values that a mask hides need not be read: see key_mask.h.
struct Attention {
  static constexpr Traits kTraits = {
      .name = "attention", .tag = 7, .operands = Operands::kStrided};
  Expression scores;
  // A query whose softmax is NaN, as when it sees no key, gets weights of 0.
  bool clears_nan = false;
  friend THUNKRT_FIELDS(Attention, scores, clears_nan);
  bool operator==(const Attention&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  double Work(Inputs inputs, Inputs results) const;
  void Evaluate(In in, Out out) const;
};

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_PRODUCTS_H_
