#ifndef THUNKRT_BACKENDS_HIGHWAY_LINALG_DIVIDE_AND_CONQUER_H_
#define THUNKRT_BACKENDS_HIGHWAY_LINALG_DIVIDE_AND_CONQUER_H_

#include <cstddef>
#include <cstdint>

#include "backends/highway/linalg/matrix.h"
#include "backends/highway/linalg/rotations.h"
#include "backends/highway/linalg/secular.h"

namespace thunkrt::linalg {

// The eigenvectors of a symmetric band, by Cuppen's method, as LAPACK's stedc.
// The band is two halves and an update of rank one, so most of the work is in
// multiplying the halves' vectors by the update's. Small ones take QL
// iteration.
template <typename R>
class DivideAndConquer {
 public:
  DivideAndConquer(Workspace& workspace, int64_t size);

  // As DiagonalizeTridiagonal. Row i of vectors() belongs to value i.
  bool Run(const Band& band, const Sharer& sharer);
  const Matrix<R>& vectors() const { return vectors_; }

 private:
  // Where a vector of one half is not zero. Rotations mix the halves.
  enum Reach : uint8_t { kFirstHalf, kBoth, kSecondHalf, kDeflated };

  // `vectors` are zeros so far.
  bool Solve(const Band& band, const Matrix<R>& vectors, const Sharer& sharer);
  // Its `vectors` last until the next call.
  bool SolveLeaf(const Band& band, Matrix<R>& vectors);
  // Sets the vectors apart that the update leaves alone, and the secular
  // equation for the rest. Returns the scale of its poles.
  double Deflate(const Band& band, const Matrix<R>& vectors, int64_t half);
  void Merge(const Band& band, const Matrix<R>& vectors, int64_t half,
             const Sharer& sharer);

  Matrix<R> vectors_;
  std::byte* leaf_memory_ = nullptr;
  Matrix<R> sorted_;  // The halves' vectors, by their reach.
  Matrix<R> update_;  // Its vectors.
  Secular secular_;
  Reach* reaches_ = nullptr;
  int32_t* rows_ = nullptr;    // For each pole: its row of the vectors,
  int32_t* places_ = nullptr;  // and of sorted_.
};

}  // namespace thunkrt::linalg

#endif  // THUNKRT_BACKENDS_HIGHWAY_LINALG_DIVIDE_AND_CONQUER_H_
