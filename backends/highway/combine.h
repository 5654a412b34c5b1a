#ifndef THUNKRT_BACKENDS_HIGHWAY_COMBINE_H_
#define THUNKRT_BACKENDS_HIGHWAY_COMBINE_H_

#include <cstddef>
#include <cstdint>

#include "backends/highway/indexed_copy.h"
#include "program/expression.h"

// Loops specialised for the commonest combiners: add, multiply, maximum and
// minimum.

namespace thunkrt {

// A fold of several rows may read this many bytes past its last element.
inline constexpr int64_t kFoldSlackBytes = 64;

// out[r * columns + c] is `initial` combined with every
// source[r * row_stride + taps[t] + c]. Taps ascend, and `out` is elsewhere.
struct Fold {
  const std::byte* source = nullptr;
  const int64_t* taps = nullptr;
  int64_t num_taps = 0;
  int64_t rows = 1;
  int64_t row_stride = 0;
  int64_t columns = 0;
  const std::byte* initial = nullptr;
  std::byte* out = nullptr;
};

// The running totals of each of `rows` consecutive rows.
struct Scan {
  const std::byte* source = nullptr;
  int64_t rows = 0;
  int64_t length = 0;
  bool reverse = false;
  std::byte* out = nullptr;
};

// Each is null where there is no specialised loop.
struct CombineKernels {
  void (*fold)(const Fold&) = nullptr;
  void (*scan)(const Scan&) = nullptr;
  // As ScatterRuns, but combines each element with what is there.
  void (*scatter)(const Runs& runs, const std::byte* consecutive,
                  std::byte* scattered) = nullptr;
};

// `combiner` is valid, and takes two elements and gives one, or has no kernels.
CombineKernels FindCombineKernels(const Expression& combiner);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_COMBINE_H_
