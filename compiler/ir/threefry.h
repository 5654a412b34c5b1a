#ifndef THUNKRT_COMPILER_IR_THREEFRY_H_
#define THUNKRT_COMPILER_IR_THREEFRY_H_

#include <array>

#include "compiler/ir/builder.h"

namespace thunkrt {

using Words = std::array<Value, 2>;  // The low and the high half of a u64.

Words SplitWords(Builder& b, Value x);

// The counter-based generator of Salmon et al., "Parallel random numbers: as
// easy as 1, 2, 3" (SC 2011), on the counters `x`. Its operands broadcast.
Words Threefry2x32(Builder& b, Words x, Words key);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_THREEFRY_H_
