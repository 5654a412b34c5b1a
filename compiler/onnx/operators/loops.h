#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_LOOPS_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_LOOPS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/onnx/emitter.h"

namespace thunkrt::onnx_import {

// A nested graph, and the values from outside that it must be passed after its
// arguments.
struct Closure {
  GraphPtr graph;
  Arrays passed;
};

// The arrays that it takes and gives belong to `emitter`.
using NestedBody = absl::FunctionRef<Arrays(
    Emitter& emitter, const Arrays& arguments, const Arrays& captures)>;

// Builds a graph with arguments shaped as `like`. The `captures` that are
// known stay so inside it. A failure leaves `outer` as it was.
absl::StatusOr<Closure> BuildClosure(Emitter& outer, const Arrays& like,
                                     const Arrays& captures, NestedBody body);

// Runs `body` `trips` times. It takes the trip's number, an s64, and the state,
// and gives the next state and then any further arrays. Returns the last state,
// and then those arrays stacked along a new first axis; nothing after a
// failure.
Arrays Repeat(Emitter& emitter, const Closure& body, Size trips,
              const Arrays& state);
Arrays Repeat(Emitter& emitter, Size trips, const Arrays& state,
              const Arrays& captures, NestedBody body);

using NestedBranch = absl::FunctionRef<Arrays(bool holds, Emitter& emitter,
                                              const Arrays& captures)>;

// Two branches, and what they must be passed after the condition.
struct Choice {
  op::Conditional op;
  Arrays passed;
};

// A failure leaves `outer` as it was.
absl::StatusOr<Choice> BuildChoice(Emitter& outer, const Arrays& captures,
                                   NestedBranch branch);

// What `branch` gives for the value that the scalar `condition` has in a run.
Arrays Branch(Array condition, const Arrays& captures, NestedBranch branch);

// `x`, with room along `axis` for one element if it has none: a body is
// compiled even for the sizes at which it never runs.
Array NeverEmpty(Array x, int64_t axis);

// x[index], for a scalar that is known only when running.
Array RowAt(Array x, Array index);

Arrays Join(Arrays first, const Arrays& second);
// Up to `count` arrays from `first` on.
Arrays Part(const Arrays& arrays, size_t first, size_t count = SIZE_MAX);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_LOOPS_H_
