#ifndef THUNKRT_COMPILER_SEQUENCE_JSON_H_
#define THUNKRT_COMPILER_SEQUENCE_JSON_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/status.h"

namespace thunkrt::sequence {

// A JSON value that knows where it stood, and keeps its numbers as text so that
// no digit is lost before their type is known.
struct Json {
  enum class Kind : uint8_t { kNull, kBool, kNumber, kString, kList, kObject };

  Kind kind = Kind::kNull;
  std::string text;         // Of anything but a list or object.
  std::vector<Json> items;  // Of a list or object.
  std::string key;          // If it is a member of an object.
  int32_t line = 0;
  int32_t column = 0;

  bool is_string() const { return kind == Kind::kString; }
  bool is_list() const { return kind == Kind::kList; }
  bool is_object() const { return kind == Kind::kObject; }

  const Json* Find(std::string_view member) const;
  void Set(std::string_view member, Json value);

  // Both begin the message with "LINE:COLUMN: ".
  absl::Status Locate(const absl::Status& status) const;
  template <typename... Parts>
  absl::Status Error(const Parts&... parts) const {
    return Locate(InvalidArgument(parts...));
  }
  template <typename T>
  absl::StatusOr<T> Locate(absl::StatusOr<T> result) const {
    if (result.ok()) return result;
    return Locate(result.status());
  }
};

// Allows comments and refuses repeated keys. Errors begin with "LINE:COLUMN: ".
absl::StatusOr<Json> ParseJson(std::string_view text, int64_t max_depth);

// Keeps on one line what fits there. Every string must pass IsUtf8.
std::string PrintJson(const Json& json);

bool IsUtf8(std::string_view text);

}  // namespace thunkrt::sequence

#endif  // THUNKRT_COMPILER_SEQUENCE_JSON_H_
