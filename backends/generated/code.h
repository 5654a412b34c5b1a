#ifndef THUNKRT_BACKENDS_GENERATED_CODE_H_
#define THUNKRT_BACKENDS_GENERATED_CODE_H_

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "backends/generated/function.h"
#include "machine/code_pages.h"
#include "runtime/thunk_settings.h"

namespace thunkrt::generated {

// Whether code is generated under these settings, for the instruction set that
// Highway has chosen.
bool IsEnabled(const ThunkSettings& settings);
// Whether it then is even where that is not thought to pay.
inline bool IsEager(const ThunkSettings& settings) {
  return settings.backend == Backend::kOneDnn;
}

// A function as machine code, with all that it refers to. It takes up to four
// integers or pointers, and returns false if a helper has stopped it.
struct Code {
  explicit Code(size_t capacity) : pages(capacity) {}

  template <typename Pointer>
  Pointer As() const {
    return reinterpret_cast<Pointer>(pages.data() + entry);
  }

  struct alignas(kWidestVector) Line {
    std::byte bytes[kWidestVector];
  };

  CodePages pages;
  size_t entry = 0;
  // Outside the pages, so that a file's constants are not executable.
  std::vector<Line> constants;
  std::vector<std::shared_ptr<const void>> details;
};

// Null if the system refuses, or if the function needs too large a stack. The
// caller then does the work in another way.
std::shared_ptr<const Code> Assemble(Function function, std::string_view name);

}  // namespace thunkrt::generated

#endif  // THUNKRT_BACKENDS_GENERATED_CODE_H_
