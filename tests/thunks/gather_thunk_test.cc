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
