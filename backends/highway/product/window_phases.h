#ifndef THUNKRT_BACKENDS_HIGHWAY_PRODUCT_WINDOW_PHASES_H_
#define THUNKRT_BACKENDS_HIGHWAY_PRODUCT_WINDOW_PHASES_H_

#include <cstdint>
#include <vector>

#include "program/window.h"

namespace thunkrt {

// Evenly spaced outputs along one dimension, and the evenly spaced taps of the
// window that meet elements of the input there rather than the holes that base
// dilation makes. Output j and tap i of the phase read the input at
// first_input + j * input_per_output + i * input_per_tap, or its padding.
struct WindowPhase {
  int64_t first_output = 0;
  int64_t output_step = 1;
  int64_t outputs = 0;
  int64_t first_tap = 0;
  int64_t tap_step = 1;
  int64_t taps = 0;
  int64_t first_input = 0;
  int64_t input_per_output = 0;
  int64_t input_per_tap = 0;

  int64_t last_input() const {
    return first_input + (outputs - 1) * input_per_output +
           (taps - 1) * input_per_tap;
  }
};

// 1 without base dilation. `outputs` is positive.
int64_t CountPhases(const WindowDimension& window, int64_t outputs);
std::vector<WindowPhase> SplitIntoPhases(const WindowDimension& window,
                                         int64_t outputs);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_PRODUCT_WINDOW_PHASES_H_
