#include <oneapi/tbb/global_control.h>

#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <numeric>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "backends/onednn/primitive.h"
#include "runtime/execute/run_options.h"
#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

using ::testing::ElementsAre;

constexpr ElementType kF32 = ElementType::kF32;

// What oneDNN reads through the operand's descriptor from 0, 1, 2...
std::vector<float> ReadThrough(const Operand& operand) {
  std::vector<float> source(64);
  std::iota(source.begin(), source.end(), 0);
  std::vector<float> dense(operand.shape.num_elements());
  EXPECT_OK(OneDnnReorder(
      OneDnnDesc(operand).value(), source.data(),
      OneDnnDesc(Operand::Dense(0, 0, operand.shape)).value(), dense.data()));
  return dense;
}

TEST(OneDnnTest, DescribesScalarsEmptyStridedAndPermutedOperands) {
  EXPECT_THAT(ReadThrough({0, 0, {kF32, {}}, {}}), ElementsAre(0));
  EXPECT_THAT(ReadThrough({0, 0, {kF32, {3, 0}}, {-5, 7}}), ElementsAre());
  EXPECT_THAT(ReadThrough({0, 0, {kF32, {2, 2}}, {10, 1}}),
              ElementsAre(0, 1, 10, 11));
  EXPECT_THAT(ReadThrough({0, 0, {kF32, {2, 1, 3}}, {1, -9, 2}}),
              ElementsAre(0, 2, 4, 1, 3, 5));
  EXPECT_THAT(OneDnnDesc({0, 0, {kF32, {5}}, {1}}, 3).value().get_dims(),
              ElementsAre(1, 1, 5));
}

TEST(OneDnnTest, RefusesWhatOneDnnDoesNotTake) {
  for (const Operand& operand : {Operand{0, 8, {kF32, {3}}, {-1}},
                                 Operand::Dense(0, 0, {ElementType::kS64, {3}}),
                                 Operand::Dense(0, 0, {kF32, Dims(13, 1)})}) {
    EXPECT_TRUE(absl::IsUnimplemented(OneDnnDesc(operand).status()));
  }
}

// Lets no thunk end until two have been in progress at once. Thunks come in
// chains of three.
class Rendezvous final : public RunObserver {
 public:
  absl::Status BeforeThunk(const Thunk& thunk, int,
                           const ExecuteParams&) override {
    const std::lock_guard lock(mutex_);
    EXPECT_TRUE(thunk.id() % 3 == 0 || ended_.contains(thunk.id() - 1));
    met_ |= ++in_progress_ > 1;
    changed_.notify_all();
    return absl::OkStatus();
  }
  absl::Status AfterThunk(const Thunk& thunk, int,
                          const ExecuteParams&) override {
    std::unique_lock lock(mutex_);
    // The limit only turns a hang into a failure.
    if (!changed_.wait_for(lock, std::chrono::minutes(1),
                           [&] { return met_; })) {
      return absl::InternalError("no other thunk began meanwhile");
    }
    --in_progress_;
    ended_.insert(thunk.id());
    return absl::OkStatus();
  }
  bool met() const { return met_; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int in_progress_ = 0;
  bool met_ = false;
  std::set<int32_t> ended_;
};

TEST(OneDnnTest, ASavedGraphRunsPrimitivesOnParallelBranches) {
  setenv("THUNKRT_BACKEND", "onednn", 1);
  const absl::Cleanup restore = [] { unsetenv("THUNKRT_BACKEND"); };
  constexpr int64_t kRows = 1024;
  constexpr int64_t kSize = 16;
  constexpr int kBranches = 8;
  const Shape shape{kF32, {kRows, kSize}};
  const Shape square{kF32, {kSize, kSize}};
  const Shape flipped{kF32, {kSize, kRows}};
  const Tensor x = RandomTensor(shape, 0);
  TestProgram program;
  const Operand input = program.Parameter(x);
  for (int branch = 0; branch < kBranches; ++branch) {
    const Operand product = program.Temporary(shape);
    program.Add(spec::Matmul{},
                {input, program.Constant(RandomTensor(square, 1 + branch))},
                {product});
    const Operand sum = program.Temporary(shape);
    program.Add(spec::Eltwise{ScalarOp::kAdd}, {product, input}, {sum});
    const Operand transposed{sum.allocation, 0, flipped, {1, kSize}};
    program.Add(spec::Reorder{}, {transposed}, {program.Result(flipped)});
  }
  // A worker, on a machine of any size.
  const tbb::global_control threads(
      tbb::global_control::max_allowed_parallelism, 2);
  Rendezvous rendezvous;
  std::vector<std::string> implementations;
  ASSERT_OK_AND_ASSIGN(const auto results,
                       program.Run({.implementations = &implementations,
                                    .observer = &rendezvous}));
  EXPECT_TRUE(rendezvous.met());
  EXPECT_THAT(implementations,
              ::testing::Each(::testing::StartsWith("onednn:")));

  const float* a = x.elements<float>().data();
  for (int branch = 0; branch < kBranches; ++branch) {
    const float* b = program.def().constants[branch].elements<float>().data();
    std::vector<double> want(kRows * kSize);
    for (int64_t i = 0; i < kRows; ++i) {
      for (int64_t j = 0; j < kSize; ++j) {
        double sum = a[i * kSize + j];
        for (int64_t k = 0; k < kSize; ++k) {
          sum += a[i * kSize + k] * b[k * kSize + j];
        }
        want[j * kRows + i] = sum;
      }
    }
    EXPECT_TRUE(
        TensorsNear(results[branch], MakeTensor(flipped, want), 1e-5, 1e-4));
  }
}

}  // namespace
}  // namespace thunkrt::testing
