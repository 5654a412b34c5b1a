#ifndef THUNKRT_CLI_DEBUG_DIVERGENCE_H_
#define THUNKRT_CLI_DEBUG_DIVERGENCE_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "cli/run/caller.h"
#include "cli/run/expectation.h"
#include "cli/run/tensor_arguments.h"

// Finds where a run first leaves a reference. Callers must be sequential.

namespace thunkrt::cli {

struct Divergence {
  int64_t compared = 0;  // Values and results that both sides have.
  int64_t differing = 0;
  std::string first;  // Its name, its thunk and how it differs.
};

// "First" is in the reference's order. A value in a loop is compared trip by
// trip.
absl::StatusOr<Divergence> CompareWithProgram(Caller& subject,
                                              const EntryDef& subject_def,
                                              Caller& reference,
                                              const EntryDef& reference_def,
                                              const Tolerances& tolerances);

// `reference` has values by their names, and results as outN. Of a value in a
// loop, the last is compared.
absl::StatusOr<Divergence> CompareWithTensors(Caller& subject,
                                              const TensorArguments& reference,
                                              const Tolerances& tolerances);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_DEBUG_DIVERGENCE_H_
