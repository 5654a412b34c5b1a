#include "compiler/stablehlo/converter.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "compiler/hlo/attributes.h"
#include "compiler/stablehlo/attribute_list.h"
#include "compiler/stablehlo/entry.h"
#include "compiler/stablehlo/literal.h"
#include "compiler/stablehlo/rules.h"
#include "compiler/stablehlo/scope.h"
#include "compiler/stablehlo/spelling.h"
#include "compiler/stablehlo/types.h"

namespace thunkrt::stablehlo {
namespace {

using hlo::Computation;
using hlo::Instruction;
using Positions = std::vector<size_t>;

// The last part of "jit(f)/dense/add" if that is a word, or else the kind.
std::string_view StemOf(const Op& op, std::string_view op_name) {
  const std::string_view last = op_name.substr(op_name.rfind('/') + 1);
  const bool is_word = !last.empty() && std::ranges::all_of(last, [](char c) {
    return absl::ascii_isalnum(c) || c == '_';
  });
  return is_word ? last : op.name.substr(op.name.find('.') + 1);
}

class Converter {
 public:
  Converter(const GenericForm& form, hlo::Source& source, const Limits& limits)
      : form_(form), source_(source), limits_(limits) {
    syntax_->refusals = form.refusals;
    syntax_->own_rules = &OwnRules();
  }

  absl::StatusOr<std::unique_ptr<hlo::Syntax>> Run() && {
    const std::string_view main = ListFunctions();
    syntax_->entry = Function(main);
    if (status_.ok()) {
      DescribeEntry(form_, *functions_[main].op, source_, *syntax_, status_);
    }
    RETURN_IF_ERROR(status_);
    return std::move(syntax_);
  }

 private:
  struct Defined {
    const Op* op = nullptr;
    bool started = false;
    const Computation* computation = nullptr;
  };

  void Fail(const absl::Status& status, std::string_view at) {
    if (!status.ok()) hlo::Scanner(source_, at, status_).Fail(status, at);
  }

  std::string_view NameIn(std::string_view symbol) {
    hlo::Scanner scanner(source_, symbol, status_);
    scanner.Accept("@");
    return scanner.Peek() == '"' ? scanner.Quoted() : scanner.Rest();
  }

  // Returns the name of the entry: "main", or the only function.
  std::string_view ListFunctions() {
    for (const Op& op : form_.module.regions[0].ops) {
      if (op.name == "sdy.mesh") continue;  // It only names devices.
      if (op.name != "func.func") {
        syntax_->refusals.emplace(absl::StrCat("the operation ", op.name),
                                  op.line);
      } else if (op.Find("sym_name").empty() || op.regions.size() != 1) {
        Fail(InvalidArgument("a function has a name and one region"), op.name);
      } else if (const std::string_view name = NameIn(op.Find("sym_name"));
                 !functions_.emplace(name, Defined{&op}).second) {
        Fail(InvalidArgument("a second function is called ", name), name);
      }
    }
    return functions_.size() == 1 ? functions_.begin()->first : "main";
  }

  // Null after an error.
  const Computation* Function(std::string_view name) {
    const auto found = functions_.find(name);
    if (found == functions_.end()) {
      Fail(InvalidArgument("no function is called ", name), name);
      return nullptr;
    }
    Defined& function = found->second;
    if (std::exchange(function.started, true)) {
      if (function.computation == nullptr)
        Fail(InvalidArgument("the function ", name, " calls itself"), name);
      return function.computation;
    }
    const Op& op = *function.op;
    AttributeList attributes(source_, op.attributes, op.name, status_);
    for (const char* ports : {"arg_attrs", "res_attrs"}) attributes.Take(ports);
    hlo::Attributes(source_, std::move(attributes).Finish(), op.name)
        .RefuseUnread("computation", op.line, syntax_->refusals);
    Scope scope(found->first, nullptr);
    const Positions results = Fill(op, op.regions[0], scope);
    function.computation = Close(op, scope, results);
    return function.computation;
  }

  // Adds a region to its scope, which first captures `captured`. Returns the
  // values that the region returns.
  Positions Fill(const Op& owner, const Region& region, Scope& scope,
                 const Positions& captured = {}) {
    Fail(Annotate(CheckLimit("max_nesting", depth_, limits_.max_nesting),
                  "the nesting of computations"),
         owner.name);
    if (region.ops.empty() || !region.ops.back().name.ends_with(".return"))
      Fail(InvalidArgument("a region must end with a return"), owner.name);
    if (!status_.ok()) return {};
    for (const Argument& argument : region.arguments) {
      Define(argument.name,
             {scope.AddParameter({.name = argument.name,
                                  .line = owner.line,
                                  .type = argument.type})},
             scope);
    }
    for (const size_t value : captured) scope.Capture(value);
    ++depth_;
    for (size_t i = 0; status_.ok() && i + 1 < region.ops.size(); ++i)
      AddOp(region.ops[i], scope);
    --depth_;
    return Operands(region.ops.back(), scope);
  }

  // Null after an error.
  const Computation* Close(const Op& owner, Scope& scope,
                           const Positions& results) {
    if (!status_.ok()) return nullptr;
    Computation& computation = scope.computation();
    computation.root = AddTuple(owner, results, scope);
    for (const Instruction& instruction : computation.instructions) {
      Fail(hlo::CountAgainstLimits(instruction, computation,
                                   ++num_instructions_, limits_),
           instruction.name);
    }
    return &syntax_->computations.emplace_back(std::move(computation));
  }

  static size_t AddTuple(const Op& owner, const Positions& values,
                         Scope& scope) {
    Instruction tuple{.name = owner.name,
                      .opcode = "tuple",
                      .line = owner.line,
                      .type = EmptyTuple(),
                      .operands = values};
    for (const size_t value : values)
      AppendElement(scope[value].type, tuple.type);
    return scope.Add(std::move(tuple));
  }

  void Define(std::string_view name, Positions values, Scope& scope) {
    if (!scope.Define(name, std::move(values)))
      Fail(InvalidArgument("a second value is called %", name), name);
  }

  Positions Operands(const Op& op, Scope& scope) {
    Positions values;
    for (const Use& use : op.operands) {
      const std::optional<size_t> value = scope.Find(use.name, use.index);
      if (!value) {
        Fail(InvalidArgument("no earlier value is called %", use.name, "#",
                             use.index),
             use.name);
      } else if (const hlo::Type& type = scope[*value].type;
                 type.whole != use.type.whole ||
                 type.Shapes() != use.type.Shapes()) {
        Fail(InvalidArgument("%", use.name, " is used as another type than ",
                             "it is defined with"),
             use.name);
      }
      if (!status_.ok()) return {};
      values.push_back(*value);
    }
    return values;
  }

  void AddOp(const Op& op, Scope& scope) {
    auto [op_name, source_line] = form_.locations.Resolve(op.location);
    Instruction instruction{
        .name = source_.Keep(
            absl::StrCat(StemOf(op, op_name), ".",
                         op.results.empty() ? "0" : op.results[0].name),
            op.name),
        .line = op.line,
        .type = EmptyTuple(),
        .operands = Operands(op, scope),
        .op_name = std::move(op_name),
        .source_line = std::move(source_line)};
    if (!status_.ok()) return;
    const bool is_single =
        op.result_types.size() == 1 && op.name != "stablehlo.while";
    if (is_single) instruction.type = op.result_types[0];
    for (size_t i = 0; !is_single && i < op.result_types.size(); ++i)
      AppendElement(op.result_types[i], instruction.type);

    AttributeList attributes(source_, op.attributes, op.name, status_);
    const std::vector<std::string_view> callees =
        Respell(op, attributes, instruction);
    if (instruction.opcode == "constant")
      AddLiteral(op, attributes.Take("value"), instruction);
    instruction.attributes = std::move(attributes).Finish();
    if (!callees.empty()) {
      hlo::Attribute called{.name = "to_apply"};
      for (const std::string_view symbol : callees)
        called.computations.push_back(Function(NameIn(symbol)));
      instruction.attributes.push_back(std::move(called));
    }
    AddRegions(op, scope, instruction);
    if (!status_.ok()) return;
    const size_t whole = scope.Add(std::move(instruction));
    DefineResults(op, whole, is_single, scope);
  }

  void DefineResults(const Op& op, size_t whole, bool is_single, Scope& scope) {
    size_t index = 0;
    for (const ResultGroup& group : op.results) {
      Positions values;
      for (int64_t i = 0; i < group.count; ++i, ++index) {
        if (is_single) {
          values.push_back(whole);
          continue;
        }
        values.push_back(scope.Add(
            {.name = source_.Keep(absl::StrCat(scope[whole].name, ".", index),
                                  op.name),
             .opcode = "get-tuple-element",
             .line = op.line,
             .type = op.result_types[index],
             .operands = {whole},
             .attributes = {
                 {"index", source_.Keep(absl::StrCat(index), op.name)}}}));
      }
      Define(group.name, std::move(values), scope);
    }
  }

  void AddLiteral(const Op& op, std::string_view value,
                  Instruction& instruction) {
    if (!form_.refusals.empty()) return;  // Its type may be among them.
    if (value.empty() || !instruction.type.is_array() || !op.operands.empty() ||
        !op.regions.empty()) {
      return Fail(InvalidArgument("a constant has a value and gives an array"),
                  op.name);
    }
    Literal literal = ReadLiteral(source_, value, form_.resources, status_);
    if (literal.shape != instruction.type.arrays[0].shape)
      return Fail(InvalidArgument("this is not of the result's type"), value);
    instruction.elided = !literal.elements;
    if (literal.elements) instruction.literal = {*std::move(literal.elements)};
  }

  void AddRegions(const Op& op, Scope& outer, Instruction& instruction) {
    if (op.regions.empty()) return;
    if (instruction.opcode == "while" && op.regions.size() == 2)
      return AddLoop(op, outer, instruction);
    const bool branches = instruction.opcode == "conditional";
    const bool selects = instruction.opcode == "select-and-scatter";
    const bool is_call = op.name.starts_with("sdy.");
    for (size_t i = 0; i < op.regions.size(); ++i) {
      Scope scope(instruction.name, &outer);
      const Positions results = Fill(op, op.regions[i], scope);
      const Positions& captured = scope.captured();
      if (branches) {
        instruction.operands.push_back(AddTuple(op, captured, outer));
      } else if (is_call) {
        instruction.operands.insert(instruction.operands.end(),
                                    captured.begin(), captured.end());
      }
      if (i == 0 || selects) {
        const char* name = branches ? "branch_computations" : "to_apply";
        if (selects) name = i == 0 ? "select" : "scatter";
        instruction.attributes.push_back({.name = name});
      }
      instruction.attributes.back().computations.push_back(
          Close(op, scope, results));
    }
  }

  // What either region captures becomes state that the body hands on.
  void AddLoop(const Op& op, Scope& outer, Instruction& instruction) {
    Scope condition(instruction.name, &outer);
    const Positions goes_on = Fill(op, op.regions[0], condition);
    Scope body(instruction.name, &outer);
    Positions next = Fill(op, op.regions[1], body, condition.captured());
    if (!status_.ok()) return;
    for (const size_t value : body.captured()) {
      condition.Capture(value);
      next.push_back(body.Capture(value));
      instruction.operands.push_back(value);
      AppendElement(outer[value].type, instruction.type);
    }
    instruction.attributes.push_back(
        {.name = "condition", .computations = {Close(op, condition, goes_on)}});
    instruction.attributes.push_back(
        {.name = "body", .computations = {Close(op, body, next)}});
  }

  const GenericForm& form_;
  hlo::Source& source_;
  const Limits& limits_;
  absl::Status status_;
  std::unique_ptr<hlo::Syntax> syntax_ = std::make_unique<hlo::Syntax>();
  absl::flat_hash_map<std::string_view, Defined> functions_;
  int64_t depth_ = 0;
  int64_t num_instructions_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<hlo::Syntax>> Convert(const GenericForm& form,
                                                     hlo::Source& source,
                                                     const Limits& limits) {
  return Converter(form, source, limits).Run();
}

}  // namespace thunkrt::stablehlo
