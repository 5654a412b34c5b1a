#ifndef THUNKRT_PYTHON_INTERPRETER_H_
#define THUNKRT_PYTHON_INTERPRETER_H_

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <string_view>

// Leaving and entering the interpreter, safely even on a daemon thread while
// the process exits.

namespace thunkrt::python {

// Once it is exiting, Python ends a thread that asks for the GIL by unwinding
// its stack, which aborts the process at the first noexcept frame. This holds
// the thread instead, so all that may take the GIL goes through it.
template <typename Function>
auto HoldAtExit(Function function) {
  try {
    return function();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

inline std::atomic<int> num_threads_without_gil = 0;

// Releases the GIL for its lifetime.
class WithoutGil {
 public:
  WithoutGil() { Release(); }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() { Acquire(); }

  // Calls a Python function. If that raises, this gives false and the thread
  // keeps the error.
  bool Call(nanobind::handle function) {
    Acquire();
    PyObject* result =
        HoldAtExit([&] { return PyObject_CallNoArgs(function.ptr()); });
    const bool has_returned = result != nullptr;
    Py_XDECREF(result);
    Release();
    return has_returned;
  }

 private:
  void Release() {
    ++num_threads_without_gil;
    state_ = PyEval_SaveThread();
  }
  void Acquire() {
    --num_threads_without_gil;
    HoldAtExit([&] { PyEval_RestoreThread(state_); });
  }

  PyThreadState* state_;
};

// Makes the process wait for threads without the GIL before it destroys the
// libraries that they use. By then no thread can join them.
inline void AwaitThreadsAtExit() {
  constexpr useconds_t kPollMicroseconds = 1000;
  Py_AtExit([] {
    while (num_threads_without_gil > 0) usleep(kPollMicroseconds);
  });
  pthread_atfork(nullptr, nullptr, [] { num_threads_without_gil = 0; });
}

// Takes the new reference that Python returned, or throws its error.
inline nanobind::object Own(PyObject* result) {
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

inline nanobind::object CallPython(const char* module, const char* name,
                                   const nanobind::tuple& arguments) {
  const nanobind::object function =
      Own(HoldAtExit([&] { return PyImport_ImportModule(module); })).attr(name);
  return Own(HoldAtExit(
      [&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); }));
}

// Text from a model need not be UTF-8.
inline nanobind::object Decode(std::string_view text) {
  return Own(
      PyUnicode_DecodeUTF8(text.data(), text.size(), "backslashreplace"));
}

// Raises what the handler of a pending signal does, such as KeyboardInterrupt.
inline void CheckSignals() {
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

// Raises thunkrt.Error, unless Ctrl-C came first. `code` is a thunkrt_code.
[[noreturn]] inline void Raise(int code, std::string_view message) {
  CheckSignals();
  const nanobind::object error = CallPython(
      "thunkrt.errors", "Error", nanobind::make_tuple(Decode(message), code));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nanobind::python_error();
}

}  // namespace thunkrt::python

#endif  // THUNKRT_PYTHON_INTERPRETER_H_
