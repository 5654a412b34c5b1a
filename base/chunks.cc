#include "base/chunks.h"

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

namespace thunkrt {
namespace {

// Starting a thread costs about as much as one chunk.
constexpr int64_t kMinChunksPerThread = 4;
// More than this only queue for memory and for the page tables' lock.
constexpr int64_t kMaxThreads = 8;

int64_t ThreadsFor(int64_t chunks, int max_threads) {
  const int64_t useful = std::min(chunks / kMinChunksPerThread, kMaxThreads);
  if (useful <= 1) return 1;
  return std::min<int64_t>(useful, max_threads > 0
                                       ? max_threads
                                       : std::thread::hardware_concurrency());
}

}  // namespace

void ForEachChunk(int64_t count, int max_threads,
                  absl::FunctionRef<void(int64_t)> body) {
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t chunk = next++; chunk < count; chunk = next++) body(chunk);
  };
  // Not TBB's: a program has no runtime yet, and workers would stay behind.
  std::vector<std::jthread> helpers;
  try {
    for (int64_t i = ThreadsFor(count, max_threads); i > 1; --i) {
      helpers.emplace_back(work);
    }
  } catch (const std::system_error&) {
    helpers.clear();  // Those that did start finish the work.
  }
  work();
}

}  // namespace thunkrt
