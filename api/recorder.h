#ifndef THUNKRT_API_RECORDER_H_
#define THUNKRT_API_RECORDER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "api/call_arrays.h"
#include "runtime/execute/context.h"
#include "runtime/load/program.h"

namespace thunkrt::api {

// Picks the call of one executable that THUNKRT_RECORD and THUNKRT_RECORD_CALL
// ask for. Thread-safe.
class RecordingTrigger {
 public:
  // Null if they ask for none.
  static absl::StatusOr<std::shared_ptr<RecordingTrigger>> FromEnvironment();

  RecordingTrigger(std::string folder, int64_t call);

  // Counts a call. If it is the one, returns a path that no other has had.
  std::optional<std::string> NextCall(std::string_view entry);

 private:
  const std::string folder_;
  std::atomic<int64_t> calls_left_;
};

struct RecordedRun {
  absl::Status run;
  absl::Status recording;
};

// Runs, and writes the call to `path` whether it succeeds or not. The buffers
// must have their ports' sizes.
RecordedRun RunAndRecord(Context& context, std::string_view entry,
                         absl::Span<const void* const> parameters,
                         absl::Span<void* const> results,
                         const RunOptions& options, const Program& program,
                         const std::string& path);
// The same for a call that `arrays` has started.
RecordedRun CallAndRecord(ScriptRunner& runner, CallArrays& arrays,
                          const RunOptions& options, const Program& program,
                          const std::string& path);

}  // namespace thunkrt::api

#endif  // THUNKRT_API_RECORDER_H_
