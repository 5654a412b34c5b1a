#ifndef THUNKRT_BACKENDS_HIGHWAY_LINALG_SYMMETRIC_REDUCTION_H_
#define THUNKRT_BACKENDS_HIGHWAY_LINALG_SYMMETRIC_REDUCTION_H_

#include <cstdint>

#include "backends/highway/linalg/matrix.h"
#include "backends/highway/linalg/rotations.h"

namespace thunkrt::linalg {

// Reduces a real symmetric matrix to a band by reflectors. Memory sets the
// pace, so each reflector takes one pass over the upper triangle: the pass that
// applies the last one also multiplies by the next.
template <typename R>
class SymmetricReduction {
 public:
  SymmetricReduction(Workspace& workspace, int64_t size);

  // `a` is the workspace's, and has both triangles. Leaves reflector i in row
  // i, from column i + 1 on.
  void Run(const Matrix<R>& a, R* tau, const Band& band,
           const Sharer& sharer) const;

 private:
  Matrix<R> vectors_;
  Matrix<R> products_;  // One for each part of the rows.
};

}  // namespace thunkrt::linalg

#endif  // THUNKRT_BACKENDS_HIGHWAY_LINALG_SYMMETRIC_REDUCTION_H_
