#ifndef THUNKRT_BACKENDS_HIGHWAY_FFT_COMPLEX_PLAN_H_
#define THUNKRT_BACKENDS_HIGHWAY_FFT_COMPLEX_PLAN_H_

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "backends/highway/fft/fft_kernels.h"

namespace thunkrt::fft {

// exp(-2 pi i * numerator / denominator), exact on the axes.
std::complex<double> RootOfUnity(int64_t numerator, int64_t denominator);

// Owns tables of complex numbers.
template <typename R>
class Tables {
 public:
  absl::StatusOr<Split<R>> Add(
      int64_t count, absl::FunctionRef<std::complex<double>(int64_t)> value);

 private:
  std::vector<std::shared_ptr<std::byte>> memory_;
};

// The forward transform of any positive length.
template <typename R>
class ComplexPlan {
 public:
  static absl::StatusOr<ComplexPlan> Create(int64_t length);

  // The rows that each of Run's buffers must have room for.
  int64_t capacity() const { return capacity_; }

  // Transforms each of the `width` columns of `data`, and exchanges the two
  // buffers if that leaves the result in the other.
  void Run(int64_t width, Split<R>& data, Split<R>& spare) const;

 private:
  absl::Status PlanStages();
  absl::Status PlanChirp();
  void RunStages(int64_t width, Split<R>& data, Split<R>& spare) const;

  const Kernels<R>* kernels_ = &GetKernels<R>();
  int64_t length_ = 0;
  int64_t capacity_ = 0;  // The length that the stages transform.
  std::vector<Stage<R>> stages_;
  // For Bluestein's algorithm, which makes the transform a longer convolution.
  Split<R> chirp_;
  Split<R> filter_;
  Tables<R> tables_;
};

}  // namespace thunkrt::fft

#endif  // THUNKRT_BACKENDS_HIGHWAY_FFT_COMPLEX_PLAN_H_
