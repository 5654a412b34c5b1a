#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/flag_values.h"
#include "cli/run/model.h"
#include "cli/terminal.h"
#include "serialization/verify.h"
#include "serialization/writer.h"

namespace thunkrt::cli {

Outcome Compile(const Options& options) {
  ASSIGN_OR_RETURN(const ProgramDef program, CompileModels(options));
  const Progress progress("writing");
  // A file that would not load must not replace one that does.
  ASSIGN_OR_RETURN(const Limits limits, ParseLimits(options));
  RETURN_IF_ERROR(VerifyProgram(program, limits));
  RETURN_IF_ERROR(WriteProgram(program, options.output));
  if (program.timing_only) PrintNote(kTimingOnlyNote);
  return kDone;
}

}  // namespace thunkrt::cli
