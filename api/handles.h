#ifndef THUNKRT_API_HANDLES_H_
#define THUNKRT_API_HANDLES_H_

#include <atomic>
#include <memory>
#include <vector>

#include "api/call_arrays.h"
#include "api/entry.h"
#include "api/recorder.h"
#include "runtime/execute/context.h"
#include "runtime/load/program.h"
#include "thunkrt/thunkrt.h"

// What the C interface's opaque types hold.

namespace thunkrt::api {

struct LoadedProgram {
  std::shared_ptr<const Runtime> runtime;
  Program program;
  std::vector<std::unique_ptr<Entry>> entries;
};

// The runtime of a handle, or for null, the one that the process shares.
absl::StatusOr<std::shared_ptr<Runtime>> RuntimeOf(
    const thunkrt_runtime* runtime);

}  // namespace thunkrt::api

struct thunkrt_runtime {
  std::shared_ptr<thunkrt::Runtime> runtime;
};

struct thunkrt_program {
  std::shared_ptr<const thunkrt::api::LoadedProgram> loaded;
};

struct thunkrt_executable {
  std::shared_ptr<const thunkrt::api::LoadedProgram> loaded;
  const thunkrt_entry* entry;
  std::shared_ptr<const thunkrt::PreparedEntry> prepared;
  // Null unless the environment asks for a recording.
  std::shared_ptr<thunkrt::api::RecordingTrigger> trigger;
};

struct thunkrt_arena {
  std::shared_ptr<thunkrt::Arena> arena;
};

struct thunkrt_context {
  thunkrt_executable source;
  std::unique_ptr<thunkrt::Context> context;
  std::vector<void*> addresses;  // Of parameters, then results.
  std::vector<thunkrt::Argument> arguments;
  // The entry at the context's sizes. Null if they are fixed.
  std::unique_ptr<thunkrt::api::Entry> bound;
  std::shared_ptr<thunkrt::Arena> arena;
  std::unique_ptr<thunkrt::ScriptRunner> runner;  // Null until the first call.
  thunkrt::api::CallArrays arrays;
  // The entry without its state, once the context keeps that.
  std::unique_ptr<thunkrt::api::Entry> stateless;
  std::atomic<bool> running = false;
};

struct thunkrt_kept_result {
  std::shared_ptr<const std::byte> elements;
};

struct thunkrt_canceller {
  std::atomic<bool> cancelled = false;
};

#endif  // THUNKRT_API_HANDLES_H_
