#include "compiler/onnx/operators/heads.h"

#include <cmath>

#include "compiler/onnx/operators/matmul.h"

namespace thunkrt::onnx_import {

Array SplitHeads(const Array& x, int64_t heads) {
  return x.Unflatten(2, {heads, -1}).MoveAxis(2, 1);
}

Array MergeHeads(const Array& x) { return x.MoveAxis(1, 2).Flatten(2, 2); }

Array Scores(const Call& call, const Array& q, const Array& k) {
  const double scale = call.Float("scale", 0);
  return Matmul(q, TransposeMatrices(k)) *
         (scale == 0 ? 1 / std::sqrt(q.dim(-1)) : scale);
}

Array Softcapped(const Call& call, const Array& scores) {
  const double cap = call.Float("softcap", 0);
  return cap > 0 ? (scores / cap).Map(ScalarOp::kTanh) * cap : scores;
}

Array StackGroups(const Array& x, const Array& q, const Array& k) {
  if (q.dim(1) == k.dim(1)) return x;
  return x.BroadcastTo(q.DimsWith(3, x.dim(-1)))
      .Unflatten(1, {k.dim(1), -1})
      .Flatten(2, 2);
}

}  // namespace thunkrt::onnx_import
