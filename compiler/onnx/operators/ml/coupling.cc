// The second method of Wu, Lin and Weng, "Probability estimates for multi-class
// classification by pairwise coupling" (JMLR 2004): it minimises p'Qp.
//
// LIBSVM stops well short of the minimum, so to give its results, each row
// takes the same steps and stops at the same one.

#include "compiler/onnx/operators/ml/coupling.h"

#include "absl/functional/function_ref.h"
#include "compiler/onnx/emitter.h"

namespace thunkrt::onnx_import {
namespace {

constexpr int kMaxSweeps = 100;
constexpr double kTolerance = 0.005;  // Shared among the classes.

// The loop's state.
enum { kSweeps, kQ, kP };

struct Estimate {
  Estimate(Array q, Array p)
      : p(p),
        qp((q * p.Unsqueeze(1)).Sum({2}).Squeeze(2)),
        pqp((p * qp).Sum({1})) {}

  Array IsUnsettled(int64_t classes) const {
    return ((qp - pqp).Map(kAbs) >= kTolerance / classes).Reduce(kOr, {1});
  }

  // The best step along class i, after which p sums to 1 again.
  void Improve(Array q, int64_t i) {
    const Array row = q.At(1, i);
    const Array diagonal = row.Slice(1, i, i + 1);
    const Array own = qp.Slice(1, i, i + 1);
    const Array step = (pqp - own) / diagonal;
    const Array total = 1 + step;
    pqp = (pqp + step * (step * diagonal + 2 * own)) / total / total;
    qp = (qp + step * row) / total;
    p = Where(Equal(p.Positions(1, kS32), i), p + step, p) / total;
  }

  Array p;
  Array qp;
  Array pqp;
};

GraphPtr GraphOn(const Arrays& state,
                 absl::FunctionRef<Arrays(const Arrays&)> make) {
  Emitter& outer = state[0].emitter();
  Emitter inner(&outer);
  Arrays parameters;
  for (const Array& array : state)
    parameters.push_back(inner.Parameter(array.shape()));
  const absl::StatusOr<GraphPtr> graph = inner.Finish(make(parameters));
  outer.Fail(graph.status());
  return graph.value_or(nullptr);
}

}  // namespace

Array Coupled(Array contests, int64_t classes) {
  Emitter& emitter = contests.emitter();
  const Array losses = contests.MoveAxis(1, 2);
  const Array q =
      Where(Equal(contests.Positions(1, kS32), contests.Positions(2, kS32)),
            (losses * losses).Sum({2}), 0 - losses * contests);
  const Arrays state = {
      emitter.Integer(0, kS32), q,
      q.Like(1.0 / classes).BroadcastTo(contests.DimsBefore(2))};
  const GraphPtr condition = GraphOn(state, [&](const Arrays& s) -> Arrays {
    const Array unsettled = Estimate(s[kQ], s[kP]).IsUnsettled(classes);
    return {(s[kSweeps] < kMaxSweeps) & unsettled.Reduce(kOr, {0}).Reshape({})};
  });
  const GraphPtr body = GraphOn(state, [&](const Arrays& s) -> Arrays {
    Estimate estimate(s[kQ], s[kP]);
    const Array unsettled = estimate.IsUnsettled(classes);
    for (int64_t i = 0; i < classes && s[kQ].emitter().ok(); ++i)
      estimate.Improve(s[kQ], i);
    return {s[kSweeps] + 1, s[kQ], Where(unsettled, estimate.p, s[kP])};
  });
  if (!emitter.ok()) return contests;
  const Arrays last = emitter.AddMulti(op::While{condition, body}, state);
  return emitter.ok() ? last[kP] : contests;
}

}  // namespace thunkrt::onnx_import
