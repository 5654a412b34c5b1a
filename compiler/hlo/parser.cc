#include "compiler/hlo/parser.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "compiler/hlo/arrays.h"
#include "compiler/hlo/attributes.h"
#include "compiler/hlo/debug_info.h"

namespace thunkrt::hlo {
namespace {

bool NamesComputations(std::string_view attribute) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"to_apply", "calls", "body", "condition", "select", "scatter",
       "branch_computations", "true_computation", "false_computation"});
  return std::ranges::find(kNames, attribute) != kNames.end();
}

// The lines that start with a name and " = ", as instructions are printed.
int64_t CountPrintedInstructions(std::string_view text) {
  const auto is_in_name = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("%._- \t", c);
  };
  int64_t count = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const size_t end =
        std::ranges::find_if_not(line, is_in_name) - line.begin();
    count += end > 1 && line.substr(end - 1).starts_with(" = ");
  }
  return count;
}

class Parser {
 public:
  Parser(const Source& source, const Limits& limits)
      : source_(source),
        limits_(limits),
        scanner_(source, source.text, status_),
        lines_(source.text) {}

  absl::StatusOr<std::unique_ptr<Syntax>> Run() && {
    if (scanner_.AcceptWord("HloModule")) {
      syntax_->name = scanner_.Balanced();
      syntax_->attributes = ReadAttributes();
    }
    while (!scanner_.AtEnd()) {
      if (!debug_info_.AcceptTable(scanner_)) ReadComputation();
    }
    if (syntax_->computations.empty()) scanner_.FailExpecting("a computation");
    if (!status_.ok() && syntax_->name.empty() && !has_instruction_) {
      return InvalidArgument(source_.name,
                             ": not HLO text: ", DescribeStart(source_.text),
                             "; in JAX, get that from "
                             "jax.jit(f).lower(*arguments).as_text(\"hlo\")");
    }
    RETURN_IF_ERROR(status_);
    if (syntax_->entry == nullptr)
      syntax_->entry = &syntax_->computations.back();
    return std::move(syntax_);
  }

 private:
  template <typename... Parts>
  void Fail(std::string_view at, const Parts&... parts) {
    scanner_.Fail(InvalidArgument(parts...), at);
  }

  // The line of the next token.
  int64_t Line() { return lines_.LineOf(scanner_.Rest()); }

  // Also tells whether all of the type is supported.
  std::pair<Type, bool> NextType() {
    const int64_t line = Line();
    std::vector<std::string> refused;
    Type type = ReadType(scanner_, limits_.max_nesting, refused);
    for (const std::string& what : refused)
      syntax_->refusals.emplace(what, line);
    return {std::move(type), refused.empty()};
  }

  void ReadComputation() {
    const bool is_entry = scanner_.AcceptWord("ENTRY");
    Computation& computation = syntax_->computations.emplace_back();
    computation.name = scanner_.Word();
    if (scanner_.Peek() == '(') SkipSignature();
    scanner_.Expect("{");
    ReadBody(computation);
    const int64_t line = Line();
    Attributes(source_, ReadAttributes(), computation.name)
        .RefuseUnread("computation", line, syntax_->refusals);
    if (!scanner_.ok()) return;

    NumberParameters(computation);
    if (!computations_.emplace(computation.name, &computation).second) {
      Fail(computation.name, "a second computation is called ",
           computation.name);
    }
    if (!is_entry) return;
    if (syntax_->entry != nullptr) Fail(computation.name, "a second ENTRY");
    syntax_->entry = &computation;
  }

  // The instructions say the same again.
  void SkipSignature() {
    scanner_.List("(", ")", [&] {
      scanner_.Word();
      scanner_.Expect(":");
      NextType();
    });
    scanner_.Expect("->");
    NextType();
  }

  void ReadBody(Computation& computation) {
    positions_ = {};
    std::optional<size_t> root;
    do {
      const size_t position = computation.instructions.size();
      const bool is_root = scanner_.AcceptWord("ROOT");
      Instruction instruction = ReadInstruction();
      if (!positions_.emplace(instruction.name, position).second) {
        Fail(instruction.name, "a second instruction is called ",
             instruction.name);
      }
      if (is_root && root) Fail(instruction.name, "a second ROOT");
      if (is_root) root = position;
      const absl::Status counted = CountAgainstLimits(
          instruction, computation, ++num_instructions_, limits_);
      if (!counted.ok()) scanner_.Fail(counted, instruction.name);
      computation.instructions.push_back(std::move(instruction));
      if (scanner_.AtEnd()) scanner_.Expect("}");
    } while (scanner_.ok() && !scanner_.Accept("}"));
    computation.root = root.value_or(computation.instructions.size() - 1);
  }

  void NumberParameters(Computation& computation) {
    std::vector<size_t>& parameters = computation.parameters;
    for (size_t i = 0; i < computation.instructions.size(); ++i) {
      if (computation.instructions[i].opcode == "parameter")
        parameters.push_back(i);
    }
    std::ranges::stable_sort(parameters, {}, [&](size_t i) {
      return computation.instructions[i].parameter_number;
    });
    for (int64_t number = 0; number < std::ssize(parameters); ++number) {
      const Instruction& parameter =
          computation.instructions[parameters[number]];
      if (parameter.parameter_number != number) {
        return Fail(parameter.name,
                    "parameters are numbered from 0 without gaps or ",
                    "repeats: expected ", number, ", but found ",
                    parameter.parameter_number);
      }
    }
  }

  Instruction ReadInstruction() {
    Instruction instruction;
    instruction.line = Line();
    instruction.name = scanner_.Word();
    scanner_.Expect("=");
    has_instruction_ |= scanner_.ok() && AtType(scanner_);
    bool supported = true;
    std::tie(instruction.type, supported) = NextType();
    instruction.opcode = scanner_.Word();
    if (instruction.opcode == "parameter") {
      scanner_.Expect("(");
      instruction.parameter_number = scanner_.Integer();
      scanner_.Expect(")");
    } else if (instruction.opcode != "constant") {
      scanner_.List("(", ")", [&] { ReadOperand(instruction); });
    } else if (supported) {
      scanner_.Expect("(");
      ReadConstant(instruction.type.whole, instruction);
      scanner_.Expect(")");
    } else {
      scanner_.Balanced();
    }
    instruction.attributes = ReadAttributes();
    for (const Attribute& attribute : instruction.attributes) {
      if (attribute.name != "metadata") continue;
      Scanner metadata(source_, attribute.value, status_);
      debug_info_.ReadMetadata(metadata, instruction);
    }
    return instruction;
  }

  void ReadOperand(Instruction& instruction) {
    if (AtType(scanner_)) NextType();
    const std::string_view name = scanner_.Word();
    const auto found = positions_.find(name);
    if (found == positions_.end()) {
      return Fail(name, "no earlier instruction of this computation is called ",
                  name);
    }
    instruction.operands.push_back(found->second);
  }

  void ReadConstant(const Type::Part& part, Instruction& instruction) {
    if (scanner_.Accept("{...}")) {
      instruction.elided = true;
    } else if (part.is_tuple) {
      scanner_.Expect("(");
      for (const Type::Part& element : part.elements) {
        if (&element != part.elements.data()) scanner_.Expect(",");
        ReadConstant(element, instruction);
      }
      scanner_.Expect(")");
    } else if (part.begin == part.end) {
      scanner_.Expect("token");
    } else {
      if (scanner_.Peek() != '(' && AtType(scanner_)) NextType();
      instruction.literal.push_back(
          ReadLiteral(scanner_, instruction.type.arrays[part.begin].shape));
    }
  }

  std::vector<Attribute> ReadAttributes() {
    std::vector<Attribute> attributes;
    absl::flat_hash_set<std::string_view> seen;
    while (scanner_.Accept(",")) {
      Attribute attribute{.name = scanner_.Word()};
      if (!seen.insert(attribute.name).second) {
        Fail(attribute.name, "the attribute ", attribute.name, " is repeated");
      }
      scanner_.Expect("=");
      attribute.value = ReadValue(attribute.name);
      if (NamesComputations(attribute.name)) ResolveComputations(attribute);
      attributes.push_back(std::move(attribute));
    }
    return attributes;
  }

  // A few values have blanks outside of brackets, or are empty.
  std::string_view ReadValue(std::string_view name) {
    const std::string_view unread = scanner_.unread();
    if (unread.starts_with('\n') || unread.starts_with('\r'))
      return unread.substr(0, 0);
    const char* start = scanner_.Balanced().begin();
    if (scanner_.unread().starts_with(" {") ||
        (name == "literal" && scanner_.unread().starts_with(' '))) {
      scanner_.Balanced();
    }
    return {start, scanner_.unread().begin()};
  }

  void ResolveComputations(Attribute& attribute) {
    Scanner names(source_, attribute.value, status_);
    const auto resolve = [&] {
      const std::string_view name = names.Word();
      const auto found = computations_.find(name);
      if (found == computations_.end()) {
        return Fail(name, "no earlier computation is called ", name);
      }
      attribute.computations.push_back(found->second);
    };
    if (names.Peek() == '{') {
      names.List("{", "}", resolve);
    } else {
      resolve();
    }
  }

  const Source& source_;
  const Limits& limits_;
  absl::Status status_;
  Scanner scanner_;
  LineCounter lines_;
  DebugInfo debug_info_;
  std::unique_ptr<Syntax> syntax_ = std::make_unique<Syntax>();
  absl::flat_hash_map<std::string_view, const Computation*> computations_;
  absl::flat_hash_map<std::string_view, size_t>
      positions_;  // In this computation.
  int64_t num_instructions_ = 0;
  bool has_instruction_ = false;  // Without one or a header, this is not HLO.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Syntax>> Parse(const Source& source,
                                              const Limits& limits) {
  // Parsing up to the limit would take seconds. A smaller text is left to the
  // parser, which says where it passes the limit.
  constexpr size_t kLargeTextBytes = 4 << 20;
  if (source.text.size() > kLargeTextBytes) {
    RETURN_IF_ERROR(Annotate(
        CheckLimit("max_instructions", CountPrintedInstructions(source.text),
                   limits.max_instructions),
        "the number of instructions"));
  }
  return Parser(source, limits).Run();
}

}  // namespace thunkrt::hlo
