#ifndef THUNKRT_TESTS_TESTING_STATUS_MATCHERS_H_
#define THUNKRT_TESTS_TESTING_STATUS_MATCHERS_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string_view>
#include <utility>

#include "base/status.h"

namespace thunkrt::testing {

inline const absl::Status& StatusOf(const absl::Status& status) {
  return status;  // NOLINT(bugprone-return-const-ref-from-parameter)
}
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches a failed Status or StatusOr whose message contains `text`.
MATCHER_P(FailsWith, text, "") {
  const absl::Status& status = StatusOf(arg);
  *result_listener << status;
  return !status.ok() && status.message().find(text) != std::string_view::npos;
}

}  // namespace thunkrt::testing

#define THUNKRT_PASTE(a, b) a##b
#define THUNKRT_JOIN(a, b) THUNKRT_PASTE(a, b)
#define ASSERT_OK(expression) \
  ASSERT_EQ(::thunkrt::testing::StatusOf(expression), absl::OkStatus())
#define EXPECT_OK(expression) \
  EXPECT_EQ(::thunkrt::testing::StatusOf(expression), absl::OkStatus())
#define ASSERT_OK_AND_ASSIGN(target, ...)               \
  auto THUNKRT_JOIN(result_, __LINE__) = (__VA_ARGS__); \
  ASSERT_OK(THUNKRT_JOIN(result_, __LINE__));           \
  target = *std::move(THUNKRT_JOIN(result_, __LINE__))

#endif  // THUNKRT_TESTS_TESTING_STATUS_MATCHERS_H_
