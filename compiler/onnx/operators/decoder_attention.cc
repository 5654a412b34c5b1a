// ONNX Runtime's operators for the attention of decoders.

#include <cmath>

#include "compiler/onnx/graph_importer.h"
#include "compiler/onnx/operators/activations.h"
#include "compiler/onnx/operators/heads.h"
#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/matmul.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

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

// `positions` are the queries' places in the cache, [batch, sequence].
Array AttendInGroups(const Call& call, const Array& q, const Array& k,
                     const Array& v, const Array& positions) {
  const auto stacked = [&](const Array& x) { return StackGroups(x, q, k); };
  Array scores = Softcapped(call, Scores(call, stacked(q), k));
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

Operators DecoderAttentionOperators() {
  return {
      {"com.microsoft.GroupQueryAttention", GroupQueryAttention},
      {"com.microsoft.RotaryEmbedding", RotaryEmbedding},
  };
}

}  // namespace thunkrt::onnx_import
