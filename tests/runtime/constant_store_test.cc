#include "runtime/load/constant_store.h"

#include <sys/mman.h>
#include <unistd.h>

#include "runtime/load/program.h"
#include "serialization/writer.h"
#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

TEST(ConstantStoreTest, SharesACopyWhileItIsHeld) {
  const Shape shape{ElementType::kF32, {64, 64}};
  const Tensor constant = RandomTensor(shape, 1);
  ConstantStore store({constant, RandomTensor(shape, 2)});
  const Operand operand = Operand::Dense(0, 0, shape);
  Operand transposed = operand;
  transposed.strides = {1, 64};
  int packings = 0;
  const auto pack = [&](int constant, const Operand& from, const char* format) {
    return store
        .PackedCopyOf(constant, from, format, 16,
                      [&](const std::byte*, std::byte*) {
                        ++packings;
                        return absl::OkStatus();
                      })
        .value();
  };
  auto first = pack(0, operand, "a");
  EXPECT_EQ(pack(0, operand, "a"), first);
  EXPECT_NE(pack(0, operand, "b"), first);
  EXPECT_NE(pack(1, operand, "a"), first);
  EXPECT_NE(pack(0, transposed, "a"), first);
  EXPECT_EQ(packings, 4);
  first.reset();
  pack(0, operand, "a");
  EXPECT_EQ(packings, 5);
  // Memory that is not our own mapping must keep its pages.
  EXPECT_EQ(constant, RandomTensor(shape, 1));
}

TEST(ConstantStoreTest, DoesNotKeepAFailedCopy) {
  const Shape shape{ElementType::kF32, {4}};
  ConstantStore store({RandomTensor(shape, 1)});
  const auto pack = [&](const absl::Status& outcome) {
    return store.PackedCopyOf(
        0, Operand::Dense(0, 0, shape), "a", 16,
        [&](const std::byte*, std::byte*) { return outcome; });
  };
  EXPECT_THAT(pack(absl::InternalError("first")), FailsWith("first"));
  EXPECT_THAT(pack(absl::InternalError("second")), FailsWith("second"));
  EXPECT_OK(pack(absl::OkStatus()));
}

// Whether the page in the middle of a tensor takes memory.
bool IsResident(const Tensor& tensor) {
  const std::byte* middle = tensor.data() + tensor.shape().num_bytes() / 2;
  middle -= reinterpret_cast<uintptr_t>(middle) % getpagesize();
  unsigned char flags = 0;
  EXPECT_EQ(mincore(const_cast<std::byte*>(middle), 1, &flags), 0);
  return flags & 1;
}

// Prepares a program whose first constant is packed, and gets that back.
void ExpectWeightsInMemoryOnce(const ProgramDef& def) {
  ASSERT_OK_AND_ASSIGN(const Program program,
                       Program::FromBytes(SerializeProgram(def).value()));
  const Tensor& weights = program.outline().constants[0];
  const auto runtime = Runtime::Create().value();
  for (int round = 0; round < 2; ++round) {
    ASSERT_OK(program.Prepare(runtime, 0, {.backend = Backend::kHighway}));
    EXPECT_FALSE(IsResident(weights));
    EXPECT_OK(
        program.WithConstants([&](const ProgramDef& whole, std::string_view) {
          EXPECT_TRUE(IsResident(weights));
          EXPECT_TRUE(whole.constants == def.constants);
          return absl::OkStatus();
        }));
    EXPECT_FALSE(IsResident(weights));
  }
}

TEST(ConstantStoreTest, PackedWeightsAreInMemoryOnceAndComeBackBitForBit) {
  using enum ElementType;
  // No whole number of panels or of steps.
  constexpr int64_t kDepth = 203;
  constexpr int64_t kColumns = 171;
  for (const auto [lhs, rhs, sum] : {std::array{kF32, kF32, kF32},
                                     {kF64, kF64, kF64},
                                     {kF32, kBF16, kF32},
                                     {kF32, kF16, kF32},
                                     {kS8, kS8, kS32},
                                     {kU8, kS8, kS32},
                                     {kU8, kU8, kS32}}) {
    for (const bool transposed : {false, true}) {
      SCOPED_TRACE(absl::StrCat(ElementTypeName(rhs), " ", transposed));
      TestProgram program;
      Operand weights =
          program.Constant(RandomTensor({rhs, {2, kDepth, kColumns}}, 1));
      if (transposed) weights.strides = {kDepth * kColumns, 1, kDepth};
      program.Add(
          spec::Matmul{{sum}},
          {program.Parameter(RandomTensor({lhs, {2, 40, kDepth}}, 2)), weights},
          {program.Result({sum, {2, 40, kColumns}})});
      ExpectWeightsInMemoryOnce(program.def());
    }
  }
}

TEST(ConstantStoreTest, FourBitWeightsAreInMemoryOnce) {
  using enum ElementType;
  for (const ElementType type : {kU4, kS4}) {
    TestProgram program;
    const Operand weights =
        program.Constant(RandomTensor({type, {256, 171}}, 1));
    const Operand scales = program.Constant(RandomTensor({kF32, {8, 171}}, 2));
    program.Add(spec::Matmul{{.block_size = 32}},
                {program.Parameter(RandomTensor({kF32, {3, 256}}, 3)), weights,
                 scales, scales},
                {program.Result({kF32, {3, 171}})});
    ExpectWeightsInMemoryOnce(program.def());
  }
}

TEST(ConstantStoreTest, AConvolutionsKernelIsInMemoryOnce) {
  using enum ElementType;
  for (const auto [input, type, sum] :
       {std::array{kF32, kF32, kF32}, {kU8, kS8, kS32}}) {
    TestProgram program;
    const Operand kernel =
        program.Constant(RandomTensor({type, {3, 3, 67, 70}}, 1));
    program.Add(
        spec::Convolution{{sum, {{.size = 3}, {.size = 3}}}},
        {program.Parameter(RandomTensor({input, {1, 8, 8, 67}}, 2)), kernel},
        {program.Result({sum, {1, 6, 6, 70}})});
    ExpectWeightsInMemoryOnce(program.def());
  }
}

}  // namespace
}  // namespace thunkrt::testing
