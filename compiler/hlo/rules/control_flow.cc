#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

using Computations = std::vector<const Computation*>;

Values InlineCallee(Site& site, std::string_view attribute) {
  const Computation* callee = site.attributes.Callee(attribute);
  if (!site.ok()) return {};
  return site.translator.Inline(*callee, site.builder, site.inputs,
                                /*caller_names_result=*/true);
}

GraphPtr CalleeGraph(Site& site, std::string_view attribute,
                     const std::vector<InnerArgument>& arguments) {
  const Computation* callee = site.attributes.Callee(attribute);
  return site.ok() ? site.translator.ToGraph(*callee, arguments) : nullptr;
}

std::vector<InnerArgument> PassInwards(Site& site, ValuesView values) {
  std::vector<InnerArgument> arguments;
  for (const Value value : values)
    arguments.push_back(site.translator.PassInwards(value, site.builder));
  return arguments;
}

Values Fusion(Site& site) { return InlineCallee(site, "calls"); }

Values Call(Site& site) {
  if (site.attributes.Field("frontend_attributes", "inlineable") != "false" ||
      site.translator.in_expression()) {
    return InlineCallee(site, "to_apply");
  }
  return site.Add(
      op::Call{CalleeGraph(site, "to_apply", PassInwards(site, site.inputs))});
}

// Which of the `count` arrays of its state a body is seen to hand on as they
// are.
std::vector<bool> UnchangedState(const Computation& body, size_t count) {
  std::vector<bool> unchanged;
  const Instruction& root = body.instructions[body.root];
  if (root.opcode == "tuple" &&
      root.operands.size() == body.parameters.size()) {
    for (size_t i = 0; i < root.operands.size(); ++i) {
      unchanged.insert(unchanged.end(),
                       body.instructions[body.parameters[i]].type.arrays.size(),
                       root.operands[i] == body.parameters[i]);
    }
  }
  unchanged.resize(count);
  return unchanged;
}

Values While(Site& site) {
  const Computation* body = site.attributes.Callee("body");
  if (!site.ok()) return {};
  const std::vector<bool> unchanged = UnchangedState(*body, site.inputs.size());
  std::vector<InnerArgument> state;
  for (size_t i = 0; i < site.inputs.size(); ++i) {
    state.push_back(
        unchanged[i] ? site.translator.PassInwards(site.inputs[i], site.builder)
                     : InnerArgument{site.inputs[i]->shape()});
  }
  Values results =
      site.Add(op::While{.condition = CalleeGraph(site, "condition", state),
                         .body = CalleeGraph(site, "body", state)});
  for (size_t i = 0; site.ok() && i < state.size(); ++i) {
    if (state[i].elements) results[i] = site.inputs[i];
  }
  return results;
}

// An Expression cannot branch, so it computes every branch and picks one.
Values SelectAmong(Site& site, const Computations& branches) {
  FoldingBuilder& b = site.builder;
  const Value selector = site.inputs[0];
  Values results = site.translator.Inline(*branches.back(), b,
                                          site.operand(branches.size()));
  for (size_t i = 0; i + 1 < branches.size(); ++i) {
    const Values own =
        site.translator.Inline(*branches[i], b, site.operand(i + 1));
    if (own.size() != results.size())
      return site.Fail("the branches' results differ");
    const Value taken =
        selector->type() == ElementType::kPred
            ? selector
            : b.Binary(ScalarOp::kEqual, selector, static_cast<double>(i));
    for (size_t r = 0; r < own.size(); ++r)
      results[r] = b.Select(taken, own[r], results[r]);
  }
  return results;
}

// In HLO each branch has its own operand. In the IR all take the same.
Values BranchAmong(Site& site, const Computations& branches) {
  Values operands = {site.inputs[0]};
  absl::flat_hash_map<Value, size_t> positions;
  for (const Value input : ValuesView(site.inputs).subspan(1)) {
    if (positions.emplace(input, operands.size() - 1).second)
      operands.push_back(input);
  }
  const std::vector<InnerArgument> shared =
      PassInwards(site, ValuesView(operands).subspan(1));
  op::Conditional conditional;
  for (size_t i = 0; i < branches.size(); ++i) {
    FoldingBuilder builder;
    Values parameters;
    for (const InnerArgument& argument : shared)
      parameters.push_back(argument.AddTo(builder));
    Values arguments;
    for (const Value input : site.operand(i + 1)) {
      arguments.push_back(parameters[positions[input]]);
    }
    const Values results =
        site.translator.Inline(*branches[i], builder, arguments);
    absl::StatusOr<GraphPtr> graph = builder.Build(results);
    if (!graph.ok()) return site.Fail(graph.status().message());
    conditional.branches.push_back(*std::move(graph));
  }
  site.inputs = std::move(operands);
  return site.Add(std::move(conditional));
}

Values Conditional(Site& site) {
  Attributes& a = site.attributes;
  const Computations branches =
      a.Has("branch_computations")
          ? a.Callees("branch_computations")
          : Computations{a.Callee("true_computation"),
                         a.Callee("false_computation")};
  if (!site.ok()) return {};
  if (branches.empty() || site.num_operands() != branches.size() + 1 ||
      !site.operand_type(0).is_array()) {
    return site.Fail(
        "conditional takes a selector and an operand for each branch");
  }
  return site.translator.in_expression() ? SelectAmong(site, branches)
                                         : BranchAmong(site, branches);
}

}  // namespace

Rules ControlFlowRules() {
  return {
      {"call", Rule::kAny, Call},
      {"conditional", Rule::kAny, Conditional},
      {"fusion", Rule::kAny, Fusion},
      {"while", Rule::kAny, While},
  };
}

}  // namespace thunkrt::hlo
