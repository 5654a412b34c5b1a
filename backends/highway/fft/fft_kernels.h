#ifndef THUNKRT_BACKENDS_HIGHWAY_FFT_FFT_KERNELS_H_
#define THUNKRT_BACKENDS_HIGHWAY_FFT_FFT_KERNELS_H_

#include <cstdint>

// The inner loops of Fourier transforms, on float or double.

namespace thunkrt::fft {

// Larger prime factors go through Bluestein's algorithm, which then costs less.
inline constexpr int kMaxRadix = 61;

// Complex numbers, with their parts apart.
template <typename R>
struct Split {
  R* real = nullptr;
  R* imag = nullptr;

  Split operator+(int64_t offset) const {
    return {real + offset, imag + offset};
  }
  // Transforming swapped numbers forwards transforms them backwards.
  Split Swapped() const { return {imag, real}; }
};

// One pass of Stockham's algorithm. Butterfly p takes the inputs p + j * count,
// and gives the outputs p * radix + k, times twiddles[(k - 1) * count + p].
template <typename R>
struct Stage {
  int radix = 0;  // 2, 4 or odd.
  int64_t count = 0;
  Split<R> twiddles;
  Split<R> roots;  // Of unity, of the radix.
};

// `rows` by `columns` numbers, dense when split. Interleaved, rows are `stride`
// complex numbers apart.
struct Block {
  int64_t rows = 1;
  int64_t columns = 0;
  int64_t stride = 0;
};

template <typename R>
struct Kernels {
  // Each input and output of the stage is `width` consecutive numbers.
  void (*run_stage)(const Stage<R>& stage, int64_t width, Split<R> in,
                    Split<R> out);
  void (*load)(const R* interleaved, const Block& block, Split<R> out);
  void (*store)(Split<R> in, int64_t divisor, const Block& block,
                R* interleaved);
  // Multiplies each of `rows` rows of `width` by its factor.
  void (*multiply)(Split<R> values, Split<R> factors, int64_t rows,
                   int64_t width);
  // With a = in[k] and b = conj(in[last - k]), for k from 0 to `last`:
  // out[k] = a + b + factors[k] * (a - b). This converts between the transform
  // of real numbers and that of the same numbers read in pairs.
  void (*untangle)(Split<R> in, Split<R> factors, int64_t last, Split<R> out);
};

template <typename R>
const Kernels<R>& GetKernels();
template <>
const Kernels<float>& GetKernels();
template <>
const Kernels<double>& GetKernels();

}  // namespace thunkrt::fft

#endif  // THUNKRT_BACKENDS_HIGHWAY_FFT_FFT_KERNELS_H_
