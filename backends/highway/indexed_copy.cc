#include "backends/highway/indexed_copy.h"

#include <algorithm>
#include <cstring>

namespace thunkrt {
namespace {

// How many runs ahead a long run is prefetched: about a miss's latency.
constexpr int64_t kPrefetchDistance = 8;

// Copies from kBytes to twice as many, as two moves that may overlap.
template <int kBytes>
auto OverlappingCopy(int64_t bytes) {
  return [last = bytes - kBytes](std::byte* to, const std::byte* from) {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + last, from + last, kBytes);
  };
}

template <int kBytes>
auto ExactCopy() {
  return [](std::byte* to, const std::byte* from) {
    std::memcpy(to, from, kBytes);
  };
}

// Calls `loop` with a function that copies `bytes`, inline if they are few.
template <typename Loop>
void WithCopy(int64_t bytes, const Loop& loop) {
  if (bytes == 4) return loop(ExactCopy<4>());
  if (bytes == 8) return loop(ExactCopy<8>());
  if (bytes > 64) {
    return loop([bytes](std::byte* to, const std::byte* from) {
      std::memcpy(to, from, bytes);
    });
  }
  if (bytes > 32) return loop(OverlappingCopy<32>(bytes));
  if (bytes > 16) return loop(OverlappingCopy<16>(bytes));
  if (bytes > 8) return loop(OverlappingCopy<8>(bytes));
  if (bytes > 4) return loop(OverlappingCopy<4>(bytes));
  if (bytes > 1) return loop(OverlappingCopy<2>(bytes));
  if (bytes == 1) loop(ExactCopy<1>());
}

}  // namespace

void GatherRuns(const Runs& runs, const std::byte* scattered,
                std::byte* consecutive) {
  WithCopy(runs.run_bytes, [=](auto copy) {
    const auto [offsets, count, element_bytes, run_bytes] = runs;
    const int64_t prefetched = run_bytes > 64 ? count - kPrefetchDistance : 0;
    int64_t i = 0;
    for (; i < prefetched; ++i) {
      __builtin_prefetch(scattered +
                         offsets[i + kPrefetchDistance] * element_bytes);
      copy(consecutive + i * run_bytes, scattered + offsets[i] * element_bytes);
    }
#pragma GCC unroll 4
    for (; i < count; ++i) {
      copy(consecutive + i * run_bytes, scattered + offsets[i] * element_bytes);
    }
  });
}

void ScatterRuns(const Runs& runs, const std::byte* consecutive,
                 std::byte* scattered) {
  WithCopy(runs.run_bytes, [=](auto copy) {
    const auto [offsets, count, element_bytes, run_bytes] = runs;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      if (offsets[i] < 0) continue;
      copy(scattered + offsets[i] * element_bytes, consecutive + i * run_bytes);
    }
  });
}

void FillElements(const std::byte* value, int64_t bytes, int64_t count,
                  std::byte* elements) {
  // Doubles what is filled, up to a size whose source stays in L1.
  constexpr int64_t kMaxStep = 4096;
  if (count <= 0) return;
  std::memcpy(elements, value, bytes);
  const int64_t total = count * bytes;
  for (int64_t done = bytes; done < total;) {
    const int64_t step = std::min({done, total - done, kMaxStep});
    std::memcpy(elements + done, elements, step);
    done += step;
  }
}

}  // namespace thunkrt
