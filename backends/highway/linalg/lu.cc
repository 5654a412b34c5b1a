#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "backends/highway/linalg/blas.h"
#include "backends/highway/linalg/routines.h"

namespace thunkrt::linalg {
namespace {

// The columns that are transposed and factored one by one: a tile's width.
constexpr int64_t kPanel = 16;

// The first of the largest, by LAPACK's measure.
template <typename T>
int64_t FindPivot(const T* values, int64_t count) {
  const auto size = [](T x) {
    if constexpr (kIsComplex<T>) {
      return std::abs(x.real()) + std::abs(x.imag());
    } else {
      return std::abs(x);
    }
  };
  int64_t pivot = 0;
  Real<T> largest = size(values[0]);
  for (int64_t i = 1; i < count; ++i) {
    if (size(values[i]) > largest) [[unlikely]] {
      pivot = i;
      largest = size(values[i]);
    }
  }
  return pivot;
}

// Partial pivoting, by halving the columns.
template <typename T>
struct Elimination {
  Matrix<T> a;
  Matrix<T> panel_memory;
  int32_t* pivots;
  const Sharer& sharer;
  int32_t info = 0;

  // Factors the columns [begin, end), which all earlier ones have updated.
  void Factor(int64_t begin, int64_t end) {
    if (end - begin <= kPanel) return FactorPanel(begin, end);
    const int64_t middle = begin + RoundUp((end - begin) / 2, kPanel);
    Factor(begin, middle);
    UpdateColumns(begin, middle, end);
    Factor(middle, end);
  }

  // Applies the factored columns [begin, middle) to [middle, end).
  void UpdateColumns(int64_t begin, int64_t middle, int64_t end) const {
    const Matrix<T> top = a.Block(begin, middle, middle - begin, end - middle);
    Blas<T>::Solve({a.view().From(begin, begin), /*lower=*/true,
                    /*unit_diagonal=*/true},
                   top, sharer);
    Blas<T>::SubtractProduct(
        a.Block(middle, middle, a.rows - middle, top.columns),
        a.view().From(middle, begin), top, sharer);
  }

  void FactorPanel(int64_t begin, int64_t end) {
    const int64_t height = a.rows - begin;
    const Matrix<T> panel = panel_memory.Block(0, 0, end - begin, height);
    Blas<T>::Copy(a.view().From(begin, begin).Transposed(), panel);
    for (int64_t j = 0; j < panel.rows; ++j) {
      T* column = panel[j];
      for (int64_t p = 0; p < j; ++p) {
        const T factor = column[p];
        for (int64_t i = p + 1; i < j; ++i) column[i] -= factor * panel[p][i];
      }
      Blas<T>::SubtractProduct(Matrix<T>::Row(column + j, height - j), {column},
                               panel.Block(0, j, j, height - j));
      const int64_t pivot = j + FindPivot(column + j, height - j);
      pivots[begin + j] = begin + pivot + 1;
      for (int64_t p = 0; p < panel.rows; ++p)
        std::swap(panel[p][j], panel[p][pivot]);
      if (pivot != j && panel.rows < a.columns)
        SwapRows(begin + j, begin + pivot);
      if (column[j] != T{0}) {
        Blas<T>::Divide(column + j + 1, height - j - 1, column[j]);
      } else if (info == 0) {
        info = begin + j + 1;
      }
    }
    Blas<T>::Copy(panel.view().Transposed(),
                  a.Block(begin, begin, height, panel.rows));
  }

  // A cache line at a time, which the rows' padding allows.
  void SwapRows(int64_t first, int64_t second) const {
    constexpr int64_t kLine = kAlignment / sizeof(T);
    for (int64_t j = 0; j < a.columns; j += kLine) {
      std::byte line[kAlignment];
      std::memcpy(line, a[first] + j, kAlignment);
      std::memcpy(a[first] + j, a[second] + j, kAlignment);
      std::memcpy(static_cast<void*>(a[second] + j), line, kAlignment);
    }
  }
};

template <typename T>
void Lu(const Problem& problem, const Arrays& arrays, Workspace& workspace) {
  const int64_t m = problem.rows;
  const int64_t n = problem.columns;
  const int64_t k = std::min(m, n);
  const Matrix<T> a = workspace.TakeMatrix<T>(m, n);
  const Matrix<T> panel = workspace.TakeMatrix<T>(std::min(kPanel, k), m);
  if (workspace.measuring()) return;

  Blas<T>::Copy(arrays.Input<T>(0, n), a);
  Elimination<T> elimination{a, panel, arrays.Output<int32_t>(1),
                             workspace.sharer()};
  elimination.Factor(0, k);
  if (k < n) elimination.UpdateColumns(0, k, n);
  Blas<T>::Copy(a.view(), arrays.Output<T>(0, m, n));
  *arrays.Output<int32_t>(2) = elimination.info;
}

}  // namespace

Routine LuRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return Lu<T>; });
}

}  // namespace thunkrt::linalg
