#include "program/operand_checks.h"

#include <random>
#include <set>

#include "program/verify.h"
#include "tests/testing/status_matchers.h"

namespace thunkrt::testing {
namespace {

Operand Strided(int64_t first, Dims dims, Dims strides) {
  return {
      0, 4 * first, {ElementType::kF32, std::move(dims)}, std::move(strides)};
}

bool Apart(const Operand& output, const Operand& input) {
  return ExpectNoOverlap({.inputs = {input}, .outputs = {output}}).ok();
}

TEST(ExpectNoOverlapTest, AcceptsOperandsThatInterleave) {
  EXPECT_TRUE(Apart(Strided(0, {5, 3}, {8, 1}), Strided(3, {5, 5}, {8, 1})));
  // Transposed and reversed, and wrapping round the end of a row.
  EXPECT_TRUE(Apart(Strided(2, {3, 5}, {1, 8}), Strided(38, {5, 4}, {-8, 1})));
  EXPECT_TRUE(Apart(Strided(0, {20}, {2}), Strided(1, {10}, {4})));
  // Blocks of a three-dimensional array, apart only in the middle dimension.
  EXPECT_TRUE(Apart(Strided(0, {3, 2, 4}, {32, 8, 1}),
                    Strided(16, {3, 2, 4}, {32, 8, 1})));
  EXPECT_FALSE(Apart(Strided(0, {5, 4}, {8, 1}), Strided(3, {5, 5}, {8, 1})));
}

TEST(ExpectNoOverlapTest, CountsEveryDynamicOffset) {
  Operand moving = Strided(0, {2}, {1});
  moving.dynamic_offsets = {{1, 0, ElementType::kS32, 4, 8}};
  EXPECT_TRUE(Apart(moving, Strided(2, {5, 6}, {8, 1})));
  EXPECT_FALSE(Apart(moving, Strided(33, {1}, {1})));
}

TEST(ExpectNoOverlapTest, AllowsInPlaceOnlyFromTheGivenInputOn) {
  const Operand a = Strided(0, {4, 4}, {4, 1});
  const Operand b = Strided(16, {4, 4}, {4, 1});
  EXPECT_OK(ExpectNoOverlap({.inputs = {b, a, a}, .outputs = {a}}, 1));
  EXPECT_THAT(ExpectNoOverlap({.inputs = {a, a}, .outputs = {a}}, 1),
              FailsWith("may overlap"));
  EXPECT_THAT(ExpectNoOverlap(
                  {.inputs = {Strided(0, {4, 4}, {1, 4})}, .outputs = {a}}, 0),
              FailsWith("may overlap"));
  EXPECT_THAT(ExpectNoOverlap({.outputs = {a, a}}, 0),
              FailsWith("may overlap"));
}

TEST(ExpectNoOverlapTest, TellsThousandsOfColumnsApart) {
  constexpr int kColumns = 5000;
  ThunkInfo info;
  for (int column = 0; column < kColumns; ++column) {
    (column % 2 == 0 ? info.inputs : info.outputs)
        .push_back(Strided(column, {100}, {kColumns}));
  }
  EXPECT_OK(ExpectNoOverlap(info));
  info.inputs.push_back(Strided(7 * kColumns + 4001, {1}, {1}));
  EXPECT_THAT(ExpectNoOverlap(info), FailsWith("may overlap"));
}

std::set<int64_t> AddressesOf(const Operand& operand) {
  std::set<int64_t> addresses;
  for (int64_t i = 0; i < operand.shape.dims[0]; ++i) {
    for (int64_t j = 0; j < operand.shape.dims[1]; ++j) {
      addresses.insert(operand.offset +
                       4 * (i * operand.strides[0] + j * operand.strides[1]));
    }
  }
  return addresses;
}

TEST(ExpectNoOverlapTest, NeverAcceptsASharedElement) {
  std::mt19937 random(1);
  const auto below = [&](int bound) {
    return static_cast<int64_t>(random() % bound);
  };
  const auto any = [&] {
    return Strided(100 + below(24), {1 + below(4), 1 + below(3)},
                   {6 * (below(7) - 3), below(5) - 1});
  };
  int accepted = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const ThunkInfo info{.inputs = {any(), any()}, .outputs = {any()}};
    if (!ExpectNoOverlap(info).ok()) continue;
    ++accepted;
    for (const int64_t address : AddressesOf(info.outputs[0])) {
      ASSERT_FALSE(AddressesOf(info.inputs[0]).contains(address) ||
                   AddressesOf(info.inputs[1]).contains(address))
          << trial;
    }
  }
  EXPECT_GT(accepted, 1000);
}

TEST(VerifyThunkTest, RefusesBadOperandsAndNamesTheThunk) {
  const std::vector<Allocation> allocations = {
      {Allocation::Kind::kTemporary, 0, 64},
      {Allocation::Kind::kParameter, 0, 64}};
  Operand parameter = Strided(0, {4}, {1});
  parameter.allocation = 1;
  const auto copy = [&](const Operand& from, const Operand& to) {
    const ThunkDef inner(
        {.name = "move", .inputs = {Symbolic(from)}, .outputs = {Symbolic(to)}},
        spec::Copy{});
    return VerifyThunk(ThunkDef({.name = "outer"}, spec::Call{{inner}}),
                       allocations);
  };
  EXPECT_OK(copy(parameter, Strided(12, {4}, {1})));
  EXPECT_THAT(copy(parameter, Strided(13, {4}, {1})),
              FailsWith("call thunk 'outer': copy thunk 'move': "));
  EXPECT_THAT(copy(Strided(0, {4}, {1}), parameter), FailsWith("read-only"));
  EXPECT_THAT(copy(parameter, Strided(0, {4}, {0})),
              FailsWith("elements that overlap"));
}

}  // namespace
}  // namespace thunkrt::testing
