#ifndef THUNKRT_BACKENDS_GENERATED_LIFETIMES_H_
#define THUNKRT_BACKENDS_GENERATED_LIFETIMES_H_

#include <array>
#include <vector>

#include "backends/generated/function.h"

namespace thunkrt::generated {

// When each value of a function is needed. kNone means never again.
struct Lifetimes {
  explicit Lifetimes(const Function& function);

  // All by instruction.
  std::vector<bool> live;  // Whether any effect depends on it.
  std::vector<Value> first_use;
  std::vector<Value> last_use;
  std::vector<std::array<Value, 4>> next_uses;  // Of its arguments, after it.
};

}  // namespace thunkrt::generated

#endif  // THUNKRT_BACKENDS_GENERATED_LIFETIMES_H_
