#include "cli/run/model.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "cli/flag_values.h"
#include "cli/terminal.h"
#include "serialization/header.h"
#include "serialization/writer.h"

namespace thunkrt::cli {
namespace {

bool FileStartsWith(const std::string& path, std::string_view prefix) {
  // Looking into a pipe would use up what it holds.
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(prefix.size(), '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start == prefix;
}

// False for what is thunks already, whose sizes --dims binds.
bool IsCompiledWithDims(const std::string& path) {
  return !IsThunkFile(path) && !absl::EndsWithIgnoreCase(path, ".json") &&
         !FileStartsWith(path, "{");
}

absl::StatusOr<Model> Open(const Options& options) {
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

std::set<std::string> FreeNames(const Model& model) {
  std::set<std::string> names;
  for (const EntryDef& entry : model.program.outline().entries) {
    for (const SizeVariable& variable : FreeSizesOf(entry))
      names.insert(variable.name);
  }
  return names;
}

// Gives each of `models` the sizes that it has. The others, and ranges, are an
// error unless a model was compiled with them.
absl::Status ShareDims(const std::vector<std::string>& flags,
                       absl::Span<Model* const> models, bool were_compiled) {
  ASSIGN_OR_RETURN(const auto sets, ParseSizeRanges(flags));
  for (const auto& set : sets) {
    for (const auto& [name, range] : set) {
      const bool is_one_value = range.least == range.most;
      std::set<std::string> all;
      for (Model* model : models) {
        std::set<std::string> names = FreeNames(*model);
        if (is_one_value && names.contains(name) &&
            !model->dims.emplace(name, range.least).second) {
          return InvalidArgument("--dims gives ", name, " twice, but ",
                                 model->path, " is compiled already");
        }
        all.merge(names);
      }
      if (were_compiled || (is_one_value && all.contains(name))) continue;
      if (all.contains(name)) {
        return InvalidArgument(
            "--dims gives ", name, " a range, but ", models[0]->path,
            " is compiled already and takes one value; bench has --sweep");
      }
      return InvalidArgument("--dims: there is no free dimension called ", name,
                             " in ", models[0]->path, "; it has ",
                             all.empty() ? "none" : absl::StrJoin(all, ", "));
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool IsThunkFile(const std::string& path) {
  // One whose line break was rewritten is for the loader to explain.
  return path.ends_with(".thunk") ||
         FileStartsWith(path, absl::StripTrailingAsciiWhitespace(kThunkMagic));
}

Options OptionsForOneOfTwo(Options options, const std::string& path,
                           const std::string& other) {
  options.models = {path};
  if (IsThunkFile(path) && !IsThunkFile(other))
    options.compile = {.dims = options.compile.dims};
  return options;
}

absl::StatusOr<std::vector<Model>> OpenModels(std::vector<Options> each) {
  const std::vector<std::string> dims = each[0].compile.dims;
  std::vector<Model> models;
  models.reserve(each.size());
  std::vector<Model*> to_bind;
  for (Options& options : each) {
    const bool binds = !IsCompiledWithDims(options.models[0]);
    if (binds) options.compile.dims.clear();
    ASSIGN_OR_RETURN(Model model, Open(options));
    models.push_back(std::move(model));
    if (binds) to_bind.push_back(&models.back());
  }
  RETURN_IF_ERROR(ShareDims(dims, to_bind, to_bind.size() < models.size()));
  return models;
}

absl::StatusOr<Model> OpenModel(const Options& options) {
  ASSIGN_OR_RETURN(std::vector<Model> models, OpenModels({options}));
  return std::move(models[0]);
}

absl::StatusOr<std::shared_ptr<const PreparedEntry>> PrepareEntry(
    const Model& model, int entry, std::shared_ptr<Runtime> runtime,
    const Options& options) {
  const Progress progress("preparing");
  return model.program.PrepareEntry(
      std::move(runtime), entry,
      {.scheduling =
           options.sequential ? Scheduling::kInOrder : options.scheduling,
       .backend = options.backend});
}

}  // namespace thunkrt::cli
