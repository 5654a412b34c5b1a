#include "backends/highway/gemm/quad_depthwise.h"

#include <algorithm>

#include "backends/highway/gemm/sliding_depthwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/gemm/quad_depthwise.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backends/highway/gemm/byte_formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3

using D = VnniQuads::D;
using V = VnniQuads::V;
using Bytes = VnniQuads::UnsignedBytes;
constexpr int kLanes = VnniQuads::kLanes;

// Gathers the quads of one column of pixels.
class Lines {
 public:
  HWY_INLINE explicit Lines(const DepthwiseLine& line)
      : channels_(hn::BitCast(
            Bytes(), hn::Mul(hn::Iota(D(), 0), hn::Set(D(), 0x01010101)))) {
    constexpr uint64_t kFirstBytes = 0x1111'1111'1111'1111;
    for (int64_t y = 0; y < kQuadWindow; ++y) {
      const int64_t index = y - line.first_line;
      const bool inside = index >= 0 && index < line.lines;
      offsets_[y] = inside ? index * line.input_line_stride : 0;
      masks_[y] = inside ? kFirstBytes << y : 0;
    }
  }

  HWY_INLINE hn::Vec<Bytes> Quads(const uint8_t* input) const {
    const auto load = [&](int y) HWY_ATTR {
      return hn::LoadDup128(Bytes(), input + offsets_[y]).raw;
    };
    __m512i quads =
        _mm512_maskz_shuffle_epi8(masks_[0], load(0), channels_.raw);
    quads = _mm512_mask_shuffle_epi8(quads, masks_[1], load(1), channels_.raw);
    return {_mm512_mask_shuffle_epi8(quads, masks_[2], load(2), channels_.raw)};
  }

 private:
  hn::Vec<Bytes> channels_;  // Each byte's.
  int64_t offsets_[kQuadWindow];
  __mmask64 masks_[kQuadWindow];
};

// `pixel` counts from the line's first.
template <int kStride, int kPixels>
HWY_INLINE void SumPixels(const DepthwiseLine& line, const Lines& lines,
                          int64_t pixel) {
  constexpr int kColumns = (kPixels - 1) * kStride + kQuadWindow;
  const int64_t first =
      (line.first_pixel + pixel) * kStride - line.window.padding_low;
  const bool pads_left = first < 0;
  const bool pads_right = first + kColumns > line.input_pixels;
  const int64_t stride = line.input_pixel_stride;
  const int64_t channels = line.channels;
  const uint8_t* const inputs =
      As<uint8_t>(line.input) + std::max<int64_t>(first, 0) * stride;
  const auto* const weights = reinterpret_cast<const int32_t*>(line.weights);
  int32_t* const out = reinterpret_cast<int32_t*>(line.sums) + pixel * channels;
  for (int64_t next = 0; next < channels; next += kLanes) {
    // A last vector that is not whole overlaps the one before.
    const int64_t channel = std::min(next, channels - kLanes);
    V taps[kQuadWindow], sums[kPixels];
    HWY_UNROLL(3)
    for (int t = 0; t < kQuadWindow; ++t)
      taps[t] = hn::LoadU(D(), weights + t * channels + channel);
    HWY_UNROLL(7)
    for (V& sum : sums) sum = hn::Zero(D());
    const uint8_t* input = inputs + channel;
    HWY_UNROLL(15)
    for (int c = 0; c < kColumns; ++c) {
      if ((c == 0 && pads_left) || (c == kColumns - 1 && pads_right)) continue;
      const auto quads = lines.Quads(input);
      KeepInRegister(input += stride);
      HWY_UNROLL(7)
      for (int p = 0; p < kPixels; ++p) {
        const int tap = c - p * kStride;
        if (tap < 0 || tap >= kQuadWindow) continue;
        VnniQuads::AddQuads(quads, hn::BitCast(VnniQuads::Bytes(), taps[tap]),
                            sums[p]);
      }
    }
    HWY_UNROLL(7)
    for (int p = 0; p < kPixels; ++p)
      hn::StoreU(sums[p], D(), out + p * channels + channel);
  }
}

template <int kStride>
HWY_FLATTEN void SumLine(const DepthwiseLine& line) {
  if (line.lines <= 0) {
    std::fill_n(line.sums, line.pixels * line.sums_stride, std::byte{});
    return;
  }
  const Lines lines(line);
  int64_t pixel = 0;
  for (; pixel + kSlidingPixels <= line.pixels; pixel += kSlidingPixels)
    SumPixels<kStride, kSlidingPixels>(line, lines, pixel);
  for (; pixel + 3 <= line.pixels; pixel += 3)
    SumPixels<kStride, 3>(line, lines, pixel);
  for (; pixel < line.pixels; ++pixel)
    SumPixels<kStride, 1>(line, lines, pixel);
}

DepthwiseKernel SelectQuadsForTarget(int64_t stride) {
  if (!HasVnni()) return nullptr;
  return stride == 1 ? SumLine<1> : SumLine<2>;
}

#else

DepthwiseKernel SelectQuadsForTarget(int64_t) { return nullptr; }

#endif

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(SelectQuadsForTarget);

DepthwiseKernel SelectQuadDepthwiseKernel(int64_t stride) {
  return HWY_DYNAMIC_DISPATCH(SelectQuadsForTarget)(stride);
}

}  // namespace thunkrt::gemm
#endif
