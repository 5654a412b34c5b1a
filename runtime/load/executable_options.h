#ifndef THUNKRT_RUNTIME_LOAD_EXECUTABLE_OPTIONS_H_
#define THUNKRT_RUNTIME_LOAD_EXECUTABLE_OPTIONS_H_

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/schedule/schedule.h"
#include "runtime/thunk_settings.h"

namespace thunkrt {

struct ExecutableOptions {
  // A cap on the runtime's thread budget; 0 means none.
  int num_threads = 0;
  Scheduling scheduling = Scheduling::kAuto;
  // Where these are unset, THUNKRT_BACKEND and THUNKRT_SPARSE decide.
  std::optional<Backend> backend;
  std::optional<SkipZeros> skip_zeros;
  // What to plan for. It must outlive the executable.
  const Target* target = &Target::Host();
};

// From the names that users give. An error lists them, and begins with `what`.
absl::StatusOr<Backend> ParseBackend(std::string_view what,
                                     std::string_view name);
absl::StatusOr<Scheduling> ParseScheduling(std::string_view what,
                                           std::string_view name);

// Completes the options from the environment.
absl::StatusOr<ThunkSettings> SettingsFor(const ExecutableOptions& options,
                                          Rounding rounding);

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_LOAD_EXECUTABLE_OPTIONS_H_
