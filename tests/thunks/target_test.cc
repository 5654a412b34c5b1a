// Plans for machines other than the one that runs the test.

#include "machine/target.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runtime/load/program.h"
#include "runtime/work_split.h"
#include "serialization/writer.h"
#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"
#include "tests/thunks/product_testing.h"

namespace thunkrt::testing {
namespace {

using enum InstructionSet;
using ::testing::StartsWith;
constexpr ElementType kF32 = ElementType::kF32;

const Target kOnAvx2 = Target::Profile(kAvx2);
const Target kOnAvx512 = Target::Profile(kAvx512);
const Target kOnNeon = Target::Profile(kNeon);

// `count` independent products of square matrices.
TestProgram Products(int count, int64_t size) {
  const Shape square{kF32, {size, size}};
  TestProgram program;
  const Operand input = program.Parameter(RandomTensor(square, 0));
  for (int i = 1; i <= count; ++i) {
    program.Add(spec::Matmul{},
                {input, program.Constant(RandomTensor(square, i))},
                {program.Result(square)});
  }
  return program;
}

std::shared_ptr<const Executable> PlanFor(const Target& target,
                                          TestProgram program) {
  return Program::FromBytes(SerializeProgram(program.def()).value())
      ->Prepare(Runtime::Create({.num_threads = 1}).value(), 0,
                {.backend = Backend::kAuto, .target = &target})
      .value();
}

TEST(TargetTest, TheInstructionSetChoosesTheBackEnd) {
  const auto implementation = [](const Target& target) {
    return PlanFor(target, Products(1, 192))->thunks()[0]->implementation();
  };
  EXPECT_THAT(implementation(kOnAvx2), StartsWith("highway:"));
  EXPECT_THAT(implementation(kOnNeon), StartsWith("highway:"));
  EXPECT_THAT(implementation(kOnAvx512), StartsWith("highway:"));
  if (OneDnnHasAvx2()) {
    EXPECT_THAT(implementation(Target::Profile(kBaseline)),
                StartsWith("onednn:"));
  }
}

TEST(TargetTest, OurKernelsKeepConstantNarrowWeightsAndUsualDepthwiseWindows) {
  Target target = kOnAvx512;
  target.has_vnni = true;
  const auto implementation = [&](const ThunkSpec& spec, const Shape& lhs,
                                  const Shape& rhs, const Shape& result) {
    TestProgram program;
    program.Add(spec,
                {program.Parameter(RandomTensor(lhs, 0)),
                 program.Constant(RandomTensor(rhs, 1))},
                {program.Result(result)});
    return PlanFor(target, program)->thunks()[0]->implementation();
  };
  const Shape bytes{ElementType::kS8, {192, 192}};
  EXPECT_THAT(implementation(spec::Matmul{{ElementType::kS32}}, bytes, bytes,
                             {ElementType::kS32, bytes.dims}),
              StartsWith("highway:"));
  if (!OneDnnHasAvx2()) return;
  for (const int64_t size : {5, 9}) {
    const WindowDimension window{size, 1, size / 2, size / 2};
    const Shape image{kF32, {1, 56, 56, 64}};
    EXPECT_THAT(implementation(spec::Convolution{{kF32, {window, window}, 64}},
                               image, {kF32, {size, size, 1, 64}}, image),
                StartsWith(size == 5 ? "highway:" : "onednn:"));
  }
}

TEST(TargetTest, WiderVectorsShortenTheEstimates) {
  const auto nanoseconds = [](const Target& target) {
    return PlanFor(target, Products(1, 128))->thunks()[0]->cost().nanoseconds;
  };
  EXPECT_NEAR(nanoseconds(kOnAvx2) / nanoseconds(kOnAvx512), 2, 0.1);
  EXPECT_NEAR(nanoseconds(kOnNeon) / nanoseconds(kOnAvx2), 2, 0.1);
}

// a * b + c.
TestProgram MultiplyAndAdd(const Tensor& a, const Tensor& b, const Tensor& c) {
  const ElementType type = a.shape().type;
  Expression e;
  const int32_t product = e.AddOp(ScalarOp::kMultiply, type,
                                  {e.AddInput(0, type), e.AddInput(1, type)});
  e.results = {e.AddOp(ScalarOp::kAdd, type, {product, e.AddInput(2, type)})};
  TestProgram program;
  program.Add(
      spec::Fusion{a.shape().dims, 0, e},
      {program.Parameter(a), program.Parameter(b), program.Parameter(c)},
      {program.Result(a.shape())});
  return program;
}

TEST(TargetTest, ALargerCacheTakesLargerTiles) {
  const Tensor x = RandomTensor({ElementType::kF64, {10'001}}, 0);
  const auto scratch = [&](const Target& target) {
    return PlanFor(target, MultiplyAndAdd(x, x, x))->scratch_bytes();
  };
  EXPECT_GT(scratch(kOnNeon), 1.5 * scratch(kOnAvx2));
}

TEST(TargetTest, CoresAndTheirCostsShapeTheSchedule) {
  const auto overlaps = [](const Target& target) {
    return std::ranges::any_of(
        PlanFor(target, Products(16, 48))->plan().schedule, &Stretch::overlaps);
  };
  Target target = kOnAvx2;
  EXPECT_FALSE(overlaps(target));
  target.cores = 16;
  EXPECT_TRUE(overlaps(target));
  target.thread_costs.graph = 1e6;
  EXPECT_FALSE(overlaps(target));
}

TEST(TargetTest, TasksFollowTheGrain) {
  const Grain grain{10, 100, 4};
  EXPECT_EQ(WorkSplit::Tasks(grain, 19, 8), 1);
  EXPECT_EQ(WorkSplit::Tasks(grain, 50, 8), 5);
  EXPECT_EQ(WorkSplit::Tasks(grain, 1500, 8), 8);
  EXPECT_EQ(WorkSplit::Tasks(grain, 1600, 8), 16);
  EXPECT_EQ(WorkSplit::Tasks(grain, 1e9, 8), 32);
  EXPECT_EQ(WorkSplit::Tasks(grain, 1e9, 1), 1);
}

TEST(TargetTest, APlanForAnyTargetRunsHere) {
  const TestProgram program = Products(3, 170);
  ASSERT_OK_AND_ASSIGN(const auto want, program.Run());
  for (const InstructionSet set : {kBaseline, kAvx2, kAvx512, kNeon}) {
    Target target = Target::Profile(set);
    target.cores = 64;
    ASSERT_OK_AND_ASSIGN(const auto got, program.Run({.target = &target}));
    EXPECT_TRUE(TensorsNear(got[2], want[2], 1e-5, 1e-3));
  }
}

// (1 + e)^2 is 1 + 2e + e^2, and rounding drops the last term.
TEST(RoundingTest, AProductIsRoundedBeforeItIsAddedIfTheProgramSaysSo) {
  const auto full = [](double value) {
    return MakeTensor({kF32, {100}}, std::vector<double>(100, value));
  };
  const Tensor factor = full(1 + 0x1p-13);
  TestProgram program = MultiplyAndAdd(factor, factor, full(-1 - 0x1p-12));
  program.def().entries[0].signature.rounding = Rounding::kSeparate;
  ASSERT_OK_AND_ASSIGN(const auto results, program.Run());
  EXPECT_EQ(results[0], full(0));
}

}  // namespace
}  // namespace thunkrt::testing
