#include <optional>

#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/report/describe.h"
#include "cli/run/caller.h"
#include "cli/run/expectation.h"
#include "cli/run/request.h"
#include "cli/terminal.h"
#include "tensor_io/tensor_file.h"

namespace thunkrt::cli {

Outcome Replay(const Options& options) {
  ASSIGN_OR_RETURN(const Model model, OpenModel(options));
  ASSIGN_OR_RETURN(const Request request, MakeRequest(model, options));
  ASSIGN_OR_RETURN(Caller caller, MakeCaller(model, request, options));
  const Signature& signature = caller.executable().signature();
  for (int64_t i = 0; i < options.repeat; ++i) {
    RETURN_IF_ERROR(caller.Run({.shuffle_seed = options.shuffle_seed}));
  }
  ASSIGN_OR_RETURN(const std::vector<NamedTensor> results,
                   NameResults(signature, caller.results()));
  if (!options.output.empty()) {
    RETURN_IF_ERROR(WriteTensorFile(options.output, {results}));
  }
  if (!options.check.expect.empty()) {
    ASSIGN_OR_RETURN(const Expectation expectation,
                     ReadExpectation(signature, options.check, model.limits));
    return CheckResults(results, expectation) ? kDone : kResultsDiffer;
  }
  if (options.output.empty()) {
    for (const auto& [name, tensor] : results) {
      Print(absl::StrCat(name, " ", DescribeTensor(tensor), "\n"));
    }
  }
  return kDone;
}

}  // namespace thunkrt::cli
