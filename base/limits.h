#ifndef THUNKRT_BASE_LIMITS_H_
#define THUNKRT_BASE_LIMITS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace thunkrt {

// Bounds on what a model or file may ask for. The defaults are far above what
// real models need, and low enough that a bad file is refused at once.
struct Limits {
  int64_t max_nesting = 64;  // Of loops, branches, calls and tuples.
  int64_t max_instructions = 2'000'000;  // After calls are inlined.
  int64_t max_thunks = 1'000'000;
  int64_t max_file_bytes = int64_t{256} << 30;  // Decompressed, too.
  int64_t max_context_bytes = int64_t{64} << 30;
  int64_t max_folding_work = int64_t{1} << 28;  // Element operations per fold.
};

// `name` is the field's, so that the user knows which to raise.
inline absl::Status CheckLimit(std::string_view name, int64_t value,
                               int64_t limit) {
  if (value <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(value, " is over the limit ", name, " of ", limit));
}

}  // namespace thunkrt

#endif  // THUNKRT_BASE_LIMITS_H_
