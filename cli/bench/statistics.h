#ifndef THUNKRT_CLI_BENCH_STATISTICS_H_
#define THUNKRT_CLI_BENCH_STATISTICS_H_

#include <vector>

namespace thunkrt::cli {

// Samples in order. There must be at least one.
class Distribution {
 public:
  explicit Distribution(std::vector<float> samples);

  // The least sample that a `fraction` of all are at or below.
  double Quantile(double fraction) const;
  double Median() const { return Quantile(0.5); }
  double Mean() const;

  // Holds the true median with at least 95% confidence, whatever the samples'
  // distribution, if there are kMinSamplesForInterval of them.
  struct Interval {
    double low = 0;
    double high = 0;
  };
  static constexpr int kMinSamplesForInterval = 6;
  Interval MedianInterval() const;

 private:
  std::vector<float> sorted_;
};

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_BENCH_STATISTICS_H_
