// Gaussian elimination with exchanges of neighbouring rows, which give the
// upper factor a second diagonal above its own.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "backends/highway/linalg/norms.h"
#include "backends/highway/linalg/routines.h"

namespace thunkrt::linalg {
namespace {

// A row's elements from the diagonal on.
template <typename T>
struct Row {
  T pivot;
  T next;
  T last;
};

// Sets `upper`, and does to the rows of x what it does to the matrix's.
template <typename T>
void Eliminate(const T* below, const T* diagonal, const T* above, Row<T>* upper,
               const Matrix<T>& x) {
  const int64_t n = x.rows;
  upper[0] = {diagonal[0], n > 1 ? above[0] : T{0}, 0};
  for (int64_t i = 1; i < n; ++i) {
    Row<T>& kept = upper[i - 1];
    Row<T> row{below[i], diagonal[i], i + 1 < n ? above[i] : T{0}};
    if (Magnitude(row.pivot) > Magnitude(kept.pivot)) {
      std::swap(kept, row);
      std::swap_ranges(x[i], x[i] + x.columns, x[i - 1]);
    }
    const T factor = row.pivot == T{0} ? T{0} : row.pivot / kept.pivot;
    upper[i] = {row.next - factor * kept.next, row.last - factor * kept.last,
                0};
    for (int64_t j = 0; j < x.columns; ++j) x[i][j] -= factor * x[i - 1][j];
  }
}

// A rounding error of the largest element, and never zero.
template <typename T>
Real<T> Perturbation(const Row<T>* upper, int64_t n) {
  using Limits = std::numeric_limits<Real<T>>;
  Real<T> largest = 0;
  for (int64_t i = 0; i < n; ++i) {
    largest = std::max({largest, Magnitude(upper[i].pivot),
                        Magnitude(upper[i].next), Magnitude(upper[i].last)});
  }
  return std::max(largest * Limits::epsilon(), Limits::min());
}

// As LAPACK's lagts: moves the pivot by doubling steps until nothing overflows.
template <typename T>
T SafePivot(T pivot, T numerator, Real<T> step) {
  using R = Real<T>;
  const R least = Magnitude(numerator) * std::numeric_limits<R>::min();
  step = std::copysign(step, std::real(pivot));
  while (Magnitude(pivot) < 1 && (pivot == T{0} || Magnitude(pivot) < least)) {
    pivot += step;
    step *= 2;
  }
  return pivot;
}

template <typename T>
void TridiagonalSolve(const Problem& problem, const Arrays& arrays,
                      Workspace& workspace) {
  const int64_t n = problem.rows;
  auto* upper = workspace.Take<Row<T>>(n);
  if (workspace.measuring()) return;

  int32_t& info = *arrays.Output<int32_t>(1);
  info = 0;
  if (n == 0) return;
  const auto input = [&](int number) {
    return arrays.Input<T>(number, 0).data;
  };
  const Matrix<T> x = arrays.Output<T>(0, n, problem.columns);
  std::copy_n(input(0), n * x.columns, x.data);
  Eliminate(input(1), input(2), input(3), upper, x);

  const bool perturbs = problem.tridiagonal.perturb_singular;
  const Real<T> step = perturbs ? Perturbation(upper, n) : 0;
  for (int64_t i = n - 1; i >= 0; --i) {
    const auto [pivot, next, last] = upper[i];
    if (pivot == T{0} && !perturbs) info = static_cast<int32_t>(i + 1);
    for (int64_t j = 0; j < x.columns; ++j) {
      T rest = x[i][j];
      if (i + 1 < n) rest -= next * x[i + 1][j];
      if (i + 2 < n) rest -= last * x[i + 2][j];
      x[i][j] = rest / (perturbs ? SafePivot(pivot, rest, step) : pivot);
    }
  }
}

}  // namespace

Routine TridiagonalSolveRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return TridiagonalSolve<T>; });
}

}  // namespace thunkrt::linalg
