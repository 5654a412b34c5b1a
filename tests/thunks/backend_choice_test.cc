#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cmath>
#include <cstddef>

#include "backends/onednn/exactness.h"
#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"
#include "tests/thunks/product_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using ::testing::Each;
using ::testing::StartsWith;

// Every kind of thunk that oneDNN has, on ones and twos.
void ExpectEveryFamilyRunsOn(const char* backend) {
  const auto full = [](ElementType type, const Dims& dims, double value) {
    return MakeTensor({type, dims}, std::vector<double>(Product(dims), value));
  };
  const Dims square = {16, 16};
  TestProgram program;
  std::vector<Tensor> want;
  const auto add = [&](ThunkSpec spec, std::vector<Operand> inputs,
                       const Tensor& result) {
    program.Add(spec, inputs, {program.Result(result.shape())});
    want.push_back(result);
  };
  for (const auto& [lhs, rhs, sum] :
       {Chooser::Types{kF32, kF32, kF32}, {kU8, kS8, kS32}}) {
    add(spec::Matmul{{sum}},
        {program.Parameter(full(lhs, square, 1)),
         program.Constant(full(rhs, square, 2))},
        full(sum, square, 32));
    add(spec::Convolution{{sum, {{.size = 3}}}},
        {program.Parameter(full(lhs, {1, 9, 16}, 1)),
         program.Constant(full(rhs, {3, 16, 16}, 2))},
        full(sum, {1, 7, 16}, 96));
  }
  const Operand twos = program.Parameter(full(kF32, square, 2));
  const Operand flipped{twos.allocation, 0, twos.shape, {1, 16}};
  add(spec::Matmul{}, {flipped, twos}, full(kF32, square, 64));
  add(spec::Eltwise{ScalarOp::kAdd}, {twos, twos}, full(kF32, square, 4));
  add(spec::Eltwise{ScalarOp::kAbs}, {twos}, full(kF32, square, 2));
  add(spec::Eltwise{ScalarOp::kSubtract}.AsFusion({twos.shape, twos.shape},
                                                  twos.shape),
      {twos, twos}, full(kF32, square, 0));
  add(spec::Reorder{}, {flipped}, full(kF32, square, 2));
  add(spec::Copy{}, {twos}, full(kF32, square, 2));

  std::vector<std::string> implementations;
  ASSERT_OK_AND_ASSIGN(const auto got,
                       program.Run({1, false, &implementations}));
  EXPECT_EQ(got, want);
  EXPECT_THAT(implementations, Each(StartsWith(backend)));
}

TEST(BackendChoiceTest, EachBackEndRunsEveryFamilyIfItIsAskedFor) {
  for (const char* name : {"onednn", "highway"}) {
    const ScopedBackend backend(name);
    ExpectEveryFamilyRunsOn(name);
  }
}

TEST(BackendChoiceTest, AnUnknownNameIsRefused) {
  const ScopedBackend backend("mkl");
  EXPECT_THAT(
      TestProgram().Run(),
      FailsWith("THUNKRT_BACKEND takes auto, onednn or highway, not 'mkl'"));
}

// As systemd's MemoryDenyWriteExecute does.
bool ForbidExecutableMemory() {
  sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program{std::size(filter), filter};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

TEST(BackendChoiceTest, OurKernelsTakeOverWhereNoCodeMayBeGenerated) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const ScopedBackend backend("onednn");
  const auto in_sandbox = [] {
    if (!ForbidExecutableMemory()) _exit(2);
    ExpectEveryFamilyRunsOn("highway:");
    _exit(HasFailure());
  };
  EXPECT_EXIT(in_sandbox(), ::testing::ExitedWithCode(0), "");
}

// Only operands' shapes are known.
class NoConstants final : public PrepareParams {
  int num_threads() const override { return 1; }
  const Runtime& runtime() const override { std::abort(); }
  bool IsConstant(const Operand&) const override { return false; }
  bool ConstantPasses(const Operand&, std::string_view,
                      ConstantTest) const override {
    return false;
  }
  absl::StatusOr<PackedConstant> PackConstant(const Operand&, std::string_view,
                                              int64_t, Pack,
                                              Unpack) const override {
    std::abort();
  }
  void Forgo(const Operand&) const override {}
};

TEST(BackendChoiceTest, AmxGetsOnlyFloatsWhoseRowsFillItsTiles) {
  const auto exact = [](const char* kernel, ElementType type, int64_t channels,
                        std::optional<op::Convolution> convolution = {}) {
    ThunkSetup thunk;
    thunk.inputs.assign(2, Operand::Dense(0, 0, {type, {1, 64, channels}}));
    return IsExactOn(kernel, {&thunk, {kF32, {1, 64, 64}}, {}, 0, convolution},
                     NoConstants());
  };
  constexpr char kMatmul[] = "onednn:brg_matmul:avx10_1_512_amx";
  constexpr char kConvolution[] = "onednn:brg_conv_fwd:avx10_1_512_amx";
  EXPECT_FALSE(exact(kMatmul, kBF16, 33));
  EXPECT_FALSE(exact(kMatmul, kF16, 48));
  EXPECT_TRUE(exact(kMatmul, kBF16, 64));
  EXPECT_TRUE(exact("onednn:brg_matmul:avx512_core_bf16", kBF16, 33));
  EXPECT_TRUE(exact(kConvolution, kBF16, 64, op::Convolution{.groups = 2}));
  EXPECT_FALSE(exact(kConvolution, kBF16, 64, op::Convolution{.groups = 4}));
}

// The product that leaked on AMX.
TEST(BackendChoiceTest, ANanStaysInItsRow) {
  const ScopedBackend backend("onednn");
  std::vector<double> lhs(32 * 33, NAN), want(32 * 64, NAN);
  std::fill_n(lhs.begin(), 33, 1);
  std::fill_n(want.begin(), 64, 33);
  TestProgram program;
  program.def().entries[0].signature.denormals = Denormals::kFlush;
  program.Add(spec::Matmul{},
              {program.Parameter(MakeTensor({kBF16, {32, 33}}, lhs)),
               program.Parameter(MakeTensor({kBF16, {33, 64}},
                                            std::vector<double>(33 * 64, 1)))},
              {program.Result({kF32, {32, 64}})});
  ASSERT_OK_AND_ASSIGN(const auto got, program.Run());
  EXPECT_TRUE(TensorsNear(got[0], MakeTensor({kF32, {32, 64}}, want)));
}

}  // namespace
}  // namespace thunkrt::testing
