#ifndef THUNKRT_COMPILER_IR_JOIN_DIMS_H_
#define THUNKRT_COMPILER_IR_JOIN_DIMS_H_

#include <initializer_list>

#include "base/shape.h"

namespace thunkrt {

// `parts`, one after another.
inline Dims JoinDims(std::initializer_list<Dims> parts) {
  Dims joined;
  for (const Dims& part : parts) {
    joined.insert(joined.end(), part.begin(), part.end());
  }
  return joined;
}

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_JOIN_DIMS_H_
