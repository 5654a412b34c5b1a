#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

TEST(GatherThunk, ClampsIndices) {
  const op::Gather rows{.offset_dims = {1},
                        .collapsed_slice_dims = {0},
                        .start_index_map = {0},
                        .index_vector_dim = 1,
                        .slice_sizes = {1, 2}};
  ASSERT_OK_AND_ASSIGN(
      const Tensors got,
      RunOperation(rows, {MakeTensor({kF32, {3, 2}}, {1, 2, 3, 4, 5, 6}),
                          MakeTensor({kS64, {3}}, {1, -1e30, 1e30})}));
  EXPECT_EQ(got[0], MakeTensor({kF32, {3, 2}}, {3, 4, 1, 2, 5, 6}));
}

TEST(GatherThunk, AgreesOnAnyAttributes) {
  Chooser chooser(1);
  for (int i = 0; i < 600; ++i) {
    const IndexingCase test = AnyIndexing(chooser);
    ASSERT_TRUE(Agrees(test.op, {RandomTensor(test.operand, i), test.indices}))
        << i;
  }
}

TEST(GatherThunk, ClampsVectorsOfIndices) {
  ForEachHighwayTarget([] {
    Chooser chooser(3);
    for (const Dims& map : {Dims{1}, Dims{1, 0}}) {
      const op::Gather points{.collapsed_slice_dims = {0, 1},
                              .start_index_map = map,
                              .index_vector_dim = 1,
                              .slice_sizes = {1, 1}};
      for (ElementType type : {kS32, kS64}) {
        const Shape indices{type, {40, std::ssize(map)}};
        const Tensor operand = RandomTensor({kF32, {7, 9}}, 1);
        EXPECT_TRUE(
            Agrees(points, {operand, WholeNumbers(chooser, indices, -2, 10)}));
        EXPECT_TRUE(Agrees(points, {operand, RandomTensor(indices, 2)}));
      }
    }
  });
}

TEST(GatherThunk, CopiesRowsOfEveryLengthOnSeveralThreads) {
  Chooser chooser(2);
  for (int64_t length : {1, 2, 3, 4, 7, 8, 9, 16, 17, 33, 64, 65}) {
    const op::Gather rows{.offset_dims = {2},
                          .collapsed_slice_dims = {0},
                          .start_index_map = {0},
                          .index_vector_dim = 2,
                          .slice_sizes = {1, length}};
    EXPECT_TRUE(Agrees(
        rows, {RandomTensor({kU8, {50, 70}}, length),
               WholeNumbers(chooser, {kS32, {7, length % 8 == 1 ? 2001 : 50}},
                            -1, 50)}));
  }
}

}  // namespace
}  // namespace thunkrt::testing
