#include "backends/highway/linalg/blas.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/highway/block_copy.h"
#include "backends/highway/linalg/vector_kernels.h"

namespace thunkrt::linalg {
namespace {

// Threads take whole tiles of the vector kernel, and whole cache lines.
constexpr int64_t kSharedRows = 12;
constexpr int64_t kSharedColumns = 32;

// A triangle this small is solved a row at a time. It is one tile's rows.
constexpr int64_t kSolveLeaf = 6;
// A transposed block of this size stays in L1 even if its rows alias.
constexpr int64_t kCopyBlock = 16;

template <typename T>
Matrix<Real<T>> AsReal(const Matrix<T>& matrix) {
  constexpr int64_t kParts = kIsComplex<T> ? 2 : 1;
  return {reinterpret_cast<Real<T>*>(matrix.data), matrix.rows,
          kParts * matrix.columns, kParts * matrix.stride};
}

// A complex product is two real ones: real(a) * b, and i * imag(a) * b.
template <typename T>
void RunUpdate(const Matrix<T>& c, Real<T> sign, const View<T>& a,
               const Matrix<T>& b) {
  using R = Real<T>;
  const auto update = GetVectorKernels<R>().update;
  if constexpr (kIsComplex<T>) {
    View<R> part{reinterpret_cast<const R*>(a.data), 2 * a.row_stride,
                 2 * a.column_stride};
    update({AsReal(c), part, AsReal(b), sign});
    ++part.data;
    update({AsReal(c), part, AsReal(b), a.conjugated ? -sign : sign,
            /*times_i=*/true});
  } else {
    update({c, a, b, sign});
  }
}

template <typename T>
Work ProductWork(double rows, double columns, double depth) {
  const double products = rows * columns * depth * (kIsComplex<T> ? 2 : 1);
  const double elements = 2 * rows * columns + (rows + columns) * depth;
  return {products * sizeof(T), elements * sizeof(T)};
}

// Halves the triangle, so that most of the work is in large products.
template <typename T>
void SolveByHalves(const typename Blas<T>::Triangle& triangle,
                   const Matrix<T>& x) {
  const auto& [a, lower, unit_diagonal] = triangle;
  const int64_t n = x.rows;
  if (n <= kSolveLeaf) {
    for (int64_t done = 0; done < n; ++done) {
      const int64_t i = lower ? done : n - 1 - done;
      const int64_t first = lower ? 0 : i + 1;
      Blas<T>::SubtractProduct(x.Block(i, 0, 1, x.columns), a.From(i, first),
                               x.Block(first, 0, done, x.columns));
      if (!unit_diagonal) Blas<T>::Divide(x[i], x.columns, a(i, i));
    }
    return;
  }
  const int64_t later = RoundUp(n / 2, kSolveLeaf);
  const int64_t earlier_row = lower ? 0 : later;
  const int64_t later_row = lower ? n - later : 0;
  const Matrix<T> known = x.Block(earlier_row, 0, n - later, x.columns);
  const Matrix<T> unknown = x.Block(later_row, 0, later, x.columns);
  SolveByHalves({a.From(earlier_row, earlier_row), lower, unit_diagonal},
                known);
  Blas<T>::SubtractProduct(unknown, a.From(later_row, earlier_row), known);
  SolveByHalves({a.From(later_row, later_row), lower, unit_diagonal}, unknown);
}

// Calls `body(first, count)` on ranges of whole `grain`s that cover `size`.
template <typename Body>
void ShareRange(const Sharer& sharer, int64_t size, int64_t grain, Work work,
                const Body& body) {
  sharer.Share(CeilDiv(size, grain), work, [&](int64_t begin, int64_t end) {
    body(begin * grain, std::min(end * grain, size) - begin * grain);
  });
}

}  // namespace

template <typename T>
void Blas<T>::AccumulateVectors(const Matrix<T>& c, Real<T> sign,
                                const View<T>& a, const Matrix<T>& b,
                                const Sharer& sharer) {
  if (kIsComplex<T> && !GetVectorKernels<Real<T>>().has_times_i) {
    return AccumulatePlainly(c, sign, a, b);
  }
  if (&sharer == &kAlone) return RunUpdate(c, sign, a, b);
  const Work work = ProductWork<T>(c.rows, c.columns, b.rows);
  if (2 * c.rows > c.columns) {
    ShareRange(
        sharer, c.rows, kSharedRows, work, [&](int64_t row, int64_t rows) {
          RunUpdate(c.Block(row, 0, rows, c.columns), sign, a.From(row, 0), b);
        });
  } else {
    ShareRange(sharer, c.columns, kSharedColumns, work,
               [&](int64_t column, int64_t columns) {
                 RunUpdate(c.Block(0, column, c.rows, columns), sign, a,
                           b.Block(0, column, b.rows, columns));
               });
  }
}

template <typename T>
void Blas<T>::CopyBlocks(const View<T>& from, const Matrix<T>& to) {
  constexpr int64_t kBytes = sizeof(T);
  if (from.column_stride == 1) {
    for (int64_t i = 0; i < to.rows; ++i) {
      std::copy_n(from.From(i, 0).data, to.columns, to[i]);
    }
  } else {
    const BlockCopy copy(kBytes,
                         {from.row_stride * kBytes, from.column_stride * kBytes,
                          to.stride * kBytes, kBytes});
    for (int64_t j = 0; j < to.columns; j += kCopyBlock) {
      copy.Run(reinterpret_cast<const std::byte*>(from.From(0, j).data),
               reinterpret_cast<std::byte*>(to.data + j), to.rows,
               std::min(kCopyBlock, to.columns - j));
    }
  }
  if (kIsComplex<T> && from.conjugated) CopyPlainly(to.view().Conjugated(), to);
}

template <typename T>
void Blas<T>::DivideVectors(T* values, int64_t count, T divisor) {
  Real<T> real = std::real(divisor);
  if constexpr (kIsComplex<T>) {
    if (const Real<T> imag = std::imag(divisor); imag != 0) {
      // The conjugate, scaled exactly so that no product overflows.
      int exponent = 0;
      std::frexp(std::max(std::abs(real), std::abs(imag)), &exponent);
      const T factor(std::ldexp(real, -exponent - 1),
                     std::ldexp(-imag, -exponent - 1));
      for (int64_t i = 0; i < count; ++i) values[i] *= factor;
      real = std::real(divisor * factor);
    }
  }
  const Matrix<Real<T>> parts = AsReal(Matrix<T>::Row(values, count));
  GetVectorKernels<Real<T>>().divide(parts.data, parts.columns, real);
}

template <typename T>
void Blas<T>::Solve(const Triangle& triangle, const Matrix<T>& x,
                    const Sharer& sharer) {
  if (x.columns <= kSharedColumns) return SolveByHalves(triangle, x);
  ShareRange(sharer, x.columns, kSharedColumns,
             ProductWork<T>(x.rows, x.columns, x.rows / 2.0),
             [&](int64_t column, int64_t columns) {
               SolveByHalves(triangle, x.Block(0, column, x.rows, columns));
             });
}

template <typename T>
double Blas<T>::Normalize(const Matrix<T>& matrix) {
  using R = Real<T>;
  using Limits = std::numeric_limits<R>;
  const Matrix<R> parts = AsReal(matrix);
  R largest = 0;
  for (int64_t i = 0; i < parts.rows; ++i) {
    for (int64_t j = 0; j < parts.columns; ++j) {
      const R size = std::abs(parts[i][j]);
      if (size <= largest) continue;
      if (!std::isfinite(size)) return Limits::quiet_NaN();
      largest = size;
    }
  }
  if (largest == 0) return 1;
  // Both the scale and its reciprocal are normal numbers.
  constexpr int kMaxExponent = -Limits::min_exponent;
  const R divisor = std::ldexp(
      R{1}, std::clamp(std::ilogb(largest), -kMaxExponent, kMaxExponent));
  for (int64_t i = 0; i < parts.rows; ++i) {
    Blas<R>::Divide(parts[i], parts.columns, divisor);
  }
  return 1.0 / divisor;
}

template struct Blas<float>;
template struct Blas<double>;
template struct Blas<std::complex<float>>;
template struct Blas<std::complex<double>>;

}  // namespace thunkrt::linalg
