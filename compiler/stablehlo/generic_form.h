#ifndef THUNKRT_COMPILER_STABLEHLO_GENERIC_FORM_H_
#define THUNKRT_COMPILER_STABLEHLO_GENERIC_FORM_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/limits.h"
#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"
#include "compiler/stablehlo/locations.h"

// MLIR's generic form, in which every operation has the same grammar:
//
//   %0:2 = "name"(%a, %b#1) <{key = value}> ({regions}) {key = value}
//       : (types) -> (types) loc(...)
//
// Views point into the text.

namespace thunkrt::stablehlo {

// %name#index, with the type that its user gives it.
struct Use {
  std::string_view name;
  int64_t index = 0;
  hlo::Type type;
};

// %name:count, which stands for so many results.
struct ResultGroup {
  std::string_view name;
  int64_t count = 1;
};

struct Argument {
  std::string_view name;
  hlo::Type type;
  std::string_view location;
};

struct Op;

// No region of StableHLO has more than one block.
struct Region {
  std::vector<Argument> arguments;
  std::vector<Op> ops;
};

struct Op {
  std::string_view name;
  int64_t line = 0;
  std::vector<ResultGroup> results;
  std::vector<hlo::Type> result_types;
  std::vector<Use> operands;
  std::vector<hlo::Attribute> attributes;  // Its properties too.
  std::vector<Region> regions;
  std::string_view location;

  // The value as written; empty if there is none.
  std::string_view Find(std::string_view attribute) const;
};

// What dense_resource<name> stands for: a string of hex digits.
using Resources = absl::flat_hash_map<std::string_view, std::string_view>;

struct GenericForm {
  Op module;
  Locations locations;
  Resources resources;
  hlo::Refusals refusals;  // Of types.
};

// Checks the grammar and the limits, but neither names nor meanings.
absl::StatusOr<GenericForm> ParseGenericForm(const hlo::Source& source,
                                             const Limits& limits);

}  // namespace thunkrt::stablehlo

#endif  // THUNKRT_COMPILER_STABLEHLO_GENERIC_FORM_H_
