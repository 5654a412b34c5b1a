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

GraphPtr CalleeGraph(Site& site, std::string_view attribute) {
  const Computation* callee = site.attributes.Callee(attribute);
  return site.ok() ? site.translator.ToGraph(*callee) : nullptr;
}

Values Fusion(Site& site) { return InlineCallee(site, "calls"); }

Values Call(Site& site) {
  if (site.attributes.Field("frontend_attributes", "inlineable") != "false" ||
      site.translator.in_expression()) {
    return InlineCallee(site, "to_apply");
  }
  return site.Add(op::Call{CalleeGraph(site, "to_apply")});
}

Values While(Site& site) {
  return site.Add(op::While{.condition = CalleeGraph(site, "condition"),
                            .body = CalleeGraph(site, "body")});
}

// An Expression cannot branch, so it computes every branch and picks one.
Values SelectAmong(Site& site, const Computations& branches) {
  Builder& b = site.builder;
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
Values Branch(Site& site, const Computations& branches) {
  Values operands = {site.inputs[0]};
  absl::flat_hash_map<Value, size_t> positions;
  for (const Value input : ValuesView(site.inputs).subspan(1)) {
    if (positions.emplace(input, operands.size() - 1).second)
      operands.push_back(input);
  }
  op::Conditional conditional;
  for (size_t i = 0; i < branches.size(); ++i) {
    Builder builder;
    Values parameters;
    for (const Value operand : ValuesView(operands).subspan(1)) {
      parameters.push_back(builder.Parameter(operand->shape()));
    }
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
                                         : Branch(site, branches);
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
