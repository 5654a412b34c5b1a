#ifndef THUNKRT_THUNKS_REQUESTED_BACKEND_H_
#define THUNKRT_THUNKS_REQUESTED_BACKEND_H_

#include <cstdlib>
#include <string_view>

namespace thunkrt {

// "onednn" or "highway", if THUNKRT_BACKEND overrides which is thought faster.
inline std::string_view RequestedBackend() {
  const char* variable = std::getenv("THUNKRT_BACKEND");
  return variable == nullptr ? "" : variable;
}

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_REQUESTED_BACKEND_H_
