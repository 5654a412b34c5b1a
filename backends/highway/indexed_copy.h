#ifndef THUNKRT_BACKENDS_HIGHWAY_INDEXED_COPY_H_
#define THUNKRT_BACKENDS_HIGHWAY_INDEXED_COPY_H_

#include <cstddef>
#include <cstdint>

// Copies between scattered and consecutive runs of bytes. Scattered run i
// starts at element offsets[i], and nothing is checked.

namespace thunkrt {

struct Runs {
  const int64_t* offsets = nullptr;
  int64_t count = 0;
  int64_t element_bytes = 0;
  int64_t run_bytes = 0;
};

void GatherRuns(const Runs& runs, const std::byte* scattered,
                std::byte* consecutive);

// Later runs overwrite earlier ones. Those at negative offsets are skipped.
void ScatterRuns(const Runs& runs, const std::byte* consecutive,
                 std::byte* scattered);

// Sets `count` elements of `bytes` each to `value`.
void FillElements(const std::byte* value, int64_t bytes, int64_t count,
                  std::byte* elements);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_INDEXED_COPY_H_
