#include "compiler/stablehlo/generic_form.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "compiler/stablehlo/tokens.h"
#include "compiler/stablehlo/types.h"

namespace thunkrt::stablehlo {
namespace {

// The regions of the module and of a function, which are no nesting to HLO.
constexpr int64_t kOuterRegions = 2;

class Parser {
 public:
  Parser(const hlo::Source& source, const Limits& limits)
      : limits_(limits),
        scanner_(source, source.text, status_),
        lines_(source.text) {}

  absl::StatusOr<GenericForm> Run() && {
    ReadDefinitions();
    form_.module = ReadOp(/*depth=*/0);
    if (form_.module.name != "builtin.module" ||
        form_.module.regions.size() != 1) {
      scanner_.Fail(InvalidArgument("expected a \"builtin.module\""),
                    form_.module.name);
    }
    ReadDefinitions();
    if (scanner_.Accept("{-#")) ReadResources();
    if (!scanner_.AtEnd()) scanner_.FailExpecting("the end of the text");
    RETURN_IF_ERROR(status_);
    return std::move(form_);
  }

 private:
  // #name = value, each on a line.
  void ReadDefinitions() {
    while (scanner_.Accept("#")) {
      const std::string_view name = scanner_.Word();
      scanner_.Expect("=");
      if (scanner_.PeekWord() == "loc") {
        form_.locations.Define(name, ReadLocation());
      } else {
        aliases_[name] = ReadAttributeValue(scanner_);
      }
    }
  }

  // dialect_resources: { builtin: { name: "0x...", ... } } #-}
  void ReadResources() {
    const auto read_keyed = [&](absl::FunctionRef<void(std::string_view)> f) {
      const std::string_view key = ReadName(scanner_);
      scanner_.Expect(":");
      f(key);
    };
    const auto read_blob = [&](std::string_view name) {
      form_.resources[name] = scanner_.Balanced();
    };
    const auto read_dialect = [&](std::string_view) {
      scanner_.List("{", "}", [&] { read_keyed(read_blob); });
    };
    do {
      read_keyed([&](std::string_view) {
        scanner_.List("{", "}", [&] { read_keyed(read_dialect); });
      });
    } while (scanner_.Accept(","));
    scanner_.Expect("#-}");
  }

  std::string_view ReadLocation() {
    if (!scanner_.AcceptWord("loc")) return {};
    scanner_.Expect("(");
    const std::string_view location = ReadNested(scanner_, /*ends=*/"");
    scanner_.Expect(")");
    return location;
  }

  hlo::Type NextType() {
    const int64_t line = lines_.LineOf(scanner_.Rest());
    std::vector<std::string> refused;
    hlo::Type type = ReadType(scanner_, limits_.max_nesting, refused);
    for (const std::string& what : refused) form_.refusals.emplace(what, line);
    return type;
  }

  std::string_view ReadValueName() {
    if (scanner_.Peek() != '%') scanner_.FailExpecting("a value such as %0");
    return scanner_.Word();
  }

  void Limit(std::string_view name, int64_t value, int64_t limit,
             std::string_view what) {
    const absl::Status status = CheckLimit(name, value, limit);
    if (!status.ok()) scanner_.Fail(Annotate(status, what), scanner_.Rest());
  }

  Op ReadOp(int64_t depth) {
    Limit("max_instructions", ++num_ops_, limits_.max_instructions,
          "the number of instructions");
    Op op{.line = lines_.LineOf(scanner_.Rest())};
    if (scanner_.Peek() == '%') ReadResults(op);
    if (scanner_.Peek() != '"') {
      scanner_.FailExpecting("an operation's name in quotes");
    }
    op.name = scanner_.Quoted();
    scanner_.List("(", ")", [&] {
      Use& use = op.operands.emplace_back(Use{.name = ReadValueName()});
      if (scanner_.Accept("#")) use.index = scanner_.Integer();
    });
    if (scanner_.Accept("<")) {
      op.attributes = ReadDictionary(scanner_);
      scanner_.Expect(">");
    }
    if (scanner_.Peek() == '(') {
      scanner_.List("(", ")",
                    [&] { op.regions.push_back(ReadRegion(depth + 1)); });
    }
    if (scanner_.Peek() == '{') {
      for (hlo::Attribute& attribute : ReadDictionary(scanner_))
        op.attributes.push_back(std::move(attribute));
    }
    ResolveAttributes(op);
    scanner_.Expect(":");
    ReadTypes(op);
    op.location = ReadLocation();
    return op;
  }

  void ReadResults(Op& op) {
    do {
      ResultGroup& group = op.results.emplace_back(ReadValueName());
      if (scanner_.Accept(":")) group.count = scanner_.Integer();
      if (group.count < 1 || group.count > INT32_MAX) {
        scanner_.Fail(InvalidArgument("a name cannot stand for ", group.count,
                                      " results"),
                      group.name);
        group.count = 0;
      }
    } while (scanner_.Accept(","));
    scanner_.Expect("=");
  }

  void ResolveAttributes(Op& op) {
    absl::flat_hash_set<std::string_view> seen;
    for (hlo::Attribute& attribute : op.attributes) {
      if (!seen.insert(attribute.name).second) {
        scanner_.Fail(
            InvalidArgument("the attribute ", attribute.name, " is repeated"),
            attribute.name);
      }
      if (!attribute.value.starts_with('#')) continue;
      const auto alias = aliases_.find(attribute.value.substr(1));
      if (alias != aliases_.end()) attribute.value = alias->second;
    }
  }

  void ReadTypes(Op& op) {
    size_t typed = 0;
    scanner_.List("(", ")", [&] {
      hlo::Type type = NextType();
      if (typed < op.operands.size()) op.operands[typed].type = std::move(type);
      ++typed;
    });
    scanner_.Expect("->");
    if (scanner_.Peek() == '(') {
      scanner_.List("(", ")", [&] { op.result_types.push_back(NextType()); });
    } else {
      op.result_types.push_back(NextType());
    }
    size_t named = 0;
    for (const ResultGroup& group : op.results) named += group.count;
    if (typed != op.operands.size() ||
        (named != 0 && named != op.result_types.size())) {
      scanner_.Fail(
          InvalidArgument(op.name, " has ", op.operands.size(),
                          " operands and ", named, " results, but types for ",
                          typed, " and ", op.result_types.size()),
          op.name);
    }
  }

  Region ReadRegion(int64_t depth) {
    Limit("max_nesting", depth - kOuterRegions, limits_.max_nesting,
          "the nesting of regions");
    Region region;
    scanner_.Expect("{");
    if (scanner_.Accept("^")) {
      scanner_.Word();
      if (scanner_.Peek() == '(') {
        scanner_.List("(", ")", [&] {
          Argument& argument = region.arguments.emplace_back();
          argument.name = ReadValueName();
          scanner_.Expect(":");
          argument.type = NextType();
          argument.location = ReadLocation();
        });
      }
      scanner_.Expect(":");
    }
    while (scanner_.ok() && !scanner_.Accept("}"))
      region.ops.push_back(ReadOp(depth));
    return region;
  }

  const Limits& limits_;
  absl::Status status_;
  hlo::Scanner scanner_;
  hlo::LineCounter lines_;
  GenericForm form_;
  absl::flat_hash_map<std::string_view, std::string_view> aliases_;
  int64_t num_ops_ = 0;
};

}  // namespace

std::string_view Op::Find(std::string_view attribute) const {
  const auto found =
      std::ranges::find(attributes, attribute, &hlo::Attribute::name);
  return found == attributes.end() ? std::string_view() : found->value;
}

absl::StatusOr<GenericForm> ParseGenericForm(const hlo::Source& source,
                                             const Limits& limits) {
  return Parser(source, limits).Run();
}

}  // namespace thunkrt::stablehlo
