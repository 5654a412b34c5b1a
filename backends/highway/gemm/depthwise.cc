#include "backends/highway/gemm/depthwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/gemm/depthwise.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backends/highway/gemm/channel_readers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

// Neighbouring pixels that use the same taps share each load of a weight.
constexpr int kPixelsTogether = 3;

// Goes on from `channel` for as long as kVectors vectors fit.
template <class Reader, class D, int kPixels, int kVectors>
HWY_INLINE void SumChannels(const DepthwiseLine& line, const TapRange& taps,
                            float* out, int64_t& channel) {
  using T = typename Reader::Element;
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
    const T* input_line = As<T>(line.input) + first_input + channel;
    const float* weights_line = line.weights + first_weight + channel;
    for (int64_t lines = line.lines; lines > 0; --lines) {
      const T* input = input_line;
      const float* tap_weights = weights_line;
      for (int64_t left = taps.end - taps.begin; left > 0; --left) {
        const float* weights = tap_weights;
        HWY_UNROLL(1)
        for (int member = 0; member < Reader::kGroupSize; ++member) {
          // Or else the loads are kept for all members, and the sums spilled.
          if constexpr (Reader::kGroupSize > 1) KeepInRegister(input);
          HWY_UNROLL(12)
          for (int i = 0; i < kCount; ++i) {
            const int lane = i / kPixels * kLanes;
            sums[i] = hn::MulAdd(
                Reader::Read(d, input + i % kPixels * pixel_stride + lane,
                             member),
                hn::LoadU(d, weights + lane), sums[i]);
          }
          weights += line.weights_member_stride;
        }
        input += tap_stride;
        tap_weights += line.weights_tap_stride;
      }
      input_line += line.input_line_stride;
      weights_line += line.weights_line_stride;
    }
    HWY_UNROLL(12)
    for (int i = 0; i < kCount; ++i) {
      if constexpr (!hwy::IsFloat<T>()) {
        sums[i] = hn::BitCast(
            d, hn::ConvertInRangeTo(hn::RebindToSigned<D>(), sums[i]));
      }
      hn::StoreU(
          sums[i], d,
          out + i % kPixels * line.channels + channel + i / kPixels * kLanes);
    }
  }
}

template <class Reader, int kPixels>
HWY_NOINLINE void SumPixels(const DepthwiseLine& line, const TapRange& taps,
                            float* out) {
  using Eight = hn::CappedTag<float, kGroupedChannels>;
  using D = hwy::If<Reader::kGroupSize == 1, hn::ScalableTag<float>, Eight>;
  int64_t channel = 0;
  // A lone pixel needs more vectors to have enough independent sums.
  if constexpr (kPixels == 1)
    SumChannels<Reader, D, 1, 8>(line, taps, out, channel);
  SumChannels<Reader, D, kPixels, 4>(line, taps, out, channel);
  if (channel == line.channels) return;
  SumChannels<Reader, D, kPixels, 2>(line, taps, out, channel);
  SumChannels<Reader, Eight, kPixels, 1>(line, taps, out, channel);
  if constexpr (Reader::kGroupSize == 1) {
    SumChannels<Reader, hn::CappedTag<float, 4>, kPixels, 1>(line, taps, out,
                                                             channel);
    SumChannels<Reader, hn::CappedTag<float, 1>, kPixels, 1>(line, taps, out,
                                                             channel);
  }
}

template <class Reader>
void SumLine(const DepthwiseLine& line) {
  const WindowDimension& window = line.window;
  const int64_t reach = (kPixelsTogether - 1) * window.stride +
                        (window.size - 1) * window.window_dilation;
  for (int64_t done = 0; done < line.pixels;) {
    const TapRange taps =
        TapsInside(window, line.input_pixels, line.first_pixel + done);
    float* out = reinterpret_cast<float*>(line.sums) + done * line.channels;
    if (done + kPixelsTogether <= line.pixels && taps.begin == 0 &&
        taps.first_input + reach < line.input_pixels) {
      SumPixels<Reader, kPixelsTogether>(line, taps, out);
      done += kPixelsTogether;
    } else {
      SumPixels<Reader, 1>(line, taps, out);
      ++done;
    }
  }
}

DepthwiseKernel SelectForTarget(ElementType input, int64_t group_size) {
  if (group_size == 1) {
    if (input == ElementType::kU8) return SumLine<OwnChannel<uint8_t>>;
    if (input == ElementType::kS8) return SumLine<OwnChannel<int8_t>>;
  }
  if (input != ElementType::kF32) return nullptr;
#if HWY_MAX_BYTES >= 32
  if (group_size == 4) return SumLine<Groups<4>>;
  if (group_size == 8) return SumLine<Groups<8>>;
#endif
  return group_size == 1 ? SumLine<OwnChannel<float>> : nullptr;
}

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(SelectForTarget);

DepthwiseKernel SelectDepthwiseKernel(ElementType input, int64_t group_size) {
  return HWY_DYNAMIC_DISPATCH(SelectForTarget)(input, group_size);
}

}  // namespace thunkrt::gemm
#endif
