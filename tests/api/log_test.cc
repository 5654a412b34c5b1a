#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tests/api/host.h"

namespace thunkrt::testing {
namespace {

using ::testing::ElementsAre;
using Lines = std::vector<std::string>;

void Print(const Program& program) {
  Context(program.Prepare()).Run({Floats{1, 2.5}}, {});
}

Log Into(Lines& lines) {
  return [&lines](std::string_view line) { lines.emplace_back(line); };
}

TEST(LogTest, IsStandardErrorUnlessOneIsSet) {
  const Runtime runtime;
  const Program program = Program::FromMemory(runtime, PrintingProgram());
  Lines lines;
  ::testing::internal::CaptureStderr();
  runtime.SetLog(Into(lines));
  Print(program);
  runtime.SetLog(nullptr);
  Print(program);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "x = [1.0 2.5]\ndone\n");
  EXPECT_THAT(lines, ElementsAre("x = [1.0 2.5]", "done"));
}

TEST(LogTest, ThatOfTheSharedRuntimeOutlastsItsPrograms) {
  Lines lines;
  SetLog(Into(lines));
  Print(Program::FromMemory(PrintingProgram()));
  Print(Program::FromMemory(PrintingProgram()));
  SetLog(nullptr);
  EXPECT_EQ(lines.size(), 4);
}

TEST(LogTest, MayThrowAndIsReleasedWhenReplaced) {
  const Runtime runtime;
  const auto calls = std::make_shared<int>(0);
  runtime.SetLog([calls](std::string_view) { throw ++*calls; });
  Print(Program::FromMemory(runtime, PrintingProgram()));
  EXPECT_EQ(*calls, 2);
  runtime.SetLog(nullptr);
  EXPECT_EQ(calls.use_count(), 1);
}

}  // namespace
}  // namespace thunkrt::testing
