#include "backends/highway/gemm/winograd_kernels.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/gemm/winograd_kernels.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backends/highway/gemm/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int kLanes = hn::MaxLanes(D());

// factor * x + y
HWY_INLINE V Plus(float factor, V x, V y) {
  return hn::MulAdd(hn::Set(D(), factor), x, y);
}
HWY_INLINE V Times(float factor, V x) {
  return hn::Mul(hn::Set(D(), factor), x);
}

// The transforms along one dimension. The window is taken as a polynomial, and
// evaluated at the points. An input point has the coefficients of the
// polynomial whose roots are the other points, by whose value there the
// window's is divided.
template <int kSide>
struct Line;

// The points are 0, 1, -1 and infinity.
template <>
struct Line<2> {
  static HWY_INLINE void Inputs(const V* d, V* out) {
    out[0] = hn::Sub(d[0], d[2]);
    out[1] = hn::Add(d[2], d[1]);
    out[2] = hn::Sub(d[2], d[1]);
    out[3] = hn::Sub(d[3], d[1]);
  }
  static HWY_INLINE void Window(const V* g, V* out) {
    const V even = hn::Add(g[0], g[2]);
    out[0] = g[0];
    out[1] = Times(0.5F, hn::Add(even, g[1]));
    out[2] = Times(0.5F, hn::Sub(even, g[1]));
    out[3] = g[2];
  }
  static HWY_INLINE void Outputs(const V* m, V* out) {
    out[0] = hn::Add(m[0], hn::Add(m[1], m[2]));
    out[1] = hn::Add(m[3], hn::Sub(m[1], m[2]));
  }
};

// The points are 0, ±kA, ±kB and infinity. These two round far less than 1 and
// 2 do, and their powers are exact.
template <>
struct Line<4> {
  static constexpr float kA = 0.625F, kA2 = kA * kA;
  static constexpr float kB = 1.5F, kB2 = kB * kB;

  static HWY_INLINE void Inputs(const V* d, V* out) {
    const auto pair = [&](float point, float other, V* both) HWY_ATTR {
      const V even = Plus(-other, d[2], d[4]);
      const V odd = Plus(-other, d[1], d[3]);
      both[0] = Plus(point, odd, even);
      both[1] = hn::NegMulAdd(hn::Set(D(), point), odd, even);
    };
    out[0] = Plus(kA2 * kB2, d[0], Plus(-kA2 - kB2, d[2], d[4]));
    pair(kA, kB2, out + 1);
    pair(kB, kA2, out + 3);
    out[5] = Plus(kA2 * kB2, d[1], Plus(-kA2 - kB2, d[3], d[5]));
  }
  static HWY_INLINE void Window(const V* g, V* out) {
    const auto pair = [&](float point, float other, V* both) HWY_ATTR {
      const float square = point * point;
      const V even = Plus(square, g[2], g[0]);
      const V divisor = hn::Set(D(), 2 * square * (square - other));
      both[0] = hn::Div(Plus(point, g[1], even), divisor);
      both[1] = hn::Div(Plus(-point, g[1], even), divisor);
    };
    out[0] = hn::Div(g[0], hn::Set(D(), kA2 * kB2));
    pair(kA, kB2, out + 1);
    pair(kB, kA2, out + 3);
    out[5] = g[2];
  }
  static HWY_INLINE void Outputs(const V* m, V* out) {
    const V even_a = hn::Add(m[1], m[2]), odd_a = hn::Sub(m[1], m[2]);
    const V even_b = hn::Add(m[3], m[4]), odd_b = hn::Sub(m[3], m[4]);
    out[0] = hn::Add(hn::Add(m[0], even_b), even_a);
    out[1] = Plus(kA, odd_a, Times(kB, odd_b));
    out[2] = Plus(kA2, even_a, Times(kB2, even_b));
    out[3] = Plus(kA * kA2, odd_a, Plus(kB * kB2, odd_b, m[5]));
  }
};

// Transforms each line of a square, and then each column. Loads go line by
// line, and stores column by column.
template <int kFrom, int kTo, void (*kTransform)(const V*, V*), class Load,
          class Store>
HWY_INLINE void BothWays(const Load& load, const Store& store) {
  V between[kFrom][kTo];
  V from[kFrom], to[kTo];
  HWY_UNROLL(6)
  for (int y = 0; y < kFrom; ++y) {
    HWY_UNROLL(6)
    for (int x = 0; x < kFrom; ++x) from[x] = hn::LoadU(D(), load(y, x));
    kTransform(from, between[y]);
  }
  HWY_UNROLL(6)
  for (int x = 0; x < kTo; ++x) {
    HWY_UNROLL(6)
    for (int y = 0; y < kFrom; ++y) from[y] = between[y][x];
    kTransform(from, to);
    HWY_UNROLL(6)
    for (int y = 0; y < kTo; ++y)
      hn::StoreU(to[y], D(), reinterpret_cast<float*>(store(y, x)));
  }
}

// Steps through an array, where the compiler would keep a pointer to each
// place.
template <typename Byte>
HWY_INLINE Byte* Advance(Byte*& next, int64_t stride) {
  Byte* const place = next;
  KeepInRegister(next += stride);
  return place;
}

// Here and for the window, points are numbered column by column.
template <int kSide>
HWY_FLATTEN void TransformPatch(const std::byte* const* pixels,
                                int64_t channels, std::byte* points,
                                int64_t point_stride) {
  constexpr int kPatch = kSide + 2;
  for (int64_t next = 0; next < channels; next += kLanes) {
    // A last vector that is not whole overlaps the one before.
    const int64_t channel = std::min(next, channels - kLanes);
    std::byte* point = points + channel * sizeof(float);
    BothWays<kPatch, kPatch, Line<kSide>::Inputs>(
        [&](int y, int x)
            HWY_ATTR { return As<float>(pixels[y * kPatch + x]) + channel; },
        [&](int, int) HWY_ATTR { return Advance(point, point_stride); });
  }
}

template <int kSide>
void TransformWindow(const std::byte* taps, int64_t tap_stride,
                     std::byte* points, int64_t point_stride) {
  for (const int64_t offset : {0 * sizeof(V), sizeof(V)}) {
    const std::byte* tap = taps + offset;
    std::byte* point = points + offset;
    BothWays<3, kSide + 2, Line<kSide>::Window>(
        [&](int, int) HWY_ATTR { return As<float>(Advance(tap, tap_stride)); },
        [&](int, int) HWY_ATTR { return Advance(point, point_stride); });
  }
}

// So it sees the points transposed, and transposes the tile back.
template <int kSide>
HWY_FLATTEN void TransformTile(const std::byte* points, int64_t point_stride,
                               int64_t columns, std::byte* tile,
                               int64_t line_stride, int64_t pixel_stride) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    const std::byte* point = points + column * sizeof(float);
    std::byte* first = tile + column * sizeof(float);
    BothWays<kSide + 2, kSide, Line<kSide>::Outputs>(
        [&](int, int)
            HWY_ATTR { return As<float>(Advance(point, point_stride)); },
        [&](int x, int y)
            HWY_ATTR { return first + y * line_stride + x * pixel_stride; });
  }
}

HWY_FLATTEN void Measure(const std::byte* data, int64_t rows, int64_t stride,
                         int64_t columns, Magnitudes& magnitudes) {
  const hn::RebindToUnsigned<D> d;
  auto largest = hn::Zero(d), sum = largest, count = largest;
  const auto add = [&](auto bits) HWY_ATTR {
    const auto exponents = hn::ShiftRight<24>(hn::Add(bits, bits));
    largest = hn::Max(largest, exponents);
    sum = hn::Add(sum, exponents);
    count = hn::Add(count, hn::Min(exponents, hn::Set(d, 1)));
  };
  for (int64_t row = 0; row < rows; ++row) {
    const auto* bits = As<uint32_t>(data + row * stride);
    int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes) add(hn::LoadU(d, bits + i));
    if (i < columns) add(hn::LoadN(d, bits + i, columns - i));
  }
  magnitudes.largest =
      std::max<int64_t>(magnitudes.largest, hn::ReduceMax(d, largest));
  magnitudes.sum += hn::ReduceSum(d, sum);
  magnitudes.count += hn::ReduceSum(d, count);
}

WinogradKernels SelectWinogradForTarget(int side) {
  if (side == 2)
    return {TransformPatch<2>, TransformTile<2>, TransformWindow<2>, Measure};
  return {TransformPatch<4>, TransformTile<4>, TransformWindow<4>, Measure};
}

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(SelectWinogradForTarget);

WinogradKernels SelectWinogradKernels(int side) {
  return HWY_DYNAMIC_DISPATCH(SelectWinogradForTarget)(side);
}

}  // namespace thunkrt::gemm
#endif
