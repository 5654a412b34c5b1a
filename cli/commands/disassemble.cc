#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/run/model.h"
#include "cli/terminal.h"
#include "compiler/sequence/sequence.h"

namespace thunkrt::cli {

Outcome Disassemble(const Options& options) {
  ASSIGN_OR_RETURN(const Model model, OpenModel(options));
  if (!model.dims.empty()) {
    return InvalidArgument("the JSON keeps free sizes as they are, so --dims ",
                           "cannot apply; inspect and extract take it");
  }
  if (model.program.recorded_call() != nullptr) {
    PrintNote("the JSON holds the program, but not the recorded call");
  }
  if (options.output.empty()) {
    ASSIGN_OR_RETURN(const std::string json,
                     PrintSequence(model.program.def()));
    Print(json);
  } else {
    RETURN_IF_ERROR(WriteSequence(model.program.def(), options.output));
  }
  return kDone;
}

}  // namespace thunkrt::cli
