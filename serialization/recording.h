#ifndef THUNKRT_SERIALIZATION_RECORDING_H_
#define THUNKRT_SERIALIZATION_RECORDING_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/tensor.h"
#include "program/program_def.h"

// A recording is a .thunk file that also holds one call. It loads like any
// other, and Program::recorded_call() gives the call back.

namespace thunkrt {

// Each tensor has its port's shape and the bytes of the host's buffer, so its
// elements lie in the port's host layout.
struct RecordedCall {
  std::string entry;
  std::vector<Tensor> inputs;   // As they were before any was donated.
  std::vector<Tensor> results;  // None if the call failed.
  int32_t num_threads = 0;      // The same count gives the same bits.
  uint64_t seed = 0;            // Of its random numbers.
  friend THUNKRT_FIELDS(RecordedCall, entry, inputs, results, num_threads,
                        seed);
  bool operator==(const RecordedCall&) const = default;
};

// All or nothing, as WriteProgram is.
absl::Status WriteRecording(const ProgramDef& program, const RecordedCall& call,
                            const std::string& path);

}  // namespace thunkrt

#endif  // THUNKRT_SERIALIZATION_RECORDING_H_
