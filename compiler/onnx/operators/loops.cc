#include "compiler/onnx/operators/loops.h"

#include <algorithm>

namespace thunkrt::onnx_import {
namespace {

// `operands`, then the start of row `index` of an array of `rank`.
Arrays WithRowStart(Arrays operands, Array index, int rank) {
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

Arrays Repeat(Emitter& emitter, const Closure& body, int64_t trips,
              const Arrays& state) {
  // The loop carries the state, the stacks, and what the body is passed.
  Arrays carried = state;
  for (size_t i = state.size(); i < body.graph->results().size(); ++i) {
    const Shape row = Fixed(body.graph->results()[i]->shape());
    carried.push_back(emitter.Integer(0, row.type)
                          .BroadcastTo(JoinDims({{trips}, row.dims})));
  }
  if (trips == 0) return carried;
  const size_t count = carried.size();
  carried = Join(carried, body.passed);
  const Array trip_number = emitter.Integer(0, kS32);
  const absl::StatusOr<Closure> loop = BuildClosure(
      emitter, Join(carried, {trip_number}), {},
      [&](Emitter& inner, const Arrays& in, const Arrays&) {
        const Array trip = in.back();
        const Arrays passed = Part(in, count, body.passed.size());
        Arrays out = inner.Inline(
            *body.graph,
            Join(Join({trip.As(kS64)}, Part(in, 0, state.size())), passed));
        for (size_t i = state.size(); i < count; ++i) {
          out[i] = inner.Add(
              op::DynamicUpdateSlice{},
              WithRowStart({in[i], out[i].Unsqueeze(0)}, trip, in[i].rank()));
        }
        return Join(out, passed);
      });
  emitter.Fail(loop.status());
  if (!loop.ok()) return {};
  const op::While op{nullptr, loop->graph, trips};
  return Part(emitter.AddMulti(op, carried), 0, count);
}

Arrays Repeat(Emitter& emitter, int64_t trips, const Arrays& state,
              const Arrays& captures, NestedBody body) {
  const absl::StatusOr<Closure> closure =
      BuildClosure(emitter, Join({emitter.Integer(0)}, state), captures, body);
  emitter.Fail(closure.status());
  return closure.ok() ? Repeat(emitter, *closure, trips, state) : Arrays();
}

Arrays Branch(Array condition, const Arrays& captures,
              absl::FunctionRef<Arrays(bool, Emitter&, const Arrays&)> branch) {
  Emitter& emitter = condition.emitter();
  op::Conditional choice;
  Arrays passed;
  for (const bool holds : {true, false}) {
    const absl::StatusOr<Closure> closure = BuildClosure(
        emitter, {}, captures,
        [&](Emitter& inner, const Arrays&, const Arrays& captured) {
          return branch(holds, inner, captured);
        });
    if (!closure.ok()) return {emitter.Fail(closure.status())};
    choice.branches.push_back(closure->graph);
    passed = closure->passed;
  }
  return emitter.AddMulti(choice, Join({condition}, passed));
}

Array RowAt(Array x, Array index) {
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
