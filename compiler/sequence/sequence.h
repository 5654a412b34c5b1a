#ifndef THUNKRT_COMPILER_SEQUENCE_SEQUENCE_H_
#define THUNKRT_COMPILER_SEQUENCE_SEQUENCE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "program/program_def.h"

// Programs as JSON, to read and to write by hand: see docs/sequences.md.
// Writing a program and reading it back gives an equal program.

namespace thunkrt {

// The result has passed VerifyProgram. Errors give the file, place and cause.
absl::StatusOr<ProgramDef> ReadSequence(const std::string& path,
                                        const Limits& limits = {});

// The same for `text`. `path` names it in errors, and side files lie beside it.
absl::StatusOr<ProgramDef> ParseSequence(std::string_view text,
                                         const std::string& path,
                                         const Limits& limits = {});

// Large constants go to a side file, `path` with ".bin" added.
absl::Status WriteSequence(const ProgramDef& program, const std::string& path);

// The JSON alone, with every constant spelt out in it.
absl::StatusOr<std::string> PrintSequence(const ProgramDef& program);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_SEQUENCE_SEQUENCE_H_
