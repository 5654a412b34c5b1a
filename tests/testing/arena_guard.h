#ifndef THUNKRT_TESTS_TESTING_ARENA_GUARD_H_
#define THUNKRT_TESTS_TESTING_ARENA_GUARD_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/execute/context.h"

namespace thunkrt::testing {

// Runs the context's thunks one at a time. Under AddressSanitizer, each may
// touch only its own operands and the scratch space that it asked for: the rest
// of the arena is poisoned. Replaces the observer and the seed of `options`.
absl::Status RunWithArenaGuard(Context& context,
                               absl::Span<const void* const> parameters,
                               absl::Span<void* const> results,
                               thunkrt::RunOptions options = {});

}  // namespace thunkrt::testing

#endif  // THUNKRT_TESTS_TESTING_ARENA_GUARD_H_
