#include "backends/highway/linalg/schur_form.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "backends/highway/linalg/blas.h"
#include "backends/highway/linalg/norms.h"

namespace thunkrt::linalg {
namespace {

// LAPACK's: a step of balancing must shrink a row and column to this part.
constexpr double kWorthBalancing = 0.95;
// Balancing only helps, so it may stop anywhere. It usually takes a few passes.
constexpr int kMaxBalancingPasses = 100;
// Keeps the balanced elements, and with them eigenvectors, far from overflow.
constexpr double kMaxWeight = 0x1p200;

// Whether, in [begin, end), row i of `a` is zero off the diagonal.
template <typename W>
bool IsAlone(const View<W>& a, int64_t i, int64_t begin, int64_t end) {
  for (int64_t j = begin; j < end; ++j) {
    if (j != i && a(i, j) != W{0}) return false;
  }
  return true;
}

}  // namespace

template <typename W>
SchurForm<W>::SchurForm(Workspace& workspace, int64_t size, bool with_vectors)
    : form_(workspace.TakeMatrix<W>(size, size)),
      vectors_(workspace.TakeMatrix<W>(with_vectors ? size : 0, size)),
      origins_(workspace.Take<int64_t>(size)),
      weights_(workspace.Take<double>(size)),
      hessenberg_(workspace, size) {}

template <typename W>
void SchurForm<W>::Exchange(int64_t i, int64_t j) const {
  if (i == j) return;
  std::swap(origins_[i], origins_[j]);
  std::swap_ranges(form_[i], form_[i] + form_.columns, form_[j]);
  for (int64_t k = 0; k < form_.rows; ++k) std::swap(form_[k][i], form_[k][j]);
}

template <typename W>
typename SchurForm<W>::Range SchurForm<W>::Isolate() const {
  Range rest{0, form_.rows};
  for (int64_t before = -1; before != rest.end;) {
    before = rest.end;
    for (int64_t i = before - 1; i >= 0; --i) {
      if (IsAlone(form_.view(), i, 0, rest.end)) Exchange(i, --rest.end);
    }
  }
  for (int64_t before = -1; before != rest.begin;) {
    before = rest.begin;
    for (int64_t j = before; j < rest.end; ++j) {
      if (IsAlone(form_.view().Transposed(), j, rest.begin, rest.end))
        Exchange(j, rest.begin++);
    }
  }
  return rest;
}

template <typename W>
bool SchurForm<W>::Balance(int64_t i, Range rest) const {
  const int64_t count = rest.end - rest.begin;
  const double column = Length(form_[rest.begin] + i, count, form_.stride);
  const double row = Length(form_[i] + rest.begin, count);
  if (column == 0 || row == 0) return false;
  double factor = 1;
  while (column * factor < row / factor / 2 &&
         weights_[i] * factor < kMaxWeight)
    factor *= 2;
  while (column * factor / 2 >= row / factor &&
         weights_[i] * factor > 1 / kMaxWeight) {
    factor /= 2;
  }
  if (column * factor + row / factor >= kWorthBalancing * (column + row))
    return false;
  weights_[i] *= factor;
  for (int64_t j = 0; j < form_.rows; ++j) {
    if (j == i) continue;
    form_[i][j] /= factor;
    form_[j][i] *= factor;
  }
  return true;
}

template <typename W>
bool SchurForm<W>::FindInPlace(bool balance, double epsilon,
                               const Sharer& sharer) {
  const int64_t n = form_.rows;
  if (n == 0) return true;
  scale_ = Blas<W>::Normalize(form_);
  if (std::isnan(scale_)) return false;
  std::iota(origins_, origins_ + n, 0);
  std::fill_n(weights_, n, 1.0);
  const Range rest = Isolate();
  for (int pass = 0; balance && pass < kMaxBalancingPasses; ++pass) {
    balance = false;
    for (int64_t i = rest.begin; i < rest.end; ++i) balance |= Balance(i, rest);
  }
  hessenberg_.Reduce(form_.view(), sharer);
  if (vectors_.rows > 0) hessenberg_.FormQ(vectors_, sharer);
  Blas<W>::Copy(hessenberg_.packed(), form_);
  for (int64_t i = 2; i < n; ++i) std::fill_n(form_[i], i - 1, W{0});
  return IterateToSchurForm(form_, vectors_, epsilon);
}

template <typename W>
std::complex<double> SchurForm<W>::Eigenvalue(int64_t i) const {
  const bool is_second = i > 0 && form_[i][i - 1] != W{0};
  const int64_t k = is_second ? i - 1 : i;
  if (k + 1 == form_.rows || form_[k + 1][k] == W{0}) return form_[i][i];
  const double height = std::sqrt(std::abs(form_[k][k + 1])) *
                        std::sqrt(std::abs(form_[k + 1][k]));
  return {std::real(form_[i][i]), is_second ? -height : height};
}

template class SchurForm<double>;
template class SchurForm<std::complex<double>>;

}  // namespace thunkrt::linalg
