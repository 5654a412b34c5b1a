#ifndef THUNKRT_TESTS_SERIALIZATION_SAMPLE_PROGRAM_H_
#define THUNKRT_TESTS_SERIALIZATION_SAMPLE_PROGRAM_H_

#include "tests/testing/run_thunk.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {

// result = parameter + constant, all f32[4], in allocations 0, 1 and 2 for the
// parameter, the constant and the result.
inline ProgramDef SampleProgram() {
  const Shape shape{ElementType::kF32, {4}};
  TestProgram program;
  const Operand x = program.Parameter(MakeTensor(shape, {0, 0, 0, 0}));
  const Operand c = program.Constant(MakeTensor(shape, {1, 2, 3, 4}));
  program.Add(spec::Eltwise{ScalarOp::kAdd}, {x, c}, {program.Result(shape)});
  return program.def();
}

}  // namespace thunkrt::testing

#endif  // THUNKRT_TESTS_SERIALIZATION_SAMPLE_PROGRAM_H_
