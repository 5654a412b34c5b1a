#ifndef THUNKRT_PYTHON_SIZED_CONTEXT_H_
#define THUNKRT_PYTHON_SIZED_CONTEXT_H_

#include <nanobind/nanobind.h>

#include <algorithm>
#include <utility>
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
  const thunkrt_entry& entry() const { return *entry_; }

  // From now on it is only for Call, and its entry lacks the state.
  void KeepState(int64_t capacity) {
    CheckSizes(thunkrt_context_keep_state(get(), capacity, &entry_));
  }

  // The entry at the sizes of `arrays`, each of which fits its parameter. Sizes
  // that it cannot take raise ValueError.
  const thunkrt_entry& Bind(const std::vector<nb::object>& arrays) {
    if (!entry_->has_free_sizes) return *entry_;
    if (IsBoundTo(arrays)) return *bound_;
    CopyDims(arrays);
    arguments_.clear();
    for (const thunkrt_array& array : arrays_) {
      arguments_.push_back(
          {array.dims, static_cast<size_t>(array.rank), array.data});
    }
    CheckSizes(TryCall(thunkrt_context_bind, get(), arguments_.data(),
                       arguments_.size(), &bound_));
    return *bound_;
  }

  // Runs an entry whose sizes depend on data. The results are new arrays over
  // the memory that it made for them.
  std::vector<nb::object> Call(const std::vector<nb::object>& arrays,
                               const std::vector<nb::object>& result_dtypes,
                               const thunkrt_run_options& options) {
    CopyDims(arrays);
    std::vector<thunkrt_array> made(entry_->num_results);
    CheckSizes(TryCall(thunkrt_context_call, get(), arrays_.data(),
                       arrays_.size(), made.data(), made.size(), &options));
    std::vector<nb::object> results;
    results.reserve(made.size());
    for (size_t i = 0; i < made.size(); ++i) {
      thunkrt_port port = *entry_->results[i];
      port.dims = made[i].dims;
      results.push_back(
          ArrayForm(port, result_dtypes[i]).Over(made[i].data, OwnerOf(i)));
    }
    return results;
  }

  // Raises ValueError for an argument that is refused.
  static void CheckSizes(thunkrt_error* error) {
    if (thunkrt_error_code(error) != THUNKRT_INVALID_ARGUMENT)
      return Check(error);
    const Handle<thunkrt_error> owner(error, thunkrt_error_destroy);
    PyErr_SetObject(PyExc_ValueError,
                    Decode(thunkrt_error_message(error)).ptr());
    throw nb::python_error();
  }

 private:
  // Another thread may reshape an array once the GIL is gone.
  void CopyDims(const std::vector<nb::object>& arrays) {
    dims_.clear();
    arrays_.clear();
    for (const nb::object& value : arrays) {
      PyArrayObject* array = AsArray(value);
      const int32_t rank = PyArray_NDIM(array);
      dims_.insert(dims_.end(), PyArray_DIMS(array),
                   PyArray_DIMS(array) + rank);
      arrays_.push_back({PyArray_DATA(array),
                         static_cast<size_t>(PyArray_NBYTES(array)), nullptr,
                         rank, THUNKRT_UNTYPED});
    }
    const int64_t* next = dims_.data();
    for (thunkrt_array& array : arrays_)
      array.dims = std::exchange(next, next + array.rank);
  }

  nb::object OwnerOf(size_t result) const {
    thunkrt_kept_result* kept = nullptr;
    Check(thunkrt_context_keep_result(get(), result, &kept));
    return nb::capsule(kept, [](void* owned) noexcept {
      thunkrt_kept_result_destroy(static_cast<thunkrt_kept_result*>(owned));
    });
  }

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
  std::vector<thunkrt_array> arrays_;
  std::vector<thunkrt_argument> arguments_;
};

}  // namespace thunkrt::python

#endif  // THUNKRT_PYTHON_SIZED_CONTEXT_H_
