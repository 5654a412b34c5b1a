#ifndef THUNKRT_CLI_RUN_REQUEST_H_
#define THUNKRT_CLI_RUN_REQUEST_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "cli/options.h"
#include "cli/run/model.h"

namespace thunkrt::cli {

// What a parameter is given. With neither, it is made up.
struct GivenInput {
  std::optional<Tensor> tensor;  // In its host layout.
  std::optional<Tensor> fill;    // One number, for a shape that is still free.
};

// A model's entry point, and what was given to call it with.
struct Request {
  Model model;
  int entry = 0;
  std::optional<int> stage;  // If it is for that stage of the entry alone.
  std::vector<GivenInput> inputs;  // One for each parameter.
  uint64_t seed = 0;               // For the inputs that are made up.
  uint64_t run_seed = 0;           // For random operators.
  int threads = 0;                 // 0 means all.
  bool is_recorded = false;  // Whether this is the call that the file holds.

  const EntryDef& whole() const {
    return model.program.outline().entries[entry];
  }
  const EntryDef& def() const {
    return stage ? whole().stages[*stage] : whole();
  }
};

// Takes the inputs from --input, else from a recording, and the rest from
// --seed; `usual_seed` serves if there is none of these. Without --entry, the
// entry point is the one that the inputs and --dims fit.
absl::StatusOr<Request> MakeRequest(Model opened, const Options& options,
                                    std::optional<uint64_t> usual_seed = {});
// For options.models[0].
absl::StatusOr<Request> OpenRequest(const Options& options);

absl::StatusOr<std::shared_ptr<const PreparedEntry>> Prepare(
    const Request& request, std::shared_ptr<Runtime> runtime,
    const Options& options);

// A small file can describe huge ports, whose buffers we would have to fill.
// Those with free sizes do not count.
absl::Status CheckPortBytes(const SymbolicSignature& signature,
                            const Limits& limits);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_RUN_REQUEST_H_
