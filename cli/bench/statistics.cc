#include "cli/bench/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace thunkrt::cli {

Distribution::Distribution(std::vector<float> samples)
    : sorted_(std::move(samples)) {
  std::ranges::sort(sorted_);
}

double Distribution::Quantile(double fraction) const {
  const double rank = std::ceil(fraction * sorted_.size());
  return sorted_[std::clamp<size_t>(rank, 1, sorted_.size()) - 1];
}

double Distribution::Mean() const {
  return std::accumulate(sorted_.begin(), sorted_.end(), 0.0) / sorted_.size();
}

Distribution::Interval Distribution::MedianInterval() const {
  // The count of samples below the true median is binomial, with a standard
  // deviation of sqrt(n) / 2.
  constexpr double kDeviations = 1.96;
  const double n = sorted_.size();
  const size_t rank = std::max(1.0, (n - kDeviations * std::sqrt(n)) / 2);
  return {sorted_[rank - 1], sorted_[sorted_.size() - rank]};
}

}  // namespace thunkrt::cli
