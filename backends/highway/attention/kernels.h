#ifndef THUNKRT_BACKENDS_HIGHWAY_ATTENTION_KERNELS_H_
#define THUNKRT_BACKENDS_HIGHWAY_ATTENTION_KERNELS_H_

#include <cstddef>
#include <cstdint>

namespace thunkrt::attention {

// What a row's weights were made with, and what they add up to.
struct RowTotal {
  float greatest;  // Score, but at least the lowest finite number.
  float sum;       // NaN if a score is NaN or infinity, and 0 if all are -inf.
};

// Rows of contiguous floats, `stride` bytes apart.
struct Rows {
  const std::byte* data;
  int64_t stride;
  int64_t count;
};

// Scoring takes up to so many keys at a time.
inline constexpr int64_t kKeysAtOnce = 16;

// Rows of scores are `scores_stride` floats apart, and aligned and padded to
// kAlignment. The padding may be overwritten.
struct Kernels {
  const char* target;
  // Replaces each x with exp(x - the greatest of its row).
  void (*softmax)(float* scores, int64_t scores_stride, int64_t rows,
                  int64_t columns, RowTotal* totals);
  // Starts to bring rows of `width` floats into cache.
  void (*fetch)(Rows rows, int64_t width);
  // These two also start to fetch the rows `ahead`, which are as wide. The
  // first writes each query times each key.
  void (*score)(Rows queries, Rows keys, int64_t depth, Rows ahead,
                float* scores, int64_t scores_stride);
  // Adds each of `rows` of weights times the values to a dense row of `sums`.
  void (*mix)(const float* weights, int64_t scores_stride, int64_t rows,
              Rows values, int64_t width, Rows ahead, float* sums);
};

Kernels SelectKernels();

}  // namespace thunkrt::attention

#endif  // THUNKRT_BACKENDS_HIGHWAY_ATTENTION_KERNELS_H_
