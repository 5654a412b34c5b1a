#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

using ::testing::ElementsAre;

const Shape kInt{ElementType::kS32, {}};
const Shape kPred{ElementType::kPred, {}};

ThunkDef Copy(const Operand& from, const Operand& to) {
  return MakeThunk(spec::Copy{}, {from}, {to});
}

ThunkDef Apply(ScalarOp op, const Operand& a, const Operand& b,
               const Operand& result) {
  return MakeThunk(spec::Eltwise{op}, {a, b}, {result});
}

Operand Int(TestProgram& program, int value) {
  return program.Constant(MakeTensor(kInt, {1.0 * value}));
}

std::vector<int32_t> ResultOf(const TestProgram& program) {
  const Tensor result = program.Run().value()[0];
  return {result.elements<int32_t>().begin(), result.elements<int32_t>().end()};
}

TEST(WhileThunkTest, RunsUntilTheConditionIsFalse) {
  for (const auto& [start, end] : {std::pair(1, 243), std::pair(100, 100)}) {
    TestProgram program;
    const Operand value = program.Result(kInt);
    const Operand go_on = program.Temporary(kPred);
    program.Add(spec::Copy{}, {Int(program, start)}, {value});
    program.Add(spec::While{.condition = {Apply(ScalarOp::kLess, value,
                                                Int(program, 100), go_on)},
                            .body = {Apply(ScalarOp::kMultiply, value,
                                           Int(program, 3), value)}},
                {go_on}, {});
    EXPECT_THAT(ResultOf(program), ElementsAre(end));
  }
}

TEST(WhileThunkTest, ACounterOfAnyIntegerTypeMovesAnOperandUpToItsLimit) {
  for (int number = 0; number < kNumElementTypes; ++number) {
    const auto type = static_cast<ElementType>(number);
    if (!IsInteger(type)) continue;
    TestProgram program;
    const Operand counter = program.Temporary({type, {}});
    Operand from =
        program.Constant(MakeTensor({ElementType::kS32, {3}}, {7, 8, 9}));
    Operand to = program.Result({ElementType::kS32, {4}});
    from = {
        from.allocation, 8, kInt, {}, {{counter.allocation, 0, type, 2, -1}}};
    to = {to.allocation, 0, kInt, {}, {{counter.allocation, 0, type, 3, 1}}};
    program.Add(spec::While{.trip_count = 6, .body = {Copy(from, to)}}, {},
                {counter});
    EXPECT_THAT(ResultOf(program), ElementsAre(9, 8, 7, 7)) << number;
  }
}

TEST(WhileThunkTest, RefusesABadCounterOrCondition) {
  const auto counted = [](int64_t trips, ElementType type) {
    TestProgram program;
    program.Add(spec::While{trips}, {}, {program.Result({type, {}})});
    return program.Run();
  };
  EXPECT_OK(counted(128, ElementType::kS8));
  EXPECT_THAT(counted(129, ElementType::kS8), FailsWith("holds 129 values"));
  EXPECT_THAT(counted(1, ElementType::kF32), FailsWith("integer scalar"));
  EXPECT_THAT(counted(-1, ElementType::kS32), FailsWith("-1"));
  TestProgram program;
  program.Add(spec::While{}, {Int(program, 0)}, {});
  EXPECT_THAT(program.Run(), FailsWith("pred scalar"));
}

absl::StatusOr<int> BranchTaken(const Shape& shape, double selector,
                                int count) {
  TestProgram program;
  const Operand result = program.Result(kInt);
  spec::Conditional conditional;
  for (int branch = 0; branch < count; ++branch) {
    conditional.branches.push_back({Copy(Int(program, branch), result)});
  }
  program.Add(conditional, {program.Parameter(MakeTensor(shape, {selector}))},
              {});
  ASSIGN_OR_RETURN(const auto results, program.Run());
  return results[0].elements<int32_t>()[0];
}

TEST(ConditionalThunkTest, PicksTheNamedBranchOrElseTheLast) {
  EXPECT_EQ(BranchTaken(kInt, 0, 3).value(), 0);
  EXPECT_EQ(BranchTaken(kInt, 1, 3).value(), 1);
  EXPECT_EQ(BranchTaken(kInt, 3, 3).value(), 2);
  EXPECT_EQ(BranchTaken(kInt, -1, 3).value(), 2);
  EXPECT_EQ(BranchTaken(kPred, 1, 2).value(), 0);
  EXPECT_EQ(BranchTaken(kPred, 0, 2).value(), 1);
}

TEST(ConditionalThunkTest, RefusesASelectorThatDoesNotFit) {
  EXPECT_THAT(BranchTaken(kPred, 0, 1), FailsWith("among 1 branches"));
  EXPECT_THAT(BranchTaken(kInt, 0, 0), FailsWith("among 0 branches"));
  EXPECT_THAT(BranchTaken({ElementType::kF32, {}}, 0, 2), FailsWith("f32[]"));
}

TEST(CallThunkTest, RunsItsBodyOnce) {
  TestProgram program;
  const Operand value = program.Result(kInt);
  program.Add(spec::Copy{}, {Int(program, 5)}, {value});
  program.Add(spec::Call{{Apply(ScalarOp::kAdd, value, value, value)}}, {}, {});
  EXPECT_THAT(ResultOf(program), ElementsAre(10));
}

}  // namespace
}  // namespace thunkrt::testing
