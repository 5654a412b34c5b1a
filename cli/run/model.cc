#include "cli/run/model.h"

#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include "base/status.h"
#include "cli/flag_values.h"
#include "cli/terminal.h"
#include "serialization/writer.h"

namespace thunkrt::cli {

bool IsThunkFile(const std::string& path) {
  constexpr std::string_view kMagic = "\x89THUNK";
  if (path.ends_with(".thunk")) return true;
  // Looking into a pipe would use up what it holds.
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(kMagic.size(), '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start == kMagic;
}

Options OptionsForOneOfTwo(Options options, const std::string& path,
                           const std::string& other) {
  options.models = {path};
  if (IsThunkFile(path) && !IsThunkFile(other)) options.compile = {};
  return options;
}

absl::StatusOr<Model> OpenModel(const Options& options) {
  const std::string& path = options.models.front();
  LoadOptions load{.map = options.map_file,
                   .check_weights = !options.no_check_weights};
  ASSIGN_OR_RETURN(load.limits, ParseLimits(options));
  Clock::time_point start = Clock::now();
  if (IsThunkFile(path)) {
    if (options.compile != CompileFlags()) {
      return InvalidArgument(path, " is compiled already, so flags such as ",
                             "--weights and -O0 cannot apply to it");
    }
    const Progress progress("loading");
    ASSIGN_OR_RETURN(Program program, Program::Load(path, load));
    return Model{path, std::move(program), load.limits, std::nullopt,
                 MillisecondsSince(start)};
  }
  ASSIGN_OR_RETURN(const ProgramDef compiled, CompileModels(options));
  ASSIGN_OR_RETURN(const std::string bytes, SerializeProgram(compiled));
  const double compile_ms = MillisecondsSince(start);
  start = Clock::now();
  ASSIGN_OR_RETURN(Program program, Program::FromBytes(bytes, load));
  return Model{path, std::move(program), load.limits, compile_ms,
               MillisecondsSince(start)};
}

absl::StatusOr<std::shared_ptr<const Executable>> PrepareEntry(
    const Model& model, int entry, std::shared_ptr<Runtime> runtime,
    const Options& options) {
  const Progress progress("preparing");
  return model.program.Prepare(
      std::move(runtime), entry,
      {.scheduling =
           options.sequential ? Scheduling::kInOrder : options.scheduling,
       .backend = options.backend});
}

}  // namespace thunkrt::cli
