#include "compiler/ir/size_folding.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "program/for_each_size.h"
#include "program/operations/elements.h"
#include "program/sizes/scalar_sizes.h"

namespace thunkrt {
namespace {

using Operands = absl::Span<const Sizes>;
using Folded = std::optional<Sizes>;

bool IsSmall(Value value) {
  return value->shapes.size() == 1 && value->shape().is_fixed() &&
         !IsComplex(value->type()) &&
         value->shape().num_elements().fixed() <= SizeFolder::kMaxElements;
}

Sizes ElementsOf(const Tensor& tensor) {
  Sizes elements;
  for (int64_t i = 0; i < tensor.shape().num_elements(); ++i)
    elements.push_back(SizeFromScalar(tensor.Get(i)));
  return elements;
}

// Runs an operation that only moves the elements of its first `num_moved`
// operands, on their positions in a table. Its other operands are indices.
template <typename Op>
Folded Move(const Op& op, const Node& node, Operands operands,
            size_t num_moved) {
  bool is_fixed = true;
  ForEachSize(op, [&](Size size) { is_fixed &= size.is_fixed(); });
  Sizes table;
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    Dims elements;
    for (const Size element : operands[i]) {
      is_fixed &= i < num_moved || element.is_fixed();
      elements.push_back(i < num_moved ? std::ssize(table)
                                       : element.known().value_or(0));
      table.push_back(element);
    }
    const absl::StatusOr<Tensor> input = Tensor::CopyOf(
        {ElementType::kS64, Fixed(node.operands[i]->dims())}, elements.data());
    if (!input.ok()) return std::nullopt;
    inputs.push_back(*input);
  }
  absl::StatusOr<Tensor> positions =
      Tensor::Zeros({ElementType::kS64, Fixed(node.dims())});
  if (!is_fixed || !positions.ok()) return std::nullopt;
  op.Evaluate(inputs, {&*positions, 1});
  return Pick(table, positions->elements<int64_t>());
}

template <typename Op, typename... Kinds>
constexpr bool kIsAnyOf = (std::is_same_v<Op, Kinds> || ...);

template <typename Op>
Folded FoldNode(const Op& op, const Node& node, Operands operands) {
  if constexpr (kIsAnyOf<Op, op::Broadcast, op::Reshape, op::Transpose,
                         op::Slice, op::Reverse, op::Concatenate, op::Pad>) {
    return Move(op, node, operands, operands.size());
  } else if constexpr (kIsAnyOf<Op, op::Gather, op::DynamicSlice>) {
    return Move(op, node, operands, 1);
  } else if constexpr (kIsAnyOf<Op, op::DynamicUpdateSlice>) {
    return Move(op, node, operands, 2);
  }
  return std::nullopt;
}

Folded FoldNode(const op::Constant& op, const Node&, Operands) {
  return ElementsOf(op.value);
}

Folded FoldNode(const op::SizeValues& op, const Node&, Operands) {
  return op.values;
}

Folded FoldNode(const op::Iota& op, const Node& node, Operands) {
  absl::StatusOr<Tensor> values = Tensor::Zeros(Fixed(node.shape()));
  if (!values.ok()) return std::nullopt;
  op.Evaluate({}, {&*values, 1});
  return ElementsOf(*values);
}

Folded FoldNode(const op::Elementwise& op, const Node& node,
                Operands operands) {
  const ElementType argument_type = node.operands.back()->type();
  if (!CanApplyToSizes(op.op, op.type, argument_type)) return std::nullopt;
  Sizes results;
  for (size_t i = 0; i < operands[0].size(); ++i) {
    Sizes arguments;
    for (const Sizes& operand : operands) arguments.push_back(operand[i]);
    results.push_back(ApplyToSizes(op.op, op.type, argument_type, arguments));
  }
  return results;
}

Folded FoldNode(const op::Reduce& op, const Node& node, Operands operands) {
  const std::optional<ScalarOp> combiner = op.combiner.AsBinaryOp();
  // Sums of floats round in an order of their own.
  if (!combiner || IsFloat(node.type())) return std::nullopt;
  const Dims dims = Fixed(node.operands[0]->dims());
  const Dims kept = OtherDimensions(std::ssize(dims), op.dimensions);
  const Dims strides = RowMajorStrides(Fixed(node.dims()));
  Sizes totals(node.shape().num_elements().fixed(), operands[1][0]);
  op::ForEachIndex(dims, [&](const Dims& index, int64_t number) {
    Size& total = totals[op::OffsetOf(Pick(index, kept), strides)];
    total = ApplyToSizes(*combiner, node.type(), node.type(),
                         {total, operands[0][number]});
  });
  return totals;
}

}  // namespace

void SizeFolder::AddArgument(Value parameter, int32_t port, SizeSpace& space) {
  arguments_[parameter] = {port, &space};
}

bool SizeFolder::IsMadeOfArguments(Value value) const {
  absl::flat_hash_set<Value> seen = {value};
  for (std::vector<Value> pending = {value}; !pending.empty();) {
    const Value node = pending.back();
    pending.pop_back();
    if (!IsSmall(node)) return false;
    if (const auto capture = captures_.find(node); capture != captures_.end()) {
      const auto& [outer, source] = capture->second;
      if (!outer->IsMadeOfArguments(source)) return false;
    } else if (node->Is<op::Parameter>() && !arguments_.contains(node)) {
      return false;
    }
    for (Value operand : node->operands) {
      if (seen.insert(operand).second) pending.push_back(operand);
    }
  }
  return true;
}

std::optional<Sizes> SizeFolder::ReadArgument(Value parameter) const {
  if (const auto capture = captures_.find(parameter);
      capture != captures_.end()) {
    return capture->second.outer->Demand(capture->second.source);
  }
  const auto& [port, space] = arguments_.at(parameter);
  const ElementType type = parameter->type();
  const bool is_bits = IsFloat(type) || type == ElementType::kU64;
  Sizes elements;
  for (int64_t i = 0; i < parameter->shape().num_elements().fixed(); ++i) {
    elements.push_back(space->Declare({
        .name =
            absl::StrCat(parameter->origin.name, "[",
                         parameter->rank() == 0 ? "" : absl::StrCat(i), "]"),
        .least = is_bits ? INT64_MIN : Scalar::Lowest(type).AsInt(),
        .most = is_bits ? INT64_MAX : Scalar::Highest(type).AsInt(),
        // The least that shows a dimension's place in a layout.
        .typical = SizeFromScalar(Scalar::FromInt(type, 2)),
        .parameter = port,
        .element = i,
    }));
  }
  return elements;
}

std::optional<Sizes> SizeFolder::Run(Value value, bool reads_arguments) {
  if (reads_arguments) {
    if (std::optional<Sizes> folded = Fold(value)) return folded;
    if (!IsMadeOfArguments(value)) return std::nullopt;
  }
  Known& known = reads_arguments ? demanded_ : folded_;
  for (std::vector<Value> pending = {value}; !pending.empty();) {
    const Value node = pending.back();
    if (known.contains(node) || !IsSmall(node)) {
      known.try_emplace(node);
      pending.pop_back();
      continue;
    }
    std::vector<Sizes> operands;
    for (Value operand : node->operands) {
      const auto found = known.find(operand);
      if (found == known.end()) pending.push_back(operand);
      if (found != known.end() && found->second)
        operands.push_back(*found->second);
    }
    if (pending.back() != node) continue;
    Folded& result = known[node];
    if (node->shape().num_elements() == 0) {
      result.emplace();
    } else if (node->Is<op::Parameter>()) {
      if (reads_arguments) result = ReadArgument(node);
    } else if (operands.size() == node->operands.size()) {
      result = std::visit(
          [&](const auto& op) { return FoldNode(op, *node, operands); },
          node->operation);
    }
  }
  return known[value];
}

}  // namespace thunkrt
