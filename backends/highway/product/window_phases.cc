#include "backends/highway/product/window_phases.h"

#include <algorithm>
#include <numeric>

#include "base/shape.h"

namespace thunkrt {
namespace {

// After how many moves of `distance` a position is back on the same kind of
// place among the holes.
int64_t Period(const WindowDimension& window, int64_t distance) {
  return window.base_dilation / std::gcd(window.base_dilation, distance);
}

}  // namespace

int64_t CountPhases(const WindowDimension& window, int64_t outputs) {
  return std::min(Period(window, window.stride), outputs);
}

std::vector<WindowPhase> SplitIntoPhases(const WindowDimension& window,
                                         int64_t outputs) {
  const int64_t spacing = window.base_dilation;
  std::vector<WindowPhase> phases(CountPhases(window, outputs));
  for (int64_t first = 0; first < std::ssize(phases); ++first) {
    WindowPhase& phase = phases[first];
    phase.first_output = first;
    phase.output_step = Period(window, window.stride);
    phase.outputs = CeilDiv(outputs - first, phase.output_step);
    phase.tap_step = Period(window, window.window_dilation);
    phase.input_per_output = window.stride / std::gcd(spacing, window.stride);
    phase.input_per_tap =
        window.window_dilation / std::gcd(spacing, window.window_dilation);
    for (int64_t tap = 0; tap < std::min(window.size, phase.tap_step); ++tap) {
      const int64_t position = first * window.stride - window.padding_low +
                               tap * window.window_dilation;
      if (position % spacing != 0) continue;
      phase.first_tap = tap;
      phase.taps = CeilDiv(window.size - tap, phase.tap_step);
      phase.first_input = position / spacing;
      break;
    }
    // A step that is never taken may be too long to multiply by a stride.
    if (phase.outputs == 1) phase.output_step = phase.input_per_output = 0;
    if (phase.taps <= 1) phase.tap_step = phase.input_per_tap = 0;
  }
  return phases;
}

}  // namespace thunkrt
