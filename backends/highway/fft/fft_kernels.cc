#include "backends/highway/fft/fft_kernels.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/fft/fft_kernels.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::fft::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A vector of complex numbers.
template <class D>
struct Complex {
  using R = hn::TFromD<D>;
  hn::Vec<D> real;
  hn::Vec<D> imag;

  static HWY_INLINE Complex Load(Split<R> from) {
    return {hn::LoadU(D(), from.real), hn::LoadU(D(), from.imag)};
  }
  static HWY_INLINE Complex Broadcast(Split<R> from) {
    return {hn::Set(D(), *from.real), hn::Set(D(), *from.imag)};
  }
  HWY_INLINE void Store(Split<R> to) const {
    hn::StoreU(real, D(), to.real);
    hn::StoreU(imag, D(), to.imag);
  }
  HWY_INLINE Complex operator+(const Complex& z) const {
    return {hn::Add(real, z.real), hn::Add(imag, z.imag)};
  }
  HWY_INLINE Complex operator-(const Complex& z) const {
    return {hn::Sub(real, z.real), hn::Sub(imag, z.imag)};
  }
  HWY_INLINE Complex operator*(const Complex& z) const {
    return {hn::MulSub(real, z.real, hn::Mul(imag, z.imag)),
            hn::MulAdd(real, z.imag, hn::Mul(imag, z.real))};
  }
  HWY_INLINE Complex PlusI(const Complex& z) const {
    return {hn::Sub(real, z.imag), hn::Add(imag, z.real)};
  }
  HWY_INLINE Complex MinusI(const Complex& z) const {
    return {hn::Add(real, z.imag), hn::Sub(imag, z.real)};
  }
  HWY_INLINE Complex PlusScaled(R scale, const Complex& z) const {
    const auto factor = hn::Set(D(), scale);
    return {hn::MulAdd(factor, z.real, real), hn::MulAdd(factor, z.imag, imag)};
  }
};

// A kRadix of 0 stands for any odd one.
template <int kRadix>
constexpr int kSlots = kRadix == 0 ? kMaxRadix : kRadix;

// The transform of `radix` numbers, `step` apart.
template <int kRadix, class D, typename R>
HWY_INLINE void Butterfly(int radix, Split<R> roots, Split<R> in, int64_t step,
                          Complex<D>* out) {
  using Z = Complex<D>;
  const Z first = Z::Load(in);
  if constexpr (kRadix == 2) {
    const Z second = Z::Load(in + step);
    out[0] = first + second;
    out[1] = first - second;
  } else if constexpr (kRadix == 4) {
    const Z b = Z::Load(in + step), c = Z::Load(in + 2 * step),
            d = Z::Load(in + 3 * step);
    out[0] = (first + c) + (b + d);
    out[1] = (first - c).MinusI(b - d);
    out[2] = (first + c) - (b + d);
    out[3] = (first - c).PlusI(b - d);
  } else {
    // Opposite inputs share their cosines and sines, as do opposite outputs.
    Z sums[kSlots<kRadix> / 2 + 1];
    Z differences[kSlots<kRadix> / 2 + 1];
    out[0] = first;
#pragma GCC unroll 2
    for (int j = 1; j <= radix / 2; ++j) {
      const Z a = Z::Load(in + j * step), b = Z::Load(in + (radix - j) * step);
      sums[j] = a + b;
      differences[j] = a - b;
      out[0] = out[0] + sums[j];
    }
#pragma GCC unroll 2
    for (int k = 1; k <= radix / 2; ++k) {
      Z even = first;
      Z odd{hn::Zero(D()), hn::Zero(D())};
      int root = 0;
#pragma GCC unroll 2
      for (int j = 1; j <= radix / 2; ++j) {
        root += root + k < radix ? k : k - radix;
        even = even.PlusScaled(roots.real[root], sums[j]);
        odd = odd.PlusScaled(roots.imag[root], differences[j]);
      }
      out[k] = even.PlusI(odd);
      out[radix - k] = even.MinusI(odd);
    }
  }
}

// Vectors run along the width, of which the last may overlap the one before.
template <int kRadix, class D, typename R>
HWY_NOINLINE void RunAlongWidth(D d, const Stage<R> stage, int64_t width,
                                Split<R> in, Split<R> out) {
  const int64_t lanes = hn::Lanes(d);
  const int radix = kRadix == 0 ? stage.radix : kRadix;
  for (int64_t p = 0; p < stage.count; ++p) {
    for (int64_t next = 0; next < width; next += lanes) {
      const int64_t q = std::min(next, width - lanes);
      Complex<D> y[kSlots<kRadix>];
      Butterfly<kRadix>(radix, stage.roots, in + (p * width + q),
                        stage.count * width, y);
      const Split<R> to = out + (p * radix * width + q);
      y[0].Store(to);
#pragma GCC unroll 4
      for (int k = 1; k < radix; ++k) {
        (y[k] *
         Complex<D>::Broadcast(stage.twiddles + ((k - 1) * stage.count + p)))
            .Store(to + k * width);
      }
    }
  }
}

// For a width of 1 and a radix of 4, vectors run across butterflies.
template <typename R>
void RunAcrossButterflies(const Stage<R> stage, Split<R> in, Split<R> out) {
  using D = hn::ScalableTag<R>;
  const int64_t lanes = hn::Lanes(D());
  for (int64_t next = 0; next < stage.count; next += lanes) {
    const int64_t p = std::min(next, stage.count - lanes);
    Complex<D> y[4];
    Butterfly<4>(4, stage.roots, in + p, stage.count, y);
#pragma GCC unroll 4
    for (int k = 1; k < 4; ++k) {
      y[k] =
          y[k] * Complex<D>::Load(stage.twiddles + ((k - 1) * stage.count + p));
    }
    hn::StoreInterleaved4(y[0].real, y[1].real, y[2].real, y[3].real, D(),
                          out.real + 4 * p);
    hn::StoreInterleaved4(y[0].imag, y[1].imag, y[2].imag, y[3].imag, D(),
                          out.imag + 4 * p);
  }
}

template <class D, typename R>
void RunWithVectors(D d, const Stage<R>& stage, int64_t width, Split<R> in,
                    Split<R> out) {
  switch (stage.radix) {
    case 2:
      return RunAlongWidth<2>(d, stage, width, in, out);
    case 3:
      return RunAlongWidth<3>(d, stage, width, in, out);
    case 4:
      return RunAlongWidth<4>(d, stage, width, in, out);
    case 5:
      return RunAlongWidth<5>(d, stage, width, in, out);
    default:
      return RunAlongWidth<0>(d, stage, width, in, out);
  }
}

template <typename R>
void RunStage(const Stage<R>& stage, int64_t width, Split<R> in, Split<R> out) {
  const hn::ScalableTag<R> full;
  const hn::CappedTag<R, 4> four;
  if (width >= hn::Lanes(full))
    return RunWithVectors(full, stage, width, in, out);
  if (width >= hn::Lanes(four))
    return RunWithVectors(four, stage, width, in, out);
  if (width == 1 && stage.radix == 4 && stage.count >= hn::Lanes(full)) {
    return RunAcrossButterflies(stage, in, out);
  }
  RunWithVectors(hn::CappedTag<R, 1>(), stage, width, in, out);
}

// Calls `body(d, i)` on vectors and then single lanes that cover [0, count).
template <typename R, typename Body>
HWY_INLINE void ForEachVector(int64_t count, const Body& body) {
  const hn::ScalableTag<R> d;
  const int64_t lanes = hn::Lanes(d);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) body(d, i);
  for (; i < count; ++i) body(hn::CappedTag<R, 1>(), i);
}

template <typename R>
void LoadBlock(const R* interleaved, const Block& block, Split<R> out) {
  for (int64_t r = 0; r < block.rows; ++r) {
    const R* from = interleaved + 2 * r * block.stride;
    const Split<R> to = out + r * block.columns;
    ForEachVector<R>(block.columns, [=](auto d, int64_t i) HWY_ATTR {
      Complex<decltype(d)> z;
      hn::LoadInterleaved2(d, from + 2 * i, z.real, z.imag);
      z.Store(to + i);
    });
  }
}

template <typename R>
void StoreBlock(Split<R> in, int64_t divisor, const Block& block,
                R* interleaved) {
  const bool has_exact_reciprocal = (divisor & (divisor - 1)) == 0;
  const R reciprocal = R{1} / divisor;
  for (int64_t r = 0; r < block.rows; ++r) {
    const Split<R> from = in + r * block.columns;
    R* to = interleaved + 2 * r * block.stride;
    ForEachVector<R>(block.columns, [=](auto d, int64_t i) HWY_ATTR {
      const auto z = Complex<decltype(d)>::Load(from + i);
      const auto divided = [&](auto x) HWY_ATTR {
        return has_exact_reciprocal
                   ? hn::Mul(x, hn::Set(d, reciprocal))
                   : hn::Div(x, hn::Set(d, static_cast<R>(divisor)));
      };
      hn::StoreInterleaved2(divided(z.real), divided(z.imag), d, to + 2 * i);
    });
  }
}

template <typename R>
void MultiplyRows(Split<R> values, Split<R> factors, int64_t rows,
                  int64_t width) {
  if (width == 1) {
    return ForEachVector<R>(rows, [=](auto d, int64_t i) HWY_ATTR {
      using Z = Complex<decltype(d)>;
      (Z::Load(values + i) * Z::Load(factors + i)).Store(values + i);
    });
  }
  for (int64_t r = 0; r < rows; ++r) {
    ForEachVector<R>(width, [=](auto d, int64_t i) HWY_ATTR {
      using Z = Complex<decltype(d)>;
      const Split<R> at = values + (r * width + i);
      (Z::Load(at) * Z::Broadcast(factors + r)).Store(at);
    });
  }
}

template <typename R>
void Untangle(Split<R> in, Split<R> factors, int64_t last, Split<R> out) {
  ForEachVector<R>(last + 1, [=](auto d, int64_t k) HWY_ATTR {
    using Z = Complex<decltype(d)>;
    const Z a = Z::Load(in + k);
    const Z mirror = Z::Load(in + (last + 1 - k - hn::Lanes(d)));
    const Z b{hn::Reverse(d, mirror.real),
              hn::Neg(hn::Reverse(d, mirror.imag))};
    (a + b + Z::Load(factors + k) * (a - b)).Store(out + k);
  });
}

template <typename R>
constexpr Kernels<R> kKernels = {RunStage<R>, LoadBlock<R>, StoreBlock<R>,
                                 MultiplyRows<R>, Untangle<R>};

}  // namespace

const Kernels<float>* FloatKernels() { return &kKernels<float>; }
const Kernels<double>* DoubleKernels() { return &kKernels<double>; }

}  // namespace thunkrt::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::fft {

HWY_EXPORT(FloatKernels);
HWY_EXPORT(DoubleKernels);

template <>
const Kernels<float>& GetKernels() {
  return *HWY_DYNAMIC_DISPATCH(FloatKernels)();
}

template <>
const Kernels<double>& GetKernels() {
  return *HWY_DYNAMIC_DISPATCH(DoubleKernels)();
}

}  // namespace thunkrt::fft
#endif  // HWY_ONCE
