#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_HEADS_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_HEADS_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "compiler/onnx/call.h"

// What the attention operators share. Heads are [batch, heads, sequence, size].

namespace thunkrt::onnx_import {

// From and to [batch, sequence, heads * size].
Array SplitHeads(Array x, int64_t heads);
Array MergeHeads(Array x);

// One over the root of the size of a head.
double UsualScale(Array q);
// The call's scale for `q`, where 0 asks for the usual one.
double ScaleOrUsual(const Call& call, Array q);

// Several heads of `q` may share one of `k` and `v`. The other arrays broadcast
// against the scores, [batch, heads, queries, keys].
struct Attention {
  Array q;
  Array k;
  Array v;
  double scale = 1;
  double softcap = 0;
  Arrays biases;
  OptionalArray visible;
  // Gives zeros for a query whose every key is hidden or has a bias of -inf.
  bool may_hide_all = false;
  // One more score for each head, which takes a share and is then dropped.
  OptionalArray sinks;
  std::optional<ElementType> softmax_type;
  // For each sequence, how many rows of `v` are in use. The others may hold
  // anything, and must not be visible.
  OptionalArray used_rows;
};

// The result, and the scores at each stage, all widened.
struct Attended {
  Array y;
  Array product;
  Array capped;
  Array masked;
  Array weights;
};

Attended Attend(const Attention& attention);

// `heads`, with zeros from row `counts` of each sequence on.
Array FirstRows(Array heads, Array counts);

// The first of `arrays`, or, in a run where `needed` holds anywhere, what
// `repair` makes of them all. Other runs do not pay for it.
Array RepairedIf(Array needed, const Arrays& arrays,
                 absl::FunctionRef<Array(const Arrays&)> repair);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_HEADS_H_
