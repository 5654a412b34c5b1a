#ifndef THUNKRT_TESTS_API_HOST_H_
#define THUNKRT_TESTS_API_HOST_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

#include "tests/testing/sample_programs.h"
#include "thunkrt/thunkrt.hpp"

namespace thunkrt::testing {

using Floats = std::vector<float>;

// Matches a function that throws an Error with `code` and `text` in it.
inline auto Fails(thunkrt_code code, const std::string& text = "") {
  return ::testing::Throws<Error>(::testing::AllOf(
      ::testing::Property(&Error::code, code),
      ::testing::Property(&Error::what, ::testing::HasSubstr(text))));
}

// Runs a NetworkProgram on a fixed input.
inline Floats RunNetwork(Context& context, const RunOptions& options = {}) {
  Floats input(16 * 64);
  for (size_t i = 0; i < input.size(); ++i) input[i] = 0.01F * (i % 17);
  Floats output(input.size());
  context.Run({input}, {output}, options);
  return output;
}

}  // namespace thunkrt::testing

#endif  // THUNKRT_TESTS_API_HOST_H_
