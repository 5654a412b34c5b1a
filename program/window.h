#ifndef THUNKRT_PROGRAM_WINDOW_H_
#define THUNKRT_PROGRAM_WINDOW_H_

#include <cstdint>
#include <vector>

#include "program/fields.h"

namespace thunkrt {

// One dimension of a sliding window. Padding may be negative.
struct WindowDimension {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t padding_low = 0;
  int64_t padding_high = 0;
  int64_t window_dilation = 1;
  int64_t base_dilation = 1;
  friend THUNKRT_FIELDS(WindowDimension, size, stride, padding_low,
                        padding_high, window_dilation, base_dilation);
  bool operator==(const WindowDimension&) const = default;
};
using Window = std::vector<WindowDimension>;

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_WINDOW_H_
