#include "program/operations/message_format.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::op {
namespace {

using enum ElementType;
using testing::FailsWith;
using testing::MakeTensor;

std::string Filled(std::string_view text, const Tensor& value) {
  return MessageFormat::Parse(text, 1)->Fill([&](size_t) {
    return MessageFormat::Array{value.shape(), value.data()};
  });
}

TEST(MessageFormat, WritesEveryKindOfElement) {
  EXPECT_EQ(Filled("{}", MakeTensor({kF32, {3}}, {0.1, -2, 1e20})),
            "[0.1 -2.0 1e+20]");
  EXPECT_EQ(Filled("{}", MakeTensor({kPred, {2}}, {1, 0})), "[True False]");
  EXPECT_EQ(Filled("{:.1f}", MakeTensor({kC64, {}}, {-1})), "-1.0+0.0j");
  EXPECT_EQ(Filled("{{{:#06x}}}", MakeTensor({kU8, {}}, {255})), "{0x00ff}");
  EXPECT_EQ(Filled("{}", MakeTensor({kS32, {9, 0}}, {})), "[]");
}

TEST(MessageFormat, ShowsOnlyTheEndsOfALargeArray) {
  Tensor values = Tensor::Zeros({kS32, {2, 600}}).value();
  values.Set(1199, Scalar::FromInt(kS32, 7));
  EXPECT_EQ(Filled("{}", values), "[[0 0 0 ... 0 0 0] [0 0 0 ... 0 0 7]]");
  const Tensor cube = Tensor::Zeros({kS8, Dims(8, 6)}).value();
  EXPECT_LT(Filled("{}", cube).size(), 50'000);
}

TEST(MessageFormat, RefusesWhatItCannotFill) {
  EXPECT_THAT(MessageFormat::Parse("{} {}", 1), FailsWith("2 fields for 1"));
  for (const char* text : {"{", "}", "{:3"})
    EXPECT_THAT(MessageFormat::Parse(text, 1), FailsWith("a lone"));
  for (const char* text : {"{0}", "{:q}", "{:99999999999}", "{:.999f}"})
    EXPECT_THAT(MessageFormat::Parse(text, 1), FailsWith("unknown field"));
}

}  // namespace
}  // namespace thunkrt::op
