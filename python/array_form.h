#ifndef THUNKRT_PYTHON_ARRAY_FORM_H_
#define THUNKRT_PYTHON_ARRAY_FORM_H_

#include <nanobind/nanobind.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <span>
#include <utility>

// NumPy's functions are looked up once for each source file that includes this.
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include "thunkrt/thunkrt.h"

namespace thunkrt::python {

namespace nb = nanobind;

// NumPy aligns to 16 bytes, so vectors would straddle cache lines. Below this
// size, that costs less than allocating for ourselves.
inline constexpr size_t kMinAlignedBytes = 1024;
inline constexpr size_t kAlignment = 64;

inline PyArrayObject* AsArray(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

// With null `data`, NumPy allocates.
inline nb::object NewArray(PyArray_Descr* dtype, int rank, const npy_intp* dims,
                           const npy_intp* strides, void* data, int flags,
                           nb::object owner) {
  Py_INCREF(reinterpret_cast<PyObject*>(dtype));
  nb::object array = nb::steal(PyArray_NewFromDescr(
      &PyArray_Type, dtype, rank, dims, strides, data, flags, nullptr));
  if (!array.is_valid() ||
      (data != nullptr &&
       PyArray_SetBaseObject(AsArray(array), owner.release().ptr()) != 0)) {
    throw nb::python_error();
  }
  return array;
}

inline void ExpectDtypeOf(const thunkrt_port& port, nb::handle dtype) {
  if (!PyArray_DescrCheck(dtype.ptr()) ||
      PyDataType_ELSIZE(reinterpret_cast<PyArray_Descr*>(dtype.ptr())) !=
          thunkrt_type_size(port.type)) {
    throw nb::type_error("a dtype does not fit its port");
  }
}

// The arrays that can be one port's buffer as they are. It is a view of the
// port and of a dtype that fits it.
class ArrayForm {
 public:
  ArrayForm(const thunkrt_port& port, nb::handle dtype)
      : port_(port), dtype_(dtype) {}

  int32_t alias() const { return port_.alias; }
  size_t size() const { return port_.size; }

  // A free dimension takes any size.
  bool Fits(nb::handle value) const {
    // A subclass may mean more than its elements, as a masked array does.
    if (!PyArray_CheckExact(value.ptr())) return false;
    PyArrayObject* array = AsArray(value);
    if (PyArray_NDIM(array) != port_.rank || !PyArray_ISALIGNED(array) ||
        !PyArray_EquivTypes(PyArray_DESCR(array), descr())) {
      return false;
    }
    npy_intp stride = PyArray_ITEMSIZE(array);
    bool is_dense = true;
    for (const int64_t d : std::span(port_.host_layout, port_.rank)) {
      const npy_intp size = PyArray_DIM(array, d);
      if (size != port_.dims[d] && port_.dims[d] != THUNKRT_FREE) return false;
      is_dense &= size == 1 || PyArray_STRIDE(array, d) == stride;
      stride *= size;
    }
    return is_dense || stride == 0;
  }

  // Whether `value` fits, once a scalar has been made an array in its place.
  bool Accept(nb::object& value) const {
    if (!value.is_valid()) return false;
    if (port_.rank == 0 && !PyArray_Check(value.ptr())) Box(value);
    return Fits(value);
  }

  thunkrt_buffer BufferOf(nb::handle array) const {
    return {PyArray_DATA(AsArray(array)), port_.size, port_.type};
  }

  nb::object Over(void* data, nb::object owner) const {
    npy_intp strides[NPY_MAXDIMS];
    npy_intp stride = PyDataType_ELSIZE(descr());
    for (const int64_t d : std::span(port_.host_layout, port_.rank)) {
      strides[d] = stride;
      stride *= std::max<int64_t>(port_.dims[d], 1);
    }
    return NewArray(descr(), port_.rank, port_.dims, strides, data,
                    data == nullptr ? 0 : NPY_ARRAY_WRITEABLE,
                    std::move(owner));
  }

  nb::object Allocate() const {
    if (port_.size < kMinAlignedBytes) return Over(nullptr, {});
    void* block = std::malloc(port_.size + kAlignment);
    if (block == nullptr) throw std::bad_alloc();
    nb::capsule owner(block, [](void* p) noexcept { std::free(p); });
    const size_t padding = -reinterpret_cast<uintptr_t>(block) % kAlignment;
    return Over(static_cast<char*>(block) + padding, std::move(owner));
  }

 private:
  // Takes NumPy's scalars, and Python's for the types that JAX gives them.
  void Box(nb::object& value) const {
    int32_t integer = 0;
    if (PyArray_IsScalar(value.ptr(), Generic)) {
      value = nb::steal(PyArray_FromScalar(value.ptr(), nullptr));
      if (!value.is_valid()) throw nb::python_error();
    } else if (port_.type == THUNKRT_F32 && PyFloat_CheckExact(value.ptr())) {
      const auto real = static_cast<float>(PyFloat_AsDouble(value.ptr()));
      if (std::isfinite(real)) value = Holding(real);
    } else if (port_.type == THUNKRT_S32 &&
               nb::try_cast(value, integer, /*convert=*/false)) {
      value = Holding(integer);
    }
  }

  template <typename T>
  nb::object Holding(T element) const {
    nb::object array = Allocate();
    *static_cast<T*>(PyArray_DATA(AsArray(array))) = element;
    return array;
  }

  PyArray_Descr* descr() const {
    return reinterpret_cast<PyArray_Descr*>(dtype_.ptr());
  }

  const thunkrt_port& port_;
  nb::handle dtype_;
};

}  // namespace thunkrt::python

#endif  // THUNKRT_PYTHON_ARRAY_FORM_H_
