#include "compiler/hlo/translator.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "compiler/hlo/rules.h"
#include "compiler/ir/uses.h"

namespace thunkrt::hlo {
namespace {

std::string ToString(absl::Span<const Shape> shapes) {
  const std::string text =
      absl::StrJoin(shapes, ", ", [](std::string* out, const Shape& shape) {
        out->append(shape.ToString());
      });
  return shapes.size() == 1 ? text : absl::StrCat("(", text, ")");
}

Origin OriginOf(const Instruction& instruction, const Source& source) {
  const std::string_view operation =
      instruction.op_name.empty() ? instruction.opcode : instruction.op_name;
  if (!instruction.source_line.empty()) {
    return {.source = absl::StrCat(operation, " at ", instruction.source_line)};
  }
  std::string_view file = source.name;
  file.remove_prefix(file.rfind('/') + 1);
  return {.source =
              absl::StrCat(operation, " at ", file, ":", instruction.line)};
}

// A name means one value: only an instruction's last node gets it, and the
// second copy of a computation has NAME@2.
void NameResults(const Instruction& instruction, int64_t copy,
                 ValuesView results, Builder& builder) {
  if (results.empty() || !instruction.is_named) return;
  std::string name(instruction.name);
  if (copy > 1) absl::StrAppend(&name, "@", copy);
  if (instruction.type.is_array()) builder.Name(results[0], name);
  if (results[0]->Is<op::Result>()) builder.Name(results[0]->operands[0], name);
}

bool UsesCaptured(const Computation& computation, const Graph& graph) {
  size_t count = 0;
  for (const size_t position :
       absl::MakeSpan(computation.parameters).last(computation.num_captured)) {
    count += computation.instructions[position].type.arrays.size();
  }
  const Uses uses(graph);
  return std::ranges::any_of(ValuesView(graph.parameters()).last(count),
                             [&](Value value) { return uses.IsLive(value); });
}

}  // namespace

Translator::Translator(const Source& source, const Syntax& syntax,
                       bool one_device)
    : source_(source),
      own_rules_(syntax.own_rules),
      one_device_(one_device),
      refusals_(syntax.refusals) {
  // Found ahead of translation, which a refused type may cut short.
  for (const Computation& computation : syntax.computations) {
    for (const Instruction& instruction : computation.instructions) {
      if (instruction.opcode == "parameter") {
        Attributes(source, instruction.attributes, instruction.name)
            .RefuseUnread("parameter", instruction.line, refusals_);
      } else if (RuleFor(instruction.opcode) == nullptr) {
        refusals_.emplace(absl::StrCat("the operation ", instruction.opcode),
                          instruction.line);
      }
    }
  }
}

const Rule* Translator::RuleFor(std::string_view opcode) const {
  const Rule* rule = Find(AllRules(), opcode);
  return rule == nullptr && own_rules_ != nullptr ? Find(*own_rules_, opcode)
                                                  : rule;
}

absl::Status Translator::Finish() const {
  if (refusals_.empty()) return status_;
  std::string list;
  for (const auto& [what, line] : refusals_) {
    absl::StrAppend(&list, "\n  line ", line, ": ", what);
  }
  return Unimplemented(source_.name, ": not supported:", list);
}

void Translator::Fail(std::string_view name, const absl::Status& status) {
  if (!ok() || status.ok()) return;
  status_ = Annotate(status, absl::StrCat(source_.Locate(name), ": ", name));
}

Values Translator::Inline(const Computation& computation, Builder& builder,
                          ValuesView arguments, bool caller_names_result) {
  const int64_t copy = ++copies_[&computation];
  std::vector<Values> values(computation.instructions.size());
  size_t taken = 0;
  for (const size_t position : computation.parameters) {
    const size_t count = computation.instructions[position].type.arrays.size();
    const ValuesView own =
        arguments.subspan(std::min(taken, arguments.size()), count);
    values[position].assign(own.begin(), own.end());
    taken += count;
  }
  if (taken != arguments.size()) {
    Fail(computation.name,
         InvalidArgument("takes ", taken, " arrays, but is given ",
                         arguments.size()));
  }
  const Origin outer = builder.origin();
  for (size_t i = 0; ok() && i < values.size(); ++i) {
    const Instruction& instruction = computation.instructions[i];
    if (instruction.opcode != "parameter") {
      values[i] = Translate(computation, instruction, values, builder);
    }
    Check(instruction, values[i]);
    if (ok() && !(caller_names_result && i == computation.root)) {
      NameResults(instruction, copy, values[i], builder);
    }
  }
  builder.set_origin(outer);
  return ok() ? std::move(values[computation.root]) : Values();
}

Values Translator::Translate(const Computation& computation,
                             const Instruction& instruction,
                             const std::vector<Values>& values,
                             Builder& builder) {
  builder.set_origin(OriginOf(instruction, source_));
  Site site(*this, builder, computation, instruction, values);
  const Rule* rule = RuleFor(instruction.opcode);
  if (rule == nullptr) return site.Zeros();

  Values results = site.Follow(*rule);
  status_.Update(site.attributes.status());
  if (site.ok()) {
    site.attributes.RefuseUnread(instruction.opcode, instruction.line,
                                 refusals_);
  }
  if (!site.refusal().empty()) {
    refusals_.emplace(site.refusal(), instruction.line);
    results = site.Zeros();
  }
  Fail(instruction.name, builder.status());
  return results;
}

void Translator::Check(const Instruction& instruction, ValuesView results) {
  if (!ok() || std::ranges::equal(results, instruction.type.arrays, {},
                                  &Node::shape, &Array::shape)) {
    return;
  }
  std::vector<Shape> inferred;
  for (const Value result : results) inferred.push_back(result->shape());
  Fail(instruction.name,
       InvalidArgument("is declared as ", ToString(instruction.type.Shapes()),
                       ", but this ", instruction.opcode, " gives ",
                       ToString(inferred)));
}

GraphPtr Translator::BuildGraph(const Computation& computation) {
  Builder builder;
  Values arguments;
  for (const size_t position : computation.parameters) {
    for (const Array& array : computation.instructions[position].type.arrays) {
      arguments.push_back(builder.Parameter(array.shape));
    }
  }
  const Values results = Inline(computation, builder, arguments);
  absl::StatusOr<GraphPtr> graph = builder.Build(results);
  Fail(computation.name, graph.status());
  return ok() ? *std::move(graph) : nullptr;
}

GraphPtr Translator::ToGraph(const Computation& computation) {
  if (!graphs_.contains(&computation)) {
    GraphPtr graph = BuildGraph(computation);  // May add to `graphs_`.
    graphs_[&computation] = std::move(graph);
  }
  return graphs_[&computation];
}

std::optional<Expression> Translator::ToScalarFunction(
    const Computation& computation) {
  if (!expressions_.contains(&computation)) {
    const bool outer = std::exchange(in_expression_, true);
    const GraphPtr graph = BuildGraph(computation);
    in_expression_ = outer;
    std::optional<Expression>& slot = expressions_[&computation];
    if (graph == nullptr || UsesCaptured(computation, *graph))
      return std::nullopt;
    if (auto expression = ToExpression(*graph); expression.ok()) {
      slot = *std::move(expression);
    }
  }
  return expressions_[&computation];
}

}  // namespace thunkrt::hlo
