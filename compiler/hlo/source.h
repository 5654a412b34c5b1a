#ifndef THUNKRT_COMPILER_HLO_SOURCE_H_
#define THUNKRT_COMPILER_HLO_SOURCE_H_

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace thunkrt::hlo {

// The text of a module, and the name that errors call it by.
struct Source {
  std::string name;
  std::string_view text;

  // "name:line:column" of the start of a part of `text`. It takes linear time.
  std::string Locate(std::string_view position) const {
    const std::string_view before(text.begin(), position.begin());
    const size_t line_start = before.rfind('\n') + 1;  // npos wraps to 0.
    return absl::StrCat(name, ":", std::ranges::count(before, '\n') + 1, ":",
                        before.size() - line_start + 1);
  }
};

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_SOURCE_H_
