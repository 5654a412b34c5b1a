#ifndef THUNKRT_RUNTIME_LOAD_UNWRITTEN_RESULTS_H_
#define THUNKRT_RUNTIME_LOAD_UNWRITTEN_RESULTS_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "program/signature.h"
#include "runtime/thunk.h"

namespace thunkrt {

// The results that `thunks` are not certain to write in full before they read
// them and before the run ends. Each run zeroes these first, so that no file
// can show what the host's buffers held. An aliased result is never among them.
std::vector<int32_t> FindUnwrittenResults(
    const Signature& signature, absl::Span<const Allocation> allocations,
    const ThunkSequence& thunks);

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_LOAD_UNWRITTEN_RESULTS_H_
