#include "runtime/load/constant_store.h"

#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

TEST(ConstantStoreTest, SharesACopyWhileItIsHeld) {
  const Shape shape{ElementType::kF32, {64, 64}};
  ConstantStore store({RandomTensor(shape, 1), RandomTensor(shape, 2)});
  const Operand operand = Operand::Dense(0, 0, shape);
  Operand transposed = operand;
  transposed.strides = {1, 64};
  int packings = 0;
  const auto pack = [&](int constant, const Operand& from, const char* format) {
    return store
        .Pack(constant, from, format, 16,
              [&](std::byte*) {
                ++packings;
                return absl::OkStatus();
              })
        .value();
  };
  auto first = pack(0, operand, "a");
  EXPECT_EQ(pack(0, operand, "a"), first);
  EXPECT_NE(pack(0, operand, "b"), first);
  EXPECT_NE(pack(1, operand, "a"), first);
  EXPECT_NE(pack(0, transposed, "a"), first);
  EXPECT_EQ(packings, 4);
  first.reset();
  pack(0, operand, "a");
  EXPECT_EQ(packings, 5);
  // Memory that is not our own mapping must keep its pages.
  EXPECT_EQ(store.constants()[0], RandomTensor(shape, 1));
}

TEST(ConstantStoreTest, DoesNotKeepAFailedCopy) {
  const Shape shape{ElementType::kF32, {4}};
  ConstantStore store({RandomTensor(shape, 1)});
  const auto pack = [&](const absl::Status& outcome) {
    return store.Pack(0, Operand::Dense(0, 0, shape), "a", 16,
                      [&](std::byte*) { return outcome; });
  };
  EXPECT_THAT(pack(absl::InternalError("first")), FailsWith("first"));
  EXPECT_THAT(pack(absl::InternalError("second")), FailsWith("second"));
  EXPECT_OK(pack(absl::OkStatus()));
}

}  // namespace
}  // namespace thunkrt::testing
