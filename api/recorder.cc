#include "api/recorder.h"

#include <unistd.h>

#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/catch_exceptions.h"
#include "base/status.h"
#include "serialization/recording.h"

namespace thunkrt::api {
namespace {

// Keeps a file's name within what file systems allow.
constexpr size_t kMaxEntryNameInPath = 100;

absl::StatusOr<std::vector<Tensor>> Snapshot(
    const std::vector<Port>& ports, absl::Span<const void* const> buffers) {
  return CatchExceptions([&]() -> absl::StatusOr<std::vector<Tensor>> {
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < ports.size(); ++i) {
      ASSIGN_OR_RETURN(tensors.emplace_back(),
                       Tensor::CopyOf(ports[i].shape, buffers[i]));
    }
    return tensors;
  });
}

}  // namespace

absl::StatusOr<std::shared_ptr<RecordingTrigger>>
RecordingTrigger::FromEnvironment() {
  // A privileged host must not write where its invoker says.
  const char* folder = secure_getenv("THUNKRT_RECORD");
  if (folder == nullptr || *folder == '\0') return nullptr;
  const char* number = secure_getenv("THUNKRT_RECORD_CALL");
  int64_t call = 1;
  if (number != nullptr && (!absl::SimpleAtoi(number, &call) || call < 1)) {
    return InvalidArgument("THUNKRT_RECORD_CALL must be a number from 1, not '",
                           number, "'");
  }
  return std::make_shared<RecordingTrigger>(folder, call);
}

RecordingTrigger::RecordingTrigger(std::string folder, int64_t call)
    : folder_(std::move(folder)), calls_left_(call) {}

std::optional<std::string> RecordingTrigger::NextCall(std::string_view entry) {
  if (--calls_left_ != 0) return std::nullopt;
  static std::atomic<int> recordings = 0;
  std::string name(entry.substr(0, kMaxEntryNameInPath));
  for (char& letter : name) {
    if (!absl::ascii_isalnum(letter)) letter = '_';
  }
  // In a container, every run of a host has the same process id.
  while (true) {
    std::string path = absl::StrCat(folder_, "/", name, "-", getpid(), "-",
                                    ++recordings, ".thunk");
    if (access(path.c_str(), F_OK) != 0) return path;
  }
}

RecordedRun RunAndRecord(Context& context,
                         absl::Span<const void* const> parameters,
                         absl::Span<void* const> results,
                         const RunOptions& options, const Program& program,
                         const std::string& path) {
  const Signature& signature = context.executable().signature();
  auto inputs = Snapshot(signature.parameters, parameters);
  RecordedRun outcome{.run = context.Run(parameters, results, options)};
  outcome.recording = CatchExceptions([&] {
    RecordedCall call{.entry = signature.name,
                      .num_threads = context.executable().num_threads()};
    ASSIGN_OR_RETURN(call.inputs, std::move(inputs));
    if (outcome.run.ok()) {
      ASSIGN_OR_RETURN(call.results, Snapshot(signature.results, results));
    }
    return program.WithConstants([&](const ProgramDef& def, std::string_view) {
      return WriteRecording(def, call, path);
    });
  });
  return outcome;
}

}  // namespace thunkrt::api
