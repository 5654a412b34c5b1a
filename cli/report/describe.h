#ifndef THUNKRT_CLI_REPORT_DESCRIBE_H_
#define THUNKRT_CLI_REPORT_DESCRIBE_H_

#include <string>
#include <string_view>

#include "cli/report/format.h"
#include "cli/run/call.h"
#include "program/thunk_def.h"
#include "runtime/load/executable.h"

// Programs as the records that `inspect --json` prints: see docs/cli.md.

namespace thunkrt::cli {

// All but the entry points.
Json DescribeProgram(const Model& model);

// `executable` is the prepared entry point, or null if it has free sizes or
// cannot be prepared.
Json DescribeEntry(const EntryDef& entry, const Executable* executable);
// The same for its entry at a call's sizes.
Json DescribeCall(const Call& call, const Executable* executable);

// What a prepared thunk runs on: "onednn", "highway" or "generated" (our
// kernels), "host" (a custom call) or "runtime" (no kernel at all).
std::string_view BackendOf(const Thunk& thunk);

// "#3 fusion 'add.7' (jit(f)/add at model.py:12)"
std::string DescribeThunk(const Thunk& thunk);

// "f32[2,3] [[1, 2, 3], [4, 5, 6]]", with the middle of long lists left out.
std::string DescribeTensor(const Tensor& tensor);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_REPORT_DESCRIBE_H_
