#include "compiler/hlo/translator.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "compiler/hlo/rules.h"
#include "compiler/hlo/unused_checks.h"
#include "compiler/ir/uses.h"

namespace thunkrt::hlo {
namespace {

std::string Listed(const std::vector<std::string>& shapes) {
  const std::string text = absl::StrJoin(shapes, ", ");
  return shapes.size() == 1 ? text : absl::StrCat("(", text, ")");
}

// For what is refused, so that translation can go on to find the rest.
Values StandIns(const Type& type, Builder& builder) {
  Values zeros;
  for (const Array& array : type.arrays) {
    zeros.push_back(builder.Full(Scalar::FromInt(array.shape.type, 0),
                                 WithOnesForUndeclared(array.shape).dims));
  }
  return zeros;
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

Value InnerArgument::AddTo(Builder& builder) const {
  const Value parameter = builder.Parameter(shape);
  return elements ? builder.SizeValues(Fixed(shape), *elements) : parameter;
}

Translator::Translator(const Source& source, const Syntax& syntax,
                       bool one_device, SizeSpace& space)
    : source_(source),
      own_rules_(syntax.own_rules),
      one_device_(one_device),
      space_(space),
      unused_checks_(FindUnusedChecks(source, syntax)),
      refusals_(syntax.refusals) {
  // Found ahead of translation, which a refused type may cut short.
  for (const Computation& computation : syntax.computations) {
    for (const Instruction& instruction : computation.instructions) {
      computes_shapes_ |= !instruction.shape_operands.empty() ||
                          std::ranges::any_of(instruction.type.arrays,
                                              HasUndeclaredSize, &Array::shape);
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

Values Translator::Inline(const Computation& computation,
                          FoldingBuilder& builder, ValuesView arguments,
                          bool caller_names_result) {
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
                             FoldingBuilder& builder) {
  builder.set_origin(OriginOf(instruction, source_));
  if (computes_shapes_) space_.set_place(builder.origin().source);
  if (unused_checks_.contains(&instruction))
    return StandIns(instruction.type, builder);
  Site site(*this, builder, computation, instruction, values);
  const Rule* rule = RuleFor(instruction.opcode);
  if (rule == nullptr) return StandIns(instruction.type, builder);

  Values results = site.Follow(*rule);
  status_.Update(site.attributes.status());
  if (site.ok()) {
    site.attributes.RefuseUnread(instruction.opcode, instruction.line,
                                 refusals_);
  }
  if (!site.refusal().empty()) {
    refusals_.emplace(site.refusal(), instruction.line);
    results = StandIns(instruction.type, builder);
  }
  Fail(instruction.name, builder.status());
  return results;
}

void Translator::Check(const Instruction& instruction, ValuesView results) {
  const auto fits = [](Value result, const Array& array) {
    return Assume(Fits(result->shape(), array.shape),
                  "the shape must be as declared");
  };
  if (!ok() || std::ranges::equal(results, instruction.type.arrays, fits))
    return;
  std::vector<std::string> declared, inferred;
  for (const Array& array : instruction.type.arrays)
    declared.push_back(DeclaredToString(array.shape));
  for (const Value result : results)
    inferred.push_back(result->shape().ToString());
  Fail(instruction.name,
       InvalidArgument("is declared as ", Listed(declared), ", but this ",
                       instruction.opcode, " gives ", Listed(inferred)));
}

InnerArgument Translator::PassInwards(Value value,
                                      FoldingBuilder& outer) const {
  const bool may_be_sizes =
      computes_shapes_ && (value->type() == ElementType::kS32 ||
                           value->type() == ElementType::kS64);
  return {value->shape(),
          may_be_sizes ? outer.sizes.Fold(value) : std::nullopt};
}

GraphPtr Translator::BuildGraph(const Computation& computation,
                                const std::vector<InnerArgument>& arguments) {
  FoldingBuilder builder;
  Values values;
  for (const InnerArgument& argument : arguments)
    values.push_back(argument.AddTo(builder));
  const Values results = Inline(computation, builder, values);
  absl::StatusOr<GraphPtr> graph = builder.Build(results);
  Fail(computation.name, graph.status());
  return ok() ? *std::move(graph) : nullptr;
}

GraphPtr Translator::ToGraph(const Computation& computation,
                             const std::vector<InnerArgument>& arguments) {
  if (const auto found = graphs_.find(&computation);
      found != graphs_.end() && found->second.first == arguments) {
    return found->second.second;
  }
  GraphPtr graph = BuildGraph(computation, arguments);
  graphs_[&computation] = {arguments, graph};
  return graph;
}

std::optional<Expression> Translator::ToScalarFunction(
    const Computation& computation) {
  if (!expressions_.contains(&computation)) {
    const bool outer = std::exchange(in_expression_, true);
    std::vector<InnerArgument> arguments;
    for (const size_t position : computation.parameters) {
      for (const Array& array : computation.instructions[position].type.arrays)
        arguments.push_back({WithOnesForUndeclared(array.shape)});
    }
    const GraphPtr graph = BuildGraph(computation, arguments);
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
