#include <cmath>
#include <complex>

#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

using Kind = op::Fft::Kind;

// Compares with the evaluator's direct sums.
void CheckTransform(Kind kind, ElementType real, const Dims& batch,
                    const Dims& lengths) {
  Shape shape{kind == Kind::kRealForward ? real
              : real == kF32             ? kC64
                                         : kC128,
              batch};
  shape.dims.insert(shape.dims.end(), lengths.begin(), lengths.end());
  if (kind == Kind::kRealInverse && lengths.back() > 0)
    shape.dims.back() = lengths.back() / 2 + 1;
  const op::Fft op{kind, lengths};
  const Tensors inputs = {RandomTensor(shape, 1)};
  ASSERT_OK_AND_ASSIGN(const Tensors got, RunOperation(op, inputs));
  ASSERT_OK_AND_ASSIGN(const Tensors want, EvaluateOperation(op, inputs));
  const bool forward = kind == Kind::kForward || kind == Kind::kRealForward;
  const double typical = std::pow(Product(lengths), forward ? 0.5 : -0.5);
  EXPECT_TRUE(
      TensorsNear(got[0], want[0], 0, typical * (real == kF32 ? 3e-6 : 1e-12)))
      << "kind " << static_cast<int>(kind) << " of " << DimsToString(lengths);
}

void CheckEveryKind(const Dims& batch, const Dims& lengths) {
  for (Kind kind : {Kind::kForward, Kind::kInverse, Kind::kRealForward,
                    Kind::kRealInverse}) {
    for (ElementType real : {kF32, kF64})
      CheckTransform(kind, real, batch, lengths);
  }
}

TEST(FftThunk, TransformsAnyLength) {
  ForEachHighwayTarget([] {
    for (int64_t length :
         {1, 2, 3, 4, 5, 6, 7, 8, 12, 30, 32, 49, 61, 67, 100, 134, 143, 256}) {
      CheckEveryKind({2}, {length});
    }
  });
}

TEST(FftThunk, TransformsSeveralAxes) {
  for (const Dims& lengths :
       {Dims{6, 40}, Dims{67, 5}, Dims{1, 1}, Dims{4, 3, 7}})
    CheckEveryKind({3}, lengths);
}

TEST(FftThunk, TransformsEmptyArrays) {
  CheckEveryKind({0}, {8});
  CheckEveryKind({2}, {0});
  CheckEveryKind({}, {0, 4});
}

TEST(FftThunk, InvertsLargeTransformsOnSeveralThreads) {
  for (const Dims& dims : {Dims{4, 10007}, Dims{192, 250}}) {
    const Tensor signal = RandomTensor({kF32, dims}, 1);
    ASSERT_OK_AND_ASSIGN(
        const Tensors spectrum,
        RunOperation(op::Fft{Kind::kRealForward, dims}, {signal}));
    ASSERT_OK_AND_ASSIGN(
        const Tensors back,
        RunOperation(op::Fft{Kind::kRealInverse, dims}, spectrum));
    EXPECT_TRUE(TensorsNear(back[0], signal, 0, 5e-6));
  }
}

}  // namespace
}  // namespace thunkrt::testing
