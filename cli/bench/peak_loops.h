#ifndef THUNKRT_CLI_BENCH_PEAK_LOOPS_H_
#define THUNKRT_CLI_BENCH_PEAK_LOOPS_H_

#include <cstddef>
#include <cstdint>

// Loops that do nothing but keep one part of the CPU busy.

namespace thunkrt::cli {

// Returns the number of floating-point operations done.
double MultiplyAdd(int64_t steps);

// `bytes` must be aligned to a vector.
void ReadBytes(const std::byte* bytes, int64_t size);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_BENCH_PEAK_LOOPS_H_
