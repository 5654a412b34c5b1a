#include "compiler/sequence/values.h"

#include <algorithm>
#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"

namespace thunkrt::sequence {
namespace {

using Kind = Json::Kind;

absl::Status ExpectKind(const Json& json, Kind kind) {
  if (json.kind == kind) return absl::OkStatus();
  const std::map<Kind, std::string_view> names = {
      {Kind::kNull, "null"},       {Kind::kBool, "true or false"},
      {Kind::kNumber, "a number"}, {Kind::kString, "a string"},
      {Kind::kList, "a list"},     {Kind::kObject, "an object"}};
  return json.Error(
      json.key.empty() ? "this" : absl::StrCat("\"", json.key, "\""),
      " must be ", names.at(kind), ", not ", names.at(json.kind));
}

template <typename Integer>
absl::Status ReadInteger(const Json& json, ElementType type, Integer& value) {
  RETURN_IF_ERROR(ExpectKind(json, Kind::kNumber));
  ASSIGN_OR_RETURN(const Scalar scalar,
                   json.Locate(ParseElement(type, json.text)));
  value = scalar.AsInt();
  return absl::OkStatus();
}

}  // namespace

absl::Status ExpectObject(const Json& json,
                          absl::Span<const std::string_view> keys) {
  RETURN_IF_ERROR(ExpectKind(json, Kind::kObject));
  for (const Json& member : json.items) {
    if (std::ranges::find(keys, member.key) != keys.end()) continue;
    const std::vector<std::string> known(keys.begin(), keys.end());
    return member.Error("unknown key \"", member.key, "\"",
                        Suggest(member.key, known));
  }
  return absl::OkStatus();
}

absl::StatusOr<const Json*> Require(const Json& object, std::string_view key) {
  RETURN_IF_ERROR(ExpectKind(object, Kind::kObject));
  if (const Json* member = object.Find(key)) return member;
  return object.Error("the key \"", key, "\" is missing");
}

absl::StatusOr<absl::Span<const Json>> ItemsOf(const Json& list) {
  RETURN_IF_ERROR(ExpectKind(list, Kind::kList));
  return list.items;
}

absl::StatusOr<absl::Span<const Json>> ItemsAt(const Json& object,
                                               std::string_view key,
                                               Kind kind) {
  const Json* member = object.Find(key);
  if (member == nullptr) return absl::Span<const Json>();
  RETURN_IF_ERROR(ExpectKind(*member, kind));
  return member->items;
}

absl::StatusOr<int> ReadChoice(const Json& json, int count,
                               std::string_view (*name_of)(int)) {
  RETURN_IF_ERROR(ExpectKind(json, Kind::kString));
  std::vector<std::string> names;
  for (int i = 0; i < count; ++i) {
    if (names.emplace_back(name_of(i)) == json.text) return i;
  }
  return json.Error("\"", json.key, "\" cannot be '", json.text, "'",
                    Suggest(json.text, names));
}

absl::Status FromJson(const Json& json, bool& value) {
  value = json.text == "true";
  return ExpectKind(json, Kind::kBool);
}

absl::Status FromJson(const Json& json, int32_t& value) {
  return ReadInteger(json, ElementType::kS32, value);
}

absl::Status FromJson(const Json& json, int64_t& value) {
  return ReadInteger(json, ElementType::kS64, value);
}

absl::Status FromJson(const Json& json, std::string& value) {
  if (json.is_object() && json.items.size() == 1 && json.Find("hex")) {
    const Json& hex = json.items.front();
    RETURN_IF_ERROR(ExpectKind(hex, Kind::kString));
    if (absl::HexStringToBytes(hex.text, &value)) return absl::OkStatus();
    return hex.Error("\"hex\" must be pairs of hexadecimal digits");
  }
  value = json.text;
  return ExpectKind(json, Kind::kString);
}

absl::Status FromJson(const Json& json, Shape& value) {
  RETURN_IF_ERROR(ExpectKind(json, Kind::kString));
  const auto parse_size = [&](std::string_view text) -> absl::StatusOr<Size> {
    if (int64_t number = 0; absl::SimpleAtoi(text, &number)) return number;
    return InvalidArgument("'", json.text, "' is not a shape such as ",
                           "f32[64,512]: a constant's sizes are numbers");
  };
  ASSIGN_OR_RETURN(const LaidOutShape parsed,
                   json.Locate(ParseShape(json.text, parse_size)));
  ASSIGN_OR_RETURN(const SymbolicShape shape,
                   json.Locate(parsed.WithoutLayout()));
  if (parsed.depends_on_data()) return json.Locate(parse_size("?").status());
  value = Fixed(shape);
  return absl::OkStatus();
}

absl::Status FromJson(const Json& json, WindowDimension& value) {
  return ReadFields(json, value);
}

absl::Status FromJson(const Json& json, Statement& value) {
  RETURN_IF_ERROR(Require(json, "kind").status());
  return ReadFields(json, value);
}

Json ToJson(bool value) { return {Kind::kBool, value ? "true" : "false"}; }

Json ToJson(int32_t value) { return ToJson(int64_t{value}); }

Json ToJson(int64_t value) { return {Kind::kNumber, absl::StrCat(value)}; }

Json ToJson(std::string_view value) {
  if (IsUtf8(value)) return {Kind::kString, std::string(value)};
  return Object("hex", absl::BytesToHexString(value));
}

Json ToJson(Size value) {
  return value.is_fixed() ? ToJson(value.fixed()) : ToJson(value.ToString());
}

Json ToJson(const SymbolicShape& value) { return ToJson(value.ToString()); }

Json ToJson(const WindowDimension& value) { return FieldsToJson(value); }

Json ToJson(const Statement& value) {
  const bool runs = value.kind == Statement::Kind::kRun;
  return runs ? FieldsToJson(value, {"kind", "stage"})
              : FieldsToJson(value, {"kind"});
}

}  // namespace thunkrt::sequence
