#ifndef THUNKRT_SERIALIZATION_ENCODER_H_
#define THUNKRT_SERIALIZATION_ENCODER_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "program/program_def.h"
#include "serialization/recording.h"

namespace thunkrt {

struct EncodedProgram {
  std::string flatbuffer;  // Padded to kAlignment.
  // The file's data: views of the tensors, and of the padding between them.
  std::vector<std::string_view> data;
  uint32_t oldest_reader = 1;  // See Header.
};

// Builds program.fbs's `File`. `call` may be null.
absl::StatusOr<EncodedProgram> EncodeProgram(const ProgramDef& program,
                                             const RecordedCall* call);

}  // namespace thunkrt

#endif  // THUNKRT_SERIALIZATION_ENCODER_H_
