#ifndef THUNKRT_PROGRAM_FOR_EACH_SIZE_H_
#define THUNKRT_PROGRAM_FOR_EACH_SIZE_H_

#include <type_traits>
#include <variant>

#include "program/fields.h"
#include "program/sizes/size.h"

namespace thunkrt {

// Calls `visit` on every Size in `value`, which may be const, through lists,
// variants and fields. A SizeSpace has none.
template <typename T, typename Visit>
void ForEachSize(T& value, const Visit& visit) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, Size>) {
    visit(value);
  } else if constexpr (requires { value.has_value(); }) {
    if (value) ForEachSize(*value, visit);
  } else if constexpr (requires { value.begin(); }) {
    for (auto& element : value) ForEachSize(element, visit);
  } else if constexpr (requires { value.valueless_by_exception(); }) {
    std::visit([&](auto& kind) { ForEachSize(kind, visit); }, value);
  } else if constexpr (requires {
                         VisitFields(&value, [](const char*, auto) {});
                       }) {
    ForEachField<Plain>(
        [&](const char*, auto member) { ForEachSize(value.*member, visit); });
  }
}

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_FOR_EACH_SIZE_H_
