#include "base/element_type.h"
#include "thunkrt/thunkrt.h"

namespace {

using thunkrt::ElementType;

static_assert(THUNKRT_C128 + 1 == thunkrt::kNumElementTypes,
              "thunkrt.h must name every element type");

bool IsType(thunkrt_type type) {
  return type >= 0 && type < thunkrt::kNumElementTypes;
}

}  // namespace

const char* thunkrt_type_name(thunkrt_type type) {
  // The names are string literals, so they are terminated.
  return IsType(type) ? ElementTypeName(static_cast<ElementType>(type)).data()
                      : "unknown";
}

size_t thunkrt_type_size(thunkrt_type type) {
  return IsType(type) ? ByteWidth(static_cast<ElementType>(type)) : 0;
}
