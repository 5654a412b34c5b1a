#ifndef THUNKRT_COMPILER_IR_GRAPH_H_
#define THUNKRT_COMPILER_IR_GRAPH_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/operations.h"
#include "base/signature.h"
#include "base/tensor.h"

// The IR: immutable SSA graphs of logical arrays, close to HLO but without
// tuples or layouts. Builder makes them, and a pass builds a new one.

namespace thunkrt {

class Graph;
using GraphPtr = std::shared_ptr<const Graph>;

// The operations that only the IR has. base/operations.h holds the others.
namespace op {

struct Parameter {
  int32_t index = 0;
  Shape shape;
  bool operator==(const Parameter&) const = default;
};

struct Constant {
  Tensor value;
  bool operator==(const Constant&) const = default;
};

struct Iota {
  Shape shape;
  int64_t dimension = 0;
  bool operator==(const Iota&) const = default;
};

// Any ScalarOp but a leaf or a row reduction, on operands of equal dimensions.
struct Elementwise {
  ScalarOp op = ScalarOp::kAdd;
  ElementType type = ElementType::kF32;  // The result's.
  int32_t exponent_bits = 0;
  int32_t mantissa_bits = 0;
  bool operator==(const Elementwise&) const = default;
};

// Operand dimension i, of that size or of size 1, becomes `dimensions[i]`.
struct Broadcast {
  Dims dims;
  Dims dimensions;
  bool operator==(const Broadcast&) const = default;
};

struct Reshape {
  Dims dims;
  bool operator==(const Reshape&) const = default;
};

// Result dimension i is operand dimension `permutation[i]`.
struct Transpose {
  Dims permutation;
  bool operator==(const Transpose&) const = default;
};

struct Slice {
  Dims starts;
  Dims limits;
  Dims strides;
  bool operator==(const Slice&) const = default;
};

struct Reverse {
  Dims dimensions;
  bool operator==(const Reverse&) const = default;
};

// (operand, one integer scalar for each dimension). Starts are clamped.
struct DynamicSlice {
  Dims sizes;
  bool operator==(const DynamicSlice&) const = default;
};

// (operand, update, one integer scalar for each dimension).
struct DynamicUpdateSlice {
  bool operator==(const DynamicUpdateSlice&) const = default;
};

// (operand, scalar). `low` and `high` may be negative.
struct Pad {
  Dims low;
  Dims high;
  Dims interior;
  bool operator==(const Pad&) const = default;
};

// The operand's row-major bytes, read as `shape`, which has as many.
struct Reinterpret {
  Shape shape;
  bool operator==(const Reinterpret&) const = default;
};

// (state...) -> state. Both graphs take the state, and use nothing from
// outside. With a `trip_count` there is no condition, and the body takes one
// more parameter after the state: the trip's number from 0, an s32 scalar.
struct While {
  GraphPtr condition;
  GraphPtr body;
  std::optional<int64_t> trip_count;
  bool operator==(const While&) const = default;
};

// (selector, arguments...) -> results. Every branch takes all the arguments.
// An s32 out of range picks the last; a pred picks the first if true.
struct Conditional {
  std::vector<GraphPtr> branches;
  bool operator==(const Conditional&) const = default;
};

// (arguments...) -> results: a call that the source asked not to inline.
struct Call {
  GraphPtr body;
  bool operator==(const Call&) const = default;
};

// One result of a node that has none or several.
struct Result {
  int32_t index = 0;
  bool operator==(const Result&) const = default;
};

}  // namespace op

using Operation = std::variant<
    op::Parameter, op::Constant, op::Iota, op::Elementwise, op::Broadcast,
    op::Reshape, op::Transpose, op::Slice, op::Reverse, op::DynamicSlice,
    op::DynamicUpdateSlice, op::Pad, op::Reinterpret, op::Concatenate,
    op::Matmul, op::Convolution, op::Attention, op::Reduce, op::ReduceWindow,
    op::Cumulative, op::SelectAndScatter, op::Gather, op::Scatter, op::Sort,
    op::TopK, op::Fft, op::TriangularSolve, op::Decomposition, op::CustomCall,
    op::While, op::Conditional, op::Call, op::Result>;

// Where a node came from.
struct Origin {
  std::string name;    // The source's name for the value.
  std::string source;  // The source operation and its file and line, if known.
};

struct Node;

// An array: a node with exactly one result. It lives as long as its graph.
using Value = const Node*;

struct Node {
  int32_t id = 0;  // Its position in the graph; operands come earlier.
  Operation operation;
  std::vector<Value> operands;
  std::vector<Shape> shapes;
  Origin origin;

  const Shape& shape() const { return shapes.front(); }
  ElementType type() const { return shape().type; }
  const Dims& dims() const { return shape().dims; }
  int rank() const { return shape().rank(); }

  template <typename Op>
  const Op* As() const {
    return std::get_if<Op>(&operation);
  }
  template <typename Op>
  bool Is() const {
    return std::holds_alternative<Op>(operation);
  }
  bool Is(ScalarOp op) const {
    const auto* elementwise = As<op::Elementwise>();
    return elementwise != nullptr && elementwise->op == op;
  }

  // "add", "reduce-window" and so on.
  std::string_view kind() const;
  // The graphs of a While, Conditional or Call.
  std::vector<GraphPtr> graphs() const;
  // True for a custom call with a side effect, and for nodes that contain one.
  bool HasSideEffect() const;
};

class Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  const std::deque<Node>& nodes() const { return nodes_; }
  const std::vector<Value>& parameters() const { return parameters_; }
  const std::vector<Value>& results() const { return results_; }
  bool has_side_effect() const { return has_side_effect_; }
  std::string ToString() const;

 private:
  friend class Builder;
  std::deque<Node> nodes_;
  std::vector<Value> parameters_;
  std::vector<Value> results_;
  bool has_side_effect_ = false;
};

// An entry point, as a front end delivers it. The signature's ports are the
// graph's parameters and results; lowering fills in their device layouts.
struct Module {
  Signature signature;
  GraphPtr graph;
  bool timing_only = false;
};

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_GRAPH_H_
