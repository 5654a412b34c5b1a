#ifndef THUNKRT_BACKENDS_PRODUCT_H_
#define THUNKRT_BACKENDS_PRODUCT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/axes.h"
#include "program/expression.h"
#include "runtime/thunk.h"

// What a back end is asked for a matmul or convolution, and what it gives.

namespace thunkrt {

// A thunk that multiplies its first two inputs and runs an epilogue. Its
// operands are numbered through its inputs and then its outputs.
struct ProductSpec {
  const ThunkSetup* info = nullptr;
  Shape shape;  // Before the epilogue.
  Expression epilogue;
  int64_t block_size = 0;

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

  // One axis for each of the product's dimensions, with the strides of the
  // epilogue's operands, and 0 for the others.
  Axes ResultAxes() const;
  // The type that the sums are computed in.
  ElementType SumType() const;

  // What LocateOperands takes of the scratch, aligned.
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

// One way to compute a product on this CPU.
class ProductPlan {
 public:
  virtual ~ProductPlan() = default;

  virtual absl::StatusOr<std::unique_ptr<ThunkState>> CreateState() const {
    return nullptr;
  }
  // `data` is the operands' table, and lies before `params.scratch +
  // table_bytes()`, which is where the plan's scratch begins.
  virtual absl::Status Run(const Thunk& thunk, const ExecuteParams& params,
                           std::byte* const* data) const = 0;

  std::string implementation;
  int64_t scratch_bytes = 0;
  int64_t task_scratch_bytes = 0;
};

using PlanOrError = absl::StatusOr<std::unique_ptr<ProductPlan>>;

// Roughly how long one core takes for so many multiply-adds.
double MultiplyAddNanoseconds(const Target& target, double count,
                              ElementType sum_type);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_PRODUCT_H_
