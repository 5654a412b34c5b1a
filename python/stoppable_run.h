#ifndef THUNKRT_PYTHON_STOPPABLE_RUN_H_
#define THUNKRT_PYTHON_STOPPABLE_RUN_H_

#include "python/c_calls.h"
#include "thunkrt/thunkrt.h"

// What cancels a run: Ctrl-C, a Stopper, or the end of the interpreter. All of
// this needs the GIL.

namespace thunkrt::python {

// While it is set, the runs that are given it stop, begun or not.
class Stopper {
 public:
  bool is_set() const { return is_set_; }
  void Set(bool is_set);

 private:
  bool is_set_ = false;
};

// Lives as long as one run. Ctrl-C stops that only on the main thread, and only
// if it is sure to raise KeyboardInterrupt: a handler that returns expects the
// run to go on.
class StoppableRun {
 public:
  static void Initialize();

  // `stopper` may be null.
  explicit StoppableRun(const Stopper* stopper);
  StoppableRun(const StoppableRun&) = delete;
  StoppableRun& operator=(const StoppableRun&) = delete;
  ~StoppableRun();

  thunkrt_canceller* canceller() const { return canceller_; }
  const Stopper* stopper() const { return stopper_; }

 private:
  const Stopper* const stopper_;
  Handle<thunkrt_canceller> own_{nullptr, thunkrt_canceller_destroy};
  thunkrt_canceller* canceller_ = nullptr;
};

}  // namespace thunkrt::python

#endif  // THUNKRT_PYTHON_STOPPABLE_RUN_H_
