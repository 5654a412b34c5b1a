#ifndef THUNKRT_BASE_AS_READ_H_
#define THUNKRT_BASE_AS_READ_H_

#include <cmath>

namespace thunkrt {

// `x` as arithmetic reads it: a denormal is 0 where this thread flushes them.
// The C library tells denormals by their bits and then scales them up, which in
// that mode gives nonsense.
template <typename Float>
Float AsRead(Float x) {
  return x == 0 ? std::copysign(Float{0}, x) : x;
}

}  // namespace thunkrt

#endif  // THUNKRT_BASE_AS_READ_H_
