#include "backends/highway/fft/complex_plan.h"

#include <algorithm>
#include <numbers>
#include <utility>

#include "base/status.h"
#include "base/tensor.h"

namespace thunkrt::fft {
namespace {

// The radices of `length`, or fewer if it has a factor beyond kMaxRadix. Fours
// come first, since only they have a vector kernel for the first stage.
Dims Radices(int64_t length) {
  Dims radices;
  const auto take = [&](int64_t radix) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  };
  take(4);
  for (int64_t radix = kMaxRadix; radix >= 3; radix -= 2) {
    const bool prime =
        radix <= 7 || (radix % 3 != 0 && radix % 5 != 0 && radix % 7 != 0);
    if (prime) take(radix);
  }
  take(2);
  return radices;
}

// The shortest quick length of at least `length`.
int64_t QuickLength(int64_t length) {
  int64_t best = INT64_MAX;
  for (int64_t odd : {1, 3, 5, 9, 15, 25, 27, 45}) {
    int64_t candidate = 16 * odd;
    while (candidate < length) candidate *= 2;
    best = std::min(best, candidate);
  }
  return best;
}

}  // namespace

std::complex<double> RootOfUnity(int64_t numerator, int64_t denominator) {
  const int64_t quarters = 4 * (numerator % denominator);
  const int64_t quadrant = (quarters + denominator / 2) / denominator;
  const std::complex<double> z =
      std::polar(1.0, -std::numbers::pi / 2 *
                          (quarters - quadrant * denominator) / denominator);
  const std::complex<double> turned =
      quadrant % 2 == 0 ? z : std::complex(z.imag(), -z.real());
  return quadrant % 4 < 2 ? turned : -turned;
}

template <typename R>
absl::StatusOr<Split<R>> Tables<R>::Add(
    int64_t count, absl::FunctionRef<std::complex<double>(int64_t)> value) {
  ASSIGN_OR_RETURN(std::shared_ptr<std::byte> memory,
                   AllocateBytes(2 * count * sizeof(R)));
  R* parts = reinterpret_cast<R*>(memory.get());
  memory_.push_back(std::move(memory));
  for (int64_t i = 0; i < count; ++i) {
    const std::complex<double> z = value(i);
    parts[i] = z.real();
    parts[count + i] = z.imag();
  }
  return Split<R>{parts, parts + count};
}

template <typename R>
absl::StatusOr<ComplexPlan<R>> ComplexPlan<R>::Create(int64_t length) {
  ComplexPlan plan;
  const bool direct = Product(Radices(length)) == length;
  plan.length_ = length;
  plan.capacity_ = direct ? length : QuickLength(2 * length - 1);
  RETURN_IF_ERROR(plan.PlanStages());
  if (!direct) RETURN_IF_ERROR(plan.PlanChirp());
  return plan;
}

template <typename R>
absl::Status ComplexPlan<R>::PlanStages() {
  int64_t rest = capacity_;
  for (int64_t radix : Radices(capacity_)) {
    Stage<R> stage{static_cast<int>(radix), rest / radix};
    ASSIGN_OR_RETURN(
        stage.twiddles, tables_.Add(rest - stage.count, [&](int64_t i) {
          return RootOfUnity((i / stage.count + 1) * (i % stage.count), rest);
        }));
    ASSIGN_OR_RETURN(stage.roots, tables_.Add(radix, [&](int64_t i) {
      return RootOfUnity(i, radix);
    }));
    stages_.push_back(stage);
    rest = stage.count;
  }
  return absl::OkStatus();
}

template <typename R>
absl::Status ComplexPlan<R>::PlanChirp() {
  const auto chirp = [&](int64_t i) {
    return RootOfUnity(static_cast<__int128_t>(i) * i % (2 * length_),
                       2 * length_);
  };
  ASSIGN_OR_RETURN(chirp_, tables_.Add(length_, chirp));
  Tables<R> temporary;
  ASSIGN_OR_RETURN(Split<R> filter, temporary.Add(capacity_, [&](int64_t i) {
    const int64_t distance = std::min(i, capacity_ - i);
    return distance < length_ ? std::conj(chirp(distance)) : 0;
  }));
  ASSIGN_OR_RETURN(Split<R> spare,
                   temporary.Add(capacity_, [](int64_t) { return 0.0; }));
  RunStages(1, filter, spare);
  ASSIGN_OR_RETURN(filter_, tables_.Add(capacity_, [&](int64_t i) {
    return std::complex<double>(filter.real[i], filter.imag[i]) /
           (1.0 * capacity_);
  }));
  return absl::OkStatus();
}

template <typename R>
void ComplexPlan<R>::RunStages(int64_t width, Split<R>& data,
                               Split<R>& spare) const {
  for (const Stage<R>& stage : stages_) {
    kernels_->run_stage(stage, width, data, spare);
    std::swap(data, spare);
    width *= stage.radix;
  }
}

template <typename R>
void ComplexPlan<R>::Run(int64_t width, Split<R>& data, Split<R>& spare) const {
  if (capacity_ == length_) return RunStages(width, data, spare);
  kernels_->multiply(data, chirp_, length_, width);
  std::fill(data.real + length_ * width, data.real + capacity_ * width, R{0});
  std::fill(data.imag + length_ * width, data.imag + capacity_ * width, R{0});
  RunStages(width, data, spare);
  kernels_->multiply(data, filter_, capacity_, width);
  data = data.Swapped();
  RunStages(width, data, spare);
  data = data.Swapped();
  kernels_->multiply(data, chirp_, length_, width);
}

template class Tables<float>;
template class Tables<double>;
template class ComplexPlan<float>;
template class ComplexPlan<double>;

}  // namespace thunkrt::fft
