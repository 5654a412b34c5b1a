#include <cmath>

#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

using Transpose = op::TriangularSolve::Transpose;

// Both triangles are well conditioned, with or without their diagonal.
Tensor Solvable(ElementType type, int64_t batch, int64_t n) {
  Tensor a = RandomTensor({type, {batch, n, n}}, n);
  for (int64_t i = 0; i < batch * n * n; ++i) {
    const bool diagonal = i % (n * n) % (n + 1) == 0;
    const std::complex<double> value = a.Get(i).AsComplex() / (2.0 * n);
    a.Set(i, Scalar::FromComplex(type, diagonal ? value + 3.0 : value));
  }
  return a;
}

void CheckSolve(const op::TriangularSolve& op, ElementType type, int64_t batch,
                int64_t n, int64_t count) {
  const Shape b{type,
                op.left_side ? Dims{batch, n, count} : Dims{batch, count, n}};
  const Tensors inputs = {Solvable(type, batch, n), RandomTensor(b, 1)};
  ASSERT_OK_AND_ASSIGN(const Tensors got, RunOperation(op, inputs));
  ASSERT_OK_AND_ASSIGN(const Tensors want, EvaluateOperation(op, inputs));
  const double tolerance = type == kBF16            ? 1e-2
                           : RealType(type) == kF32 ? 1e-5
                                                    : 1e-13;
  EXPECT_TRUE(TensorsNear(got[0], want[0], tolerance, tolerance));
}

op::TriangularSolve AnySolve(Chooser& chooser) {
  return {chooser.OneIn(2), chooser.OneIn(2), chooser.OneIn(2),
          chooser.Among(
              {Transpose::kNone, Transpose::kTranspose, Transpose::kAdjoint})};
}

TEST(TriangularSolveThunk, AgreesOnAnyAttributes) {
  ForEachHighwayTarget([] {
    Chooser chooser(1);
    for (int i = 0; i < 200; ++i) {
      CheckSolve(AnySolve(chooser),
                 chooser.Among({kF32, kF64, kC64, kC128, kBF16}),
                 chooser.Between(1, 2), chooser.Among({0, 1, 2, 3, 7, 20, 45}),
                 chooser.Among({0, 1, 1, 2, 5, 8, 19, 35}));
    }
  });
}

TEST(TriangularSolveThunk, SharesWorkAmongThreads) {
  Chooser chooser(2);
  CheckSolve(AnySolve(chooser), kF64, 1, 140, 131);
  CheckSolve(AnySolve(chooser), kF32, 1, 560, 1);
  CheckSolve(AnySolve(chooser), kF32, 999, 3, 2);
}

TEST(TriangularSolveThunk, IgnoresTheOtherTriangleAndSurvivesASingularOne) {
  ASSERT_OK_AND_ASSIGN(
      const Tensors got,
      RunOperation(op::TriangularSolve{},
                   {MakeTensor({kF64, {2, 2}}, {2, NAN, 1, 0}),
                    MakeTensor({kF64, {2, 2}}, {4, 4, 3, 2})}));
  EXPECT_TRUE(
      TensorsNear(got[0], MakeTensor({kF64, {2, 2}}, {2, 2, INFINITY, NAN})));
}

}  // namespace
}  // namespace thunkrt::testing
