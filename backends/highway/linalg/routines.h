#ifndef THUNKRT_BACKENDS_HIGHWAY_LINALG_ROUTINES_H_
#define THUNKRT_BACKENDS_HIGHWAY_LINALG_ROUTINES_H_

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>

#include "backends/highway/linalg/matrix.h"
#include "program/operations/linear_algebra.h"

// Solves and factorisations of one matrix. They follow LAPACK's algorithms, so
// that pivots, signs and `info` agree with it, and end on any input.

namespace thunkrt::linalg {

// Everything about a routine's work but the data.
struct Problem {
  int64_t rows = 0;  // Of the matrix, or of what is solved for or multiplied.
  int64_t columns = 0;
  int64_t reflectors = 0;  // Of a Householder product.
  op::Decomposition decomposition;
  op::TriangularSolve solve;
  op::MultiplyByQ multiply;
  int64_t reflector_stride = 0;  // Between the rows of what holds them.
  op::TridiagonalSolve tridiagonal;
};

// The operation's inputs and results for one matrix, dense and in order.
struct Arrays {
  static constexpr size_t kMaxInputs = 4;
  static constexpr size_t kMaxOutputs = 4;
  std::array<const std::byte*, kMaxInputs> inputs{};
  std::array<std::byte*, kMaxOutputs> outputs{};

  template <typename T>
  View<T> Input(int number, int64_t columns) const {
    return {reinterpret_cast<const T*>(inputs[number]), columns};
  }
  template <typename T>
  T* Output(int number) const {
    return reinterpret_cast<T*>(outputs[number]);
  }
  template <typename T>
  Matrix<T> Output(int number, int64_t rows, int64_t columns) const {
    return {Output<T>(number), rows, columns, columns};
  }
};

using Routine = void (*)(const Problem&, const Arrays&, Workspace&);

// `type` is f32, f64, c64 or c128.
Routine TriangularSolveRoutine(ElementType type);
Routine CholeskyRoutine(ElementType type);
Routine LuRoutine(ElementType type);
Routine QrRoutine(ElementType type);
Routine HouseholderProductRoutine(ElementType type);
Routine PivotedQrRoutine(ElementType type);
Routine MultiplyByQRoutine(ElementType type);
Routine TridiagonalSolveRoutine(ElementType type);
Routine TridiagonalRoutine(ElementType type);
Routine HessenbergRoutine(ElementType type);
Routine SchurRoutine(ElementType type);
Routine EigRoutine(ElementType type);  // With or without the vectors.
Routine EighRoutine(ElementType type);
Routine SvdRoutine(ElementType type);  // With or without the vectors.

// `instance(T{})` for the C++ type of `type`.
template <typename Instance>
Routine ForType(ElementType type, const Instance& instance) {
  if (type == ElementType::kF32) return instance(float{});
  if (type == ElementType::kF64) return instance(double{});
  if (type == ElementType::kC64) return instance(std::complex<float>{});
  return instance(std::complex<double>{});
}

}  // namespace thunkrt::linalg

#endif  // THUNKRT_BACKENDS_HIGHWAY_LINALG_ROUTINES_H_
