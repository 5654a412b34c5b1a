// Replays the seeds and past findings in tests/fuzz/inputs, and a few seeded
// mutations of each.

#include <gtest/gtest.h>

#include "tests/fuzz/targets.h"

namespace thunkrt::fuzz {
namespace {

constexpr int kMutationsPerSeed = 10;

class Reader : public ::testing::TestWithParam<int> {};

TEST_P(Reader, AnswersOrRefusesDamagedInputs) {
  const Target& target = Targets()[GetParam()];
  Random random(1);
  int accepted = 0;
  int refused = 0;
  for (const std::string& seed : LoadSeeds(target)) {
    for (int i = 0; i <= kMutationsPerSeed; ++i) {
      const absl::Status status =
          target.run(i == 0 ? seed : target.mutate(seed, seed, random));
      EXPECT_FALSE(IsFault(status)) << status;
      ++(status.ok() ? accepted : refused);
    }
  }
  EXPECT_GT(accepted, 0);
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(Every, Reader,
                         ::testing::Range<int>(0, Targets().size()),
                         [](const auto& info) {
                           return std::string(Targets()[info.param].name);
                         });

TEST(ThunkTarget, RepairsChecksums) {
  const Target& target = *FindTarget("thunk");
  int repaired = 0;
  for (std::string file : LoadSeeds(target)) {
    if (!target.run(file).ok()) continue;
    constexpr size_t kChecksumByte = 32;
    file[kChecksumByte] ^= 1;
    EXPECT_FALSE(absl::IsDataLoss(target.run(file)));
    ++repaired;
  }
  EXPECT_GT(repaired, 0);
}

}  // namespace
}  // namespace thunkrt::fuzz
