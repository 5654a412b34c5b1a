#include "backends/highway/strided_copy.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "tests/backends/targets.h"
#include "tests/backends/tile_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

void CheckRandomCopy(uint32_t seed) {
  constexpr ElementType kTypes[] = {kU8, kU16, kU32, kU64, kC128};
  constexpr int64_t kSizes[] = {1, 2, 3, 4, 5, 16, 33, 70, 300};
  std::mt19937 random(seed);
  Shape shape{kTypes[random() % std::size(kTypes)], {}};
  for (int rank = random() % 5; rank > 0; --rank) {
    const int64_t size = kSizes[random() % std::size(kSizes)];
    if (shape.num_elements() * size < 25'000) shape.dims.push_back(size);
  }
  Shape source_shape = shape;
  for (int64_t& size : source_shape.dims) size = random() % 8 == 0 ? 1 : size;
  StridedArray source = StridedArray::Random(source_shape, random);
  StridedArray target = StridedArray::Random(shape, random);
  StridedArray want = target;
  Dims index(shape.rank());
  do {
    std::memcpy(want.At(index), source.At(index), ByteWidth(shape.type));
  } while (NextIndex(shape.dims, absl::MakeSpan(index)));

  ForEachTarget([&] {
    StridedArray got = target;
    const StridedCopy copy(Target(), ByteWidth(shape.type), shape.dims,
                           source.strides, target.strides);
    const int64_t tasks = 1 + seed % 3;
    for (int64_t task = 0; task < tasks; ++task)
      copy.Run(source.data(), got.data(), task, tasks);
    EXPECT_TRUE(got.bytes == want.bytes)
        << "seed " << seed << ": " << shape.ToString() << " from "
        << DimsToString(source.strides) << " to "
        << DimsToString(target.strides);
  });
}

TEST(StridedCopyTest, CopiesBetweenRandomLayoutsAndTouchesNothingElse) {
  for (uint32_t seed = 0; seed < 1000; ++seed) CheckRandomCopy(seed);
}

TEST(StridedCopyTest, CopiesNothingOfAnEmptyArray) {
  const std::byte source{1};
  std::byte target{2};
  StridedCopy(Target(), 1, {3, 0}, {1, 1}, {1, 1}).Run(&source, &target);
  EXPECT_EQ(target, std::byte{2});
}

}  // namespace
}  // namespace thunkrt::testing
