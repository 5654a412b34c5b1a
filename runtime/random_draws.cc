#include "runtime/random_draws.h"

#include <unistd.h>

#include <atomic>
#include <chrono>

#include "program/operations/random.h"

namespace thunkrt {

uint64_t FreshSeed() {
  static std::atomic<uint64_t> calls = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return op::RandomKey::KeyOf(op::RandomKey::KeyOf(now.count(), getpid()),
                              calls.fetch_add(1, std::memory_order_relaxed));
}

}  // namespace thunkrt
