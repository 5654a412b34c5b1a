#ifndef THUNKRT_BACKENDS_HIGHWAY_DETECTION_KERNELS_H_
#define THUNKRT_BACKENDS_HIGHWAY_DETECTION_KERNELS_H_

#include <cstdint>

#include "program/operations/bin_taps.h"

namespace thunkrt {

// One row of a box's bins, in an image with its channels last.
template <typename T>
struct BinRow {
  const T* image;
  int64_t width;
  int64_t channels;
  op::BinTaps<T> vertical;
  const op::BinTaps<T>* horizontal;  // For each bin.
  int64_t bins;
  bool sums;  // Otherwise it takes maxima, in which NaN wins.
};

// Writes [bins, channels].
void PoolBins(const BinRow<float>& row, float* result);
void PoolBins(const BinRow<double>& row, double* result);

// The floats of scratch that TakeSeparateBoxes needs, to take `limit` boxes.
int64_t SeparateBoxesScratch(int64_t limit);

// Goes through the `count` boxes that `order` numbers, and moves to its start
// the first `limit` that op::SuppressOverlaps takes. Returns how many.
int64_t TakeSeparateBoxes(const float* boxes, int64_t* order, int64_t count,
                          int64_t limit, float overlap, float* scratch);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_DETECTION_KERNELS_H_
