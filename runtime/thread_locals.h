#ifndef THUNKRT_RUNTIME_THREAD_LOCALS_H_
#define THUNKRT_RUNTIME_THREAD_LOCALS_H_

namespace thunkrt {

// Where libraries were loaded by dlopen, as in Python, glibc allocates their
// thread-local data on each thread's first use, and aborts if it cannot. For
// libstdc++ that is the first exception, which may well be a std::bad_alloc. So
// this uses them now, or returns false if memory is already short. It is quick
// after the first time on a thread.
bool AllocateThreadLocals() noexcept;

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_THREAD_LOCALS_H_
