#ifndef THUNKRT_SERIALIZATION_WRITER_H_
#define THUNKRT_SERIALIZATION_WRITER_H_

#include <string>

#include "absl/status/statusor.h"
#include "program/program_def.h"

// Writes .thunk files. Equal programs give equal bytes. Whether a program makes
// sense is for the loader to say, or for VerifyProgram beforehand.

namespace thunkrt {

absl::StatusOr<std::string> SerializeProgram(const ProgramDef& program);

// All or nothing, as FileWriter is. Constants go from where they lie to the
// file, with no copy in between.
absl::Status WriteProgram(const ProgramDef& program, const std::string& path);

}  // namespace thunkrt

#endif  // THUNKRT_SERIALIZATION_WRITER_H_
