#ifndef THUNKRT_TESTS_COMPILER_COMPILED_H_
#define THUNKRT_TESTS_COMPILER_COMPILED_H_

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"
#include "program/program_def.h"

namespace thunkrt::testing {

using GraphMaker = absl::FunctionRef<Values(Builder&)>;

GraphPtr MakeGraph(GraphMaker make);

// Lowers a graph with row-major ports, and expects the program to give what the
// evaluator does on seeded inputs.
EntryDef CompileAndCheck(GraphMaker make, std::vector<Alias> aliases = {});

// The kinds of a sequence's thunks, in order.
std::vector<std::string> KindsOf(const SequenceDef& sequence);

Shape F32(Dims dims);
// A constant of seeded noise.
Value Weights(Builder& b, Dims dims);
// Along the last dimension.
Value Softmax(Builder& b, Value x);

// for (i = 0; i < trips; ++i) state = body(i, state), as a front end spells it.
Values ForLoop(Builder& b, int64_t trips, Values state,
               absl::FunctionRef<Values(Builder&, Value, const Values&)> body);

}  // namespace thunkrt::testing

#endif  // THUNKRT_TESTS_COMPILER_COMPILED_H_
