#ifndef THUNKRT_BACKENDS_HIGHWAY_LINALG_MATRIX_H_
#define THUNKRT_BACKENDS_HIGHWAY_LINALG_MATRIX_H_

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "base/shape.h"
#include "base/tensor.h"

// Views of matrices of float, double or complex numbers, and memory for them.

namespace thunkrt::linalg {

template <typename T>
using Real = decltype(std::real(T{}));
template <typename T>
inline constexpr bool kIsComplex = !std::is_same_v<T, Real<T>>;

template <typename T>
T Conjugate(T x) {
  if constexpr (kIsComplex<T>) return std::conj(x);
  return x;
}

// Read-only, at any strides, and perhaps conjugated. Its size is implied by
// where it is used.
template <typename T>
struct View {
  const T* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  bool conjugated = false;

  T operator()(int64_t row, int64_t column) const {
    const T value = data[row * row_stride + column * column_stride];
    return conjugated ? Conjugate(value) : value;
  }
  View From(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride,
            column_stride, conjugated};
  }
  View Transposed() const {
    return {data, column_stride, row_stride, conjugated};
  }
  View Conjugated() const {
    return {data, row_stride, column_stride, !conjugated};
  }
  View Adjoint() const { return Transposed().Conjugated(); }
};

// Row-major.
template <typename T>
struct Matrix {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t stride = 0;

  static Matrix Row(T* data, int64_t size) { return {data, 1, size, size}; }
  static Matrix Column(T* data, int64_t size) { return {data, size, 1, 1}; }

  T* operator[](int64_t row) const { return data + row * stride; }
  Matrix Block(int64_t row, int64_t column, int64_t height,
               int64_t width) const {
    return {data + row * stride + column, height, width, stride};
  }
  Matrix From(int64_t row, int64_t column) const {
    return Block(row, column, rows - row, columns - column);
  }
  View<T> view() const { return {data, stride}; }
};

template <typename T>
void Fill(const Matrix<T>& matrix, std::type_identity_t<T> value) {
  for (int64_t r = 0; r < matrix.rows; ++r)
    std::fill_n(matrix[r], matrix.columns, value);
}

template <typename T>
void SetIdentity(const Matrix<T>& matrix) {
  Fill(matrix, 0);
  for (int64_t i = 0; i < std::min(matrix.rows, matrix.columns); ++i)
    matrix[i][i] = 1;
}

// How much there is to do, counted in the bytes of the elements involved.
struct Work {
  double flop_bytes = 0;
  double moved_bytes = 0;
};

// The threads that may share the work on one matrix.
class Sharer {
 public:
  Sharer() = default;  // The caller alone.
  Sharer(const Sharer&) = delete;
  Sharer& operator=(const Sharer&) = delete;
  virtual ~Sharer() = default;

  // Calls `body(begin, end)` on ranges that cover [0, items), which together
  // do the given work. A body must not use the sharer.
  virtual void Share(int64_t items, Work,
                     absl::FunctionRef<void(int64_t, int64_t)> body) const {
    body(0, items);
  }
};

inline const Sharer kAlone;

// Hands out scratch memory. A routine takes all that it needs before it does
// anything else, so one that is given no memory can stop there, having
// measured.
class Workspace {
 public:
  Workspace() = default;
  Workspace(std::byte* memory, const Sharer& sharer)
      : memory_(memory), sharer_(&sharer) {}

  bool measuring() const { return sharer_ == nullptr; }
  int64_t bytes() const { return bytes_; }
  const Sharer& sharer() const { return *sharer_; }

  template <typename T>
  T* Take(int64_t count) {
    T* array = measuring() ? nullptr : reinterpret_cast<T*>(memory_ + bytes_);
    bytes_ += RoundUp(count * sizeof(T), kAlignment);
    return array;
  }

  // Rows are aligned, and an odd number of cache lines apart, so that a column
  // spreads over all the sets of a cache.
  template <typename T>
  Matrix<T> TakeMatrix(int64_t rows, int64_t columns) {
    constexpr int64_t kLine = kAlignment / sizeof(T);
    const int64_t stride = (CeilDiv(columns, kLine) | 1) * kLine;
    return {Take<T>(rows * stride), rows, columns, stride};
  }

 private:
  std::byte* memory_ = nullptr;
  const Sharer* sharer_ = nullptr;
  int64_t bytes_ = 0;
};

}  // namespace thunkrt::linalg

#endif  // THUNKRT_BACKENDS_HIGHWAY_LINALG_MATRIX_H_
