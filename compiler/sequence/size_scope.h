#ifndef THUNKRT_COMPILER_SEQUENCE_SIZE_SCOPE_H_
#define THUNKRT_COMPILER_SEQUENCE_SIZE_SCOPE_H_

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/sequence/values.h"
#include "program/program_def.h"
#include "program/sizes/stored_sizes.h"

namespace thunkrt::sequence {

// The names that one entry's sizes may use. Its "sizes" and its parameters'
// shapes bring new ones in; anywhere else an unknown name is a mistake.
class SizeScope {
 public:
  // Reads "sizes" and "infer_conditions", before the parameters.
  absl::Status Open(const Json& entry);
  // Reads "conditions", after them, and checks that a call gives every size.
  absl::Status Close(const Json& entry,
                     absl::Span<const SymbolicPort> parameters);

  bool is_free() const { return !space_->variables().empty() || has_checks_; }
  bool infers_conditions() const { return infers_conditions_; }
  // The conditions that are inferred from now on start with `place`.
  void set_place(std::string place) { space_->set_place(std::move(place)); }
  // What EntryDef::sizes holds.
  std::shared_ptr<SizeSpace> Finish();

  // `text` is a part of `json`, which errors point at.
  absl::StatusOr<Size> ParseSize(const Json& json, std::string_view text);
  absl::StatusOr<LaidOutShape> ParseShape(const Json& json,
                                          std::string_view text);

  // ParseSize, without the place in its error.
  absl::StatusOr<Size> Parse(const Json& json, std::string_view text);

  // FromJson and ReadKey, for values that may have sizes too.
  absl::Status Read(const Json& json, Size& size);
  absl::Status Read(const Json& json, Sizes& sizes) {
    return Read<Size>(json, sizes);
  }
  absl::Status Read(const Json& json, LaidOutShape& shape);
  absl::Status Read(const Json& json, SymbolicShape& shape);
  template <typename T>
  absl::Status Read(const Json& json, T& value) {
    return FromJson(json, value);
  }
  template <typename T>
  absl::Status Read(const Json& json, std::optional<T>& value) {
    return Read(json, value.emplace());
  }
  template <typename T>
  absl::Status Read(const Json& json, std::vector<T>& values) {
    ASSIGN_OR_RETURN(const absl::Span<const Json> items, ItemsOf(json));
    values.clear();
    for (const Json& item : items)
      RETURN_IF_ERROR(Read(item, values.emplace_back()));
    return absl::OkStatus();
  }
  template <typename T>
  absl::Status ReadKey(const Json& object, std::string_view key, T& value) {
    const Json* member = object.Find(key);
    return member == nullptr ? absl::OkStatus() : Read(*member, value);
  }

 private:
  absl::Status ReadDeclaration(const Json& json);
  absl::Status Declare(const Json& json, const SizeVariable& variable);
  absl::Status Define(const Json& json, const std::string& name,
                      std::string_view formula);
  absl::Status ExpectNew(const Json& json, const std::string& name) const;
  absl::Status CheckOrigins(absl::Span<const SymbolicPort> parameters) const;
  absl::Status ReadCondition(const Json& json);

  std::shared_ptr<SizeSpace> space_ = std::make_shared<SizeSpace>();
  bool takes_new_names_ = true;
  bool infers_conditions_ = true;
  bool has_checks_ = false;
  bool takes_sizes_from_data_ = false;
  std::vector<const Json*> origins_;  // Where each variable first stands.
};

// Whether an entry is a script of stages.
inline bool HasStages(const Json& entry) {
  return entry.Find("stages") != nullptr || entry.Find("script") != nullptr;
}

// Those of `entry` itself, without its special cases.
StoredSizes StoredSizesOf(const EntryDef& entry);

// Sets "sizes", "conditions" and "infer_conditions", if `entry` has any.
void WriteSizes(const EntryDef& entry, Json& json);

}  // namespace thunkrt::sequence

#endif  // THUNKRT_COMPILER_SEQUENCE_SIZE_SCOPE_H_
