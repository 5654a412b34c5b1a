// What lowering makes of typical programs. Each is also run and checked.

#include <gmock/gmock.h>

#include "compiler/lowering/views.h"
#include "tests/compiler/compiled.h"

namespace thunkrt::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using enum ScalarOp;
constexpr ElementType kF32 = ElementType::kF32;

int64_t ArenaBytes(const EntryDef& entry) {
  return std::ranges::find(entry.allocations, Allocation::Kind::kTemporary,
                           &SymbolicAllocation::kind)
      ->size.fixed();
}

const SequenceDef& BodyOf(const EntryDef& entry) {
  const auto loop = std::ranges::find(entry.thunks, "while", &ThunkDef::kind);
  return std::get<spec::While>(loop->spec).body;
}

Value ChannelsFirstConvolution(Builder& b, Value x, int64_t channels) {
  const WindowDimension same{.size = 3, .padding_low = 1, .padding_high = 1};
  const Value y = b.Add(
      op::Convolution{kF32, {same, same}},
      {b.Transpose(x, {0, 2, 3, 1}),
       b.Binary(kMultiply, Weights(b, {3, 3, x->dims()[1].fixed(), channels}),
                0.1)});
  return b.Transpose(y, {0, 3, 1, 2});
}

TEST(ViewsTest, ReshapesOnlyWhatStridesCanExpress) {
  const SymbolicOperand columns = SliceView(
      SymbolicOperand::Dense(0, 0, F32({4, 10})), {0, 2}, {4, 6}, {1, 1});
  EXPECT_EQ(ReshapeView(columns, {2, 2, 3, 2})->strides, (Dims{20, 10, 2, 1}));
  EXPECT_FALSE(ReshapeView(columns, {24}));
  EXPECT_FALSE(ReshapeView(columns, {6, 4}));
}

TEST(ViewsTest, ColumnBlocksDoNotOverlap) {
  auto block = [](int64_t start) {
    return SliceView(SymbolicOperand::Dense(0, 0, F32({4, 10})), {0, start},
                     {4, 5}, {1, 1});
  };
  EXPECT_FALSE(MayOverlap(block(0), block(5)));
  EXPECT_TRUE(MayOverlap(block(0), block(4)));
}

TEST(ViewsTest, BlocksWithFreeSizesAreApartOnlyIfTheyAlwaysAre) {
  SizeSpace space;
  const Size n = space.Declare({"n"});
  const auto block = [&](const Sizes& starts, const Sizes& sizes) {
    return SliceView(SymbolicOperand::Dense(0, 0, {kF32, {2 * n, 10}}), starts,
                     sizes, {1, 1});
  };
  EXPECT_FALSE(MayOverlap(block({0, 0}, {2 * n, 5}), block({n, 5}, {n, 5})));
  EXPECT_TRUE(MayOverlap(block({0, 0}, {2 * n, 5}), block({n, 4}, {n, 5})));
  EXPECT_FALSE(MayOverlap(block({0, 0}, {n, 10}), block({n, 0}, {n, 10})));
  EXPECT_TRUE(MayOverlap(block({0, 0}, {3, 10}), block({n, 0}, {n, 10})));
}

TEST(FusionTest, SoftmaxOfANormIsOneThunk) {
  const EntryDef entry = CompileAndCheck([](Builder& b) {
    const Value x = b.Parameter(F32({3, 5, 37}));
    auto mean = [&](Value y) {
      return b.Binary(kDivide, b.Reduce(kAdd, y, {2}, true), 37);
    };
    const Value centred = b.Binary(kSubtract, x, mean(x));
    const Value scale = b.Unary(
        kRsqrt,
        b.Binary(kAdd, mean(b.Binary(kMultiply, centred, centred)), 1e-5));
    return Values{
        Softmax(b, b.Reshape(b.Binary(kMultiply, centred, scale), {15, 37}))};
  });
  EXPECT_THAT(KindsOf(entry.thunks), ElementsAre("fusion"));
  EXPECT_EQ(ArenaBytes(entry), 0);
}

TEST(FusionTest, BiasActivationAndResidualJoinTheMatmulAcrossReshapes) {
  const EntryDef entry = CompileAndCheck([](Builder& b) {
    const Value x = b.Parameter(F32({2, 7, 16}));
    const Value y = b.Binary(kAdd, b.Matmul(x, Weights(b, {16, 16}), kF32),
                             Weights(b, {16}));
    return Values{
        b.Binary(kAdd, b.Binary(kMultiply, y, b.Unary(kLogistic, y)), x)};
  });
  EXPECT_THAT(KindsOf(entry.thunks), ElementsAre("matmul"));
}

TEST(FusionTest, AnUpdateIsTheEpilogueOfItsGradient) {
  const EntryDef entry = CompileAndCheck(
      [](Builder& b) {
        const Value weights = b.Parameter(F32({70, 90}));
        const Value gradient =
            b.Transpose(b.Matmul(b.Parameter(F32({90, 8})),
                                 b.Parameter(F32({8, 70})), kF32),
                        {1, 0});
        return Values{
            b.Binary(kSubtract, weights, b.Binary(kMultiply, gradient, 0.1))};
      },
      {{0, 0}});
  EXPECT_THAT(KindsOf(entry.thunks), ElementsAre("matmul"));
  EXPECT_EQ(ArenaBytes(entry), 0);
}

TEST(LayoutTest, ChannelsFirstModelsAreReorderedOnlyAtTheBoundary) {
  const EntryDef entry = CompileAndCheck([](Builder& b) {
    const Value x = b.Binary(
        kMaximum,
        ChannelsFirstConvolution(b, b.Parameter(F32({1, 3, 24, 24})), 8), 0.0);
    return Values{b.Binary(kAdd, ChannelsFirstConvolution(b, x, 8), x)};
  });
  const std::vector<std::string> kinds = KindsOf(entry.thunks);
  EXPECT_THAT(kinds, ElementsAre("reorder", "convolution", "convolution",
                                 ::testing::_));
  for (const SymbolicPort& port :
       {entry.signature.parameters[0], entry.signature.results[0]}) {
    EXPECT_EQ(port.host_layout, Layout::RowMajor(4));
    EXPECT_EQ(port.device_layout.minor_to_major[0], 1) << port.name;
  }
}

TEST(LayoutTest, AChannelShuffleStaysChannelsLast) {
  const EntryDef entry = CompileAndCheck([](Builder& b) {
    const Value x = ChannelsFirstConvolution(
        b, b.Transpose(b.Parameter(F32({1, 24, 24, 3})), {0, 3, 1, 2}), 16);
    const Value shuffled =
        b.Reshape(b.Transpose(b.Reshape(x, {1, 2, 8, 24, 24}), {0, 2, 1, 3, 4}),
                  {1, 16, 24, 24});
    return Values{b.Transpose(
        ChannelsFirstConvolution(b, b.SliceInDim(shuffled, 1, 8, 16), 8),
        {0, 2, 3, 1})};
  });
  EXPECT_THAT(KindsOf(entry.thunks),
              ElementsAre("convolution", "reorder", "convolution"));
}

TEST(InPlaceTest, ADonatedCacheIsNotCopied) {
  const EntryDef entry = CompileAndCheck(
      [](Builder& b) {
        const Value cache = b.Parameter(F32({50, 8}));
        const Value row = b.Unary(kTanh, b.Parameter(F32({1, 8})));
        const Value position = b.Parameter({ElementType::kS32, {}});
        // The old cache's reader comes later in the source, and must be moved
        // up.
        const Value updated =
            b.Add(op::DynamicUpdateSlice{}, {cache, row, position, position});
        return Values{updated, b.Reduce(kAdd, cache, {0})};
      },
      {{0, 0}});
  EXPECT_THAT(KindsOf(entry.thunks), ElementsAre("fusion", "fusion"));
  EXPECT_EQ(ArenaBytes(entry), 0);
}

TEST(InPlaceTest, AReversedScanIsOneThunkATripAndNothingElse) {
  const EntryDef entry = CompileAndCheck([](Builder& b) {
    const Values initial = {b.Parameter(F32({1, 8})), b.Full(Scalar(), {20, 8}),
                            b.Parameter(F32({20, 8}))};
    const Values final = ForLoop(
        b, 20, initial, [](Builder& in, Value trip, const Values& state) {
          const Value place =
              in.Binary(kSubtract, in.Constant(ElementType::kS32, 19), trip);
          const Value carry =
              in.Unary(kTanh, in.Binary(kAdd, state[0],
                                        in.Add(op::DynamicSlice{{1, 8}},
                                               {state[2], place, trip})));
          return Values{
              carry,
              in.Add(op::DynamicUpdateSlice{}, {state[1], carry, place, trip}),
              state[2]};
        });
    return Values{final[0], final[1]};
  });
  EXPECT_THAT(KindsOf(entry.thunks), ElementsAre("copy", "while"));
  EXPECT_THAT(KindsOf(BodyOf(entry)), ElementsAre("fusion"));
}

TEST(InPlaceTest, ASecondCounterAndARangeCostNoThunk) {
  const EntryDef entry = CompileAndCheck([](Builder& b) {
    const Values initial = {b.Parameter(F32({40, 8})),
                            b.Constant(ElementType::kS32, 5),
                            b.Iota({ElementType::kS32, {30}}, 0)};
    const Values final = ForLoop(
        b, 30, initial, [](Builder& in, Value trip, const Values& state) {
          const Value number =
              in.Convert(in.Add(op::DynamicSlice{{1}}, {state[2], trip}), kF32);
          const Value updated =
              in.Add(op::DynamicUpdateSlice{},
                     {state[0], in.Reshape(number, {1, 1}), state[1],
                      in.Constant(ElementType::kS32, 0)});
          return Values{updated, in.Binary(kAdd, state[1], 1), state[2]};
        });
    return Values{final[0], final[1]};
  });
  EXPECT_THAT(KindsOf(BodyOf(entry)), ElementsAre("fusion"));
}

TEST(InPlaceTest, SwappingRowsInALoopTouchesOnlyThoseRows) {
  const EntryDef entry = CompileAndCheck([](Builder& b) {
    return ForLoop(
        b, 30, {b.Parameter(F32({100, 4}))},
        [](Builder& in, Value i, const Values& state) {
          const Value j = in.Binary(kMultiply, i, i);
          auto row = [&](Value at) {
            return in.Add(op::DynamicSlice{{1, 4}}, {state[0], at, at});
          };
          const Value first = row(i);
          const Value half =
              in.Add(op::DynamicUpdateSlice{}, {state[0], row(j), i, i});
          return Values{in.Add(op::DynamicUpdateSlice{}, {half, first, j, j})};
        });
  });
  for (const ThunkDef& thunk : BodyOf(entry))
    EXPECT_LE(thunk.info.outputs[0].shape.num_elements().fixed(), 4);
}

TEST(BufferAssignmentTest, AChainTakesTurnsInTwoBuffers) {
  const EntryDef entry = CompileAndCheck([](Builder& b) {
    Value x = b.Parameter(F32({8, 16}));
    for (int layer = 0; layer < 6; ++layer)
      x = b.Unary(
          kTanh,
          b.Matmul(x, b.Binary(kMultiply, Weights(b, {16, 16}), 0.2), kF32));
    return Values{x};
  });
  EXPECT_EQ(ArenaBytes(entry), 2 * 8 * 16 * 4);
}

TEST(BufferAssignmentTest, SmallIndependentBranchesShareNothing) {
  const EntryDef entry = CompileAndCheck([](Builder& b) {
    const Value x = b.Parameter(F32({8, 16}));
    Values branches;
    for (int64_t width : {20, 24, 28}) {
      branches.push_back(
          b.Matmul(b.Unary(kTanh, b.Matmul(x, Weights(b, {16, width}), kF32)),
                   Weights(b, {width, 4}), kF32));
    }
    return branches;
  });
  EXPECT_THAT(KindsOf(entry.thunks), Each("matmul"));
  EXPECT_EQ(ArenaBytes(entry), 8 * (20 + 24 + 28) * 4);
}

}  // namespace
}  // namespace thunkrt::testing
