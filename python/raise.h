#ifndef THUNKRT_PYTHON_RAISE_H_
#define THUNKRT_PYTHON_RAISE_H_

#include <nanobind/nanobind.h>

#include <string_view>

namespace thunkrt::python {

// Text from a model need not be UTF-8.
inline nanobind::object Decode(std::string_view text) {
  return nanobind::steal(
      PyUnicode_DecodeUTF8(text.data(), text.size(), "backslashreplace"));
}

// Raises thunkrt.Error. `code` is a thunkrt_code.
[[noreturn]] inline void Raise(int code, std::string_view message) {
  const nanobind::object type =
      nanobind::module_::import_("thunkrt.errors").attr("Error");
  PyErr_SetObject(type.ptr(), type(Decode(message), code).ptr());
  throw nanobind::python_error();
}

}  // namespace thunkrt::python

#endif  // THUNKRT_PYTHON_RAISE_H_
