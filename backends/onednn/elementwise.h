#ifndef THUNKRT_BACKENDS_ONEDNN_ELEMENTWISE_H_
#define THUNKRT_BACKENDS_ONEDNN_ELEMENTWISE_H_

#include "program/expression.h"
#include "runtime/thunk.h"

namespace thunkrt {

// Wraps `own`, a thunk of our own that computes `op` (kConvert for a reorder),
// in one that runs on oneDNN instead wherever that is as good.
ThunkPtr PreferOneDnn(ScalarOp op, ThunkPtr own);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_ONEDNN_ELEMENTWISE_H_
