#include "backends/highway/linalg/divide_and_conquer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "backends/highway/linalg/blas.h"

namespace thunkrt::linalg {
namespace {

// LAPACK's, so that the vectors of small matrices have its signs.
constexpr int64_t kMaxLeafSize = 25;
// An element of the update is dropped if it is within so many rounding errors.
constexpr double kDeflationErrors = 4;
// A term of the secular equation takes as long as this many bytes of a product.
constexpr double kTermFlopBytes = 64;

Band PartOf(Band band, int64_t first, int64_t size) {
  band.size = size;
  band.diagonal += first;
  band.off_diagonal += first;
  return band;
}

}  // namespace

template <typename R>
DivideAndConquer<R>::DivideAndConquer(Workspace& workspace, int64_t size) {
  Workspace leaf;
  const Basis<R> measured(leaf, std::min(size, kMaxLeafSize));
  leaf_memory_ = workspace.Take<std::byte>(leaf.bytes());
  if (size <= kMaxLeafSize) return;
  vectors_ = workspace.TakeMatrix<R>(size, size);
  sorted_ = workspace.TakeMatrix<R>(size, size);
  update_ = workspace.TakeMatrix<R>(size, size);
  for (double** array : {&secular_.poles, &secular_.weights, &secular_.origins,
                         &secular_.offsets}) {
    *array = workspace.Take<double>(size);
  }
  reaches_ = workspace.Take<Reach>(size);
  rows_ = workspace.Take<int32_t>(size);
  places_ = workspace.Take<int32_t>(size);
}

template <typename R>
bool DivideAndConquer<R>::Run(const Band& band, const Sharer& sharer) {
  if (band.size <= kMaxLeafSize) return SolveLeaf(band, vectors_);
  Fill(vectors_, 0);
  return Solve(band, vectors_, sharer);
}

template <typename R>
bool DivideAndConquer<R>::SolveLeaf(const Band& band, Matrix<R>& vectors) {
  Workspace workspace(leaf_memory_, kAlone);
  Basis<R> basis(workspace, band.size);
  basis.Start(kAlone);
  if (!DiagonalizeTridiagonal(band, basis)) return false;
  vectors = basis.Flush();
  return true;
}

template <typename R>
bool DivideAndConquer<R>::Solve(const Band& band, const Matrix<R>& vectors,
                                const Sharer& sharer) {
  const int64_t n = band.size;
  if (n <= kMaxLeafSize) {
    Matrix<R> leaf;
    if (!SolveLeaf(band, leaf)) return false;
    Blas<R>::Copy(leaf.view(), vectors);
    return true;
  }
  const int64_t half = n / 2;
  const double coupling = std::abs(band.off_diagonal[half - 1]);
  band.diagonal[half - 1] -= coupling;
  band.diagonal[half] -= coupling;
  if (!Solve(PartOf(band, 0, half), vectors.Block(0, 0, half, half), sharer) ||
      !Solve(PartOf(band, half, n - half), vectors.From(half, half), sharer)) {
    return false;
  }
  Merge(band, vectors, half, sharer);
  return true;
}

template <typename R>
double DivideAndConquer<R>::Deflate(const Band& band, const Matrix<R>& vectors,
                                    int64_t half) {
  double* d = band.diagonal;
  const double coupling = band.off_diagonal[half - 1];
  band.Sort(/*ascending=*/true);
  const double scale =
      std::max({-d[band.order[0]], d[band.order[band.size - 1]],
                std::abs(coupling), std::numeric_limits<double>::min()});
  const double strength = std::abs(coupling) / scale;
  const double tolerance = kDeflationErrors * kRoundingError<R>;
  int64_t& count = secular_.size = 0;
  for (int64_t i = 0; i < band.size; ++i) {
    const int32_t row = band.order[i];
    const bool first = row < half;
    const double element =
        first ? vectors[row][half - 1]
              : std::copysign(1.0, coupling) * vectors[row][half];
    reaches_[row] = first ? kFirstHalf : kSecondHalf;
    if (strength * std::abs(element) <= tolerance) {
      reaches_[row] = kDeflated;
      continue;
    }
    double pole = d[row] / scale;
    double weight = std::sqrt(strength) * element;
    if (count > 0) {
      // Where two poles are close, a rotation leaves one of them no weight.
      const double last_pole = secular_.poles[count - 1];
      const Givens by = Givens::Of(weight, secular_.weights[count - 1]);
      const double gap = pole - last_pole;
      if (std::abs(gap * by.cosine * by.sine) <= tolerance) {
        const int32_t last = rows_[--count];
        for (int64_t j = 0; j < band.size; ++j) {
          const double kept = vectors[row][j], left = vectors[last][j];
          vectors[row][j] = static_cast<R>(by.cosine * kept + by.sine * left);
          vectors[last][j] = static_cast<R>(by.cosine * left - by.sine * kept);
        }
        const double shift = gap * by.sine * by.sine;
        d[last] = (last_pole + shift) * scale;
        pole = std::max(pole - shift, last_pole);
        weight = by.length;
        if (reaches_[last] != reaches_[row]) reaches_[row] = kBoth;
        reaches_[last] = kDeflated;
      }
    }
    rows_[count] = row;
    secular_.poles[count] = pole;
    secular_.weights[count++] = weight;
  }
  return scale;
}

template <typename R>
void DivideAndConquer<R>::Merge(const Band& band, const Matrix<R>& vectors,
                                int64_t half, const Sharer& sharer) {
  const int64_t n = band.size;
  const double scale = Deflate(band, vectors, half);
  const int64_t count = secular_.size;
  std::array<int32_t, kDeflated + 1> starts = {};
  for (int64_t i = 0; i < count; ++i) {
    for (int later = reaches_[rows_[i]] + 1; later <= kDeflated; ++later)
      ++starts[later];
  }
  auto next = starts;
  for (int64_t i = 0; i < count; ++i) {
    places_[i] = next[reaches_[rows_[i]]]++;
    std::copy_n(vectors[rows_[i]], n, sorted_[places_[i]]);
  }
  // The deflated vectors go to the last rows.
  for (int64_t row = 0, free = count; row < count; ++row) {
    if (reaches_[row] != kDeflated) continue;
    while (reaches_[free] == kDeflated) ++free;
    band.diagonal[free] = band.diagonal[row];
    std::copy_n(vectors[row], n, vectors[free++]);
  }

  const auto for_each_root = [&](double passes, const auto& body) {
    sharer.Share(count, {.flop_bytes = passes * kTermFlopBytes * count * count},
                 [&](int64_t begin, int64_t end) {
                   for (int64_t k = begin; k < end; ++k) body(k);
                 });
  };
  // The roots' errors come back as a change to the weights, which should be
  // small beside the type's own rounding.
  constexpr double kTolerance =
      std::max(kRoundingError<R> / 256, 4 * kRoundingError<double>);
  for_each_root(4, [&](int64_t k) { secular_.FindRoot(k, kTolerance); });
  for_each_root(1, [&](int64_t k) { secular_.RefitWeight(k); });
  for_each_root(3, [&](int64_t k) {
    secular_.WriteVector(k, places_, update_[k]);
    band.diagonal[k] = (secular_.origins[k] + secular_.offsets[k]) * scale;
    std::fill_n(vectors[k], n, R{0});
  });
  Blas<R>::AddProduct(vectors.Block(0, 0, count, half), update_.view(),
                      sorted_.Block(0, 0, starts[kSecondHalf], half), sharer);
  const int64_t skipped = starts[kBoth];
  Blas<R>::AddProduct(
      vectors.Block(0, half, count, n - half), update_.view().From(0, skipped),
      sorted_.Block(skipped, half, count - skipped, n - half), sharer);
}

template class DivideAndConquer<float>;
template class DivideAndConquer<double>;

}  // namespace thunkrt::linalg
