#ifndef THUNKRT_CLI_RUN_MODEL_H_
#define THUNKRT_CLI_RUN_MODEL_H_

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/options.h"
#include "cli/run/call_sizes.h"
#include "runtime/load/executable.h"
#include "runtime/load/program.h"

namespace thunkrt::cli {

using Clock = std::chrono::steady_clock;

inline double Microseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}
inline double MillisecondsSince(Clock::time_point start) {
  return Microseconds(Clock::now() - start) / 1e3;
}

// A program, from a .thunk file or compiled on the way.
struct Model {
  std::string path;
  Program program;
  Limits limits;
  std::optional<double> compile_ms;
  double open_ms = 0;
  NamedSizes dims;  // Those of --dims that are left to bind.
};

inline constexpr char kTimingOnlyNote[] =
    "some constants are made up, so this program is fit for timing only";

// False for what has to be compiled.
bool IsThunkFile(const std::string& path);

// The options for `path` when it is compared with `other`. The flags for
// compiling go to whichever has to be compiled.
Options OptionsForOneOfTwo(Options options, const std::string& path,
                           const std::string& other);

// Opens options.models[0]. With --dims a source is compiled, and a .thunk or a
// JSON sequence is bound later.
absl::StatusOr<Model> OpenModel(const Options& options);
// The same for programs to compare, each of which takes the --dims that it has.
absl::StatusOr<std::vector<Model>> OpenModels(std::vector<Options> each);

absl::StatusOr<std::shared_ptr<const PreparedEntry>> PrepareEntry(
    const Model& model, int entry, std::shared_ptr<Runtime> runtime,
    const Options& options);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_RUN_MODEL_H_
