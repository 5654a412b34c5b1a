#ifndef THUNKRT_PROGRAM_FIELDS_H_
#define THUNKRT_PROGRAM_FIELDS_H_

#include <cstddef>
#include <string_view>
#include <utility>

namespace thunkrt {

// Lists the members of `Struct`, inside it after `friend` or else beside it.
// The file's codec, JSON and the listings all work from these lists. A stored
// struct lists its members as program.fbs does, and a test compares the two.
#define THUNKRT_FIELDS(Struct, ...)                                        \
  constexpr void VisitFields(const Struct*, [[maybe_unused]] auto visit) { \
    __VA_OPT__(THUNKRT_RESCAN(THUNKRT_VISIT(Struct, __VA_ARGS__)))         \
  }                                                                        \
  static_assert(true)

// A macro cannot call itself, so each rescan visits one more member.
#define THUNKRT_VISIT(Struct, member, ...) \
  visit(#member, &Struct::member);         \
  __VA_OPT__(THUNKRT_VISIT_LATER THUNKRT_NO_ARGUMENTS(Struct, __VA_ARGS__))
#define THUNKRT_VISIT_LATER() THUNKRT_VISIT
#define THUNKRT_NO_ARGUMENTS ()
#define THUNKRT_RESCAN(...) \
  THUNKRT_THRICE(THUNKRT_THRICE(THUNKRT_THRICE(__VA_ARGS__)))
#define THUNKRT_THRICE(...) \
  THUNKRT_ONCE(THUNKRT_ONCE(THUNKRT_ONCE(__VA_ARGS__)))
#define THUNKRT_ONCE(...) __VA_ARGS__

namespace fields_internal {

struct AnyValue {
  template <typename T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <typename Struct>
constexpr size_t CountListed() {
  size_t count = 0;
  VisitFields(static_cast<const Struct*>(nullptr),
              [&](const char*, auto) { ++count; });
  return count;
}

template <typename Struct, size_t... kIndex>
constexpr bool HasMoreMembers(std::index_sequence<kIndex...>) {
  return requires { Struct{(void(kIndex), AnyValue())..., AnyValue()}; };
}

}  // namespace fields_internal

// Calls `visit(name, member_pointer)` for each field, in order.
template <typename Struct, typename Visit>
void ForEachField(Visit visit) {
  static_assert(
      !fields_internal::HasMoreMembers<Struct>(
          std::make_index_sequence<fields_internal::CountListed<Struct>()>()),
      "THUNKRT_FIELDS leaves out a member");
  VisitFields(static_cast<const Struct*>(nullptr), visit);
}

// What a field holds when a file leaves it out.
template <typename Struct>
const Struct& DefaultOf() {
  static const Struct* const kDefault = new Struct();
  return *kDefault;
}

// A stored enum counts from 0, and has an EnumName that is empty past its end.
template <typename Enum>
int EnumSize() {
  static const int kSize = [] {
    int size = 0;
    while (!EnumName(static_cast<Enum>(size)).empty()) ++size;
    return size;
  }();
  return kSize;
}

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_FIELDS_H_
