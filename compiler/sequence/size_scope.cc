#include "compiler/sequence/size_scope.h"

#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "program/for_each_size.h"
#include "program/size_sources.h"

namespace thunkrt::sequence {
namespace {

// Why a call fails a condition that does not say.
constexpr std::string_view kUsualWhat = "the sequence's conditions";

}  // namespace

absl::Status SizeScope::Open(const Json& entry) {
  RETURN_IF_ERROR(ReadKey(entry, "infer_conditions", infers_conditions_));
  if (!infers_conditions_) space_->Seal();
  ASSIGN_OR_RETURN(const auto sizes, ItemsAt(entry, "sizes"));
  for (const Json& size : sizes) RETURN_IF_ERROR(ReadDeclaration(size));
  return absl::OkStatus();
}

absl::Status SizeScope::ReadDeclaration(const Json& json) {
  if (json.Find("formula")) {
    SizeDefinition definition;
    RETURN_IF_ERROR(Require(json, "name").status());
    RETURN_IF_ERROR(ReadFields(json, definition));
    return Define(json, definition.name, definition.formula);
  }
  SizeVariable variable;
  if (json.is_object()) {
    RETURN_IF_ERROR(Require(json, "name").status());
    RETURN_IF_ERROR(ReadFields(json, variable));
    return Declare(json, variable);
  }
  std::string text;
  RETURN_IF_ERROR(FromJson(json, text));
  const size_t end = text.find_first_of(":=");
  variable.name = absl::StripAsciiWhitespace(text.substr(0, end));
  if (end == text.npos) return Declare(json, variable);
  const std::string rest = text.substr(end + 1);
  if (text[end] == '=') return Define(json, variable.name, rest);
  if (ParseRange(rest, variable.least, variable.most))
    return Declare(json, variable);
  return json.Error("'", text, R"(' is not a size such as "batch: 1..64" or )",
                    R"("half = n//2")");
}

absl::Status SizeScope::ExpectNew(const Json& json,
                                  const std::string& name) const {
  if (!space_->Find(name)) return absl::OkStatus();
  return json.Error("the size '", name, "' has been declared or used already");
}

absl::Status SizeScope::Declare(const Json& json,
                                const SizeVariable& variable) {
  RETURN_IF_ERROR(ExpectNew(json, variable.name));
  RETURN_IF_ERROR(
      json.Locate(StoredSizes{.variables = {variable}}.Restore().status()));
  space_->Declare(variable);
  origins_.resize(space_->variables().size(), &json);
  return absl::OkStatus();
}

absl::Status SizeScope::Define(const Json& json, const std::string& name,
                               std::string_view formula) {
  ASSIGN_OR_RETURN(const Size size, ParseSize(json, formula));
  RETURN_IF_ERROR(ExpectNew(json, name));
  space_->Define(name, size);
  return absl::OkStatus();
}

absl::Status SizeScope::CheckOrigins(
    absl::Span<const SymbolicPort> parameters) const {
  const std::vector<SizeVariable>& variables = space_->variables();
  std::vector<bool> is_solved(variables.size());
  for (const SizeSource& source : SourcesOf(parameters, variables))
    is_solved[source.variable] = true;
  for (size_t i = 0; i < variables.size(); ++i) {
    const SizeVariable& variable = variables[i];
    if (variable.is_dimension() && !is_solved[i]) {
      return origins_[i]->Error(
          "no call gives the size '", variable.name,
          "': it must be a parameter's dimension, alone or as in 2*n + 1");
    }
    if (variable.parameter >= std::ssize(parameters))
      return origins_[i]->Error("there is no parameter ", variable.parameter);
  }
  return absl::OkStatus();
}

absl::Status SizeScope::Close(const Json& entry,
                              absl::Span<const SymbolicPort> parameters) {
  RETURN_IF_ERROR(CheckOrigins(parameters));
  takes_new_names_ = false;
  takes_sizes_from_data_ = HasStages(entry);
  ASSIGN_OR_RETURN(const auto conditions, ItemsAt(entry, "conditions"));
  for (const Json& json : conditions) RETURN_IF_ERROR(ReadCondition(json));
  has_checks_ = !space_->conditions().empty();
  return absl::OkStatus();
}

absl::Status SizeScope::ReadCondition(const Json& json) {
  StoredCondition condition{.what = std::string(kUsualWhat)};
  if (json.is_object()) {
    RETURN_IF_ERROR(Require(json, "holds").status());
    RETURN_IF_ERROR(ReadFields(json, condition));
  } else {
    RETURN_IF_ERROR(FromJson(json, condition.holds));
  }
  ASSIGN_OR_RETURN(const Size holds, ParseSize(json, condition.holds));
  if (!infers_conditions_) {
    space_->AddCondition({holds, condition.what, condition.selects_case});
    return absl::OkStatus();
  }
  if (holds.least() < 0 || holds.most() > 1) {
    return json.Error("'", condition.holds,
                      "' is not a comparison such as n % 2 == 0");
  }
  if (holds == 0) return json.Error("'", condition.holds, "' never holds");
  space_->Assume(Claim::FromValue(holds), condition.what,
                 condition.selects_case);
  return absl::OkStatus();
}

std::shared_ptr<SizeSpace> SizeScope::Finish() {
  space_->Seal();
  return is_free() ? space_ : nullptr;
}

absl::StatusOr<Size> SizeScope::Parse(const Json& json, std::string_view text) {
  using enum SizeSpace::UnknownNames;
  if (int64_t number = 0; absl::SimpleAtoi(text, &number)) return number;
  const absl::StatusOr<Size> size = space_->Parse(
      absl::StripAsciiWhitespace(text), takes_new_names_ ? kDeclare : kRefuse);
  origins_.resize(space_->variables().size(), &json);
  if (size.ok() || takes_new_names_) return size;
  std::vector<std::string> names;
  for (const SizeVariable& variable : space_->variables())
    names.push_back(variable.name);
  return InvalidArgument(size.status().message(), Suggest(text, names));
}

absl::StatusOr<Size> SizeScope::ParseSize(const Json& json,
                                          std::string_view text) {
  return json.Locate(Parse(json, text));
}

absl::StatusOr<LaidOutShape> SizeScope::ParseShape(const Json& json,
                                                   std::string_view text) {
  const auto parse_size = [&](std::string_view size) {
    return Parse(json, size);
  };
  ASSIGN_OR_RETURN(LaidOutShape shape,
                   json.Locate(sequence::ParseShape(text, parse_size)));
  if (takes_sizes_from_data_ || !shape.depends_on_data()) return shape;
  return json.Error(
      "only a script's results can have '?'; give the size a name");
}

absl::Status SizeScope::Read(const Json& json, Size& size) {
  if (json.is_string() || json.is_object()) {
    std::string text;
    RETURN_IF_ERROR(FromJson(json, text));
    ASSIGN_OR_RETURN(size, ParseSize(json, text));
    return absl::OkStatus();
  }
  int64_t number = 0;
  RETURN_IF_ERROR(FromJson(json, number));
  size = number;
  return absl::OkStatus();
}

absl::Status SizeScope::Read(const Json& json, LaidOutShape& shape) {
  std::string text;
  RETURN_IF_ERROR(FromJson(json, text));
  ASSIGN_OR_RETURN(shape, ParseShape(json, text));
  return absl::OkStatus();
}

absl::Status SizeScope::Read(const Json& json, SymbolicShape& shape) {
  LaidOutShape parsed;
  RETURN_IF_ERROR(Read(json, parsed));
  ASSIGN_OR_RETURN(shape, json.Locate(parsed.WithoutLayout()));
  return absl::OkStatus();
}

StoredSizes StoredSizesOf(const EntryDef& entry) {
  if (entry.sizes == nullptr) return {};
  std::vector<Size> used;
  const auto add = [&](Size size) {
    if (!size.is_fixed()) used.push_back(size);
  };
  ForEachSize(entry.signature, add);
  ForEachSize(entry.allocations, add);
  ForEachSize(entry.thunks, add);
  return StoredSizes::Of(*entry.sizes, used);
}

void WriteSizes(const EntryDef& entry, Json& json) {
  if (entry.sizes == nullptr) return;
  const StoredSizes stored = StoredSizesOf(entry);
  Json sizes{Json::Kind::kList}, conditions{Json::Kind::kList};
  for (const SizeVariable& variable : stored.variables)
    sizes.items.push_back(FieldsToJson(variable, {"name"}));
  for (const SizeDefinition& definition : stored.definitions)
    sizes.items.push_back(FieldsToJson(definition));
  for (const StoredCondition& condition : stored.conditions)
    conditions.items.push_back(FieldsToJson(condition, {"what"}));
  json.Set("sizes", std::move(sizes));
  if (!conditions.items.empty()) json.Set("conditions", std::move(conditions));
  json.Set("infer_conditions", ToJson(false));
}

}  // namespace thunkrt::sequence
