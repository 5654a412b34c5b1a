#include "compiler/ir/graph.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace thunkrt {
namespace {

// In the order of Operation's alternatives.
constexpr auto kKinds = std::to_array<std::string_view>({
    "parameter",
    "constant",
    "iota",
    "elementwise",
    "broadcast",
    "reshape",
    "transpose",
    "slice",
    "reverse",
    "dynamic-slice",
    "dynamic-update-slice",
    "pad",
    "reinterpret",
    "concatenate",
    "matmul",
    "convolution",
    "attention",
    "reduce",
    "reduce-window",
    "cumulative",
    "select-and-scatter",
    "gather",
    "scatter",
    "sort",
    "topk",
    "fft",
    "triangular-solve",
    "decomposition",
    "custom-call",
    "while",
    "conditional",
    "call",
    "result",
});
static_assert(kKinds.size() == std::variant_size_v<Operation>);

// Larger constants are printed without their elements.
constexpr int64_t kMaxPrintedElements = 8;

std::string ElementsToString(const Tensor& tensor) {
  const int64_t count = tensor.shape().num_elements();
  if (count > kMaxPrintedElements) return "{...}";
  std::vector<std::string> elements;
  for (int64_t i = 0; i < count; ++i) {
    elements.push_back(tensor.Get(i).ToString());
  }
  return absl::StrCat("{", absl::StrJoin(elements, ","), "}");
}

std::string WindowToString(const Window& window) {
  return absl::StrJoin(window, "x", [](std::string* out, const auto& w) {
    absl::StrAppend(out, "(size=", w.size, " stride=", w.stride,
                    " pad=", w.padding_low, "_", w.padding_high,
                    " dilation=", w.window_dilation, "_", w.base_dilation, ")");
  });
}

// The attributes that a reader cannot guess from the shapes.
struct AttributePrinter {
  std::string operator()(const op::Parameter& op) const {
    return absl::StrCat(op.index);
  }
  std::string operator()(const op::Constant& op) const {
    return ElementsToString(op.value);
  }
  std::string operator()(const op::Broadcast& op) const {
    return DimsToString(op.dimensions);
  }
  std::string operator()(const op::Transpose& op) const {
    return DimsToString(op.permutation);
  }
  std::string operator()(const op::Slice& op) const {
    return absl::StrCat("from ", DimsToString(op.starts), " by ",
                        DimsToString(op.strides));
  }
  std::string operator()(const op::Reverse& op) const {
    return DimsToString(op.dimensions);
  }
  std::string operator()(const op::Pad& op) const {
    return absl::StrCat("low ", DimsToString(op.low), " interior ",
                        DimsToString(op.interior));
  }
  std::string operator()(const op::Convolution& op) const {
    return absl::StrCat(WindowToString(op.window), " groups=", op.groups);
  }
  std::string operator()(const op::Reduce& op) const {
    return absl::StrCat(DimsToString(op.dimensions), " ",
                        op.combiner.ToString());
  }
  std::string operator()(const op::ReduceWindow& op) const {
    return absl::StrCat(WindowToString(op.window), " ", op.combiner.ToString());
  }
  std::string operator()(const op::Attention& op) const {
    return op.scores.ToString();
  }
  std::string operator()(const op::CustomCall& op) const { return op.target; }
  std::string operator()(const op::While& op) const {
    return op.trip_count ? absl::StrCat("trips=", *op.trip_count) : "";
  }
  std::string operator()(const op::Result& op) const {
    return absl::StrCat(op.index);
  }
  template <typename Op>
  std::string operator()(const Op& op) const {
    if constexpr (requires { op.dimension; }) {
      return absl::StrCat("dimension=", op.dimension);
    }
    return "";
  }
};

std::string ValuesToString(const std::vector<Value>& values) {
  return absl::StrJoin(values, ", ", [](std::string* out, Value value) {
    absl::StrAppend(out, "%", value->id);
  });
}

std::string NodeToString(const Node& node) {
  std::string text =
      absl::StrCat("%", node.id, " = ",
                   absl::StrJoin(node.shapes, ", ",
                                 [](std::string* out, const Shape& shape) {
                                   out->append(shape.ToString());
                                 }),
                   " ", node.kind(), "(", ValuesToString(node.operands), ")");
  const std::string attributes = std::visit(AttributePrinter{}, node.operation);
  if (!attributes.empty()) absl::StrAppend(&text, " ", attributes);
  if (!node.origin.name.empty()) {
    absl::StrAppend(&text, "  # ", node.origin.name);
  }
  for (const GraphPtr& graph : node.graphs()) {
    absl::StrAppend(&text,
                    absl::StrReplaceAll("\n{\n" + graph->ToString() + "}",
                                        {{"\n", "\n  "}}));
  }
  return text;
}

}  // namespace

std::string_view Node::kind() const {
  if (const auto* elementwise = As<op::Elementwise>()) {
    return ScalarOpName(elementwise->op);
  }
  return kKinds[operation.index()];
}

std::vector<GraphPtr> Node::graphs() const {
  if (const auto* loop = As<op::While>()) {
    if (loop->condition == nullptr) return {loop->body};
    return {loop->condition, loop->body};
  }
  if (const auto* choice = As<op::Conditional>()) return choice->branches;
  if (const auto* call = As<op::Call>()) return {call->body};
  return {};
}

bool Node::HasSideEffect() const {
  if (const auto* call = As<op::CustomCall>()) return call->has_side_effect;
  return std::ranges::any_of(
      graphs(), [](const GraphPtr& graph) { return graph->has_side_effect(); });
}

Graph::Graph() = default;
Graph::~Graph() = default;

std::string Graph::ToString() const {
  std::string text;
  for (const Node& node : nodes_) {
    absl::StrAppend(&text, NodeToString(node), "\n");
  }
  absl::StrAppend(&text, "return ", ValuesToString(results_), "\n");
  return text;
}

}  // namespace thunkrt
