// Prints the GB/s at which so many threads read memory that no cache holds: the
// median of a few sweeps, with huge pages and each thread in one stream.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <latch>
#include <numeric>
#include <thread>
#include <vector>

#include "base/tensor.h"

namespace {

constexpr int64_t kBytes = 256 << 20;
constexpr int64_t kLineBytes = 64;
constexpr int64_t kBytesAhead = 4096;
constexpr int kSweeps = 5;

double GigabytesPerSecond(const std::byte* data, int64_t size) {
  std::vector<double> rates;
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t i = 0; i + kBytesAhead < size; i += kLineBytes) {
      __builtin_prefetch(data + i + kBytesAhead);
      std::ignore = +*reinterpret_cast<const volatile int64_t*>(data + i);
    }
    const std::chrono::duration<double, std::nano> time =
        std::chrono::steady_clock::now() - start;
    rates.push_back(static_cast<double>(size) / time.count());
  }
  std::ranges::sort(rates);
  return rates[kSweeps / 2];
}

}  // namespace

int main(int argc, char** argv) {
  const int64_t count = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  const auto memory = thunkrt::AllocateBytes(kBytes);
  if (count < 1 || !memory.ok()) {
    std::fputs("usage: memory_bandwidth THREADS\n", stderr);
    return 2;
  }
  const int64_t share = kBytes / count / kLineBytes * kLineBytes;
  std::vector<double> rates(count);
  std::latch written(count);
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      std::byte* own = memory->get() + i * share;
      std::memset(own, 1, share);
      written.arrive_and_wait();
      rates[i] = GigabytesPerSecond(own, share);
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::printf("%.1f\n", std::reduce(rates.begin(), rates.end()));
}
