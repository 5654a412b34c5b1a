#ifndef THUNKRT_TESTS_FUZZ_RUN_ENTRIES_H_
#define THUNKRT_TESTS_FUZZ_RUN_ENTRIES_H_

#include "absl/status/status.h"
#include "runtime/load/program.h"

namespace thunkrt::fuzz {

// Runs each entry twice on made-up inputs, at a few small sizes if it has free
// ones. It is a fault if the two runs differ, or write outside their buffers.
// An entry passes if any of its sizes ran.
absl::Status RunEntries(const Program& program);

}  // namespace thunkrt::fuzz

#endif  // THUNKRT_TESTS_FUZZ_RUN_ENTRIES_H_
