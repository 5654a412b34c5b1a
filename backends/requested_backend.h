#ifndef THUNKRT_BACKENDS_REQUESTED_BACKEND_H_
#define THUNKRT_BACKENDS_REQUESTED_BACKEND_H_

#include <cstdlib>
#include <string_view>

namespace thunkrt {

// "onednn" or "highway", if THUNKRT_BACKEND overrides which is thought faster.
// Beyond x86 the default is "highway": oneDNN is untested there, and on Arm it
// writes a profiler's map to /tmp unless it is told not to.
inline std::string_view RequestedBackend() {
  if (const char* variable = std::getenv("THUNKRT_BACKEND")) return variable;
#if defined(__x86_64__)
  return "";
#else
  return "highway";
#endif
}

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_REQUESTED_BACKEND_H_
