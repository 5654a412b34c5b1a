#include "compiler/ir/evaluator.h"

#include <algorithm>
#include <limits>
#include <new>
#include <type_traits>

#include "base/status.h"
#include "compiler/ir/interruption.h"
#include "compiler/ir/shape_inference.h"
#include "program/for_each_size.h"
#include "program/operations/shape_checks.h"
#include "program/widening.h"

namespace thunkrt {
namespace {

using Tensors = std::vector<Tensor>;
using TensorsView = absl::Span<const Tensor>;

// What one node of a loop's trip costs beside its elements, in element
// operations. It makes an endless loop of scalars reach a limit soon.
constexpr double kLoopNodeWork = 256;

absl::Status ExpectShapes(absl::Span<const Value> values, TensorsView tensors) {
  if (values.size() != tensors.size()) {
    return InvalidArgument("expected ", values.size(), " arrays, not ",
                           tensors.size());
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i]->shapes != std::vector<SymbolicShape>{tensors[i].shape()}) {
      return InvalidArgument("array ", i, " must not be ",
                             tensors[i].shape().ToString());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Converted(const Tensor& tensor, ElementType type) {
  if (tensor.shape().type == type) return tensor;
  ASSIGN_OR_RETURN(Tensor result, Tensor::Zeros({type, tensor.shape().dims}));
  op::Elementwise{ScalarOp::kConvert, type}.Evaluate({tensor}, {&result, 1});
  return result;
}

bool HasFreeSize(const Node& node) {
  bool is_free = false;
  const auto note = [&](Size size) { is_free |= !size.is_fixed(); };
  ForEachSize(node.shapes, note);
  ForEachSize(node.operation, note);
  if (const auto* loop = node.As<op::While>())
    ForEachSize(loop->trip_count, note);
  return is_free;
}

// Evaluates an operation that accumulates. A sum that no window bounds is taken
// to be long.
template <typename Op>
absl::Status Accumulate(const Op& op, TensorsView operands, op::Out results) {
  double terms = std::numeric_limits<double>::max();
  if constexpr (requires { op.window; }) terms = 1 + op::Taps(op.window);
  const Widening widen = Widening::For(op, terms);
  Tensors wide(operands.begin(), operands.end());
  wide.insert(wide.end(), results.begin(), results.end());
  for (Tensor& tensor : wide) {
    ASSIGN_OR_RETURN(tensor, Converted(tensor, widen(tensor.shape().type)));
  }
  const op::Out totals = absl::MakeSpan(wide).last(results.size());
  widen(op).Evaluate(TensorsView(wide).first(operands.size()), totals);
  for (size_t i = 0; i < results.size(); ++i) {
    ASSIGN_OR_RETURN(results[i], Converted(totals[i], results[i].shape().type));
  }
  return absl::OkStatus();
}

// Evaluates nodes and graphs, all within one budget of work.
class Evaluator {
 public:
  explicit Evaluator(int64_t max_work) : max_work_(max_work) {}

  absl::StatusOr<Tensors> Run(const Graph& graph, TensorsView arguments) {
    std::vector<int32_t> last_use(graph.nodes().size(), 0);
    for (const Node& node : graph.nodes()) {
      for (Value operand : node.operands) last_use[operand->id] = node.id;
    }
    for (Value result : graph.results()) last_use[result->id] = -1;

    std::vector<Tensors> values(graph.nodes().size());
    const auto gather = [&](absl::Span<const Value> nodes) {
      Tensors tensors;
      for (Value node : nodes) tensors.push_back(values[node->id].front());
      return tensors;
    };
    for (const Node& node : graph.nodes()) {
      if (const auto* parameter = node.As<op::Parameter>()) {
        values[node.id] = {arguments[parameter->index]};
      } else if (const auto* result = node.As<op::Result>()) {
        values[node.id] = {values[node.operands[0]->id][result->index]};
      } else {
        ASSIGN_OR_RETURN(values[node.id], Run(node, gather(node.operands)));
      }
      for (Value operand : node.operands) {
        if (last_use[operand->id] == node.id) values[operand->id].clear();
      }
    }
    return gather(graph.results());
  }

  absl::StatusOr<Tensors> Run(const Node& node, TensorsView operands) {
    if (HasFreeSize(node))
      return Unimplemented("it depends on a size that is free");
    return std::visit([&](const auto& op) { return Run(op, node, operands); },
                      node.operation);
  }

 private:
  using Results = absl::StatusOr<Tensors>;

  static Results Run(const op::Parameter&, const Node&, TensorsView) {
    return Unimplemented("a parameter cannot be evaluated");
  }
  static Results Run(const op::Result&, const Node&, TensorsView) {
    return Unimplemented("a result cannot be evaluated apart from its node");
  }
  static Results Run(const op::Constant& op, const Node&, TensorsView) {
    return Tensors{op.value};
  }
  // It shares its operand's elements, so it costs no work and no memory.
  static Results Run(const op::Reshape& op, const Node&, TensorsView operands) {
    Tensors results(1);
    op.Evaluate(operands, absl::MakeSpan(results));
    return results;
  }
  Results Run(const op::Call& op, const Node&, TensorsView operands) {
    return Run(*op.body, operands);
  }
  Results Run(const op::Conditional& op, const Node&, TensorsView operands) {
    return Run(ChooseBranch(op, operands[0].Get(0)), operands.subspan(1));
  }

  absl::Status Spend(double work) {
    InterruptionPoint();
    work_ += work;
    if (work_ <= max_work_) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat(
        "evaluating takes more work than the limit max_folding_work of ",
        max_work_));
  }

  Results Run(const op::While& loop, const Node&, TensorsView initial) {
    const double trip_work = kLoopNodeWork * (loop.body->nodes().size() + 1);
    RETURN_IF_ERROR(Spend(trip_work * loop.trip_count.value_or(0).fixed()));
    Tensors state(initial.begin(), initial.end());
    for (int64_t trip = 0; loop.trip_count != Size(trip); ++trip) {
      if (loop.trip_count) {
        state.push_back(
            Tensor::FromScalar(Scalar::FromInt(ElementType::kS32, trip)));
      } else {
        RETURN_IF_ERROR(Spend(trip_work));
        ASSIGN_OR_RETURN(Tensors verdict, Run(*loop.condition, state));
        if (verdict[0].Get(0).AsInt() == 0) break;
      }
      ASSIGN_OR_RETURN(state, Run(*loop.body, state));
    }
    return state;
  }

  template <op::Defined Op>
  Results Run(const Op& op, const Node& node, TensorsView operands) {
    const double elements = op::Elements(node.shapes);
    RETURN_IF_ERROR(Spend(
        std::max(elements, op.Work(ShapesOf(node.operands), node.shapes))));
    Tensors results;
    for (const SymbolicShape& shape : node.shapes) {
      ASSIGN_OR_RETURN(results.emplace_back(), Tensor::Zeros(Fixed(shape)));
    }
    if (elements == 0 && !op::HasSideEffect(op)) return results;
    const op::Out out = absl::MakeSpan(results);
    try {
      if constexpr (requires { op.combiner; } || requires { op.scatter; }) {
        RETURN_IF_ERROR(Accumulate(op, operands, out));
      } else if constexpr (std::is_void_v<decltype(op.Evaluate(operands,
                                                               out))>) {
        op.Evaluate(operands, out);
      } else {
        RETURN_IF_ERROR(op.Evaluate(operands, out));
      }
    } catch (const std::bad_alloc&) {
      return absl::ResourceExhaustedError(
          absl::StrCat("out of memory while evaluating ", node.kind()));
    }
    return results;
  }

  const int64_t max_work_;
  double work_ = 0;
};

}  // namespace

const Graph& ChooseBranch(const op::Conditional& choice,
                          const Scalar& selector) {
  int64_t branch = selector.AsInt();
  if (selector.type() == ElementType::kPred) branch = branch != 0 ? 0 : 1;
  const bool in_range = branch >= 0 && branch < choice.branches.size();
  return in_range ? *choice.branches[branch] : *choice.branches.back();
}

absl::StatusOr<Tensors> EvaluateNode(const Node& node, TensorsView operands,
                                     int64_t max_work) {
  RETURN_IF_ERROR(Annotate(ExpectShapes(node.operands, operands), node.kind()));
  return Evaluator(max_work).Run(node, operands);
}

absl::StatusOr<Tensors> Evaluate(const Graph& graph, TensorsView arguments,
                                 int64_t max_work) {
  RETURN_IF_ERROR(
      Annotate(ExpectShapes(graph.parameters(), arguments), "arguments"));
  return Evaluator(max_work).Run(graph, arguments);
}

}  // namespace thunkrt
