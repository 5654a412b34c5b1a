#include "backends/highway/linalg/symmetric_reduction.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "backends/highway/linalg/blas.h"
#include "backends/highway/linalg/householder.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/linalg/symmetric_reduction.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::linalg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The triangle is taken as whole squares of a cache line's side. For the kRows
// rows from `row`: a -= v * transpose(w) + w * transpose(v), and then y += a *
// u with those elements and their mirror images. v, w and u are `vectors`.
template <int kRows, typename R>
HWY_INLINE void PassOverRows(const Matrix<R>& a, int64_t row,
                             const R* const* vectors, R* y) {
  const hn::ScalableTag<R> d;
  using V = hn::Vec<decltype(d)>;
  constexpr int64_t kLine = kAlignment / sizeof(R);
  const R *v = vectors[0], *w = vectors[1], *u = vectors[2];
  V own_v[kRows], own_w[kRows], own_u[kRows], dots[kRows];
  R* rows[kRows];
  HWY_UNROLL(4)
  for (int r = 0; r < kRows; ++r) {
    rows[r] = a[row + r];
    own_v[r] = hn::Set(d, v[row + r]);
    own_w[r] = hn::Set(d, w[row + r]);
    own_u[r] = hn::Set(d, u[row + r]);
    dots[r] = hn::Zero(d);
  }
  const int64_t square = row / kLine * kLine;
  const int64_t end = a.columns;
  for (int64_t j = square; j < end; j += hn::MaxLanes(d)) {
    const V vs = hn::Load(d, v + j), ws = hn::Load(d, w + j);
    const V us = hn::Load(d, u + j);
    V mirrored = hn::Load(d, y + j);
    HWY_UNROLL(4)
    for (int r = 0; r < kRows; ++r) {
      const V updated = hn::NegMulAdd(
          own_w[r], vs, hn::NegMulAdd(own_v[r], ws, hn::Load(d, rows[r] + j)));
      hn::Store(updated, d, rows[r] + j);
      dots[r] = hn::MulAdd(updated, us, dots[r]);
      mirrored = hn::MulAdd(updated, own_u[r], mirrored);
    }
    if (j >= square + kLine) hn::Store(mirrored, d, y + j);
  }
  HWY_UNROLL(4)
  for (int r = 0; r < kRows; ++r) y[row + r] += hn::ReduceSum(d, dots[r]);
}

// The rows are those of one square.
template <typename R>
void PassOverSquares(const Matrix<R>& a, int64_t row, int64_t end,
                     const R* const* vectors, R* y) {
  constexpr int kRows = HWY_REGISTERS / 8;
  for (; row + kRows <= end; row += kRows)
    PassOverRows<kRows>(a, row, vectors, y);
  for (; row < end; ++row) PassOverRows<1>(a, row, vectors, y);
}

}  // namespace
}  // namespace thunkrt::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::linalg {
namespace {

// Threads take parts of the rows, each with a product of its own to add up.
constexpr int64_t kRowsPerPart = 256;
constexpr int64_t kMaxParts = 16;

int64_t PartsFor(int64_t size) {
  return std::min<int64_t>(std::bit_ceil<uint64_t>(CeilDiv(size, kRowsPerPart)),
                           kMaxParts);
}

}  // namespace

template <typename R>
SymmetricReduction<R>::SymmetricReduction(Workspace& workspace, int64_t size)
    : vectors_(workspace.TakeMatrix<R>(3, size)),
      products_(workspace.TakeMatrix<R>(PartsFor(size), size)) {}

template <typename R>
void SymmetricReduction<R>::Run(const Matrix<R>& a, R* tau, const Band& band,
                                const Sharer& sharer) const {
  HWY_EXPORT_T(Pass, PassOverSquares<R>);
  constexpr int64_t kLine = kAlignment / sizeof(R);
  const int64_t n = a.rows;
  const int64_t padded = RoundUp(n, kLine);
  const int64_t parts = products_.rows;
  Fill(a.Block(0, n, n, padded - n), 0);
  Fill(vectors_.Block(0, 0, 3, padded), 0);
  R *v = vectors_[0], *w = vectors_[1], *u = vectors_[2];
  for (int64_t i = 0; i < n; ++i) {
    const R own[] = {w[i], v[i]};
    Blas<R>::SubtractProduct(a.Block(i, i, 1, n - i), {own},
                             {v + i, 2, n - i, w - v});
    band.diagonal[i] = a[i][i];
    const int64_t first = i + 1, length = n - first;
    if (length == 0) break;
    tau[i] = Householder<R>::Make(a[i] + first, length);
    band.off_diagonal[i] = a[i][first];
    std::copy_n(a[i] + first, length, u + first);
    u[first] = 1;
    v[i] = w[i] = u[i] = 0;

    const int64_t square = first / kLine;
    const R* const vectors[] = {v, w, u};
    sharer.Share(parts, {.moved_bytes = 1.0 * length * length * sizeof(R)},
                 [&](int64_t begin, int64_t end) {
                   for (int64_t part = begin; part < end; ++part) {
                     R* y = products_[part];
                     std::fill(y + square * kLine, y + padded, R{0});
                     // The same rows every time, which stay in its cache.
                     for (int64_t row = part * kLine; row < n;
                          row += parts * kLine) {
                       HWY_DYNAMIC_DISPATCH_T(Pass)(a, std::max(row, first),
                                                    std::min(row + kLine, n),
                                                    vectors, y);
                     }
                   }
                 });

    // w = tau * y - tau^2 / 2 * dot(u, y) * u.
    const Matrix<R> next = Matrix<R>::Row(w + first, length);
    Fill(next, 0);
    Blas<R>::AddProduct(next, {tau + i, 0, 0},
                        products_.Block(0, first, parts, length));
    R overlap = 0;
    Blas<R>::AddProduct(Matrix<R>::Row(&overlap, 1), {next.data},
                        Matrix<R>::Column(u + first, length));
    overlap *= tau[i] / 2;
    Blas<R>::SubtractProduct(next, {&overlap},
                             Matrix<R>::Row(u + first, length));
    std::swap(u, v);
  }
}

template class SymmetricReduction<float>;
template class SymmetricReduction<double>;

}  // namespace thunkrt::linalg
#endif  // HWY_ONCE
