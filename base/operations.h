#ifndef THUNKRT_BASE_OPERATIONS_H_
#define THUNKRT_BASE_OPERATIONS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/expression.h"
#include "base/shape.h"

// The array operations that are both an IR node and a kind of thunk. They mean
// what StableHLO's operations of the same names do, unless a comment differs.

namespace thunkrt {

// One dimension of a sliding window. Padding may be negative.
struct WindowDimension {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t padding_low = 0;
  int64_t padding_high = 0;
  int64_t window_dilation = 1;
  int64_t base_dilation = 1;
  bool operator==(const WindowDimension&) const = default;
};
using Window = std::vector<WindowDimension>;

namespace op {

// (lhs [..., M, K], rhs [..., K, N]) -> [..., M, N] of `type`. Batches
// broadcast as in NumPy. The operands' types may differ from each other and
// from `type`; floats narrower than f32 are summed in f32 and rounded once.
//
// With a `block_size`, rhs is a 2-D integer array, and two more inputs follow:
// scales and zero points, f32 [ceil(K / block_size), N]. The weight is then
// (rhs[k, n] - zero_points[k / block_size, n]) * scales[k / block_size, n].
struct Matmul {
  ElementType type = ElementType::kF32;
  int64_t block_size = 0;
  bool operator==(const Matmul&) const = default;
};

// (input [N, spatial..., C], kernel [spatial..., C / groups, O]) ->
// [N, spatial..., O] of `type`, summed as Matmul sums.
struct Convolution {
  ElementType type = ElementType::kF32;
  Window window;  // One for each spatial dimension.
  int64_t groups = 1;
  bool operator==(const Convolution&) const = default;
};

// (q [..., M, D], k [..., N, D], v [..., N, E], extras...) -> [..., M, E], in
// f32: softmax(scores(q @ k^T, extras...)) @ v, with softmax spelt
// exp(x - max) / sum over N. q, k and v have the same batch dimensions, and
// extras, of any type, broadcast to [..., M, N]. Empty `scores` change nothing.
struct Attention {
  Expression scores;
  bool operator==(const Attention&) const = default;
};

// (pieces...) -> array.
struct Concatenate {
  int64_t dimension = 0;
  bool operator==(const Concatenate&) const = default;
};

// (arrays..., initial scalars...) -> arrays. Here and below, `combiner` takes
// every accumulator and then every new element.
struct Reduce {
  Dims dimensions;
  Expression combiner;
  bool operator==(const Reduce&) const = default;
};

// (arrays..., initial scalars...) -> arrays.
struct ReduceWindow {
  Window window;
  Expression combiner;
  bool operator==(const ReduceWindow&) const = default;
};

// (array) -> array: each element combined with all before it along `dimension`,
// or all after it if `reverse`.
struct Cumulative {
  int64_t dimension = 0;
  bool reverse = false;
  Expression combiner;
  bool operator==(const Cumulative&) const = default;
};

// (operand, source, initial scalar) -> array.
struct SelectAndScatter {
  Window window;
  Expression select;
  Expression scatter;
  bool operator==(const SelectAndScatter&) const = default;
};

// (operand, indices) -> array.
struct Gather {
  Dims offset_dims;
  Dims collapsed_slice_dims;
  Dims operand_batching_dims;
  Dims indices_batching_dims;
  Dims start_index_map;
  int64_t index_vector_dim = 0;
  Dims slice_sizes;
  bool operator==(const Gather&) const = default;
};

// (operands..., indices, updates...) -> arrays. Updates apply in index order,
// and a window that does not fit is skipped whole, as in XLA.
struct Scatter {
  Dims update_window_dims;
  Dims inserted_window_dims;
  Dims operand_batching_dims;
  Dims indices_batching_dims;
  Dims scatter_dims_to_operand_dims;
  int64_t index_vector_dim = 0;
  Expression combiner;
  bool operator==(const Scatter&) const = default;
};

// (arrays...) -> arrays, always stable. `comparator` takes (a0, b0, a1, b1...).
struct Sort {
  int64_t dimension = 0;
  Expression comparator;
  bool operator==(const Sort&) const = default;
};

// (array) -> (values, s32 indices) along the last dimension, best first in the
// total order; ties go to the lower index.
struct TopK {
  int64_t k = 0;
  bool largest = true;
  bool operator==(const TopK&) const = default;
};

// (array) -> array, over the last `lengths.size()` dimensions.
struct Fft {
  enum class Kind : uint8_t { kForward, kInverse, kRealForward, kRealInverse };
  Kind kind = Kind::kForward;
  Dims lengths;
  bool operator==(const Fft&) const = default;
};

// (a [..., N, N], b) -> x with op(a) x = b, or x op(a) = b.
struct TriangularSolve {
  enum class Transpose : uint8_t { kNone, kTranspose, kAdjoint };
  bool left_side = true;
  bool lower = true;
  bool unit_diagonal = false;
  Transpose transpose = Transpose::kNone;
  bool operator==(const TriangularSolve&) const = default;
};

// LAPACK's factorisations of a [..., M, N] array, with K = min(M, N). Results
// are logical arrays in LAPACK's conventions, and `info` is s32 [...].
struct Decomposition {
  enum class Kind : uint8_t {
    kCholesky,            // potrf: (factor, info); the other triangle is zero.
    kLu,                  // getrf: (lu, s32 pivots [..., K] from 1, info).
    kQr,                  // geqrf: (r and reflectors, tau [..., K]).
    kHouseholderProduct,  // orgqr: (reflectors, tau) -> q.
    kEigh,                // syevd: (vectors, values [..., N], info).
    kSvd,                 // gesdd: (values [..., K], u, vt, info).
    kSingularValues,      // gesdd: (values [..., K], info).
  };
  Kind kind = Kind::kCholesky;
  bool lower = true;           // The triangle that kCholesky and kEigh read.
  bool full_matrices = false;  // For kSvd.
  bool operator==(const Decomposition&) const = default;
};

// A function that the host registers under `target`.
struct CustomCall {
  std::string target;
  std::string config;            // Passed on untouched.
  bool has_side_effect = false;  // Such calls keep their order.
  std::vector<Shape> results;
  bool operator==(const CustomCall&) const = default;
};

// Each checks every attribute against `inputs`, which are valid shapes, and
// returns the results' shapes. The IR's builder and the loader both rely on it.
using Inputs = absl::Span<const Shape>;
using Inferred = absl::StatusOr<std::vector<Shape>>;
Inferred InferShapes(const Matmul& op, Inputs inputs);
Inferred InferShapes(const Convolution& op, Inputs inputs);
Inferred InferShapes(const Attention& op, Inputs inputs);
Inferred InferShapes(const Concatenate& op, Inputs inputs);
Inferred InferShapes(const Reduce& op, Inputs inputs);
Inferred InferShapes(const ReduceWindow& op, Inputs inputs);
Inferred InferShapes(const Cumulative& op, Inputs inputs);
Inferred InferShapes(const SelectAndScatter& op, Inputs inputs);
Inferred InferShapes(const Gather& op, Inputs inputs);
Inferred InferShapes(const Scatter& op, Inputs inputs);
Inferred InferShapes(const Sort& op, Inputs inputs);
Inferred InferShapes(const TopK& op, Inputs inputs);
Inferred InferShapes(const Fft& op, Inputs inputs);
Inferred InferShapes(const TriangularSolve& op, Inputs inputs);
Inferred InferShapes(const Decomposition& op, Inputs inputs);
Inferred InferShapes(const CustomCall& op, Inputs inputs);

}  // namespace op
}  // namespace thunkrt

#endif  // THUNKRT_BASE_OPERATIONS_H_
