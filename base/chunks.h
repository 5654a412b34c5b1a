#ifndef THUNKRT_BASE_CHUNKS_H_
#define THUNKRT_BASE_CHUNKS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace thunkrt {

// Calls `body`, which must not throw, for each of `count` chunks of a megabyte
// or two of memory. Many chunks use up to `max_threads` short-lived threads,
// the caller's included; 0 means one for each CPU.
void ForEachChunk(int64_t count, int max_threads,
                  absl::FunctionRef<void(int64_t chunk)> body);

}  // namespace thunkrt

#endif  // THUNKRT_BASE_CHUNKS_H_
