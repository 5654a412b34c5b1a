#ifndef THUNKRT_PYTHON_SIZED_CONTEXT_H_
#define THUNKRT_PYTHON_SIZED_CONTEXT_H_

#include <nanobind/nanobind.h>

#include <algorithm>
#include <vector>

#include "python/array_form.h"
#include "python/c_calls.h"
#include "thunkrt/thunkrt.h"

namespace thunkrt::python {

// A context, which takes the sizes of each call's arrays.
class SizedContext {
 public:
  explicit SizedContext(const thunkrt_executable* executable)
      : context_(Create(thunkrt_context_destroy, thunkrt_context_create,
                        executable, nullptr)),
        entry_(thunkrt_executable_entry(executable)) {}

  thunkrt_context* get() const { return context_.get(); }

  // The entry at the sizes of `arrays`, each of which fits its parameter. Sizes
  // that it cannot take raise ValueError.
  const thunkrt_entry& Bind(const std::vector<nb::object>& arrays) {
    if (!entry_->has_free_sizes) return *entry_;
    if (IsBoundTo(arrays)) return *bound_;
    // Copies, since another thread may reshape an array once the GIL is gone.
    dims_.clear();
    arguments_.clear();
    for (const nb::object& value : arrays) {
      PyArrayObject* array = AsArray(value);
      const size_t rank = PyArray_NDIM(array);
      dims_.insert(dims_.end(), PyArray_DIMS(array),
                   PyArray_DIMS(array) + rank);
      arguments_.push_back({nullptr, rank, PyArray_DATA(array)});
    }
    const int64_t* next = dims_.data();
    for (thunkrt_argument& argument : arguments_) {
      argument.dims = std::exchange(next, next + argument.rank);
    }
    thunkrt_error* error =
        TryCall(thunkrt_context_bind, get(), arguments_.data(),
                arguments_.size(), &bound_);
    if (thunkrt_error_code(error) == THUNKRT_INVALID_ARGUMENT) {
      const Handle<thunkrt_error> owner(error, thunkrt_error_destroy);
      PyErr_SetObject(PyExc_ValueError,
                      Decode(thunkrt_error_message(error)).ptr());
      throw nb::python_error();
    }
    Check(error);
    return *bound_;
  }

 private:
  bool IsBoundTo(const std::vector<nb::object>& arrays) const {
    if (bound_ == nullptr) return false;
    for (size_t i = 0; i < arrays.size(); ++i) {
      const thunkrt_port& port = *bound_->parameters[i];
      if (port.decides_shapes ||
          !std::equal(port.dims, port.dims + port.rank,
                      PyArray_DIMS(AsArray(arrays[i])))) {
        return false;
      }
    }
    return true;
  }

  Handle<thunkrt_context> context_;
  const thunkrt_entry* entry_;
  const thunkrt_entry* bound_ = nullptr;
  std::vector<int64_t> dims_;
  std::vector<thunkrt_argument> arguments_;
};

}  // namespace thunkrt::python

#endif  // THUNKRT_PYTHON_SIZED_CONTEXT_H_
