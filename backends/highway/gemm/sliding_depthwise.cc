#include "backends/highway/gemm/sliding_depthwise.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/gemm/sliding_depthwise.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backends/highway/gemm/channel_readers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int kLanes = hn::MaxLanes(D());

// kPixels neighbouring outputs, for one vector of channels at a time.
template <class Reader, int kTaps, int kStride, int kPixels>
class Pixels {
 public:
  // `pixel` counts from the line's first.
  static HWY_NOINLINE HWY_FLATTEN void Sum(const DepthwiseLine& line,
                                           int64_t pixel) {
    const int64_t first =
        (line.first_pixel + pixel) * kStride - line.window.padding_low;
    const int64_t begin = std::max<int64_t>(-first, 0);
    const int64_t end = line.input_pixels - first;
    const T* input =
        As<T>(line.input) + (first + begin) * line.input_pixel_stride;
    std::byte* out = line.sums + pixel * line.sums_stride;
    for (int64_t next = 0; next < line.channels; next += kLanes) {
      // A last vector that is not whole overlaps the one before.
      const int64_t channel = std::min(next, line.channels - kLanes);
      const T* inputs = input + channel;
      const float* weights =
          line.weights + channel * line.weights_channel_stride;
      Pixels pixels;
      for (int64_t lines = line.lines; lines > 0; --lines) {
        HWY_UNROLL(1)
        for (int member = 0; member < Reader::kGroupSize; ++member) {
          pixels.AddLine(line, inputs,
                         weights + member * line.weights_member_stride, member,
                         begin, end);
        }
        inputs += line.input_line_stride;
        weights += line.weights_line_stride;
      }
      pixels.Store(line, channel, out);
    }
  }

 private:
  using T = typename Reader::Element;
  static constexpr int kColumns = (kPixels - 1) * kStride + kTaps;

  HWY_INLINE Pixels() {
    HWY_UNROLL(7)
    for (V& sum : sums_) sum = hn::Zero(D());
  }

  // Only columns [begin, end) are inside the input, and `input` is the first.
  HWY_INLINE void AddLine(const DepthwiseLine& line, const T* input,
                          const float* weights, int member, int64_t begin,
                          int64_t end) {
    V taps[kTaps];
    HWY_UNROLL(7)
    for (int t = 0; t < kTaps; ++t)
      taps[t] = hn::LoadU(D(), weights + t * line.weights_tap_stride);
    const int64_t stride = line.input_pixel_stride;
    HWY_UNROLL(19)
    for (int c = 0; c < kColumns; ++c) {
      if (c < kTaps / 2 && c < begin) continue;
      if (c >= kColumns - kTaps / 2 && c >= end) break;
      const V value = Reader::Read(D(), input, member);
      KeepInRegister(input += stride);
      HWY_UNROLL(7)
      for (int p = 0; p < kPixels; ++p) {
        const int tap = c - p * kStride;
        if (tap >= 0 && tap < kTaps) MulAddInPlace(sums_[p], value, taps[tap]);
      }
    }
  }

  HWY_INLINE void Store(const DepthwiseLine& line, int64_t channel,
                        std::byte* out) {
    const auto each = [&](const auto& function) HWY_ATTR {
      HWY_UNROLL(7)
      for (V& sum : sums_) sum = function(sum);
    };
    if constexpr (hwy::IsFloat<T>()) {
      if (line.bias != nullptr) {
        const V bias = hn::LoadU(D(), As<float>(line.bias) + channel);
        each([&](V sum) HWY_ATTR { return hn::Add(sum, bias); });
      }
      if (line.lower_bound != nullptr) {
        const V bound = hn::Set(D(), *As<float>(line.lower_bound));
        each([&](V sum) HWY_ATTR { return AtLeast(sum, bound); });
      }
      if (line.upper_bound != nullptr) {
        const V bound = hn::Set(D(), *As<float>(line.upper_bound));
        each([&](V sum) HWY_ATTR { return AtMost(sum, bound); });
      }
    } else {
      each([](V sum) HWY_ATTR {
        return hn::BitCast(D(),
                           hn::ConvertInRangeTo(hn::RebindToSigned<D>(), sum));
      });
    }
    const int64_t stride = line.sums_stride;
    HWY_UNROLL(7)
    for (int p = 0; p < kPixels; ++p) {
      hn::StoreU(sums_[p], D(),
                 reinterpret_cast<float*>(out + p * stride) + channel);
    }
  }

  V sums_[kPixels];
};

template <class Reader, int kTaps, int kStride>
void SumLine(const DepthwiseLine& line) {
  int64_t pixel = 0;
  for (; pixel + kSlidingPixels <= line.pixels; pixel += kSlidingPixels)
    Pixels<Reader, kTaps, kStride, kSlidingPixels>::Sum(line, pixel);
  for (; pixel + 3 <= line.pixels; pixel += 3)
    Pixels<Reader, kTaps, kStride, 3>::Sum(line, pixel);
  for (; pixel < line.pixels; ++pixel)
    Pixels<Reader, kTaps, kStride, 1>::Sum(line, pixel);
}

template <class Reader, int kMostTaps>
DepthwiseKernel ForWindow(const WindowDimension& window) {
  if constexpr (kMostTaps < 3 || Reader::kGroupSize > kLanes) {
    return nullptr;
  } else if (window.size != kMostTaps) {
    return ForWindow<Reader, kMostTaps - 2>(window);
  } else {
    return window.stride == 1 ? SumLine<Reader, kMostTaps, 1>
                              : SumLine<Reader, kMostTaps, 2>;
  }
}

DepthwiseKernel ForInput(ElementType input, int64_t group_size,
                         const WindowDimension& window) {
  using enum ElementType;
  if (group_size == 1) {
    if (input == kF32) return ForWindow<OwnChannel<float>, 7>(window);
    if (input == kU8) return ForWindow<OwnChannel<uint8_t>, 5>(window);
    if (input == kS8) return ForWindow<OwnChannel<int8_t>, 5>(window);
  }
  if (input != kF32) return nullptr;
  if (group_size == 4) return ForWindow<Groups<4>, 3>(window);
  if (group_size == 8) return ForWindow<Groups<8>, 3>(window);
  return group_size == 16 ? ForWindow<Groups<16>, 3>(window) : nullptr;
}

SlidingKernel SelectSlidingForTarget(ElementType input, int64_t channels,
                                     int64_t group_size,
                                     const WindowDimension& window) {
  // The middle tap is then always inside the input.
  const bool is_centred =
      std::max(window.padding_low, window.padding_high) <= window.size / 2;
  if (!is_centred || window.stride > 2 || window.window_dilation != 1 ||
      channels < kLanes) {
    return {};
  }
  return {ForInput(input, group_size, window), kLanes};
}

#else

SlidingKernel SelectSlidingForTarget(ElementType, int64_t, int64_t,
                                     const WindowDimension&) {
  return {};
}

#endif

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(SelectSlidingForTarget);

SlidingKernel SelectSlidingKernel(ElementType input, int64_t channels,
                                  int64_t group_size,
                                  const WindowDimension& window) {
  return HWY_DYNAMIC_DISPATCH(SelectSlidingForTarget)(input, channels,
                                                      group_size, window);
}

}  // namespace thunkrt::gemm
#endif
