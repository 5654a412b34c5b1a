// The standard Attention, and ONNX Runtime's Attention and MultiHeadAttention.

#include <cmath>
#include <limits>

#include "compiler/onnx/operators/activations.h"
#include "compiler/onnx/operators/heads.h"
#include "compiler/onnx/operators/matmul.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

using enum ElementType;

constexpr double kLowest = std::numeric_limits<float>::lowest();

// Which of the `keys` each query may see, for the forms that a mask may take.
Array Visible(const Array& mask, int64_t batch, int64_t keys) {
  if (mask.rank() == 2) return (mask > 0).Unsqueeze(1).Unsqueeze(1);
  if (mask.rank() == 3) return (mask > 0).Unsqueeze(1);
  Emitter& emitter = mask.emitter();
  if (mask.rank() != 1 || (mask.size() != batch && mask.size() != 2 * batch)) {
    return emitter.Fail(Unimplemented("a mask of ", mask.shape().ToString(),
                                      " is not supported"));
  }
  // The ends of the sequences, and then perhaps their starts.
  const Array bounds = mask.Reshape({-1, batch, 1, 1, 1});
  const Array key = emitter.Iota(mask.type(), keys);
  const Array before_end = key < bounds.At(0, 0);
  return mask.size() == batch ? before_end
                              : before_end & (key >= bounds.At(0, 1));
}

// `past` of the keys come before the first query.
Array Attend(const Call& call, const Array& q, const Array& k, const Array& v,
             const OptionalArray& mask, const OptionalArray& bias,
             int64_t past) {
  Array scores = Scores(call, q, k);
  if (mask) {
    scores = scores + Where(Visible(*mask, q.dim(0), k.dim(2)), scores.Like(0),
                            call.Float("mask_filter_value", -10000));
  }
  if (bias) scores = scores + bias->Widened();
  if (call.Flag("unidirectional") && q.dim(2) > 1) {
    scores =
        Where(scores.Positions(3, kS32) <= scores.Positions(2, kS32) + past,
              scores, kLowest);
  }
  return MergeHeads(Matmul(Softmax(scores, {3}), v.Widened())).As(q.type());
}

Arrays PackedAttention(const Call& call) {
  for (const char* flag : {"do_rotary", "past_present_share_buffer"}) {
    if (call.Flag(flag)) return call.Unsupported(flag);
  }
  const Array x = call.Input(0);
  Array packed = Matmul(x, call.Input(1));
  if (const OptionalArray bias = call.Optional(2))
    packed = packed + bias->Widened();
  const Dims sizes = call.Ints("qkv_hidden_sizes", Dims(3, packed.dim(2) / 3));
  if (sizes.size() != 3 || !ValidateShape({kU8, sizes}).ok()) {
    return call.Invalid("qkv_hidden_sizes cannot be ", DimsToString(sizes));
  }
  const auto part = [&](int64_t start, int64_t size) {
    return SplitHeads(packed.Slice(2, start, start + size).As(x.type()),
                      call.Count("num_heads"));
  };
  const Array q = part(0, sizes[0]);
  Array k = part(sizes[0], sizes[1]);
  Array v = part(sizes[0] + sizes[1], sizes[2]);
  if (const OptionalArray past = call.Optional(4)) {
    k = Concatenate({past->At(0, 0), k}, 2);
    v = Concatenate({past->At(0, 1), v}, 2);
  }
  Arrays results = {Attend(call, q, k, v, call.Optional(3), call.Optional(5),
                           k.dim(2) - q.dim(2))};
  if (call.WantsOutput(1))
    results.push_back(Concatenate({k.Unsqueeze(0), v.Unsqueeze(0)}, 0));
  return results;
}

// The heads of the query, key and value of MultiHeadAttention, with their bias.
Arrays ReadHeads(const Call& call) {
  const int64_t heads = call.Count("num_heads");
  Arrays parts;
  int64_t start = 0;
  for (int i = 0; i < 3; ++i) {
    // An input of rank 5 holds the later ones too.
    int holder = i;
    while (holder > 0 && !call.Optional(holder)) --holder;
    Array part = call.Input(holder);
    if (part.rank() == 5) {
      part = part.At(3, i - holder).Flatten(2, 2);
    } else {
      part = call.Input(i);
    }
    if (part.rank() == 4) {
      parts.push_back(part);  // Keys and values that are heads have their bias.
      continue;
    }
    if (const OptionalArray bias = call.Optional(3))
      part = part + bias->Slice(0, start, start + part.dim(2));
    start += part.dim(2);
    parts.push_back(SplitHeads(part, heads));
  }
  return parts;
}

Arrays MultiHeadAttention(const Call& call) {
  if (call.Optional(8) || call.Optional(9))
    return call.Unsupported("a shared past buffer");
  Arrays heads = ReadHeads(call);
  const int64_t past = call.Optional(6) ? call.Input(6).dim(2) : 0;
  if (call.Optional(6)) {
    heads[1] = Concatenate({call.Input(6), heads[1]}, 2);
    heads[2] = Concatenate({call.Input(7), heads[2]}, 2);
  }
  return {Attend(call, heads[0], heads[1], heads[2], call.Optional(4),
                 call.Optional(5), past),
          heads[1], heads[2]};
}

// What the standard Attention adds to the scores of `q` and `k`, if anything.
OptionalArray StandardBias(const Call& call, const Array& q, const Array& k) {
  const Array zero = q.Widened().Like(0);
  OptionalArray bias = call.Optional(3);
  if (bias) {
    bias = bias->type() == kPred ? Where(*bias, zero, -INFINITY)
                                 : bias->As(zero.type());
    bias = bias->PadAxis(-1, 0, k.dim(2) - bias->dim(-1), zero.Like(-INFINITY));
  }
  const Array key = call.emitter().Iota(kS32, k.dim(2));
  Array past = key.Like(call.Optional(4) ? call.Input(4).dim(2) : 0);
  if (const OptionalArray lengths = call.Optional(6)) {
    const Array ends = lengths->As(kS32).Along(q, 0);
    bias = Where(key < ends, bias.value_or(zero), -INFINITY);
    past = ends - q.dim(2);
  }
  if (!call.Flag("is_causal")) return bias;
  return Where(key <= q.Positions(2, kS32) + past, bias.value_or(zero),
               -INFINITY);
}

// The onnx library's releases disagree on its order of mask and softcap. This
// is ONNX Runtime's, but what a mask hides stays hidden after the cap.
Arrays StandardAttention(const Call& call) {
  const auto heads = [&](int index, std::string_view count) {
    const Array x = call.Input(index);
    return x.rank() == 3 ? SplitHeads(x, call.Count(count)) : x;
  };
  const Array q = heads(0, "q_num_heads");
  Array k = heads(1, "kv_num_heads");
  Array v = heads(2, "kv_num_heads");
  if (call.Optional(4)) {
    k = Concatenate({call.Input(4), k}, 2);
    v = Concatenate({call.Input(5), v}, 2);
  }
  const OptionalArray bias = StandardBias(call, q, k);
  // The stages that qk_matmul_output_mode chooses among.
  Arrays stages = {Scores(call, StackGroups(q, q, k), k)};
  stages.push_back(bias ? stages[0] + StackGroups(*bias, q, k) : stages[0]);
  stages.push_back(Softcapped(call, stages[1]));
  if (bias && call.Float("softcap", 0) > 0) {
    stages[2] = Where(stages[1] <= kLowest, stages[1], stages[2]);
  }
  stages.push_back(Softmax(stages[2], {3}));
  const int64_t shown = call.Int("qk_matmul_output_mode", 0);
  if (shown < 0 || shown >= stages.size())
    return call.Unsupported("the output mode ", shown);
  const Array y = Matmul(stages[3], v.Widened())
                      .Reshape(q.DimsWith(3, v.dim(3)))
                      .As(q.type());
  return {call.Input(0).rank() == 3 ? MergeHeads(y) : y, k, v,
          stages[shown].Reshape(q.DimsWith(3, k.dim(2))).As(q.type())};
}

}  // namespace

Operators AttentionOperators() {
  return {
      {"Attention", StandardAttention},
      {"com.microsoft.Attention", PackedAttention},
      {"com.microsoft.MultiHeadAttention", MultiHeadAttention},
  };
}

}  // namespace thunkrt::onnx_import
