// The standard's sequence mixers that keep a state of a fixed size.

#include "compiler/onnx/operators/heads.h"
#include "compiler/onnx/operators/loops.h"
#include "compiler/onnx/operators/matmul.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// [batch, time, heads * size] as [time, batch, states, rows, size] in f32.
// Heads are shared by several states, or are the rows of one.
Array ByToken(Array x, int64_t heads, int64_t states) {
  const int64_t distinct = std::min(heads, states);
  const Array rows = x.As(kF32)
                         .Unflatten(2, {distinct, 1, heads / distinct, -1})
                         .MoveAxis(1, 0);
  return rows.BroadcastTo(rows.DimsWith(3, states / distinct)).Flatten(2, 2);
}

Arrays LinearAttention(const Call& call) {
  const std::string rule =
      call.Choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const bool gated = rule.starts_with("gated");
  const bool delta = rule.ends_with("delta");
  call.Ignore({"chunk_size"});  // Only a hint for tuning.
  const int64_t q_heads = call.Count("q_num_heads");
  const int64_t k_heads = call.Count("kv_num_heads");
  const int64_t states =
      call.Int("v_num_heads", 0) == 0 ? k_heads : call.Count("v_num_heads");
  if (q_heads % k_heads != 0 || states % k_heads != 0 ||
      (states != k_heads && q_heads != k_heads)) {
    return call.Invalid("its numbers of heads do not fit each other");
  }
  const Array q = ByToken(call.Input(0), q_heads, states);
  const Array v = ByToken(call.Input(2), states, states);
  const Array one = q.Like(1);
  const Arrays tokens = {
      q, ByToken(call.Input(1), k_heads, states), v,
      gated ? ByToken(call.Input(4), states, states).Map(kExp) : one,
      delta ? call.Input(5).As(kF32).Unflatten(2, {-1, 1, 1}).MoveAxis(1, 0)
            : one};
  for (const Array& x : tokens) {
    if (x.rank() == 0) continue;
    call.Expect(AllEqual(x.DimsBefore(2), q.DimsBefore(2)),
                "its inputs differ in batch size or length");
  }
  const ElementType state_type = call.Input(3, call.Input(0)).type();
  const Array initial =
      call.Input(3, q.Like(0))
          .As(kF32)
          .BroadcastTo({q.dim(1), states, q.dim(4), v.dim(4)});
  const Arrays last = Repeat(
      call.emitter(), q.dim(0), {initial}, tokens,
      [&](Emitter&, const Arrays& arguments, const Arrays& all) {
        const auto now = [&](int i) { return RowAt(all[i], arguments[0]); };
        Array state = arguments[1];
        if (gated) state = state * TransposeMatrices(now(3));
        const Array written =
            delta ? now(4) * (now(2) - Matmul(now(1), state)) : now(2);
        state = state + TransposeMatrices(now(1)) * written;
        Arrays results = {state, Matmul(now(0), state)};
        if (call.WantsOutput(2)) results.push_back(state);
        return results;
      });
  if (!call.ok()) return {};
  Arrays results = {
      (last[1].MoveAxis(0, 1).Flatten(2, 3) * ScaleOrUsual(call, q))
          .As(call.Input(0).type()),
      last[0].As(state_type)};
  if (call.WantsOutput(2))
    results.push_back(last[2].MoveAxis(0, 1).As(state_type));
  return results;
}

Arrays CausalConvWithState(const Call& call) {
  const Array x = call.Input(0);
  const Array weights = call.Input(1).Widened().Squeeze(1);
  const int64_t dilation = call.Count("dilation", 1);
  const int64_t taps =
      call.emitter().Number(weights.dim(1), "the size of its kernel");
  if (x.rank() != 3 || taps < 1 || taps > Call::kMaxCount)
    return call.Invalid("it needs an input of rank 3 and a kernel");
  const int64_t history = (taps - 1) * dilation;
  const Array past =
      call.Input(3, x.Like(0)).BroadcastTo(x.DimsWith(2, history));
  const Array all = Concatenate({past, x}, 2);
  // Kernels have a few taps, so this is one fusion.
  Array y = call.Input(2, x.Like(0)).Widened().Along(x, 1);
  for (int64_t tap = 0; tap < taps && call.ok(); ++tap) {
    y = y + all.Slice(2, tap * dilation, tap * dilation + x.dim(2)).Widened() *
                weights.Slice(1, tap, tap + 1);
  }
  if (call.Choice("activation", {"none", "silu", "swish"}) != "none")
    y = y * y.Map(kLogistic);
  return {y.As(x.type()), all.Slice(2, x.dim(2), all.dim(2))};
}

}  // namespace

Operators LinearAttentionOperators() {
  return {
      {"CausalConvWithState", CausalConvWithState},
      {"LinearAttention", LinearAttention},
  };
}

}  // namespace thunkrt::onnx_import
