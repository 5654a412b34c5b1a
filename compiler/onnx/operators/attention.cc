// ONNX Runtime's attention operators. Heads are [batch, heads, sequence, size].

#include <cmath>
#include <limits>

#include "compiler/onnx/graph_importer.h"
#include "compiler/onnx/operators/activations.h"
#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/matmul.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

using enum ElementType;

constexpr double kLowest = std::numeric_limits<float>::lowest();

Array SplitHeads(const Array& x, int64_t heads) {
  return x.Unflatten(2, {heads, -1}).MoveAxis(2, 1);
}

Array MergeHeads(const Array& x) { return x.MoveAxis(1, 2).Flatten(2, 2); }

Array Scores(const Call& call, const Array& q, const Array& k) {
  const double scale = call.Float("scale", 0);
  return Matmul(q, TransposeMatrices(k)) *
         (scale == 0 ? 1 / std::sqrt(q.dim(-1)) : scale);
}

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

Arrays Attention(const Call& call) {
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

// Turns pairs of each head's first elements by the rows of the tables at
// `positions`, which are [batch or 1, sequence].
Array Rotate(const Array& x, const Array& positions, const Array& cosines,
             const Array& sines, bool interleaved) {
  const Array cos = Take(cosines, positions, 0).Widened().Unsqueeze(1);
  const Array sin = Take(sines, positions, 0).Widened().Unsqueeze(1);
  const int64_t half = cos.dim(-1);
  const int64_t pair_axis = interleaved ? 4 : 3;
  const Array pairs =
      x.Widened()
          .Slice(3, 0, 2 * half)
          .Unflatten(3, interleaved ? Dims{half, 2} : Dims{2, half});
  const Array signs =
      x.emitter().Vector(pairs.type(), {-1, 1}).Along(pairs, pair_axis);
  const Array turned =
      (pairs * cos.Unsqueeze(pair_axis) +
       pairs.Reverse({pair_axis}) * (sin.Unsqueeze(pair_axis) * signs))
          .Flatten(3, 2)
          .As(x.type());
  if (2 * half == x.dim(3)) return turned;
  return Concatenate({turned, x.Slice(3, 2 * half, x.dim(3))}, 3);
}

// Positions of one element give the first of a run.
Array ExpandPositions(const Array& positions, int64_t length) {
  if (positions.size() != 1) return positions;
  return positions.Reshape({1, 1}) +
         positions.emitter().Iota(positions.type(), length);
}

Arrays RotaryEmbedding(const Call& call) {
  if (call.Flag("is_packed_batching"))
    return call.Unsupported("is_packed_batching");
  const Array x = call.Input(0);
  const int64_t turned = call.Int("rotary_embedding_dim", 0);
  const auto table = [&](int index) {
    return turned > 0 ? call.Input(index).Slice(1, 0, turned / 2)
                      : call.Input(index);
  };
  Array heads = x;
  if (x.rank() == 3) {
    heads = call.Int("num_heads", 0) > 0
                ? SplitHeads(x, call.Count("num_heads"))
                : x.Unflatten(2, {-1, 2 * call.Input(2).dim(1)}).MoveAxis(2, 1);
  }
  const Array y = Rotate(heads, ExpandPositions(call.Input(1), heads.dim(2)),
                         table(2), table(3), call.Flag("interleaved"));
  return {x.rank() == 3 ? MergeHeads(y) : y};
}

// GroupQueryAttention's inputs after the query, key and value.
enum GroupInput {
  kPastKey = 3,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositionIds,
  kBias,
  kSinks,
};

// The length of the present cache: the longer of the past one and the total.
int64_t CacheLength(const Call& call, int64_t queries) {
  const int64_t past =
      call.Optional(kPastKey) ? call.Input(kPastKey).dim(2) : 0;
  if (!call.emitter().IsConstant(call.Input(kTotalLength))) {
    if (past == 0) return queries;
    const std::optional<int64_t> declared =
        call.WantsOutput(1)
            ? call.importer().DeclaredSize(call.node().outputs[1], 2)
            : std::nullopt;
    if (declared) return std::max(*declared, past);
  }
  return std::max(call.InputInt(kTotalLength), past);
}

// Softmax over the last axis, with one more score for each head that takes a
// share and is then dropped.
Array SoftmaxWithSinks(const Array& scores, const Array& sinks) {
  const Array largest = Max(scores.Reduce(ScalarOp::kMaximum, {-1}), sinks);
  const Array weights = (scores - largest).Map(ScalarOp::kExp);
  return weights / (weights.Sum({-1}) + (sinks - largest).Map(ScalarOp::kExp));
}

// The heads that share keys are stacked as more rows of one head. `positions`
// are the queries' places in the cache, [batch, sequence].
Array AttendInGroups(const Call& call, const Array& q, const Array& k,
                     const Array& v, const Array& positions) {
  const auto stacked = [&](const Array& x) {
    return x.BroadcastTo(q.DimsWith(3, x.dim(-1)))
        .Unflatten(1, {k.dim(1), -1})
        .Flatten(2, 2);
  };
  Array scores = Scores(call, stacked(q), k);
  if (const double cap = call.Float("softcap", 0); cap > 0) {
    scores = (scores / cap).Map(ScalarOp::kTanh) * cap;
  }
  if (const OptionalArray bias = call.Optional(kBias)) {
    scores = scores + stacked(bias->Widened().PadAxis(
                          3, 0, k.dim(2) - bias->dim(3), scores.Like(0)));
  }
  const Array distance = stacked(positions.Unsqueeze(1).Unsqueeze(3)) -
                         scores.Positions(3, positions.type());
  Array visible = distance >= 0;
  if (const int64_t window = call.Int("local_window_size", -1); window >= 0) {
    visible = visible & (distance < window);
  }
  scores = Where(visible, scores, -INFINITY);
  const OptionalArray sinks = call.Optional(kSinks);
  Array weights = Softmax(scores, {3});
  if (sinks) {
    weights = SoftmaxWithSinks(scores, stacked(sinks->Widened().Along(q, 1)));
  } else if (call.Int("smooth_softmax", 0) == 1) {
    weights = SoftmaxWithSinks(scores, scores.Like(0));
  }
  return MergeHeads(
             Matmul(weights, v.Widened()).Reshape(q.DimsWith(3, v.dim(3))))
      .As(q.type());
}

Arrays GroupQueryAttention(const Call& call) {
  if (call.Optional(kSinks + 1)) return call.Unsupported("a quantized cache");
  const int64_t heads = call.Count("num_heads");
  const int64_t groups = call.Count("kv_num_heads");
  Arrays qkv;
  if (call.Optional(1)) {
    qkv = {SplitHeads(call.Input(0), heads), SplitHeads(call.Input(1), groups),
           SplitHeads(call.Input(2), groups)};
  } else {
    const Array all = SplitHeads(call.Input(0), heads + 2 * groups);
    qkv = {all.Slice(1, 0, heads), all.Slice(1, heads, heads + groups),
           all.Slice(1, heads + groups, all.dim(1))};
  }
  const int64_t queries = qkv[0].dim(2);
  const Array starts =
      Max(call.Input(kLastPositions).Reshape({-1, 1}) + (1 - queries), 0);
  const Array positions = starts + call.emitter().Iota(starts.type(), queries);
  for (int i = 0; i < 2 && call.Flag("do_rotary"); ++i) {
    qkv[i] = Rotate(qkv[i], call.Optional(kPositionIds).value_or(positions),
                    call.Input(kCosines), call.Input(kSines),
                    call.Flag("rotary_interleaved"));
  }
  const int64_t length = CacheLength(call, queries);
  for (int i = 1; i < 3; ++i) {
    const Array past =
        call.Optional(kPastKey + i - 1).value_or(qkv[i].Slice(2, 0, 0));
    qkv[i] = UpdateCache(past.PadAxis(2, 0, length - past.dim(2), past.Like(0)),
                         qkv[i], starts, 2);
  }
  return {AttendInGroups(call, qkv[0], qkv[1], qkv[2], positions), qkv[1],
          qkv[2]};
}

}  // namespace

Operators AttentionOperators() {
  return {
      {"com.microsoft.Attention", Attention},
      {"com.microsoft.GroupQueryAttention", GroupQueryAttention},
      {"com.microsoft.MultiHeadAttention", MultiHeadAttention},
      {"com.microsoft.RotaryEmbedding", RotaryEmbedding},
  };
}

}  // namespace thunkrt::onnx_import
