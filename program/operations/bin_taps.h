#ifndef THUNKRT_PROGRAM_OPERATIONS_BIN_TAPS_H_
#define THUNKRT_PROGRAM_OPERATIONS_BIN_TAPS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <ranges>

#include "program/operations/detection.h"

// Which pixels each bin of a RoiPool reads. The axes are independent: a bin
// takes the sum, or the maximum, of each pixel under a tap of both axes, times
// the two taps' weights.

namespace thunkrt::op {

template <typename T>
struct Tap {
  int64_t pixel;
  T weight;
};

template <typename T>
struct BinTaps {
  Tap<T>* taps;
  int64_t count = 0;
  // Part of the bin, or all of it, stands for 0.
  bool has_zero = false;
};

template <typename T>
bool IsPoolable(const T* box, int64_t image, int64_t num_images) {
  return image >= 0 && image < num_images &&
         std::all_of(
             box, box + 4,
             [](T number) {
               return std::abs(number) <= RoiPool::kMaxCoordinate;
             });
}

// One axis of a poolable box.
template <typename T>
class BoxSide {
 public:
  // Samples that adapt are over half a pixel apart, and count up to a pixel
  // outside the image, or a little more when rounded. Each has two taps.
  static int64_t MaxTaps(const RoiPool& op, int64_t pixels) {
    return 2 * std::max(op.samples, 2 * pixels + 16);
  }

  BoxSide(const RoiPool& op, T start, T length, int64_t bins, int64_t pixels)
      : op_(op), start_(start), step_(length / bins), pixels_(pixels) {}

  // `taps` has room for MaxTaps.
  BinTaps<T> Find(int64_t bin, Tap<T>* taps) const {
    BinTaps<T> found{taps};
    if (op_.kind == RoiPool::Kind::kMaxOfPixels) {
      AddPixels(bin, found);
    } else if (pixels_ > 0) {
      AddSamples(bin, found);
    }
    found.has_zero |= found.count == 0;
    return found;
  }

 private:
  void AddPixels(int64_t bin, BinTaps<T>& found) const {
    const auto inside = [&](T offset) {
      return std::clamp<int64_t>(start_ + offset, 0, pixels_);
    };
    const int64_t end = inside(std::ceil((bin + 1) * step_));
    for (int64_t p = inside(std::floor(bin * step_)); p < end; ++p)
      found.taps[found.count++] = {p, 1};
  }

  void AddSamples(int64_t bin, BinTaps<T>& found) const {
    const bool adapts = op_.samples == 0;
    const int64_t samples =
        adapts ? static_cast<int64_t>(std::ceil(step_)) : op_.samples;
    const auto position = [&](int64_t i) {
      return start_ + bin * step_ + (i + T{0.5}) * step_ / samples;
    };
    int64_t first = 0;
    int64_t end = samples;
    if (adapts && samples > 0) {  // A huge bin's are mostly outside the image.
      const auto all = std::views::iota(int64_t{0}, samples);
      first = std::ranges::lower_bound(all, T{-1}, {}, position) - all.begin();
      end = std::min(samples, first + MaxTaps(op_, pixels_) / 2);
    }
    int64_t inside = 0;
    for (int64_t i = first; i < end; ++i) {
      if (const T at = position(i); at >= -1 && at <= pixels_) {
        AddSample(std::clamp<T>(at, 0, pixels_ - 1), samples, found);
        ++inside;
      }
    }
    found.has_zero = inside < samples;
  }

  void AddSample(T at, int64_t samples, BinTaps<T>& found) const {
    const int64_t low = std::min<int64_t>(at, pixels_ - 1);
    const T fraction = at - low;
    for (const Tap<T> tap : {Tap<T>{low, 1 - fraction},
                             {std::min(low + 1, pixels_ - 1), fraction}}) {
      if (op_.kind == RoiPool::Kind::kMaxOfSamples) {
        found.taps[found.count++] = tap;
      } else {
        Merge({tap.pixel, tap.weight / samples}, found);
      }
    }
  }

  // Neighbouring samples share pixels, which a sum need read only once.
  static void Merge(Tap<T> tap, BinTaps<T>& found) {
    for (int64_t i = std::max<int64_t>(found.count - 2, 0); i < found.count;
         ++i) {
      if (found.taps[i].pixel != tap.pixel) continue;
      found.taps[i].weight += tap.weight;
      return;
    }
    found.taps[found.count++] = tap;
  }

  const RoiPool& op_;
  T start_;
  T step_;
  int64_t pixels_;
};

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_BIN_TAPS_H_
