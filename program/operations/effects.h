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
// If `formatted`, the message is instead a format, as Log's, of any number of
// whole arrays.
struct Assert {
  static constexpr Traits kTraits = {.name = "assert", .tag = 24, .since = 2};
  static constexpr bool has_side_effect = true;
  std::string message;
  bool formatted = false;
  friend THUNKRT_FIELDS(Assert, message, formatted);
  bool operator==(const Assert&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs inputs, Inputs results);
  absl::Status Evaluate(In in, Out out) const;

  absl::Status Failure(const std::optional<Scalar>& value) const;
};

// (values...) -> nothing. Sends a line to the host's log. `format` has a field
// for each value, as message_format.h describes.
struct Log {
  static constexpr Traits kTraits = {.name = "log", .tag = 28, .since = 2};
  static constexpr bool has_side_effect = true;
  std::string format;
  friend THUNKRT_FIELDS(Log, format);
  bool operator==(const Log&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  static void Evaluate(In, Out) {}  // There is no host to hear it.
};

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_EFFECTS_H_
