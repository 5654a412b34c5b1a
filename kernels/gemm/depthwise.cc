#include "kernels/gemm/depthwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/depthwise.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Neighbouring pixels that use the same taps share each load of a weight.
constexpr int kPixelsTogether = 3;

// Goes on from `channel` for as long as kVectors vectors fit.
template <class D, int kPixels, int kVectors>
HWY_INLINE void SumChannels(const DepthwiseLine& line, const TapRange& taps,
                            float* out, int64_t& channel) {
  const D d;
  constexpr int kLanes = hn::MaxLanes(d);
  constexpr int kCount = kPixels * kVectors;
  const int64_t pixel_stride = line.window.stride * line.input_pixel_stride;
  const int64_t tap_stride =
      line.window.window_dilation * line.input_pixel_stride;
  const int64_t first_input =
      taps.first_input * line.input_pixel_stride + taps.begin * tap_stride;
  const int64_t first_weight = taps.begin * line.weights_tap_stride;
  for (; channel + kVectors * kLanes <= line.channels;
       channel += kVectors * kLanes) {
    hn::Vec<D> sums[kCount];
    HWY_UNROLL(12)
    for (int i = 0; i < kCount; ++i) sums[i] = hn::Zero(d);
    const float* input_line = line.input + first_input + channel;
    const float* weights_line = line.weights + first_weight + channel;
    for (int64_t lines = line.lines; lines > 0; --lines) {
      const float* input = input_line;
      const float* weights = weights_line;
      for (int64_t left = taps.end - taps.begin; left > 0; --left) {
        HWY_UNROLL(12)
        for (int i = 0; i < kCount; ++i) {
          const int lane = i / kPixels * kLanes;
          sums[i] = hn::MulAdd(
              hn::LoadU(d, input + i % kPixels * pixel_stride + lane),
              hn::LoadU(d, weights + lane), sums[i]);
        }
        input += tap_stride;
        weights += line.weights_tap_stride;
      }
      input_line += line.input_line_stride;
      weights_line += line.weights_line_stride;
    }
    HWY_UNROLL(12)
    for (int i = 0; i < kCount; ++i) {
      hn::StoreU(
          sums[i], d,
          out + i % kPixels * line.channels + channel + i / kPixels * kLanes);
    }
  }
}

template <int kPixels>
HWY_NOINLINE void SumPixels(const DepthwiseLine& line, const TapRange& taps,
                            float* out) {
  using D = hn::ScalableTag<float>;
  int64_t channel = 0;
  SumChannels<D, kPixels, 4>(line, taps, out, channel);
  if (channel == line.channels) return;
  SumChannels<D, kPixels, 2>(line, taps, out, channel);
  SumChannels<hn::CappedTag<float, 8>, kPixels, 1>(line, taps, out, channel);
  SumChannels<hn::CappedTag<float, 4>, kPixels, 1>(line, taps, out, channel);
  SumChannels<hn::CappedTag<float, 1>, kPixels, 1>(line, taps, out, channel);
}

void SumLine(const DepthwiseLine& line) {
  const WindowDimension& window = line.window;
  const int64_t reach = (kPixelsTogether - 1) * window.stride +
                        (window.size - 1) * window.window_dilation;
  for (int64_t done = 0; done < line.pixels;) {
    const TapRange taps =
        TapsInside(window, line.input_pixels, line.first_pixel + done);
    float* out = line.sums + done * line.channels;
    if (done + kPixelsTogether <= line.pixels && taps.begin == 0 &&
        taps.first_input + reach < line.input_pixels) {
      SumPixels<kPixelsTogether>(line, taps, out);
      done += kPixelsTogether;
    } else {
      SumPixels<1>(line, taps, out);
      ++done;
    }
  }
}

DepthwiseKernel SelectForTarget() { return SumLine; }

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(SelectForTarget);

DepthwiseKernel SelectDepthwiseKernel() {
  return HWY_DYNAMIC_DISPATCH(SelectForTarget)();
}

}  // namespace thunkrt::gemm
#endif
