#ifndef THUNKRT_PROGRAM_THUNK_INFO_H_
#define THUNKRT_PROGRAM_THUNK_INFO_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "program/operand.h"

namespace thunkrt {

// A value of the source model, and where it is once a thunk has run.
struct NamedValue {
  std::string name;
  Operand operand;
  friend THUNKRT_FIELDS(NamedValue, name, operand);
  bool operator==(const NamedValue&) const = default;
};

// What every kind of thunk has. A thunk touches no memory but its operands'
// and its nested sequences', so order can be derived from these alone.
struct ThunkInfo {
  std::string name;
  std::string source;  // The source operation and its file and line, if known.
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<NamedValue> values;
  friend THUNKRT_FIELDS(ThunkInfo, name, source, inputs, outputs, values);
  bool operator==(const ThunkInfo&) const = default;
};

// How errors name a thunk: "matmul thunk 'dot.3' (model.py:12)".
inline std::string DescribeThunk(std::string_view kind, const ThunkInfo& info) {
  std::string text = absl::StrCat(kind, " thunk '", info.name, "'");
  if (!info.source.empty()) absl::StrAppend(&text, " (", info.source, ")");
  return text;
}

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_THUNK_INFO_H_
