#ifndef THUNKRT_COMPILER_SEQUENCE_VALUES_H_
#define THUNKRT_COMPILER_SEQUENCE_VALUES_H_

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/sequence/json.h"
#include "compiler/sequence/literals.h"
#include "serialization/fields.h"

// Plain values to and from JSON. Every error gives the place.

namespace thunkrt::sequence {

// Refuses anything but an object whose keys are all among `keys`.
absl::Status ExpectObject(const Json& json,
                          absl::Span<const std::string_view> keys);
absl::StatusOr<const Json*> Require(const Json& object, std::string_view key);
absl::StatusOr<absl::Span<const Json>> ItemsOf(const Json& list);
// None if the key is absent.
absl::StatusOr<absl::Span<const Json>> ItemsAt(
    const Json& object, std::string_view key,
    Json::Kind kind = Json::Kind::kList);
// The number below `count` whose name is the string `json`.
absl::StatusOr<int> ReadChoice(const Json& json, int count,
                               std::string_view (*name_of)(int));

absl::Status FromJson(const Json& json, bool& value);
absl::Status FromJson(const Json& json, int32_t& value);
absl::Status FromJson(const Json& json, int64_t& value);
// Bytes that are not UTF-8 are {"hex": "..."}.
absl::Status FromJson(const Json& json, std::string& value);
// SizeScope reads the shapes that may have formulas.
absl::Status FromJson(const Json& json, Shape& value);
absl::Status FromJson(const Json& json, WindowDimension& value);
absl::Status FromJson(const Json& json, Statement& value);

template <typename Enum>
  requires std::is_enum_v<Enum>
absl::Status FromJson(const Json& json, Enum& value) {
  const auto name_of = [](int i) -> std::string_view {
    return EnumName(static_cast<Enum>(i));
  };
  ASSIGN_OR_RETURN(const int number,
                   ReadChoice(json, EnumSize<Enum>(), name_of));
  value = static_cast<Enum>(number);
  return absl::OkStatus();
}

template <typename T>
absl::Status FromJson(const Json& json, std::optional<T>& value) {
  return FromJson(json, value.emplace());
}

template <typename T>
absl::Status FromJson(const Json& json, std::vector<T>& values) {
  ASSIGN_OR_RETURN(const absl::Span<const Json> items, ItemsOf(json));
  values.clear();
  for (const Json& item : items) {
    RETURN_IF_ERROR(FromJson(item, values.emplace_back()));
  }
  return absl::OkStatus();
}

// Leaves `value` alone if the key is absent.
template <typename T>
absl::Status ReadKey(const Json& object, std::string_view key, T& value) {
  const Json* member = object.Find(key);
  return member == nullptr ? absl::OkStatus() : FromJson(*member, value);
}

template <typename T>
absl::StatusOr<T> ReadRequired(const Json& object, std::string_view key) {
  ASSIGN_OR_RETURN(const Json* member, Require(object, key));
  T value{};
  RETURN_IF_ERROR(FromJson(*member, value));
  return value;
}

// The key for a field of a kind of thunk. Every thunk has "values" of its own.
constexpr std::string_view KeyOfField(std::string_view name) {
  return name == "values" ? "elements" : name;
}

// Reads an object whose keys are among the struct's fields.
template <typename Struct>
absl::Status ReadFields(const Json& json, Struct& value) {
  std::vector<std::string_view> keys;
  ForEachField<Struct>([&](const char* name, auto) { keys.push_back(name); });
  absl::Status status = ExpectObject(json, keys);
  ForEachField<Struct>([&](const char* name, auto member) {
    status.Update(ReadKey(json, name, value.*member));
  });
  return status;
}

inline Json ToJson(Json value) { return value; }

Json ToJson(bool value);
Json ToJson(int32_t value);
Json ToJson(int64_t value);
Json ToJson(std::string_view value);
Json ToJson(const char*) = delete;  // It would become a bool.
// A number, or else the formula's text.
Json ToJson(Size value);
Json ToJson(const SymbolicShape& value);
Json ToJson(const WindowDimension& value);
Json ToJson(const Statement& value);

template <typename Enum>
  requires std::is_enum_v<Enum>
Json ToJson(Enum value) {
  return ToJson(EnumName(value));
}

template <typename T>
Json ToJson(const std::vector<T>& values) {
  Json list{Json::Kind::kList};
  for (const T& value : values) list.items.push_back(ToJson(value));
  return list;
}

// {"key": value, ...}, from keys and values in turn.
inline Json Object() { return {Json::Kind::kObject}; }
template <typename T, typename... More>
Json Object(std::string_view key, T value, More... more) {
  Json object = Object(std::move(more)...);
  object.items.insert(object.items.begin(), ToJson(std::move(value)))->key =
      key;
  return object;
}

// The fields that are not at their defaults, and those to write `always`.
template <typename Struct>
Json FieldsToJson(const Struct& value,
                  std::initializer_list<std::string_view> always = {}) {
  Json object = Object();
  ForEachField<Struct>([&](std::string_view name, auto member) {
    if (value.*member != DefaultOf<Struct>().*member ||
        std::ranges::count(always, name) > 0) {
      object.Set(name, ToJson(value.*member));
    }
  });
  return object;
}

}  // namespace thunkrt::sequence

#endif  // THUNKRT_COMPILER_SEQUENCE_VALUES_H_
