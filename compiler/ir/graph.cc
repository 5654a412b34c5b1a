#include "compiler/ir/graph.h"

#include <algorithm>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "program/operations/shape_checks.h"

namespace thunkrt {
namespace {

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

std::string FieldToString(const Window& window) {
  return absl::StrJoin(window, "x", [](std::string* out, const auto& w) {
    absl::StrAppend(out, "(size=", w.size, " stride=", w.stride,
                    " pad=", w.padding_low, "_", w.padding_high,
                    " dilation=", w.window_dilation, "_", w.base_dilation, ")");
  });
}

std::string FieldToString(const Dims& dims) { return DimsToString(dims); }
std::string FieldToString(const Sizes& dims) { return DimsToString(dims); }
std::string FieldToString(const std::string& text) { return text; }
std::string FieldToString(const std::vector<SymbolicShape>& shapes) {
  return op::ShapesToString(shapes);
}

template <typename T>
std::string FieldToString(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return std::string(EnumName(value));
  } else if constexpr (std::is_integral_v<T>) {
    return absl::StrCat(value);
  } else {
    return value.ToString();
  }
}

// The attributes that are not at their defaults.
struct AttributePrinter {
  std::string operator()(const op::Parameter& op) const {
    return absl::StrCat(" ", op.index);
  }
  std::string operator()(const op::Result& op) const {
    return absl::StrCat(" ", op.index);
  }
  std::string operator()(const op::Constant& op) const {
    return " " + ElementsToString(op.value);
  }
  std::string operator()(const op::While& op) const {
    return op.trip_count ? absl::StrCat(" trips=", *op.trip_count) : "";
  }
  std::string operator()(const op::Conditional&) const { return ""; }
  std::string operator()(const op::Call&) const { return ""; }

  template <op::Defined Op>
  std::string operator()(const Op& op) const {
    std::string text;
    ForEachField<Op>([&](const char* name, auto member) {
      if (op.*member == DefaultOf<Op>().*member) return;
      absl::StrAppend(&text, " ", name, "=", FieldToString(op.*member));
    });
    return text;
  }
};

std::string ValuesToString(const std::vector<Value>& values) {
  return absl::StrJoin(values, ", ", [](std::string* out, Value value) {
    absl::StrAppend(out, "%", value->id);
  });
}

std::string NodeToString(const Node& node) {
  std::string text =
      absl::StrCat("%", node.id, " = ", op::ShapesToString(node.shapes), " ",
                   node.kind(), "(", ValuesToString(node.operands), ")");
  text += std::visit(AttributePrinter{}, node.operation);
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
  return std::visit([](const auto& op) { return op.kTraits.name; }, operation);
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
  if (std::visit([](const auto& op) { return op::HasSideEffect(op); },
                 operation))
    return true;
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
