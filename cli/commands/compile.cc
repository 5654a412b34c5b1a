#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/flag_values.h"
#include "cli/run/model.h"
#include "cli/run/outline.h"
#include "cli/terminal.h"
#include "program/verify.h"
#include "serialization/writer.h"

namespace thunkrt::cli {

namespace {

absl::Status CheckKept(const ProgramDef& program,
                       const std::vector<std::string>& names) {
  std::set<std::string_view> missing(names.begin(), names.end());
  for (const EntryDef& entry : program.entries) {
    for (const std::string& name : ValueNamesOf(entry)) missing.erase(name);
  }
  if (missing.empty()) return absl::OkStatus();
  return InvalidArgument("--keep: the model computes no value called '",
                         *missing.begin(),
                         "'; inspect -O0 --values lists them all");
}

}  // namespace

Outcome Compile(const Options& options) {
  ASSIGN_OR_RETURN(const ProgramDef program, CompileModels(options));
  RETURN_IF_ERROR(CheckKept(program, options.compile.keep));
  const Progress progress("writing");
  // A file that would not load must not replace one that does.
  ASSIGN_OR_RETURN(const Limits limits, ParseLimits(options));
  RETURN_IF_ERROR(VerifyProgram(program, limits));
  RETURN_IF_ERROR(WriteProgram(program, options.output));
  if (program.timing_only) PrintNote(kTimingOnlyNote);
  return kDone;
}

}  // namespace thunkrt::cli
