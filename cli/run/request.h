#ifndef THUNKRT_CLI_RUN_REQUEST_H_
#define THUNKRT_CLI_RUN_REQUEST_H_

#include <vector>

#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "cli/options.h"
#include "cli/run/caller.h"
#include "cli/run/model.h"

namespace thunkrt::cli {

// A model's entry point, and what to call it with.
struct Request {
  Model model;
  int entry = 0;
  std::vector<Tensor> inputs;  // One for each parameter, in its host layout.
  int threads = 0;             // 0 means all.
  bool is_recorded = false;    // Whether this is the call that the file holds.
};

// Opens options.models[0]. Takes the inputs from --input, else from a
// recording, and the rest from --seed; `usual_seed` serves if there is none of
// these. Without --entry, the entry point is the one that the inputs fit.
absl::StatusOr<Request> OpenRequest(const Options& options,
                                    std::optional<uint64_t> usual_seed = {});

// Prepares the request on a runtime of its own.
absl::StatusOr<Caller> MakeCaller(const Request& request,
                                  const Options& options);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_RUN_REQUEST_H_
