#ifndef THUNKRT_PROGRAM_THUNK_INFO_H_
#define THUNKRT_PROGRAM_THUNK_INFO_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "program/operand.h"

namespace thunkrt {

// A value of the source model, and where it is once a thunk has run.
template <typename S>
struct BasicNamedValue {
  std::string name;
  BasicOperand<S> operand;
  friend THUNKRT_FIELDS(BasicNamedValue, name, operand);
  bool operator==(const BasicNamedValue&) const = default;
};
using NamedValue = BasicNamedValue<int64_t>;
using SymbolicNamedValue = BasicNamedValue<Size>;

// What every kind of thunk has. A thunk touches no memory but its operands'
// and its nested sequences', so order can be derived from these alone.
template <typename S>
struct BasicThunkInfo {
  std::string name;
  std::string source;  // The source operation and its file and line, if known.
  std::vector<BasicOperand<S>> inputs;
  std::vector<BasicOperand<S>> outputs;
  std::vector<BasicNamedValue<S>> values;
  friend THUNKRT_FIELDS(BasicThunkInfo, name, source, inputs, outputs, values);
  bool operator==(const BasicThunkInfo&) const = default;
};
using ThunkInfo = BasicThunkInfo<int64_t>;
using SymbolicThunkInfo = BasicThunkInfo<Size>;

ThunkInfo Fixed(const SymbolicThunkInfo& info);
SymbolicThunkInfo Symbolic(const ThunkInfo& info);

// How errors name a thunk: "matmul thunk 'dot.3' (model.py:12)".
template <typename S>
std::string DescribeThunk(std::string_view kind,
                          const BasicThunkInfo<S>& info) {
  std::string text = absl::StrCat(kind, " thunk '", info.name, "'");
  if (!info.source.empty()) absl::StrAppend(&text, " (", info.source, ")");
  return text;
}

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_THUNK_INFO_H_
