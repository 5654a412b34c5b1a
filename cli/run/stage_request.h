#ifndef THUNKRT_CLI_RUN_STAGE_REQUEST_H_
#define THUNKRT_CLI_RUN_STAGE_REQUEST_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "cli/options.h"
#include "cli/run/request.h"

namespace thunkrt::cli {

// With --stage, runs the request until that stage first starts, and gives the
// request for just that call of it. Otherwise it gives the request back.
absl::StatusOr<Request> NarrowToStage(Request request, const Options& options);

// Refuses `what`, which needs one graph of thunks, if the request has several.
absl::Status ExpectOneStage(const Request& request, std::string_view what);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_RUN_STAGE_REQUEST_H_
