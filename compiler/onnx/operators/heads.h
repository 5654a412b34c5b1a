#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_HEADS_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_HEADS_H_

#include <cstdint>

#include "compiler/onnx/call.h"

// What the attention operators share. Heads are [batch, heads, sequence, size].

namespace thunkrt::onnx_import {

// From and to [batch, sequence, heads * size].
Array SplitHeads(const Array& x, int64_t heads);
Array MergeHeads(const Array& x);

// q @ k^T, by the call's scale.
Array Scores(const Call& call, const Array& q, const Array& k);
Array Softcapped(const Call& call, const Array& scores);

// Makes the heads of `q` that share a head of `k` more rows of one head, so
// that keys need no copies. `x` is anything that broadcasts against the rows of
// `q`.
Array StackGroups(const Array& x, const Array& q, const Array& k);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_HEADS_H_
