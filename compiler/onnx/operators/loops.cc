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

// Room for the row that a loop's body reads or writes, even if it never runs.
Size AtLeastOne(Size rows) { return Presume(rows > 0) ? rows : Max(rows, 1); }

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
    captured.push_back(inner.Capture(capture));
    if (captured.back().value()->Is<op::Parameter>())
      closure.passed.push_back(capture);
  }
  ASSIGN_OR_RETURN(closure.graph,
                   inner.Finish(body(inner, arguments, captured)));
  return closure;
}

Arrays Repeat(Emitter& emitter, const Closure& body, Size trips,
              const Arrays& state) {
  // The loop carries the state, the stacks, and what the body is passed.
  Arrays carried = state;
  const bool stacks = body.graph->results().size() > state.size();
  const Size height = stacks && trips != 0 ? AtLeastOne(trips) : trips;
  for (size_t i = state.size(); i < body.graph->results().size(); ++i) {
    const SymbolicShape& row = body.graph->results()[i]->shape();
    carried.push_back(emitter.Integer(0, row.type)
                          .BroadcastTo(JoinSizes({{height}, row.dims})));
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
  Arrays results = Part(emitter.AddMulti(op, carried), 0, count);
  for (size_t i = state.size(); i < results.size(); ++i)
    results[i] = results[i].Slice(0, 0, trips);
  return results;
}

Arrays Repeat(Emitter& emitter, Size trips, const Arrays& state,
              const Arrays& captures, NestedBody body) {
  const absl::StatusOr<Closure> closure =
      BuildClosure(emitter, Join({emitter.Integer(0)}, state), captures, body);
  emitter.Fail(closure.status());
  return closure.ok() ? Repeat(emitter, *closure, trips, state) : Arrays();
}

absl::StatusOr<Choice> BuildChoice(Emitter& outer, const Arrays& captures,
                                   NestedBranch branch) {
  Choice choice;
  for (const bool holds : {true, false}) {
    ASSIGN_OR_RETURN(
        const Closure closure,
        BuildClosure(outer, {}, captures,
                     [&](Emitter& inner, const Arrays&, const Arrays& known) {
                       return branch(holds, inner, known);
                     }));
    choice.op.branches.push_back(closure.graph);
    choice.passed = closure.passed;
  }
  return choice;
}

Arrays Branch(Array condition, const Arrays& captures, NestedBranch branch) {
  Emitter& emitter = condition.emitter();
  const absl::StatusOr<Choice> choice = BuildChoice(emitter, captures, branch);
  if (!choice.ok()) return {emitter.Fail(choice.status())};
  return emitter.AddMulti(choice->op, Join({condition}, choice->passed));
}

Array NeverEmpty(Array x, int64_t axis) {
  return x.PadAxis(axis, 0, AtLeastOne(x.dim(axis)) - x.dim(axis), x.Like(0));
}

Array RowAt(Array x, Array index) {
  if (x.size() == 0) return x.Zeros(x.DimsFrom(1));
  x = NeverEmpty(x, 0);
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
