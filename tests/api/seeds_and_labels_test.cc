#include <array>
#include <cstdint>
#include <string>

#include "tests/api/host.h"
#include "tests/testing/temporary_folder.h"

namespace thunkrt::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::StrEq;

std::array<uint64_t, 2> Keys(Context& context, const RunOptions& options = {}) {
  std::array<uint64_t, 1> first = {}, second = {};
  context.Run({}, {first, second}, options);
  return {first[0], second[0]};
}

TEST(SeedsTest, DecideEveryDraw) {
  Context context(Program::FromMemory(RandomKeysProgram()).Prepare());
  const std::array keys = Keys(context, {.seed = 0});
  EXPECT_NE(keys[0], keys[1]);
  EXPECT_NE(Keys(context), Keys(context));
  EXPECT_NE(Keys(context, {.seed = 1}), keys);
  EXPECT_EQ(Keys(context, {.seed = 0}), keys);
}

TEST(SeedsTest, ARecordingKeepsTheOneThatWasPicked) {
  const TemporaryFolder folder;
  const std::string path = folder / "call.thunk";
  Context context(Program::FromMemory(RandomKeysProgram()).Prepare());
  Keys(context, {.record_path = path.c_str()});
  EXPECT_TRUE(ReplaysItsCall(path));
}

TEST(LabelsTest, AreOnTheirPort) {
  const Program program = Program::FromMemory(RandomKeysProgram());
  const Entry entry = program.entries()[0];
  EXPECT_THAT(entry.result("out0").labels(), IsEmpty());
  EXPECT_THAT(entry.result("out1").labels(),
              ElementsAre(StrEq("ash"), StrEq(""), StrEq("fir")));
}

}  // namespace
}  // namespace thunkrt::testing
