#ifndef THUNKRT_PROGRAM_SIZES_STORED_SIZES_H_
#define THUNKRT_PROGRAM_SIZES_STORED_SIZES_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "program/fields.h"
#include "program/sizes/size_space.h"

namespace thunkrt {

// A name for a formula, which later ones may use.
struct SizeDefinition {
  std::string name;
  std::string formula;
  friend THUNKRT_FIELDS(SizeDefinition, name, formula);
  bool operator==(const SizeDefinition&) const = default;
};

struct StoredCondition {
  std::string holds;
  std::string what;
  bool selects_case = false;
  friend THUNKRT_FIELDS(StoredCondition, holds, what, selects_case);
  bool operator==(const StoredCondition&) const = default;
};

// A SizeSpace with its formulas as text, as files and JSON have it.
struct StoredSizes {
  std::vector<SizeVariable> variables;
  std::vector<SizeDefinition> definitions;
  std::vector<StoredCondition> conditions;
  friend THUNKRT_FIELDS(StoredSizes, variables, definitions, conditions);
  bool operator==(const StoredSizes&) const = default;

  // With the definitions that the conditions and the `used` sizes need.
  static StoredSizes Of(const SizeSpace& space, absl::Span<const Size> used);
  // The space is not sealed yet.
  absl::StatusOr<std::shared_ptr<SizeSpace>> Restore() const;
};

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_SIZES_STORED_SIZES_H_
