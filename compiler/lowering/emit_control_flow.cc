// Loops, branches and calls. Their graphs read arguments where these already
// are.

#include <utility>

#include "compiler/lowering/emitter.h"
#include "compiler/passes/patterns.h"

namespace thunkrt {
namespace {

// Bounds the search through nested branches, whose paths multiply.
constexpr int kMostBranchesSearched = 256;

// The parameter that `value` is, or is an update of, if any. A loop updates its
// state, and a branch what any of its graphs does.
std::optional<int32_t> UpdatedParameter(Value value, int& budget) {
  const SymbolicShape& shape = value->shape();
  while (!value->Is<op::Parameter>()) {
    const auto* result = value->As<op::Result>();
    const Value node = result != nullptr ? value->operands[0] : value;
    const size_t index = result != nullptr ? result->index : 0;
    if (node->Is<op::DynamicUpdateSlice>() || node->Is<op::Scatter>() ||
        node->Is<op::Reshape>() || node->Is<op::While>()) {
      value = node->operands[index];
      continue;
    }
    std::optional<int32_t> argument;
    for (const GraphPtr& graph : node->graphs()) {
      if (!argument && --budget >= 0)
        argument = UpdatedParameter(graph->results()[index], budget);
    }
    if (!argument) return std::nullopt;
    value = node->operands[*argument + (node->Is<op::Conditional>() ? 1 : 0)];
  }
  if (value->shape() != shape) return std::nullopt;
  return value->As<op::Parameter>()->index;
}

}  // namespace

void Emitter::Emit(const Node& node, const op::While& op) {
  const Graph& body = *op.body;
  std::vector<SymbolicOperand>& state = operands_[node.id];
  const Uses body_uses(body);
  std::vector<SymbolicOperand> initial;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (IsInvariant(op, i)) {
      initial.push_back(View(node.operands[i]));
    } else if (emission_.options.optimize &&
               IsStackedOutput(op, i, body_uses)) {
      initial.push_back(buffers_.NewTemporary(node.shapes[i]));
    } else {
      initial.push_back(Owned(node.operands[i]));
    }
  }
  state = std::move(initial);
  spec::While loop{.trip_count = op.trip_count};
  std::vector<SymbolicOperand> parameters = state;
  std::vector<SymbolicOperand> inputs, outputs;
  if (op.trip_count) {
    outputs = {buffers_.NewTemporary({ElementType::kS32, {}})};
    parameters.push_back(outputs[0]);
  } else {
    inputs = {buffers_.NewTemporary({ElementType::kPred, {}})};
    loop.condition = Emit(emission_, *op.condition, parameters, inputs, &op);
  }
  loop.body = Emit(emission_, body, parameters, state, &op);
  for (size_t i = 0; i < state.size(); ++i) {
    if (!IsInvariant(op, i))
      last_writer_[state[i].allocation] = sequence_.size();
  }
  AddThunk(node, std::move(loop), std::move(inputs), std::move(outputs));
}

void Emitter::Emit(const Node& node, const op::Conditional& op) {
  SymbolicOperand selector = Dense(node.operands[0]);
  if (!selector.dynamic_offsets.empty()) selector = Owned(node.operands[0]);
  const absl::Span<const Value> values =
      absl::MakeSpan(node.operands).subspan(1);

  // A result that some branch updates from an argument starts as that
  // argument, so that the update can be made in place.
  std::vector<std::optional<SymbolicOperand>> claimed(values.size());
  std::vector<SymbolicOperand> results;
  for (size_t i = 0; i < node.shapes.size(); ++i) {
    std::optional<int32_t> source;
    for (const GraphPtr& branch : op.branches) {
      int budget = kMostBranchesSearched;
      const std::optional<int32_t> parameter =
          UpdatedParameter(branch->results()[i], budget);
      if (parameter && !claimed[*parameter]) source = parameter;
    }
    results.push_back(source ? Owned(values[*source])
                             : buffers_.NewTemporary(node.shapes[i]));
    if (source) claimed[*source] = results.back();
  }
  std::vector<SymbolicOperand> arguments;
  for (size_t i = 0; i < values.size(); ++i)
    arguments.push_back(claimed[i] ? *claimed[i] : View(values[i]));

  spec::Conditional conditional;
  for (const GraphPtr& branch : op.branches) {
    conditional.branches.push_back(
        Emit(emission_, *branch, arguments, results, loop_));
  }
  for (const SymbolicOperand& result : results)
    last_writer_[result.allocation] = sequence_.size();
  operands_[node.id] = std::move(results);
  AddThunk(node, std::move(conditional), {std::move(selector)}, {});
}

void Emitter::Emit(const Node& node, const op::Call& op) {
  std::vector<SymbolicOperand> arguments, results;
  for (Value operand : node.operands) arguments.push_back(View(operand));
  for (const SymbolicShape& shape : node.shapes)
    results.push_back(buffers_.NewTemporary(shape));
  spec::Call call{Emit(emission_, *op.body, arguments, results, loop_)};
  for (const SymbolicOperand& result : results)
    last_writer_[result.allocation] = sequence_.size();
  operands_[node.id] = std::move(results);
  AddThunk(node, std::move(call), {}, {});
}

}  // namespace thunkrt
