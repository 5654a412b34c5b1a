#include "runtime/thread_locals.h"

#include <oneapi/dnnl/dnnl_threadpool.h>
#include <pthread.h>

#include <cstdlib>
#include <exception>

namespace thunkrt {
namespace {

// Far more than the data and glibc's table of it take.
constexpr size_t kEnoughBytes = 32 << 10;

// A thread_local flag would itself have to be allocated.
pthread_key_t done;
const bool kHasKey = pthread_key_create(&done, nullptr) == 0;

}  // namespace

bool AllocateThreadLocals() noexcept {
  if (!kHasKey || pthread_getspecific(done) != nullptr) return true;
  void* volatile room = std::malloc(kEnoughBytes);
  if (room == nullptr) return false;
  std::free(room);
  [[maybe_unused]] const volatile int exceptions = std::uncaught_exceptions();
  int threads = 0;
  dnnl_threadpool_interop_get_max_concurrency(&threads);
  pthread_setspecific(done, &done);
  return true;
}

}  // namespace thunkrt
