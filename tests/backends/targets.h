#ifndef THUNKRT_TESTS_BACKENDS_TARGETS_H_
#define THUNKRT_TESTS_BACKENDS_TARGETS_H_

#include <gtest/gtest.h>

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "hwy/targets.h"

namespace thunkrt::testing {

// Calls `test` with each instruction set that is built and that this CPU has.
inline void ForEachTarget(absl::FunctionRef<void()> test) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace thunkrt::testing

#endif  // THUNKRT_TESTS_BACKENDS_TARGETS_H_
