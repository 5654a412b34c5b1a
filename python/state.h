#ifndef THUNKRT_PYTHON_STATE_H_
#define THUNKRT_PYTHON_STATE_H_

#include <nanobind/nanobind.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "python/c_calls.h"
#include "python/sized_context.h"
#include "thunkrt/thunkrt.h"

namespace thunkrt::python {

// A context that keeps its entry's state.
class State {
 public:
  State(const thunkrt_executable* executable, int64_t capacity)
      : context_(executable) {
    context_.KeepState(capacity);
  }

  const thunkrt_entry& entry() const { return context_.entry(); }

  std::vector<nb::object> Call(const std::vector<nb::object>& arrays,
                               const std::vector<nb::object>& result_dtypes,
                               const thunkrt_run_options& options) {
    if (arrays.size() != entry().num_parameters ||
        result_dtypes.size() != entry().num_results) {
      throw nb::value_error("the arrays do not fit the entry");
    }
    if (is_running_)
      throw nb::value_error("the state is in use; give each thread its own");
    is_running_ = true;
    const std::unique_ptr<bool, void (*)(bool*)> done(
        &is_running_, [](bool* flag) { *flag = false; });
    return context_.Call(arrays, result_dtypes, options);
  }

  int64_t Length() const {
    int64_t length = 0;
    Check(thunkrt_context_state_length(context_.get(), &length));
    return length;
  }

  void Cut(int64_t length) {
    SizedContext::CheckSizes(thunkrt_context_cut_state(context_.get(), length));
  }

 private:
  SizedContext context_;
  bool is_running_ = false;  // Guarded by the GIL.
};

}  // namespace thunkrt::python

#endif  // THUNKRT_PYTHON_STATE_H_
