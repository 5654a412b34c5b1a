#ifndef THUNKRT_COMPILER_SEQUENCE_THUNK_READER_H_
#define THUNKRT_COMPILER_SEQUENCE_THUNK_READER_H_

#include "absl/status/statusor.h"
#include "compiler/sequence/buffers.h"
#include "compiler/sequence/json.h"
#include "program/program_def.h"

namespace thunkrt::sequence {

// Reads a list of thunks, checking each so that errors can give its place.
absl::StatusOr<SequenceDef> ReadThunks(const Json& list, BufferTable& buffers);

}  // namespace thunkrt::sequence

#endif  // THUNKRT_COMPILER_SEQUENCE_THUNK_READER_H_
