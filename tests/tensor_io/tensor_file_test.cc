#include "tensor_io/tensor_file.h"

#include <unistd.h>

#include <cstdio>
#include <string>

#include "tensor_io/storage.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

// tests/cli/test_tensor_files.py checks the formats against NumPy's.

namespace thunkrt {
namespace {

using enum ElementType;
using testing::FailsWith;
using testing::MakeTensor;

FileBytes BytesOf(std::string_view text) {
  const int64_t size = text.size();
  return {Tensor::CopyOf({kU8, {size}}, text.data())->shared_data(), size};
}

absl::StatusOr<TensorFile> ParseSafetensors(const std::string& header,
                                            int data_bytes) {
  std::string file(8, '\0');
  file[0] = static_cast<char>(header.size());
  return ParseTensorFile(BytesOf(file + header + std::string(data_bytes, 1)));
}

class TensorFileTest : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const std::string path =
        absl::StrCat(::testing::TempDir(), "tensors", getpid(), GetParam());
    ASSERT_OK(WriteTensorFile(path, {{{"x", tensor_}}}));
    ASSERT_OK_AND_ASSIGN(const FileBytes bytes, ReadFile(path));
    contents_ = bytes.view();
    std::remove(path.c_str());
  }

  const Tensor tensor_ = testing::RandomTensor({kF32, {2, 3}}, 1);
  std::string contents_;
};

TEST_P(TensorFileTest, ReadsBackWithoutACopyUnlessZipped) {
  const FileBytes bytes = BytesOf(contents_);
  ASSERT_OK_AND_ASSIGN(const TensorFile file, ParseTensorFile(bytes));
  ASSERT_EQ(file.tensors.size(), 1);
  const Tensor& tensor = file.tensors[0].tensor;
  EXPECT_TRUE(tensor == tensor_);
  EXPECT_EQ(tensor.data() == bytes.At(bytes.size - 24).get(),
            GetParam() != std::string(".npz"));
}

TEST_P(TensorFileTest, RefusesEveryTruncation) {
  for (size_t size = 0; size < contents_.size(); ++size) {
    EXPECT_FALSE(ParseTensorFile(BytesOf(contents_.substr(0, size))).ok())
        << size;
  }
}

TEST_P(TensorFileTest, NoFlippedBitGivesMoreDataThanThereIs) {
  for (size_t bit = 0; bit < 8 * contents_.size(); ++bit) {
    std::string damaged = contents_;
    damaged[bit / 8] ^= 1 << bit % 8;
    const absl::StatusOr<TensorFile> file = ParseTensorFile(BytesOf(damaged));
    if (!file.ok()) continue;
    for (const auto& [name, tensor] : file->tensors) {
      EXPECT_EQ(tensor.shape().num_bytes(), 24) << bit;
      // Only this format has checksums.
      if (GetParam() == std::string(".npz")) {
        EXPECT_TRUE(tensor == tensor_) << bit;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, TensorFileTest,
                         ::testing::Values(".npy", ".npz", ".safetensors"));

TEST(Safetensors, RefusesHeadersThatLie) {
  const auto entry = [](const char* name, const char* dims, const char* range) {
    return absl::StrCat("\"", name, R"(":{"dtype":"U8","shape":)", dims,
                        R"(,"data_offsets":)", range, "}");
  };
  const auto parse = [](const std::string& entries) {
    return ParseSafetensors("{" + entries + "}", 4);
  };
  const std::string first = entry("a", "[2]", "[0,2]") + ",";
  EXPECT_OK(parse(first + entry("b", "[2]", "[2,4]")));
  EXPECT_THAT(parse(first + entry("a", "[2]", "[2,4]")),
              FailsWith("starts at"));
  EXPECT_THAT(parse(first + entry("b", "[3]", "[1,4]")),
              FailsWith("starts at"));
  EXPECT_THAT(parse(entry("a", "[3]", "[0,3]")), FailsWith("follow the last"));
  EXPECT_THAT(parse(entry("a", "[-4]", "[0,4]")), FailsWith("list of sizes"));
  EXPECT_THAT(parse(entry("a", "[4]", "[4,0]")), FailsWith("damaged"));
  EXPECT_FALSE(parse(entry("a", "[4294967296,4294967296]", "[0,0]")).ok());
  EXPECT_THAT(parse(R"("a":7)"), FailsWith("no dtype"));
}

TEST(Storage, ALayoutOrdersTheBytes) {
  const Shape shape{kS16, {2, 1, 3}};
  const Layout layout{{0, 2, 1}};
  const Tensor logical = MakeTensor(shape, {1, 2, 3, 4, 5, 6});
  const Tensor stored = MakeTensor(shape, {1, 4, 2, 5, 3, 6});
  EXPECT_TRUE(*ToLayout(logical, layout) == stored);
  EXPECT_TRUE(*FromLayout(stored, layout) == logical);
}

}  // namespace
}  // namespace thunkrt
