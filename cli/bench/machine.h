#ifndef THUNKRT_CLI_BENCH_MACHINE_H_
#define THUNKRT_CLI_BENCH_MACHINE_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

// What this machine can do, measured.

namespace thunkrt::cli {

struct MachinePeak {
  double gflops = 0;    // f32 multiply-adds in registers.
  double gb_per_s = 0;  // Reading from beyond the caches.
};

// The best of several short tries on `threads` threads.
absl::StatusOr<MachinePeak> MeasurePeak(int threads);

// A block of memory larger than the caches, so reading it empties them.
class CacheSweeper {
 public:
  static absl::StatusOr<CacheSweeper> Create(int threads);

  void Sweep() const;
  int64_t size() const { return size_; }

 private:
  CacheSweeper() = default;

  std::shared_ptr<std::byte> bytes_;
  int64_t size_ = 0;
  int threads_ = 1;
};

// The most memory that this process has had resident so far.
int64_t PeakResidentBytes();

// Loops that do nothing but keep one part of the CPU busy.

// Returns the number of floating-point operations done.
double MultiplyAdd(int64_t steps);

// `bytes` must be aligned to a vector.
void ReadBytes(const std::byte* bytes, int64_t size);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_BENCH_MACHINE_H_
