#ifndef THUNKRT_THUNKS_ELEMENTWISE_ONEDNN_ELEMENTWISE_H_
#define THUNKRT_THUNKS_ELEMENTWISE_ONEDNN_ELEMENTWISE_H_

#include <string_view>

#include "base/expression.h"
#include "runtime/thunk.h"

namespace thunkrt {

// Wraps `own`, a thunk of our own that computes `op` (kConvert for a reorder),
// in one of `kind` that runs on oneDNN instead wherever that is as good.
ThunkPtr PreferOneDnn(std::string_view kind, ScalarOp op, ThunkPtr own);

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_ELEMENTWISE_ONEDNN_ELEMENTWISE_H_
