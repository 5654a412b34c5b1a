// The Schur decomposition and the eigenvectors of any square matrix.

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <limits>

#include "backends/highway/linalg/norms.h"
#include "backends/highway/linalg/routines.h"
#include "backends/highway/linalg/schur_form.h"

namespace thunkrt::linalg {
namespace {

using Complex = std::complex<double>;
using Pair = std::array<Complex, 2>;

// A repeated eigenvalue gives a pivot of zero, for which this stands in. An
// unfinished vector is scaled down before dividing by it could overflow.
constexpr double kLeastPivot = 0x1p-500;
constexpr double kMaxUnscaled = 0x1p60;

Complex AtLeast(Complex pivot, double least) {
  return Magnitude(pivot) < least ? least : pivot;
}

// Solves a * x = b with complete pivoting.
Pair SolvePair(const std::array<Pair, 2>& a, const Pair& b, double least) {
  int row = 0;
  int column = 0;
  for (int i = 1; i < 4; ++i) {
    if (Magnitude(a[i / 2][i % 2]) <= Magnitude(a[row][column])) continue;
    row = i / 2;
    column = i % 2;
  }
  const Complex pivot = AtLeast(a[row][column], least);
  const Complex factor = a[1 - row][column] / pivot;
  const Complex beside = a[row][1 - column];
  Pair x;
  x[1 - column] = (b[1 - row] - factor * b[row]) /
                  AtLeast(a[1 - row][1 - column] - factor * beside, least);
  x[column] = b[row] / pivot - beside / pivot * x[1 - column];
  return x;
}

// Sets x[0, last] to the eigenvector, for `value`, of the Schur form `t`, whose
// diagonal block with that eigenvalue spans [first, last]. The rest is zero.
template <typename W>
void Substitute(const View<W>& t, int64_t first, int64_t last, Complex value,
                Complex* x) {
  x[first] = 1;
  if (first < last) {
    const Complex height = value - t(first, first);
    if (Magnitude(t(first, last)) >= Magnitude(t(last, first))) {
      x[last] = height / t(first, last);
    } else {
      x[last] = {0, 1};
      x[first] = height / t(last, first) * x[last];
    }
  }
  const double least = std::max(
      std::numeric_limits<double>::epsilon() * Magnitude(value), kLeastPivot);
  for (int64_t known = first; known > 0;) {
    const auto rest = [&](int64_t row) {
      Complex sum = 0;
      for (int64_t j = known; j <= last; ++j) sum -= t(row, j) * x[j];
      return sum;
    };
    const int64_t j = known - 1;
    const int64_t i = j > 0 && t(j, j - 1) != W{0} ? j - 1 : j;
    if (i == j) {
      x[j] = rest(j) / AtLeast(t(j, j) - value, least);
    } else {
      const Pair solved = SolvePair(
          {Pair{t(i, i) - value, t(i, j)}, Pair{t(j, i), t(j, j) - value}},
          {rest(i), rest(j)}, least);
      std::ranges::copy(solved, x + i);
    }
    known = i;
    const double size = std::max(Magnitude(x[i]), Magnitude(x[j]));
    for (int64_t k = i; k <= last && size > kMaxUnscaled; ++k) x[k] /= size;
  }
}

// As LAPACK leaves it: of length 1, with its largest element real.
void Standardize(Complex* v, int64_t n, bool keep_sign) {
  const double length = Length(v, n);
  for (int64_t i = 0; i < n; ++i) v[i] /= length;
  Complex& largest = *std::max_element(v, v + n, [](Complex a, Complex b) {
    return std::norm(a) < std::norm(b);
  });
  if (keep_sign && largest.imag() == 0) return;
  Complex turn = std::conj(largest) / std::abs(largest);
  if (keep_sign && largest.real() < 0) turn = -turn;
  for (int64_t i = 0; i < n; ++i) v[i] *= turn;
  largest.imag(0);
}

// Sets `v` to the eigenvector for the block [first, last] and its first value,
// in the order of the form's rows. A left one is a right one of the adjoint,
// which is a Schur form too when its indices are reversed.
template <typename W>
void FindVector(const SchurForm<W>& schur, int64_t first, int64_t last,
                bool left, Complex* x, Complex* v) {
  const Matrix<W>& form = schur.form();
  const int64_t n = form.rows;
  const Complex value = schur.Eigenvalue(first);
  if (left) {
    const View<W> reversed{form[n - 1] + n - 1, -form.stride, -1};
    Substitute(reversed.Adjoint(), n - 1 - last, n - 1 - first,
               std::conj(value), x);
  } else {
    Substitute(form.view(), first, last, value, x);
  }
  std::fill_n(v, n, 0);
  for (int64_t j = 0; j < (left ? n - first : last + 1); ++j) {
    const W* basis = schur.vectors()[left ? n - 1 - j : j];
    const Complex amount = x[j];
    for (int64_t i = 0; i < n; ++i) v[i] += amount * basis[i];
  }
  for (int64_t i = 0; i < n; ++i)
    v[i] *= left ? 1 / schur.weight(i) : schur.weight(i);
  Standardize(v, n, /*keep_sign=*/!kIsComplex<W>);
}

// `scratch` has two rows.
template <typename W, typename C>
void StoreVectors(const SchurForm<W>& schur, bool left,
                  const Matrix<Complex>& scratch, const Matrix<C>& vectors) {
  const int64_t n = vectors.rows;
  for (int64_t first = 0; first < n;) {
    const bool is_pair =
        first + 1 < n && schur.form()[first + 1][first] != W{0};
    const int64_t last = is_pair ? first + 1 : first;
    FindVector(schur, first, last, left, scratch[0], scratch[1]);
    for (int64_t i = 0; i < n; ++i) {
      C* row = vectors[schur.origin(i)];
      row[first] = static_cast<C>(scratch[1][i]);
      if (is_pair) row[last] = std::conj(row[first]);
    }
    first = last + 1;
  }
}

template <typename T>
void FillWithNans(T* values, int64_t count) {
  constexpr Real<T> kNan = std::numeric_limits<Real<T>>::quiet_NaN();
  std::fill_n(reinterpret_cast<Real<T>*>(values),
              count * (kIsComplex<T> ? 2 : 1), kNan);
}

template <typename W, typename C>
void StoreValues(const SchurForm<W>& schur, bool found, C* values) {
  const int64_t n = schur.form().rows;
  if (!found) return FillWithNans(values, n);
  for (int64_t i = 0; i < n; ++i)
    values[i] = static_cast<C>(schur.Eigenvalue(i) / schur.scale());
}

template <typename T>
void Eig(const Problem& problem, const Arrays& arrays, Workspace& workspace) {
  using C = std::complex<Real<T>>;
  using enum op::Decomposition::Kind;
  const int64_t n = problem.rows;
  const op::Decomposition::Kind kind = problem.decomposition.kind;
  const int sides = kind == kEigenvalues ? 0 : kind == kEigenvectors ? 1 : 2;
  SchurForm<Wide<T>> schur(workspace, n, /*with_vectors=*/sides > 0);
  const Matrix<Complex> scratch = workspace.TakeMatrix<Complex>(2, n);
  if (workspace.measuring()) return;

  const bool found = schur.Find(arrays.Input<T>(0, n).data, /*balance=*/true,
                                workspace.sharer());
  *arrays.Output<int32_t>(sides + 1) = found ? 0 : 1;
  StoreValues(schur, found, arrays.Output<C>(0));
  for (int side = 1; side <= sides; ++side) {
    if (found) {
      StoreVectors(schur, /*left=*/side == 2, scratch,
                   arrays.Output<C>(side, n, n));
    } else {
      FillWithNans(arrays.Output<C>(side), n * n);
    }
  }
}

template <typename T>
void Schur(const Problem& problem, const Arrays& arrays, Workspace& workspace) {
  const int64_t n = problem.rows;
  SchurForm<Wide<T>> schur(workspace, n, /*with_vectors=*/true);
  if (workspace.measuring()) return;

  const bool found = schur.Find(arrays.Input<T>(0, n).data, /*balance=*/false,
                                workspace.sharer());
  *arrays.Output<int32_t>(3) = found ? 0 : 1;
  StoreValues(schur, found, arrays.Output<std::complex<Real<T>>>(2));
  const Matrix<T> form = arrays.Output<T>(0, n, n);
  const Matrix<T> vectors = arrays.Output<T>(1, n, n);
  if (!found) {
    FillWithNans(form.data, n * n);
    return FillWithNans(vectors.data, n * n);
  }
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < n; ++j) {
      form[i][j] = static_cast<T>(schur.form()[i][j] / schur.scale());
      vectors[schur.origin(i)][j] = static_cast<T>(schur.vectors()[j][i]);
    }
  }
}

}  // namespace

Routine EigRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return Eig<T>; });
}

Routine SchurRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return Schur<T>; });
}

}  // namespace thunkrt::linalg
