#ifndef THUNKRT_PROGRAM_OPERATIONS_ELEMENTS_H_
#define THUNKRT_PROGRAM_OPERATIONS_ELEMENTS_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "base/tensor.h"
#include "program/expression.h"
#include "program/operation.h"
#include "program/window.h"

// What the evaluations of several operations share. Offsets count elements.

namespace thunkrt::op {

// Visits the indices of `dims` in row-major order, each with its number.
void ForEachIndex(DimsView dims,
                  absl::FunctionRef<void(const Dims&, int64_t)> visit);

int64_t OffsetOf(DimsView index, DimsView strides);

// An integer as an index: a u64 too large for an s64 saturates.
int64_t AsIndex(const Scalar& value);

Dims WindowSizes(const Window& window);

// The offset of the element under position `tap` of the window for result
// `index`, in an array of `dims` and `strides`. None for padding and holes.
std::optional<int64_t> OffsetUnderWindow(const Window& window, DimsView index,
                                         DimsView tap, DimsView dims,
                                         DimsView strides);

// How the index vectors of a gather or scatter address its operand.
struct IndexVectors {
  const Tensor& indices;
  int64_t index_vector_dim;
  DimsView operand_dims;  // Where each component of a vector applies.
  DimsView operand_batching_dims;
  DimsView indices_batching_dims;
};

// Visits, in order, each position among the index vectors, and the unclamped
// start that it gives in an operand of `rank`.
void ForEachStart(
    const IndexVectors& vectors, int rank,
    absl::FunctionRef<void(const Dims& position, Dims start)> visit);

// A strided view of a tensor's elements.
struct View {
  int64_t offset = 0;
  Dims strides;
};

View DenseView(const Tensor& tensor);

// Copies an array of `dims` between views of two tensors of one type.
void CopyElements(DimsView dims, const Tensor& source, const View& from,
                  Tensor& target, const View& to);

void Fill(Tensor& result, const Tensor& source, const View& from);

// The window of `sizes` at `start`, moved as little as it takes to fit.
View ClampedWindow(const Tensor& tensor, Dims start, DimsView sizes);

// Visits the offsets of the elements of each line along `dimension`.
void ForEachLine(DimsView dims, int64_t dimension,
                 absl::FunctionRef<void(Dims offsets)> visit);

// One element of each of several arrays.
using Scalars = std::vector<Scalar>;
Scalars GetAll(In arrays, int64_t offset);
void SetAll(Out arrays, int64_t offset, const Scalars& elements);
Scalars Combine(const Expression& combiner, Scalars accumulators,
                const Scalars& elements);
bool Holds(const Expression& predicate, const Scalars& inputs);

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_ELEMENTS_H_
