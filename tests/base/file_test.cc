#include "base/file.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "tests/testing/status_matchers.h"
#include "tests/testing/temporary_folder.h"

namespace thunkrt {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;

class FileTest : public ::testing::Test {
 protected:
  std::string Contents() const { return std::string(ReadFile(path_)->view()); }

  const testing::TemporaryFolder folder_;
  const std::string path_ = folder_ / "file";
};

TEST_F(FileTest, ReadsAndMapsWhatWasWritten) {
  for (const std::string& text : {std::string(), std::string("a\0b", 3)}) {
    ASSERT_OK(WriteFile(path_, text));
    EXPECT_EQ(Contents(), text);
    EXPECT_EQ(MapFile(path_)->view(), text);
  }
}

TEST_F(FileTest, ErrorsNameThePathAndTheCause) {
  EXPECT_THAT(ReadFile(path_), FailsWith(path_ + ": No such file"));
  EXPECT_THAT(MapFile(folder_ / ""), FailsWith("Is a directory"));
  EXPECT_THAT(WriteFile(folder_ / "", ""), FailsWith("Is a directory"));
  EXPECT_THAT(WriteFile(folder_ / "no/file", ""), FailsWith("No such file"));
  ASSERT_OK(WriteFile(path_, "12345"));
  EXPECT_THAT(MapFile(path_, {.max_file_bytes = 4}),
              FailsWith("max_file_bytes"));
}

TEST_F(FileTest, PassesThroughAPipe) {
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  const std::string text(300'000, 'x');
  const std::jthread writer([&] { EXPECT_OK(WriteFile(path_, text)); });
  EXPECT_EQ(MapFile(path_)->view(), text);
}

TEST_F(FileTest, ReadsManyChunksAndIgnoresLaterChanges) {
  std::string text;
  for (int line = 0; text.size() < (17 << 20); ++line) {
    text += std::string(999, 'x') + std::to_string(line);
  }
  ASSERT_OK(WriteFile(path_, text));
  ASSERT_OK_AND_ASSIGN(const FileBytes bytes, ReadFile(path_));
  std::filesystem::resize_file(path_, 1);
  EXPECT_TRUE(bytes.view() == text);
}

TEST_F(FileTest, RefusesAFileThatChangesWhileItIsRead) {
  constexpr int64_t kSize = 8 << 20;
  ASSERT_OK(WriteFile(path_, "x"));
  const std::jthread writer([&](const std::stop_token& stop) {
    for (int64_t step = 0; !stop.stop_requested(); ++step) {
      std::filesystem::resize_file(path_, kSize + step % kSize);
    }
  });
  absl::Status status;
  for (int tries = 0; tries < 10'000 && status.ok(); ++tries) {
    status = ReadFile(path_).status();
  }
  EXPECT_THAT(status, FailsWith("changed while it was being read"));
}

TEST_F(FileTest, ReplacingAFileLeavesItsMappingAlone) {
  ASSERT_OK(WriteFile(path_, "old"));
  ASSERT_OK_AND_ASSIGN(const FileBytes mapped, MapFile(path_));
  ASSERT_OK(WriteFile(path_, "newer"));
  EXPECT_EQ(mapped.view(), "old");
  EXPECT_EQ(Contents(), "newer");
}

TEST_F(FileTest, KeepsLinksAndPermissions) {
  namespace fs = std::filesystem;
  ASSERT_OK(WriteFile(path_, "old"));
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path_, owner_only);
  fs::create_symlink("file", folder_ / "link");
  ASSERT_OK(WriteFile(folder_ / "link", "new"));
  EXPECT_EQ(Contents(), "new");
  EXPECT_TRUE(fs::is_symlink(folder_ / "link"));
  EXPECT_EQ(fs::status(path_).permissions(), owner_only);
}

TEST_F(FileTest, AKilledWriterLeavesTheOldFile) {
  ASSERT_OK(WriteFile(path_, "old"));
  const auto write_and_die = [&] {
    absl::StatusOr<FileWriter> writer = FileWriter::Create(path_);
    if (writer.ok() && writer->Append("new").ok()) raise(SIGKILL);
  };
  EXPECT_EXIT(write_and_die(), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(Contents(), "old");
}

TEST_F(FileTest, RunningOutOfRoomLeavesTheOldFileAndNothingElse) {
  ASSERT_OK(WriteFile(path_, "old"));
  const auto write_too_much = [&] {
    const rlimit limit = {1000, 1000};
    setrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    absl::StatusOr<FileWriter> writer = FileWriter::Create(path_);
    return absl::IsResourceExhausted(writer->Append(std::string(2000, 'x'))) &&
           !writer->Commit().ok();
  };
  EXPECT_EXIT(_exit(write_too_much()), ::testing::ExitedWithCode(true), "");
  EXPECT_EQ(Contents(), "old");
  EXPECT_THAT(folder_.Names(), ElementsAre("file"));
}

}  // namespace
}  // namespace thunkrt
