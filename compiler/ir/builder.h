#ifndef THUNKRT_COMPILER_IR_BUILDER_H_
#define THUNKRT_COMPILER_IR_BUILDER_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"

namespace thunkrt {

using Values = std::vector<Value>;
using ValuesView = absl::Span<const Value>;

// The dimension numbers of HLO's dot.
struct DotDimensions {
  Dims lhs_batch, rhs_batch, lhs_contracting, rhs_contracting;
};

// Builds a graph, inferring and checking the shape of every node.
//
// The first error sticks: from then on calls return an f32 scalar placeholder,
// so a caller may chain them and look at status() once, but must do so before
// relying on a result's shape.
class Builder {
 public:
  Builder();
  ~Builder();

  // Nodes added from now on come from `origin`.
  void set_origin(Origin origin) { origin_ = std::move(origin); }
  const Origin& origin() const { return origin_; }
  // Gives `value` a source name, if it has none.
  void Name(Value value, std::string_view name);
  const absl::Status& status() const { return status_; }
  Value Fail(absl::Status status);
  // Goes on after a failure. What was given out since then must not be used.
  void Recover() { status_ = absl::OkStatus(); }
  int64_t num_nodes() const;

  // Adds exactly this operation, and returns its only result or all of them.
  // For other than one result, AddMulti adds an op::Result for each. Operands
  // of an elementwise operation whose sizes are only assumed to be equal are
  // first given the same formulas, so that passes need not know.
  Value Add(Operation operation, ValuesView operands);
  Values AddMulti(Operation operation, ValuesView operands);

  // Copies the nodes of `graph` in, and returns its results.
  Values Inline(const Graph& graph, ValuesView arguments);

  // Ends the builder's use.
  absl::StatusOr<GraphPtr> Build(ValuesView results);

  // The rest are conveniences. They add nothing where nothing would change.

  Value Parameter(SymbolicShape shape);  // The next one.
  Value Constant(Tensor value);
  Value Constant(const Scalar& value);
  Value Constant(ElementType type, double value);
  // A constant if all the `values` are, which op::SizeValues describes.
  Value SizeValues(const Shape& shape, Sizes values);
  // `size` as a scalar of `type`, which may be a float.
  Value SizeValue(ElementType type, Size size);
  Value Full(const Scalar& value, Sizes dims);
  Value Iota(SymbolicShape shape, int64_t dimension);

  // Elementwise operations, which broadcast as in NumPy.
  Value Unary(ScalarOp op, Value x);
  Value Binary(ScalarOp op, Value a, Value b);
  Value Binary(ScalarOp op, Value a, double b);  // `b` takes a's type.
  Value Select(Value predicate, Value on_true, Value on_false);
  Value Convert(Value x, ElementType type);
  // The results of `expression`, which has no iota or row reduction.
  Values Apply(const Expression& expression, ValuesView inputs);

  Value Broadcast(Value x, Sizes dims, Dims dimensions);
  Value BroadcastTo(Value x, Sizes dims);  // As in NumPy.
  Value Reshape(Value x, Sizes dims);
  Value Transpose(Value x, Dims permutation);
  Value Slice(Value x, Sizes starts, Sizes limits, Sizes strides);
  Value SliceInDim(Value x, int64_t dimension, Size start, Size limit);
  Value Concatenate(ValuesView pieces, int64_t dimension);

  // By a combiner that has a row reduction, starting from its identity.
  Value Reduce(ScalarOp combiner, Value x, Dims dimensions,
               bool keep_dims = false);

  // NumPy's matmul, 1-D operands included, and HLO's dot. Both become
  // op::Matmul between transposes and reshapes.
  Value Matmul(Value lhs, Value rhs, ElementType type);
  Value Dot(Value lhs, Value rhs, const DotDimensions& dimensions,
            ElementType type);

 private:
  std::shared_ptr<Graph> graph_;
  Origin origin_;
  absl::Status status_;
};

// The expression of a graph whose nodes are all scalar and elementwise, apart
// from reshapes and broadcasts that change nothing.
absl::StatusOr<Expression> ToExpression(const Graph& graph);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_BUILDER_H_
