#ifndef THUNKRT_PROGRAM_FOOTPRINT_H_
#define THUNKRT_PROGRAM_FOOTPRINT_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "program/operand.h"

namespace thunkrt {

// The bytes that an operand may touch at any dynamic offset, whatever its type
// and the order of its dimensions: a contiguous run, repeated along strides.
struct Footprint {
  struct Repeat {
    int64_t stride = 0;  // In bytes, and more than `run`.
    int64_t count = 0;   // More than 1.
  };

  int64_t start = 0;
  int64_t run = 0;                         // 0 for an empty operand.
  absl::InlinedVector<Repeat, 2> repeats;  // By ascending stride.

  static Footprint Of(const Operand& operand);
  int64_t end() const;
};

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_FOOTPRINT_H_
