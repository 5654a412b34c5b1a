#include "compiler/onnx/operators/loops.h"

#include <algorithm>

#include "base/shape.h"
#include "base/status.h"

namespace thunkrt::onnx_import {
namespace {

// `operands`, then the start of row `index` of an array of `rank`.
Arrays WithRowStart(Arrays operands, const Array& index, int rank) {
  operands.push_back(index);
  operands.insert(operands.end(), std::max(rank - 1, 0), index.Like(0));
  return operands;
}

}  // namespace

absl::StatusOr<Closure> BuildClosure(Emitter& outer, const Arrays& like,
                                     const Arrays& captures, NestedBody body) {
  if (!outer.ok()) return outer.status();
  Emitter inner(&outer);
  Arrays arguments;
  for (const Array& array : like)
    arguments.push_back(inner.Parameter(array.shape()));
  Closure closure;
  Arrays captured;
  for (const Array& capture : captures) {
    const absl::StatusOr<Tensor> value = outer.Evaluate(capture);
    captured.push_back(value.ok() ? inner.Constant(value)
                                  : inner.Parameter(capture.shape()));
    if (!value.ok()) closure.passed.push_back(capture);
  }
  ASSIGN_OR_RETURN(closure.graph,
                   inner.Finish(body(inner, arguments, captured)));
  return closure;
}

Arrays Repeat(Emitter& emitter, const Closure& step, int64_t trips,
              const Arrays& state) {
  // The loop carries the state, the stacks, and what the step is passed.
  Arrays carried = state;
  for (size_t i = state.size(); i < step.graph->results().size(); ++i) {
    const Shape& row = step.graph->results()[i]->shape();
    carried.push_back(emitter.Integer(0, row.type)
                          .BroadcastTo(JoinDims({{trips}, row.dims})));
  }
  if (trips == 0) return carried;
  const size_t count = carried.size();
  carried = Join(carried, step.passed);
  const Array trip_number = emitter.Integer(0, ElementType::kS32);
  const absl::StatusOr<Closure> body = BuildClosure(
      emitter, Join(carried, {trip_number}), {},
      [&](Emitter& inner, const Arrays& in, const Arrays&) {
        const Array trip = in.back();
        const Arrays passed = Part(in, count, step.passed.size());
        Arrays out = inner.Inline(
            *step.graph,
            Join(Join({trip.As(ElementType::kS64)}, Part(in, 0, state.size())),
                 passed));
        for (size_t i = state.size(); i < count; ++i) {
          out[i] = inner.Add(
              op::DynamicUpdateSlice{},
              WithRowStart({in[i], out[i].Unsqueeze(0)}, trip, in[i].rank()));
        }
        return Join(out, passed);
      });
  emitter.Fail(body.status());
  if (body.ok())
    carried = emitter.AddMulti(op::While{nullptr, body->graph, trips}, carried);
  return Part(carried, 0, count);
}

Arrays StepArguments(Emitter& emitter, const Arrays& state) {
  return Join({emitter.Integer(0)}, state);
}

Array RowAt(const Array& x, const Array& index) {
  if (x.size() == 0) return x.Zeros(x.DimsFrom(1));
  return x.emitter()
      .Add(op::DynamicSlice{x.DimsWith(0, 1)},
           WithRowStart({x}, index, x.rank()))
      .Squeeze(0);
}

Arrays Join(Arrays first, const Arrays& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Arrays Part(const Arrays& arrays, size_t first, size_t count) {
  first = std::min(first, arrays.size());
  count = std::min(count, arrays.size() - first);
  return {arrays.begin() + first, arrays.begin() + first + count};
}

}  // namespace thunkrt::onnx_import
