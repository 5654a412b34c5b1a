#ifndef THUNKRT_RUNTIME_DESCRIBE_THUNK_H_
#define THUNKRT_RUNTIME_DESCRIBE_THUNK_H_

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "runtime/thunk.h"

namespace thunkrt {

// How errors name a thunk: "matmul thunk 'dot.3' (model.py:12)".
inline std::string DescribeThunk(std::string_view kind, const ThunkInfo& info) {
  std::string text = absl::StrCat(kind, " thunk '", info.name, "'");
  if (!info.source.empty()) absl::StrAppend(&text, " (", info.source, ")");
  return text;
}

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_DESCRIBE_THUNK_H_
