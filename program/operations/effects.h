#ifndef THUNKRT_PROGRAM_OPERATIONS_EFFECTS_H_
#define THUNKRT_PROGRAM_OPERATIONS_EFFECTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "program/operation.h"

namespace thunkrt::op {

// A function that the host registers under `target`.
struct CustomCall {
  static constexpr Traits kTraits = {.name = "custom-call", .tag = 20};
  std::string target;
  std::string config;            // Passed on untouched.
  bool has_side_effect = false;  // Such calls keep their order.
  std::vector<SymbolicShape> results;
  // Empty, or for each result the input whose elements it starts with, or -1.
  Dims starts_as;
  friend THUNKRT_FIELDS(CustomCall, target, config, has_side_effect, results,
                        starts_as);
  bool operator==(const CustomCall&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  absl::Status Evaluate(In in, Out out) const;
};

// (holds) or (holds, values) -> nothing. Fails the run with `message` unless
// every element of the pred array `holds` is true. `values` has its dimensions,
// and the one beside the first false replaces each "{}" in the message.
struct Assert {
  static constexpr Traits kTraits = {.name = "assert", .tag = 24, .since = 2};
  static constexpr bool has_side_effect = true;
  std::string message;
  friend THUNKRT_FIELDS(Assert, message);
  bool operator==(const Assert&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs inputs, Inputs results);
  absl::Status Evaluate(In in, Out out) const;

  absl::Status Failure(const std::optional<Scalar>& value) const;
};

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_EFFECTS_H_
