#ifndef THUNKRT_BACKENDS_PRODUCT_H_
#define THUNKRT_BACKENDS_PRODUCT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/plan.h"
#include "base/axes.h"
#include "program/expression.h"
#include "program/operations/products.h"

// What a back end is asked for a matmul or convolution.

namespace thunkrt {

// A thunk that multiplies its first two inputs and runs an epilogue. Its
// operands are numbered through its inputs and then its outputs.
struct ProductSpec {
  const ThunkSetup* info = nullptr;
  Shape shape;  // Before the epilogue.
  Expression epilogue;
  int64_t block_size = 0;
  std::optional<op::Convolution> convolution;  // Or else it is a matmul.
  bool paired = false;                         // These two are as op::Matmul's.
  bool rounds_lhs = false;

  const ThunkSettings& settings() const { return info->settings; }
  const Target& target() const { return *info->settings.target; }
  int first_extra() const { return block_size == 0 ? 2 : 4; }
  int num_inputs() const { return static_cast<int>(info->inputs.size()); }
  int num_operands() const {
    return num_inputs() + static_cast<int>(info->outputs.size());
  }
  const Operand& operand(int i) const {
    return i < num_inputs() ? info->inputs[i] : info->outputs[i - num_inputs()];
  }
  ElementType type(int i) const { return operand(i).shape.type; }

  int64_t groups() const { return convolution ? convolution->groups : 1; }
  int64_t depth() const;  // The number of terms in each sum.

  // One axis for each of the product's dimensions, with the strides of the
  // epilogue's operands, and 0 for the others.
  Axes ResultAxes() const;
  // The type that the sums are computed in.
  ElementType SumType() const;

  // What LocateOperands takes of the scratch, aligned. A plan's own follows.
  int64_t table_bytes() const;
};

// Writes a table of each input's and then each output's first element at the
// start of `params.scratch`.
std::byte* const* LocateOperands(const Thunk& thunk,
                                 const ExecuteParams& params);

// The strides in bytes that read `operand` as an array of `rank` dimensions,
// with 0 for each that it lacks or has a size of 1 in.
Dims ByteStrides(const Operand& operand, int rank);

// A product as loops: the sum over `depth` of lhs times rhs, at every batch,
// row and column. The right operand does not vary along the rows, nor the left
// along the columns unless the method is columnwise.
struct Contraction {
  int lhs = 0;
  int rhs = 1;
  Axes batch;
  Axes rows;
  Axis columns;
  Axes depth;   // Never empty.
  Dims origin;  // Each operand's offset at the first iteration, in bytes.
};

// Only the loops over the result: every dimension but the last is a row.
Contraction ResultRows(const ProductSpec& product);

// Whether the program does, since its thunks are prepared in its mode.
bool FlushesDenormals();

// Roughly how long one core takes for so many multiply-adds.
double MultiplyAddNanoseconds(const Target& target, double count,
                              ElementType sum_type);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_PRODUCT_H_
