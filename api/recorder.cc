#include "api/recorder.h"

#include <unistd.h>

#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/catch_exceptions.h"
#include "base/status.h"
#include "serialization/recording.h"

namespace thunkrt::api {
namespace {

// Keeps a file's name within what file systems allow.
constexpr size_t kMaxEntryNameInPath = 100;

using Tensors = absl::StatusOr<std::vector<Tensor>>;

Tensors Snapshot(const std::vector<Port>& ports,
                 absl::Span<const void* const> buffers) {
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < ports.size(); ++i) {
    ASSIGN_OR_RETURN(tensors.emplace_back(),
                     Tensor::CopyOf(ports[i].shape, buffers[i]));
  }
  return tensors;
}

// One way to run an entry, and to read the tensors before and after.
struct Recordable {
  std::string_view entry;
  int num_threads = 0;
  absl::FunctionRef<Tensors()> inputs;
  absl::FunctionRef<absl::Status(const RunOptions&)> run;
  absl::FunctionRef<Tensors()> results;
};

RecordedRun Record(const Recordable& subject, RunOptions options,
                   const Program& program, const std::string& path) {
  if (!options.seed) options.seed = FreshSeed();
  Tensors inputs = CatchExceptions(subject.inputs);
  RecordedRun outcome{.run = subject.run(options)};
  outcome.recording = CatchExceptions([&] {
    RecordedCall call{.entry = std::string(subject.entry),
                      .num_threads = subject.num_threads,
                      .seed = *options.seed};
    ASSIGN_OR_RETURN(call.inputs, std::move(inputs));
    if (outcome.run.ok()) {
      ASSIGN_OR_RETURN(call.results, subject.results());
    }
    return program.WithConstants([&](const ProgramDef& def, std::string_view) {
      return WriteRecording(def, call, path);
    });
  });
  return outcome;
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

RecordedRun RunAndRecord(Context& context, std::string_view entry,
                         absl::Span<const void* const> parameters,
                         absl::Span<void* const> results,
                         const RunOptions& options, const Program& program,
                         const std::string& path) {
  const Signature& signature = context.executable().signature();
  return Record({entry, context.executable().num_threads(),
                 [&] { return Snapshot(signature.parameters, parameters); },
                 [&](const RunOptions& how) {
                   return context.Run(parameters, results, how);
                 },
                 [&] { return Snapshot(signature.results, results); }},
                options, program, path);
}

RecordedRun CallAndRecord(ScriptRunner& runner, CallArrays& arrays,
                          const RunOptions& options, const Program& program,
                          const std::string& path) {
  const EntryDef& entry = runner.entry().def();
  const auto inputs = [&]() -> Tensors {
    // A file whose inputs do not fit would not load.
    RETURN_IF_ERROR(SolveSizes(entry, arrays.arguments()).status());
    return arrays.CopyArguments(entry.signature);
  };
  return Record({entry.signature.name, runner.entry().num_threads(), inputs,
                 [&](const RunOptions& how) { return arrays.Run(runner, how); },
                 [&] { return Tensors(arrays.results()); }},
                options, program, path);
}

}  // namespace thunkrt::api
