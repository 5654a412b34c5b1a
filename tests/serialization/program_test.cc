#include "runtime/load/program.h"

#include <cstring>

#include "serialization/checksum.h"
#include "serialization/header.h"
#include "serialization/writer.h"
#include "tests/serialization/sample_program.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/temporary_folder.h"

namespace thunkrt {
namespace {

using testing::FailsWith;

class ProgramTest : public ::testing::Test {
 protected:
  // The file, with its header edited and then sealed again.
  template <typename Edit>
  std::string WithHeader(Edit edit) const {
    Header header = *DecodeHeader(bytes_);
    edit(header);
    return EncodeHeader(header) + bytes_.substr(kHeaderBytes);
  }

  ProgramDef def_ = testing::SampleProgram();
  std::string bytes_ = *SerializeProgram(def_);
  const testing::TemporaryFolder folder_;
  const std::string path_ = folder_ / "sample.thunk";
};

TEST_F(ProgramTest, LoadsWhatWasWrittenMappedOrCopied) {
  ASSERT_OK(WriteProgram(def_, path_));
  EXPECT_EQ(ReadFile(path_)->view(), bytes_);
  for (bool map : {true, false}) {
    ASSERT_OK_AND_ASSIGN(const Program program,
                         Program::Load(path_, {.map = map}));
    EXPECT_TRUE(program.def() == def_);
    EXPECT_EQ(program.recorded_call(), nullptr);
  }
}

TEST_F(ProgramTest, UsesAlignedBytesInPlaceAndCopiesOthers) {
  const int64_t size = bytes_.size();
  const FileBytes block{*AllocateBytes(size + 1)};
  for (int64_t shift : {0, 1}) {
    const auto start = block.At(shift);
    std::memcpy(const_cast<std::byte*>(start.get()), bytes_.data(), size);
    ASSERT_OK_AND_ASSIGN(const Program program,
                         Program::FromBytes(start, size, {.map = true}));
    EXPECT_TRUE(program.def() == def_);
    const Tensor& constant = program.def().constants[0];
    EXPECT_EQ(
        constant.data() + constant.shape().num_bytes() == start.get() + size,
        shift == 0);
  }
}

TEST_F(ProgramTest, EveryTruncationAndEveryFlippedBitIsRefused) {
  for (size_t i = 0; i < bytes_.size(); ++i) {
    ASSERT_FALSE(Program::FromBytes(bytes_.substr(0, i)).ok()) << i;
    for (int bit = 0; bit < 8; ++bit) {
      std::string damaged = bytes_;
      damaged[i] ^= 1 << bit;
      ASSERT_FALSE(Program::FromBytes(damaged).ok()) << i << " bit " << bit;
    }
  }
  EXPECT_THAT(Program::FromBytes(bytes_.substr(0, 100)),
              FailsWith("truncated"));
  EXPECT_THAT(Program::FromBytes(bytes_ + "\n"), FailsWith("too long"));
}

TEST_F(ProgramTest, AHostMaySkipCheckingTheWeightsButNothingElse) {
  bytes_.back() ^= 1;
  EXPECT_THAT(Program::FromBytes(bytes_), FailsWith("weights are damaged"));
  EXPECT_OK(Program::FromBytes(bytes_, {.check_weights = false}));
  bytes_[kHeaderBytes] ^= 1;
  EXPECT_THAT(Program::FromBytes(bytes_, {.check_weights = false}),
              FailsWith("program is damaged"));
}

TEST_F(ProgramTest, DamageBehindRepairedChecksumsIsRefusedOrHarmless) {
  const int64_t size = DecodeHeader(bytes_)->flatbuffer_bytes;
  int refused = 0;
  for (int64_t bit = 0; bit < 8 * size; ++bit) {
    char& byte = bytes_[kHeaderBytes + bit / 8];
    byte ^= 1 << bit % 8;
    const auto program = Program::FromBytes(WithHeader([&](Header& header) {
      header.flatbuffer_checksum = Hash(bytes_.substr(kHeaderBytes, size));
    }));
    byte ^= 1 << bit % 8;
    refused += !program.ok();
    // Whatever loads must be a program that could have been written.
    if (program.ok()) {
      ASSERT_OK(Program::FromBytes(*SerializeProgram(program->def())));
    }
  }
  EXPECT_GT(refused, size);
}

TEST_F(ProgramTest, ANewerFileIsRefusedOnlyIfItNeedsANewerReader) {
  EXPECT_OK(Program::FromBytes(WithHeader([](Header& h) { h.version = 99; })));
  EXPECT_THAT(
      Program::FromBytes(WithHeader([](Header& h) { h.oldest_reader = 99; })),
      FailsWith(
          absl::StrCat("version 99, and this thunkrt reads up to version ",
                       kFormatVersion)));
}

TEST_F(ProgramTest, RefusesImpossibleSizes) {
  EXPECT_THAT(Program::FromBytes(WithHeader([](Header& header) {
                header.flatbuffer_bytes += 128;
                header.data_bytes -= 128;
              })),
              FailsWith("impossible sizes"));
  EXPECT_THAT(Program::FromBytes(bytes_, {.limits = {.max_file_bytes = 100}}),
              FailsWith("max_file_bytes"));
}

TEST_F(ProgramTest, SaysWhatAForeignFileIs) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "empty"},
      {"\nHloModule jit_f", "HloModule"},
      {"\x08\x07\x12\x07pytorch", "compile it first"},
      {"version https://git-lfs.github.com/spec/v1", "git-lfs"},
      {"\x89THUNK\n" + bytes_.substr(8), "text mode"},
      {"anything else", "not a .thunk file"},
  };
  for (const auto& [contents, description] : cases) {
    EXPECT_THAT(Program::FromBytes(contents), FailsWith(description));
  }
}

TEST_F(ProgramTest, FindsEntriesAndSharesTheirConstants) {
  def_.entries.push_back(def_.entries[0]);
  def_.entries[0].signature.name = "prefill";
  def_.entries[1].signature.name = "decode";
  ASSERT_OK_AND_ASSIGN(const Program program,
                       Program::FromBytes(*SerializeProgram(def_)));
  EXPECT_EQ(*program.FindEntry("decode"), 1);
  EXPECT_THAT(program.FindEntry(""), FailsWith("has prefill, decode"));
  EXPECT_THAT(program.FindEntry("main"), FailsWith("no entry 'main'"));

  ASSERT_OK_AND_ASSIGN(const auto runtime, Runtime::Create());
  ASSERT_OK_AND_ASSIGN(const auto first, program.Prepare(runtime, 0));
  for (int entry : {0, 1}) {
    ASSERT_OK_AND_ASSIGN(const auto other, program.Prepare(runtime, entry));
    EXPECT_EQ(&other->constants(), &first->constants());
    EXPECT_EQ(other->thunks().size(), 1);
  }
  EXPECT_THAT(program.Prepare(runtime, 2), FailsWith("does not exist"));
}

TEST_F(ProgramTest, ARecordingHoldsItsCall) {
  const Signature signature = Fixed(def_.entries[0].signature);
  const Shape& shape = signature.parameters[0].shape;
  RecordedCall call{signature.name,
                    {testing::RandomTensor(shape, 1)},
                    {testing::RandomTensor(shape, 2)},
                    3};
  ASSERT_OK(WriteRecording(def_, call, path_));
  ASSERT_OK_AND_ASSIGN(const Program program, Program::Load(path_));
  EXPECT_TRUE(program.def() == def_ && *program.recorded_call() == call);

  call.results[0] = call.results[0].Reshaped({2, 2});
  ASSERT_OK(WriteRecording(def_, call, path_));
  EXPECT_THAT(Program::Load(path_), FailsWith("is f32[2,2], not f32[4]"));
}

TEST(ChunkedHashTest, IsTheHashOfTheChunksHashesHoweverItIsSplit) {
  EXPECT_EQ(Hash(""), 0x2D06800538D394C2);  // XXH3's published value.
  std::string bytes(9 * kChecksumChunkBytes + 5, '\0');
  for (size_t i = 0; i < bytes.size(); i += 997) bytes[i] = i;
  const std::string_view all = bytes;
  std::string hashes;
  for (size_t i = 0; i < all.size(); i += kChecksumChunkBytes) {
    const uint64_t hash = Hash(all.substr(i, kChecksumChunkBytes));
    hashes.append(reinterpret_cast<const char*>(&hash), sizeof(hash));
  }
  EXPECT_EQ(ChunkedHash({all}, 1), Hash(hashes));
  EXPECT_EQ(ChunkedHash({"", all.substr(0, 3), "", all.substr(3, 3'000'000),
                         all.substr(3'000'003)},
                        2),
            Hash(hashes));
}

}  // namespace
}  // namespace thunkrt
