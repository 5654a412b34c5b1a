#ifndef THUNKRT_SERIALIZATION_DECODER_H_
#define THUNKRT_SERIALIZATION_DECODER_H_

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "base/limits.h"
#include "program/program_def.h"
#include "serialization/recording.h"

namespace thunkrt {

struct DecodedProgram {
  ProgramDef program;
  std::optional<RecordedCall> call;
};

// Reads program.fbs's `File` from any bytes, in time and memory linear in their
// number. `flatbuffer` is aligned to 8 and cannot change meanwhile. Enums and
// tensors are checked, and tensors point into `data`; the rest is for
// VerifyProgram.
absl::StatusOr<DecodedProgram> DecodeProgram(std::string_view flatbuffer,
                                             const FileBytes& data,
                                             const Limits& limits);

}  // namespace thunkrt

#endif  // THUNKRT_SERIALIZATION_DECODER_H_
