#ifndef THUNKRT_CLI_BENCH_STATISTICS_H_
#define THUNKRT_CLI_BENCH_STATISTICS_H_

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

namespace thunkrt::cli {

// Samples in order. There must be at least one.
class Distribution {
 public:
  explicit Distribution(std::vector<float> samples)
      : sorted_(std::move(samples)) {
    std::ranges::sort(sorted_);
  }

  // The least sample that a `fraction` of all are at or below.
  double Quantile(double fraction) const {
    const double rank = std::ceil(fraction * sorted_.size());
    return sorted_[std::clamp<size_t>(rank, 1, sorted_.size()) - 1];
  }
  double Median() const { return Quantile(0.5); }
  double Mean() const {
    return std::accumulate(sorted_.begin(), sorted_.end(), 0.0) /
           sorted_.size();
  }

  // Holds the true median with at least 95% confidence, whatever the samples'
  // distribution, if there are kMinSamplesForInterval of them.
  static constexpr int kMinSamplesForInterval = 6;
  std::pair<double, double> MedianInterval() const {
    // The count of samples below the true median is binomial, with a standard
    // deviation of sqrt(n) / 2.
    constexpr double kDeviations = 1.96;
    const double n = sorted_.size();
    const size_t rank = std::max(1.0, (n - kDeviations * std::sqrt(n)) / 2);
    return {sorted_[rank - 1], sorted_[sorted_.size() - rank]};
  }

 private:
  std::vector<float> sorted_;
};

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_BENCH_STATISTICS_H_
