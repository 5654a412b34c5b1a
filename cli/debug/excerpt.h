#ifndef THUNKRT_CLI_DEBUG_EXCERPT_H_
#define THUNKRT_CLI_DEBUG_EXCERPT_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/run/outline.h"
#include "program/program_def.h"

namespace thunkrt::cli {

// Neighbours in one sequence, by id, with whatever is nested in them.
struct ThunkRange {
  int32_t first = 0;
  int32_t last = 0;
};

// Reads "7", "7-12", a thunk's name, or the name of a value that it produces.
absl::StatusOr<ThunkRange> ParseThunkRange(std::string_view text,
                                           const Outline& outline);

// A range of thunks as a program of its own. The memory that they read becomes
// parameters and the memory that they write becomes results.
struct Excerpt {
  ProgramDef program;
  // Where each port's bytes lie in the original entry point.
  std::vector<Slice> parameters;
  std::vector<Slice> results;
};
// `entry` is fixed or bound.
Excerpt CutOut(const ProgramDef& program, const EntryDef& entry,
               ThunkRange range);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_DEBUG_EXCERPT_H_
