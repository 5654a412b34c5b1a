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

#include "base/tensor.h"
#include "program/operations.h"
#include "program/script.h"
#include "program/signature.h"
#include "program/sizes/size_space.h"

// The IR: immutable SSA graphs of logical arrays, close to HLO but without
// tuples or layouts. Builder makes them, and a pass builds a new one.

namespace thunkrt {

class Graph;
using GraphPtr = std::shared_ptr<const Graph>;

// What gives a graph its structure. program/operations/ defines all that
// computes on arrays.
namespace op {

struct Parameter {
  static constexpr Traits kTraits = {.name = "parameter"};
  int32_t index = 0;
  SymbolicShape shape;
  bool operator==(const Parameter&) const = default;
};

struct Constant {
  static constexpr Traits kTraits = {.name = "constant"};
  Tensor value;
  bool operator==(const Constant&) const = default;
};

// (state...) -> state. Both graphs take the state, and use nothing from
// outside. With a `trip_count` there is no condition, and the body takes one
// more parameter after the state: the trip's number from 0, an s32 scalar.
struct While {
  static constexpr Traits kTraits = {.name = "while"};
  GraphPtr condition;
  GraphPtr body;
  std::optional<Size> trip_count;
  bool operator==(const While&) const = default;
};

// (selector, arguments...) -> results. Every branch takes all the arguments.
// An s32 out of range picks the last; a pred picks the first if true.
struct Conditional {
  static constexpr Traits kTraits = {.name = "conditional"};
  std::vector<GraphPtr> branches;
  bool operator==(const Conditional&) const = default;
};

// (arguments...) -> results: a call that the source asked not to inline.
struct Call {
  static constexpr Traits kTraits = {.name = "call"};
  GraphPtr body;
  bool operator==(const Call&) const = default;
};

// One result of a node that has none or several.
struct Result {
  static constexpr Traits kTraits = {.name = "result"};
  int32_t index = 0;
  bool operator==(const Result&) const = default;
};

}  // namespace op

// Those that are named here have no thunk of their own form: they become views,
// fusions, control flow, or products with an epilogue.
using Operation =
    WithSharedOperations<op::Parameter, op::Constant, op::While,
                         op::Conditional, op::Call, op::Result, op::Iota,
                         op::Elementwise, op::Broadcast, op::Reshape,
                         op::Transpose, op::Slice, op::Reverse,
                         op::DynamicSlice, op::DynamicUpdateSlice, op::Pad,
                         op::Reinterpret, op::Matmul, op::Convolution>;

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
  std::vector<SymbolicShape> shapes;
  Origin origin;

  const SymbolicShape& shape() const { return shapes.front(); }
  ElementType type() const { return shape().type; }
  const Sizes& dims() const { return shape().dims; }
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
  // True for an operation with a side effect, and for nodes that contain one.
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
  SymbolicSignature signature;
  GraphPtr graph;
  bool timing_only = false;
  // As in EntryDef. ImportCases sets them.
  std::shared_ptr<SizeSpace> sizes;
  std::vector<Module> special_cases;
  // As in EntryDef too. With these, there is no graph.
  std::vector<Module> stages;
  Script script;
};

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_GRAPH_H_
