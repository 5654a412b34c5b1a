#include <cmath>

#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using Kind = op::RoiPool::Kind;

// Pixel (y, x) holds 4y + x, so that a mean is the value at a bin's centre.
Tensor Ramp() {
  return MakeTensor({kF32, {1, 3, 4, 1}},
                    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
}

absl::StatusOr<Tensors> PoolRamp(const op::RoiPool& op,
                                 const std::vector<double>& box,
                                 double image = 0) {
  return RunOperation(op, {Ramp(), MakeTensor({kF32, {1, 4}}, box),
                           MakeTensor({kS64, {1}}, {image})});
}

TEST(RoiPoolThunk, TakesMeansAndMaximaOfBins) {
  const Shape bins{kF32, {1, 1, 2, 1}};
  ASSERT_OK_AND_ASSIGN(Tensors got, PoolRamp({.columns = 2}, {1, 0, 2, 2}));
  EXPECT_EQ(got[0], MakeTensor(bins, {5.5, 6.5}));
  ASSERT_OK_AND_ASSIGN(got, PoolRamp({Kind::kMaxOfPixels, 1, 2}, {0, 0, 4, 2}));
  EXPECT_EQ(got[0], MakeTensor(bins, {5, 7}));
}

TEST(RoiPoolThunk, FindsTheImageInAHugeBox) {
  // Four columns of samples by two rows lie within the image, and one more
  // column is held at its left edge.
  constexpr double kWidth = 1 << 20;
  ASSERT_OK_AND_ASSIGN(const Tensors got,
                       PoolRamp({}, {-kWidth / 2, 0, kWidth, 2}));
  EXPECT_EQ(got[0].Get(0).AsDouble(), (4 + 4.5 + 5.5 + 6.5 + 7) / kWidth);
}

TEST(RoiPoolThunk, GivesZerosForABoxThatCannotBePooled) {
  for (const auto& got :
       {PoolRamp({}, {0, 0, NAN, 2}), PoolRamp({}, {-1e30, 0, 2e30, 2}),
        PoolRamp({}, {0, 0, 2, 2}, 1), PoolRamp({}, {0, 0, 2, 2}, -1)}) {
    ASSERT_OK(got.status());
    EXPECT_EQ((*got)[0].Get(0).AsDouble(), 0);
  }
}

// Powers of two keep every weight, and so every sum, exact.
TEST(RoiPoolThunk, AgreesOnAnyKindAndChannels) {
  ForEachHighwayTarget([] {
    Chooser chooser(1);
    for (int i = 0; i < 60; ++i) {
      const auto kind = static_cast<Kind>(i % 3);
      const op::RoiPool op{kind, 1 << chooser.Between(0, 2),
                           1 << chooser.Between(0, 1),
                           chooser.Between(kind == Kind::kMeanOfSamples, 2)};
      const ElementType type = chooser.OneIn(3) ? kF64 : kF32;
      Dims dims = AnyDims(chooser, 3, 5);
      dims.push_back(chooser.Between(0, chooser.OneIn(3) ? 150 : 20));
      const int64_t boxes = chooser.Between(0, 4);
      const int64_t most = op.samples == 0 ? 2 : 8;
      ASSERT_TRUE(
          Agrees(op, {WholeNumbers(chooser, {type, dims}, -9, 9),
                      WholeNumbers(chooser, {type, {boxes, 4}}, -2, most),
                      WholeNumbers(chooser, {kS64, {boxes}}, -1, dims[0])}))
          << i;
    }
  });
}

TEST(RoiPoolThunk, SharesRowsAmongThreads) {
  Chooser chooser(2);
  EXPECT_TRUE(Agrees(op::RoiPool{Kind::kMaxOfPixels, 7, 7},
                     {RandomTensor({kF32, {1, 20, 20, 32}}, 1),
                      WholeNumbers(chooser, {kF32, {41, 4}}, 0, 12),
                      WholeNumbers(chooser, {kS64, {41}}, 0, 0)}));
}

TEST(SuppressOverlapsThunk, SkipsOnlyWhatATakenBoxOverlaps) {
  ASSERT_OK_AND_ASSIGN(
      const Tensors got,
      RunOperation(op::SuppressOverlaps{4},
                   {MakeTensor({kF32, {1, 4, 4}}, {2, 0, 6, 1, 1, 0, 5, 1, 0, 0,
                                                   4, 1, 8, 8, 9, 9}),
                    MakeTensor({kF32, {1, 1, 4}}, {1, 2, 3, NAN}),
                    ScalarTensor(kS64, 9), ScalarTensor(kF32, 0.5)}));
  EXPECT_EQ(got[0],
            MakeTensor({kS64, {4, 3}}, {0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0}));
  EXPECT_EQ(got[1], MakeTensor({kS64, {1}}, {2}));
}

TEST(SuppressOverlapsThunk, AgreesOnAnyBoxesAndLimits) {
  ForEachHighwayTarget([] {
    Chooser chooser(3);
    for (int i = 0; i < 60; ++i) {
      Dims dims = AnyDims(chooser, 2, 3);
      dims.push_back(chooser.Between(0, chooser.OneIn(2) ? 8 : 200));
      const Shape boxes{kF32, {dims[0], dims[2], 4}};
      const int64_t most =
          chooser.OneIn(2) ? dims[2] : chooser.Between(0, dims[2]);
      ASSERT_TRUE(Agrees(op::SuppressOverlaps{most},
                         {chooser.OneIn(4) ? AwkwardNumbers(chooser, boxes)
                                           : WholeNumbers(chooser, boxes, 0, 9),
                          AwkwardNumbers(chooser, {kF32, dims}),
                          ScalarTensor(kS64, chooser.Between(-5, 200)),
                          ScalarTensor(kF32, chooser.Between(0, 4) / 4.0)}))
          << i;
    }
  });
}

}  // namespace
}  // namespace thunkrt::testing
