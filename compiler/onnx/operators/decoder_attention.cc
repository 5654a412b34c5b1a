// ONNX Runtime's operators for the attention of decoders.

#include <algorithm>

#include "compiler/onnx/operators/heads.h"
#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// Turns pairs of each head's first elements by the rows of the tables at
// `positions`, which are [batch or 1, sequence].
Array Rotate(Array x, Array positions, Array cosines, Array sines,
             bool interleaved) {
  CheckRange(positions, 0, Min(cosines.dim(0), sines.dim(0)) - 1,
             "the position");
  const Array cos = GatherAxis(cosines, positions, 0).Widened().Unsqueeze(1);
  const Array sin = GatherAxis(sines, positions, 0).Widened().Unsqueeze(1);
  const Size half = cos.dim(-1);
  const int64_t pair_axis = interleaved ? 4 : 3;
  const Array pairs =
      x.Widened()
          .Slice(3, 0, 2 * half)
          .Unflatten(3, interleaved ? Sizes{half, 2} : Sizes{2, half});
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

// The `length` positions from the one in `first` on.
Array RunFrom(Array first, Size length) {
  return first.Reshape({1, 1}) + first.emitter().Iota(first.type(), length);
}

Arrays RotaryEmbedding(const Call& call) {
  call.OnlyDefault("is_packed_batching", int64_t{0});
  call.OnlyDefault("scale", 1.0);
  const Array x = call.Input(0);
  const Size width = 2 * call.Input(2).dim(1);
  const bool counts_heads = call.Int("num_heads", 0) > 0;
  Array heads = x;
  if (x.rank() == 3) {
    heads = counts_heads ? SplitHeads(x, call.Count("num_heads"))
                         : x.Unflatten(2, {-1, width}).MoveAxis(2, 1);
  }
  // ONNX Runtime accepts wider tables, but then does not read them by rows.
  const int64_t turned = call.Int("rotary_embedding_dim", 0);
  if (!call.Expect(Equal(width, turned == 0 ? heads.dim(3) : turned),
                   "cos_cache must be half rotary_embedding_dim wide")) {
    return {};
  }
  const Array given = call.Input(1);
  // One position is the first of a run.
  const bool is_first = given.size() == 1 ||
                        ((given.rank() != 2 || given.dim(1) != heads.dim(2)) &&
                         Branch(Equal(given.size(), 1)));
  const Array y =
      Rotate(heads, is_first ? RunFrom(given, heads.dim(2)) : given,
             call.Input(2), call.Input(3), call.Flag("interleaved"));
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
  kQueryNorm = 14,
  kKeyNorm,
  kQueryCounts,
};

Attention ReadGroups(const Call& call) {
  const int64_t heads = call.Count("num_heads");
  const int64_t groups = call.Count("kv_num_heads");
  if (call.HasInput(1)) {
    return {SplitHeads(call.Input(0), heads), SplitHeads(call.Input(1), groups),
            SplitHeads(call.Input(2), groups)};
  }
  const Array all = SplitHeads(call.Input(0), heads + 2 * groups);
  return {all.Slice(1, 0, heads), all.Slice(1, heads, heads + groups),
          all.Slice(1, heads + groups, all.dim(1))};
}

// The total length. If that is an argument, a fixed size that the model
// declares along `axis` of the call's `output` stands in for it.
Size TotalLength(const Call& call, int output, int axis) {
  if (call.WantsOutput(output) &&
      !call.emitter().Known(call.Input(kTotalLength))) {
    const std::optional<int64_t> declared =
        call.importer().DeclaredSize(call.node().outputs[output], axis);
    if (declared) return *declared;
  }
  return call.InputSize(kTotalLength);
}

// Where one call's tokens go. The arrays are [batch, 1, 1, 1].
struct Placement {
  Size past_rows;  // Of the past cache.
  Size rows;       // Of the cache that is attended to.
  int64_t window;  // Negative for none.
  bool slides;     // The cache keeps only the latest tokens.
  bool appends;    // There are new keys and values.
  Array start;     // How many tokens came before.
  Array end;       // How many there are afterwards.

  // How many of `count` tokens a sliding cache has dropped. Whenever it is
  // full, it keeps just what the next window needs.
  Array Dropped(Array count) const {
    const Size at_once = past_rows - window + 1;
    return Max(count - window, 0) / at_once * at_once;
  }
};

// Whether the present cache is the past one's buffer, and no larger.
bool SharesBuffer(const Call& call, Size past_rows) {
  if (!call.WantsOutput(2)) return false;
  const std::string& name = call.node().outputs[2];
  return call.importer().IsAliased(name) ||
         (call.importer().IsState(name) && past_rows.is_fixed() &&
          past_rows != 0);
}

// The rows of a present cache that does not slide.
Size PresentRows(const Call& call, Size past_rows, Size queries) {
  const auto total = call.emitter().Known(call.Input(kTotalLength));
  if (past_rows == 0 && !total) return queries;
  if (!SharesBuffer(call, past_rows))
    return past_rows + Max(TotalLength(call, 1, 2) - past_rows, 0);
  if (total && total->size() == 1) {
    call.Expect(total->front() <= past_rows, "the cache is full: its ",
                past_rows, " rows cannot hold ", total->front());
  }
  return past_rows;
}

Placement ReadPlacement(const Call& call, const Attention& a) {
  const Size queries = a.q.dim(2);
  const Size new_rows = a.k.dim(2);
  call.Expect(AllEqual(a.k.dims(), a.v.dims()),
              "the key and value must be alike");
  const bool appends =
      new_rows == queries ? new_rows != 0 : Branch(new_rows > 0);
  call.Expect(Equal(new_rows, appends ? queries : 0),
              "the key must be as long as the query");
  const Size past_rows =
      call.HasInput(kPastKey) ? call.Input(kPastKey).dim(2) : 0;
  const int64_t window =
      std::min<int64_t>(call.Int("local_window_size", -1), INT32_MAX);
  const bool slides = call.Flag("sliding_window_cache");
  if (slides) {
    call.Expect((window >= 1 && appends) & (past_rows >= window),
                "a sliding_window_cache needs new keys and a window that fits");
  }
  const Array total = call.Input(kTotalLength).Reshape({});
  const Size rows =
      slides ? past_rows + queries : PresentRows(call, past_rows, queries);
  const Sizes each = {a.q.dim(0), 1, 1, 1};
  const Array end = call.Input(kLastPositions).Reshape(each) + 1;
  const OptionalArray counts = call.Optional(kQueryCounts);
  const Array start =
      counts ? end - counts->Reshape(each) : Max(end - queries, 0);

  // One test, since each costs every layer time.
  Array fits = (end >= 1) & (end <= total);
  if (counts) fits = fits & (start >= Max(end - queries, 0)) & (start <= end);
  if (!slides) {
    fits = fits & (start <= rows - new_rows) &
           ((appends ? start : end) <= past_rows);
  }
  if (call.HasInput(kBias)) fits = fits & (end <= call.Input(kBias).dim(3));
  call.emitter().Require(
      fits,
      absl::StrCat("seqlens_k {} does not fit the other lengths: ", queries,
                   " queries, a past of ", past_rows, " rows, a present of ",
                   slides ? past_rows : rows, ", total_sequence_length",
                   counts ? ", query_seqlens" : ""),
      end - 1);
  return {past_rows, rows, window, slides, appends, start, end};
}

void RotateGroups(const Call& call, const Placement& place, Attention& a) {
  const bool interleaved = call.Flag("rotary_interleaved");
  if (!call.Flag("do_rotary")) {  // These then mean nothing.
    for (const int input : {kCosines, kSines, kPositionIds})
      call.IgnoreInput(input);
    return;
  }
  const Size queries = a.q.dim(2);
  const OptionalArray counts = call.Optional(kQueryCounts);
  Array positions =
      place.start.Reshape({-1, 1}) + call.emitter().Iota(kS32, queries);
  if (const OptionalArray given = call.Optional(kPositionIds)) {
    positions = given->Reshape(positions.dims());
    // A first prompt goes by its first position alone.
    const Array first = RunFrom(positions.At(0, 0).At(0, 0), queries);
    const Array is_first = Equal(call.Input(kTotalLength).Reshape({}), queries);
    if (!counts) positions = Where(is_first, first, positions);
  }
  if (counts) {  // The positions of padding may be beyond the tables.
    positions = Where(positions.Positions(1, kS32) < counts->Reshape({-1, 1}),
                      positions, 0);
  }
  for (Array* heads : {&a.q, &a.k}) {
    if (heads->dim(2) == 0) continue;
    *heads = Rotate(*heads, positions, call.Input(kCosines), call.Input(kSines),
                    interleaved);
  }
}

// Appends the keys and values of `a` to their caches, which then take their
// places. `first` tokens are no longer in those. Returns the present caches.
Arrays AppendToCaches(const Call& call, const Placement& place, Array first,
                      Attention& a) {
  // As in ONNX Runtime, a cache that is copied has zeros in its unused rows,
  // and one that is updated in place keeps what they hold.
  const bool is_shared = SharesBuffer(call, place.past_rows);
  const bool extends = !is_shared && !place.slides && call.WantsOutput(2) &&
                       call.importer().IsState(call.node().outputs[2]);
  const bool in_place = extends || (is_shared && place.rows == place.past_rows);
  if (in_place) a.used_rows = place.end;
  const Array start = place.start - first;
  const Array count = place.end - place.start;
  const Array used = place.appends ? start : place.end;
  // A cache that grows has unused rows only in a ragged batch.
  const bool grows = !in_place && !place.slides && place.past_rows != 0 &&
                     !Never(place.rows > place.past_rows);
  Arrays presents;
  for (const int i : {0, 1}) {
    Array& heads = i == 0 ? a.k : a.v;
    Array rows = heads;
    if (call.HasInput(kQueryCounts)) {
      rows = FirstRows(rows, count);
    } else if (i == 1 && !Always(rows.dim(2) <= 1)) {
      // A prompt's padding is stored too, and a weight of 0 must cancel it.
      rows = Where(rows.Map(kIsFinite), rows, FirstRows(rows, count));
    }
    Array cache = call.HasInput(kPastKey) ? call.Input(kPastKey + i)
                                          : rows.Slice(2, 0, 0);
    call.Expect(AllEqual(cache.dims(), rows.DimsWith(2, place.past_rows)),
                "a past of ", cache.shape(), " does not fit");
    if (!in_place && !grows) cache = FirstRows(cache, used);
    cache = cache.PadAxis(2, 0, place.rows - cache.dim(2), cache.Like(0));
    if (grows) {
      cache = RepairedIf(used < place.past_rows, {cache, used},
                         [](const Arrays& x) { return FirstRows(x[0], x[1]); });
    }
    if (place.appends && extends) {  // It has its rows outermost.
      cache = UpdateCache(cache.MoveAxis(2, 0), rows.MoveAxis(2, 0), start, 0,
                          /*batch_axis=*/1)
                  .MoveAxis(0, 2);
    } else if (place.appends) {
      cache = UpdateCache(cache, rows, start, 2);
    }
    heads = cache;
    if (place.slides) {
      const Array kept = (place.Dropped(place.end) - first).Reshape({-1, 1}) +
                         call.emitter().Iota(kS32, place.past_rows);
      cache = GatherAxis(cache, kept, 2, /*batch=*/1);
    }
    presents.push_back(cache);
  }
  return presents;
}

// Gives `a` its bias and says what is visible, where the keys are the tokens
// from `first` on.
void MaskGroups(const Call& call, const Placement& place, Array first,
                Attention& a) {
  const Array key = call.emitter().Iota(kS32, place.rows);
  Array last = place.end - 1;
  if (call.Flag("causal", true)) {
    last = Min(last, place.start + a.q.Positions(2, kS32));
  } else if (place.window >= 0 || call.HasInput(kQueryCounts)) {
    call.Invalid("local_window_size and query_seqlens need causal=1");
  }
  last = last - first;
  a.visible = key <= last;
  if (place.window >= 0) a.visible = *a.visible & (key > last - place.window);
  const OptionalArray bias = call.Optional(kBias);
  a.may_hide_all = bias || place.window == 0;
  if (bias && place.slides) {
    a.biases = {GatherAxis(bias->BroadcastTo(bias->DimsWith(0, a.q.dim(0))),
                           first.Reshape({-1, 1}) + key, 3, /*batch=*/1)};
  } else if (bias) {
    a.biases = {bias->PadAxis(3, 0, place.rows - bias->dim(3), bias->Like(0))};
  }
}

Arrays GroupQueryAttention(const Call& call) {
  call.Choice("k_quant_type", {"NONE"});
  call.Choice("v_quant_type", {"NONE"});
  call.OnlyDefault("kv_cache_bit_width", int64_t{0});
  if (call.HasInput(kQueryNorm) || call.HasInput(kKeyNorm))
    return call.Unsupported("q_norm_weight or k_norm_weight");
  // These mean nothing without those weights.
  call.Ignore({"q_norm_epsilon", "k_norm_epsilon", "qk_norm_epsilon"});
  Attention a = ReadGroups(call);
  const ElementType type = a.q.type();
  const Placement place = ReadPlacement(call, a);
  if (!call.ok()) return {};
  RotateGroups(call, place, a);
  const Array first =
      place.slides ? place.Dropped(place.start) : place.end.Like(0);
  const Arrays presents = AppendToCaches(call, place, first, a);
  MaskGroups(call, place, first, a);
  a.scale = ScaleOrUsual(call, a.q);
  a.softcap = call.Float("softcap", 0);
  if (call.Int("smooth_softmax", 0) == 1) a.sinks = a.q.Like(0).Reshape({1});
  if (const OptionalArray sinks = call.Optional(kSinks))
    a.sinks = sinks->Along(a.q, 1);
  const Attended result = Attend(a);
  Arrays results = {MergeHeads(result.y).As(type), presents[0], presents[1]};
  const int64_t shown = call.Int("qk_output", 0);
  if (!call.WantsOutput(3)) return results;
  if (place.slides || (shown != 1 && shown != 2))
    return call.Unsupported("output_qk with this qk_output and cache");
  const Array scores =
      shown == 1 ? Where(*a.visible, result.masked, 0) : result.weights;
  results.push_back(scores.Slice(3, 0, TotalLength(call, 3, 3)).As(type));
  return results;
}

}  // namespace

Operators DecoderAttentionOperators() {
  return {
      {"com.microsoft.GroupQueryAttention", GroupQueryAttention},
      {"com.microsoft.RotaryEmbedding", RotaryEmbedding},
  };
}

}  // namespace thunkrt::onnx_import
