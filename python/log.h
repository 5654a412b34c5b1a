#ifndef THUNKRT_PYTHON_LOG_H_
#define THUNKRT_PYTHON_LOG_H_

#include <nanobind/nanobind.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <mutex>

#include "python/c_calls.h"
#include "python/interpreter.h"
#include "thunkrt/thunkrt.h"

namespace thunkrt::python {

// Hands the lines that models print to _log.py, on whichever thread prints.
// It must be closed before the interpreter ends, after which a thread that
// asks for the GIL never returns.
class PythonLog {
 public:
  static void Attach(thunkrt_runtime* runtime) {
    Call(thunkrt_runtime_set_log, runtime, Write, nullptr, nullptr);
  }

  static void Open() {
    static std::once_flag once;
    std::call_once(
        once, pthread_atfork, nullptr, nullptr, +[] { num_writers_ = 0; });
    Attach(nullptr);
    is_open_ = true;
  }

  static void Close() {
    constexpr useconds_t kPollMicroseconds = 1000;
    is_open_ = false;
    const WithoutGil released;
    while (num_writers_ > 0) usleep(kPollMicroseconds);
  }

 private:
  static void Write(void*, const char* line) {
    ++num_writers_;
    if (is_open_) {
      WriteToPython(line);
    } else {
      std::fprintf(stderr, "%s\n", line);
    }
    --num_writers_;
  }

  static void WriteToPython(const char* line) {
    const nanobind::gil_scoped_acquire gil;
    try {
      CallPython("thunkrt._log", "write", nanobind::make_tuple(Decode(line)));
    } catch (nanobind::python_error& error) {
      error.discard_as_unraisable("thunkrt's log");
    }
  }

  static inline std::atomic<bool> is_open_ = false;
  static inline std::atomic<int> num_writers_ = 0;
};

}  // namespace thunkrt::python

#endif  // THUNKRT_PYTHON_LOG_H_
