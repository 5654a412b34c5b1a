#ifndef THUNKRT_BASE_DENORMALS_H_
#define THUNKRT_BASE_DENORMALS_H_

#include <cstdint>
#include <string_view>

namespace thunkrt {

enum class Denormals : uint8_t { kKeep, kFlush };

constexpr std::string_view EnumName(Denormals value) {
  switch (value) {
    case Denormals::kKeep:
      return "keep";
    case Denormals::kFlush:
      return "flush";
  }
  return "";
}

}  // namespace thunkrt

#endif  // THUNKRT_BASE_DENORMALS_H_
