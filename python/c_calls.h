#ifndef THUNKRT_PYTHON_C_CALLS_H_
#define THUNKRT_PYTHON_C_CALLS_H_

#include <memory>

#include "python/interpreter.h"
#include "thunkrt/thunkrt.h"

// Calling the C interface from Python's threads.

namespace thunkrt::python {

template <typename T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

inline void Check(thunkrt_error* error) {
  if (error == nullptr) return;
  const Handle<thunkrt_error> owner(error, thunkrt_error_destroy);
  Raise(thunkrt_error_code(error), thunkrt_error_message(error));
}

// Calls a function of the C interface without the GIL.
template <typename Function, typename... Arguments>
thunkrt_error* TryCall(Function function, Arguments... arguments) {
  const WithoutGil released;
  return function(arguments...);
}

template <typename Function, typename... Arguments>
void Call(Function function, Arguments... arguments) {
  Check(TryCall(function, arguments...));
}

template <typename T, typename Function, typename... Arguments>
Handle<T> Create(void (*destroy)(T*), Function create, Arguments... arguments) {
  T* made = nullptr;
  Call(create, arguments..., &made);
  return {made, destroy};
}

}  // namespace thunkrt::python

#endif  // THUNKRT_PYTHON_C_CALLS_H_
