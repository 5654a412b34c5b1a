#include "compiler/passes/simplifier.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/hash/hash.h"
#include "compiler/ir/evaluator.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"

namespace thunkrt {
namespace {

// Rules calling rules stop here, so that no graph can exhaust the stack.
constexpr int kMaxRuleDepth = 48;

// A static value made of more unfolded operations than this is left to run
// time.
constexpr int kMaxStaticOperations = 16;

// A fold may make a constant this large out of smaller ones. Beyond it, reading
// the result would cost about what computing it does, and swell the file.
constexpr int64_t kMaxGrownBytes = int64_t{256} << 10;

// The most that converting can multiply an array's size by.
constexpr int64_t kMaxWidening = 16;

// Larger views and widened copies of a constant are not folded: the first are
// free, and the second are weights that are meant to stay small.
constexpr int64_t kMaxFoldedViewElements = 4096;

// How many nodes of one hash are compared, and how many bytes of a constant
// are hashed. Both only bound the time spent on finding common subexpressions.
constexpr size_t kMaxCompared = 16;
constexpr int64_t kHashedBytes = 64;

size_t HashOf(const Operation& operation, const Values& operands) {
  size_t detail = 0;
  if (const auto* constant = std::get_if<op::Constant>(&operation)) {
    const Shape& shape = constant->value.shape();
    detail = absl::HashOf(
        shape.type, shape.dims,
        std::string_view(reinterpret_cast<const char*>(constant->value.data()),
                         std::min(shape.num_bytes(), kHashedBytes)));
  } else if (const auto* sizes = std::get_if<op::SizeValues>(&operation)) {
    detail = absl::HashOf(SizesView(sizes->values));
  } else if (const auto* slice = std::get_if<op::Slice>(&operation)) {
    detail = absl::HashOf(SizesView(slice->starts), SizesView(slice->limits));
  } else if (const auto* broadcast = std::get_if<op::Broadcast>(&operation)) {
    detail = absl::HashOf(SizesView(broadcast->dims));
  } else if (const auto* elementwise =
                 std::get_if<op::Elementwise>(&operation)) {
    detail = absl::HashOf(elementwise->op);
  }
  return absl::HashOf(operation.index(), operands, detail);
}

}  // namespace

absl::StatusOr<GraphPtr> Simplify(const Graph& graph, const Limits& limits) {
  return Simplifier(limits).Run(graph);
}

absl::StatusOr<GraphPtr> Simplifier::Run(const Graph& graph, ValuesView known,
                                         std::optional<Size> trip_count) && {
  const Values parameters = ParametersLike(graph.parameters(), builder_);
  if (trip_count)
    ranges_[parameters.back()] = {
        0, std::clamp<int64_t>((*trip_count - 1).most(), 0, INT32_MAX)};
  Values arguments = parameters;
  for (size_t i = 0; i < known.size(); ++i) {
    if (known[i] != nullptr) arguments[i] = Import(known[i]);
  }
  Values results = Inline(graph, arguments);
  // What was passed straight through still is, so that it stays invariant.
  for (size_t i = 0; i < results.size(); ++i) {
    if (const auto* parameter = graph.results()[i]->As<op::Parameter>())
      results[i] = parameters[parameter->index];
  }
  return builder_.Build(results);
}

Values Simplifier::Inline(const Graph& graph, ValuesView arguments) {
  return GraphCopy(graph, builder_)
      .Run(arguments, [&](const Node& node, const Values& operands) {
        return AddMulti(node.operation, operands);
      });
}

Value Simplifier::Import(Value outer) {
  Values operands;
  for (Value operand : outer->operands) operands.push_back(Import(operand));
  return Add(outer->operation, operands);
}

Values Simplifier::AddMulti(const Operation& operation,
                            const Values& operands) {
  if (!builder_.status().ok()) return builder_.AddMulti(operation, operands);
  if (std::optional<Values> results = SimplifyControlFlow(operation, operands))
    return *std::move(results);
  if (std::holds_alternative<op::Assert>(operation) &&
      (IsSplatOf(operands[0], 1) || !asserted_.insert(operands[0]).second))
    return {};
  const bool any_empty = std::ranges::any_of(
      operands, [](Value x) { return x->shape().num_elements() == 0; });
  if (depth_ < kMaxRuleDepth &&
      (!any_empty || std::holds_alternative<op::Concatenate>(operation))) {
    ++depth_;
    const Value simpler = std::visit(
        [&](const auto& op) { return Simplify(op, operands); }, operation);
    --depth_;
    if (simpler != nullptr) return {simpler};
  }
  return AddOnce(operation, operands);
}

Values Simplifier::AddOnce(const Operation& operation, const Values& operands) {
  const size_t hash = HashOf(operation, operands);
  const ValuesView alike = by_hash_[hash];
  for (Value other : alike.last(std::min(alike.size(), kMaxCompared))) {
    if (other->operands == operands && other->operation == operation)
      return results_[other];
  }
  Values results = builder_.AddMulti(operation, operands);
  if (!builder_.status().ok() || results.empty()) return results;
  const Value node = results.size() == 1 ? results[0] : results[0]->operands[0];
  if (node->HasSideEffect()) return results;

  if (const std::optional<Static> known = StaticOf(*node)) {
    if (results.size() == 1) statics_[node] = *known;
    if (const auto tensors =
            IsWorthFolding(*node, *known) ? Evaluated(*node) : std::nullopt) {
      std::ranges::transform(
          *tensors, results.begin(),
          [&](const Tensor& tensor) { return Constant(tensor); });
    }
  }
  if (results.size() == 1) RecordRange(node);
  by_hash_[hash].push_back(node);
  results_[node] = results;
  return results;
}

std::optional<Simplifier::Static> Simplifier::StaticOf(const Node& node) const {
  if (node.Is<op::Constant>())
    return Static{node.shape().num_bytes().fixed(), 0};
  if (node.Is<op::CustomCall>() || !node.graphs().empty()) return std::nullopt;
  Static known{0, 1};
  for (Value operand : node.operands) {
    const auto part = statics_.find(operand);
    if (part == statics_.end()) return std::nullopt;
    known.stored_bytes =
        std::max(known.stored_bytes, part->second.stored_bytes);
    known.operations += part->second.operations;
  }
  return known.operations <= kMaxStaticOperations ? std::optional(known)
                                                  : std::nullopt;
}

bool Simplifier::IsWorthFolding(const Node& node, const Static& known) const {
  if (node.Is<op::Constant>() || node.Is<op::Broadcast>() ||
      node.shapes.empty() || !node.shape().is_fixed())
    return false;
  const Shape shape = Fixed(node.shape());
  // Kernels count in 32-bit and 64-bit integers for free.
  if (node.Is<op::Iota>() && IsInteger(shape.type) &&
      ByteWidth(shape.type) >= 4)
    return false;
  if (IsView(node.operation)) {
    return shape.num_elements() <= kMaxFoldedViewElements &&
           shape.num_bytes() <= known.stored_bytes;
  }
  if (shape.num_bytes() <= known.stored_bytes) return true;
  if (node.Is(ScalarOp::kConvert) &&
      shape.num_elements() > kMaxFoldedViewElements)
    return false;
  return shape.num_bytes() <= kMaxGrownBytes;
}

std::optional<std::vector<Tensor>> Simplifier::Evaluated(
    const Node& node) const {
  if (!node.shape().is_fixed()) return std::nullopt;
  std::vector<Tensor> operands;
  for (Value operand : node.operands) {
    // Summing a large broadcast, say, is cheaper to run than to spell out.
    const int64_t allowed =
        std::max(kMaxWidening * std::max(statics_.at(operand).stored_bytes,
                                         node.shape().num_bytes().fixed()),
                 kMaxGrownBytes);
    const auto value = Always(operand->shape().num_bytes() <= allowed)
                           ? Evaluated(*operand)
                           : std::nullopt;
    if (!value) return std::nullopt;
    operands.push_back(value->front());
  }
  absl::StatusOr<std::vector<Tensor>> results =
      EvaluateNode(node, operands, limits_.max_folding_work);
  return results.ok() ? std::optional(*std::move(results)) : std::nullopt;
}

Value Simplifier::Folded(Value value) {
  const Value base = SkipViews(value);
  if (base->Is<op::Constant>() || !statics_.contains(base)) return value;
  const std::optional<std::vector<Tensor>> tensors = Evaluated(*base);
  return tensors ? ReplaceUnderViews(value, Constant(tensors->front())) : value;
}

std::optional<Values> Simplifier::SimplifyControlFlow(const Operation& original,
                                                      const Values& operands) {
  const auto* loop = std::get_if<op::While>(&original);
  const auto* conditional = std::get_if<op::Conditional>(&original);
  if (loop == nullptr && conditional == nullptr &&
      !std::holds_alternative<op::Call>(original))
    return std::nullopt;
  const ValuesView arguments =
      ValuesView(operands).subspan(conditional != nullptr ? 1 : 0);
  if (const std::optional<Scalar> selector =
          conditional != nullptr ? SplatOf(operands[0]) : std::nullopt) {
    return Inline(ChooseBranch(*conditional, *selector), arguments);
  }

  // Constants go inside, where they fold and where weights are packed.
  Values known;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const bool is_known = statics_.contains(arguments[i]) &&
                          (loop == nullptr || IsInvariant(*loop, i));
    known.push_back(is_known ? arguments[i] : nullptr);
  }
  Operation operation = original;
  for (GraphPtr* graph : GraphsOf(operation)) {
    absl::StatusOr<GraphPtr> simpler = Simplifier(limits_).Run(
        **graph, known, loop != nullptr ? loop->trip_count : std::nullopt);
    if (!simpler.ok()) builder_.Fail(simpler.status());
    if (simpler.ok()) *graph = *std::move(simpler);
  }
  Values results = builder_.AddMulti(operation, operands);
  for (size_t i = 0; loop != nullptr && i < operands.size(); ++i) {
    if (IsInvariant(std::get<op::While>(operation), i))
      results[i] = operands[i];
  }
  return results;
}

Value Simplifier::Constant(const Tensor& value) {
  return Add(op::Constant{value}, {});
}

Value Simplifier::Full(const Scalar& value, const Sizes& dims) {
  return Add(op::Broadcast{dims, {}}, {Constant(Tensor::FromScalar(value))});
}

Value Simplifier::Squeeze(Value x) { return Reshape(x, Squeezed(x->dims())); }

}  // namespace thunkrt
