#include "compiler/ir/evaluator.h"

#include <algorithm>
#include <cmath>
#include <new>

#include "base/status.h"
#include "compiler/ir/evaluation/operations.h"

namespace thunkrt {
namespace {

using Tensors = std::vector<Tensor>;
using TensorsView = absl::Span<const Tensor>;

// What one node of a loop's trip costs beside its elements, in element
// operations. It makes an endless loop of scalars reach a limit soon.
constexpr double kLoopNodeWork = 256;

double Elements(const Shape& shape) { return shape.num_elements(); }

double Taps(const Window& window) {
  double taps = 1;
  for (const WindowDimension& w : window) taps *= w.size;
  return taps;
}

// Roughly the element operations that `node` takes. A double cannot overflow.
double WorkOf(const Node& node) {
  double results = 0;
  for (const Shape& shape : node.shapes) results += Elements(shape);
  if (node.operands.empty()) return results;
  const Shape& first = node.operands[0]->shape();
  const double last_size = first.dims.empty() ? 1 : first.dims.back();
  double work = 0;
  if (node.Is<op::Matmul>()) {
    work = results * last_size;
  } else if (const auto* convolution = node.As<op::Convolution>()) {
    work =
        results * Taps(convolution->window) * last_size / convolution->groups;
  } else if (node.Is<op::Attention>()) {
    const Dims& keys = node.operands[1]->dims();
    work = (Elements(first) + results) * keys[keys.size() - 2];
  } else if (node.Is<op::Reduce>()) {
    work = Elements(first) * node.shapes.size();
  } else if (const auto* reduce = node.As<op::ReduceWindow>()) {
    work = results * Taps(reduce->window);
  } else if (const auto* select = node.As<op::SelectAndScatter>()) {
    work = Elements(node.operands[1]->shape()) * Taps(select->window);
  } else if (node.Is<op::Scatter>()) {
    work = Elements(node.operands.back()->shape()) * node.shapes.size();
  } else if (node.Is<op::Sort>() || node.Is<op::TopK>()) {
    work = Elements(first) * std::log2(Elements(first) + 1);
  } else if (const auto* fft = node.As<op::Fft>()) {
    for (int64_t length : fft->lengths) {
      work += std::max(results, Elements(first)) * length;
    }
  } else if (node.Is<op::TriangularSolve>() || node.Is<op::Decomposition>()) {
    work = results * last_size;
  }
  return std::max(results, work);
}

absl::Status ExpectShapes(absl::Span<const Value> values, TensorsView tensors) {
  if (values.size() != tensors.size()) {
    return InvalidArgument("expected ", values.size(), " arrays, not ",
                           tensors.size());
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i]->shapes != std::vector{tensors[i].shape()}) {
      return InvalidArgument("array ", i, " must not be ",
                             tensors[i].shape().ToString());
    }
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
    if (const auto* constant = node.As<op::Constant>()) {
      return Tensors{constant->value};
    }
    if (node.Is<op::Reshape>())
      return Tensors{operands[0].Reshaped(node.dims())};
    if (const auto* loop = node.As<op::While>())
      return RunLoop(*loop, operands);
    if (const auto* call = node.As<op::Call>())
      return Run(*call->body, operands);
    if (const auto* choice = node.As<op::Conditional>()) {
      return Run(ChooseBranch(*choice, operands[0].Get(0)),
                 operands.subspan(1));
    }
    return Compute(node, operands);
  }

 private:
  static const Graph& ChooseBranch(const op::Conditional& choice,
                                   const Scalar& selector) {
    int64_t branch = selector.AsInt();
    if (selector.type() == ElementType::kPred) branch = branch != 0 ? 0 : 1;
    const bool in_range = branch >= 0 && branch < choice.branches.size();
    return in_range ? *choice.branches[branch] : *choice.branches.back();
  }

  absl::Status Spend(double work) {
    work_ += work;
    if (work_ <= max_work_) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat(
        "evaluating takes more work than the limit max_folding_work of ",
        max_work_));
  }

  absl::StatusOr<Tensors> RunLoop(const op::While& loop, TensorsView initial) {
    const double trip_work = kLoopNodeWork * (loop.body->nodes().size() + 1);
    RETURN_IF_ERROR(Spend(trip_work * loop.trip_count.value_or(0)));
    Tensors state(initial.begin(), initial.end());
    for (int64_t trip = 0; trip != loop.trip_count; ++trip) {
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

  absl::StatusOr<Tensors> Compute(const Node& node, TensorsView operands) {
    const auto* decomposition = node.As<op::Decomposition>();
    if (node.Is<op::CustomCall>() || node.Is<op::Parameter>() ||
        (decomposition != nullptr &&
         decomposition->kind != op::Decomposition::Kind::kCholesky)) {
      return Unimplemented("this ", node.kind(), " cannot be evaluated");
    }
    RETURN_IF_ERROR(Spend(WorkOf(node)));
    Tensors results;
    bool has_elements = false;
    for (const Shape& shape : node.shapes) {
      ASSIGN_OR_RETURN(results.emplace_back(), Tensor::Zeros(shape));
      has_elements |= shape.num_elements() > 0;
    }
    if (!has_elements) return results;
    const evaluation::Out out = absl::MakeSpan(results);
    try {
      std::visit(
          [&](const auto& op) {
            if constexpr (requires {
                            evaluation::Compute(op, operands, out);
                          }) {
              evaluation::Compute(op, operands, out);
            }
          },
          node.operation);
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
