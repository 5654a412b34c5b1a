#include "program/thunk_info.h"

namespace thunkrt {
namespace {

template <typename To, typename From, typename Convert>
BasicThunkInfo<To> Converted(const BasicThunkInfo<From>& info,
                             Convert convert) {
  BasicThunkInfo<To> result{info.name, info.source};
  result.inputs.reserve(info.inputs.size());
  for (const auto& input : info.inputs) result.inputs.push_back(convert(input));
  for (const auto& output : info.outputs)
    result.outputs.push_back(convert(output));
  for (const auto& [name, operand] : info.values)
    result.values.push_back({name, convert(operand)});
  return result;
}

}  // namespace

ThunkInfo Fixed(const SymbolicThunkInfo& info) {
  return Converted<int64_t>(info, [](const auto& x) { return Fixed(x); });
}

SymbolicThunkInfo Symbolic(const ThunkInfo& info) {
  return Converted<Size>(info, [](const auto& x) { return Symbolic(x); });
}

}  // namespace thunkrt
