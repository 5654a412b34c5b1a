// The standard Attention, and ONNX Runtime's Attention and MultiHeadAttention.

#include <cmath>
#include <limits>

#include "compiler/onnx/operators/heads.h"
#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/matmul.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

constexpr double kLowest = std::numeric_limits<float>::lowest();

// Which of the `keys` each query may see, for the forms that a mask may take.
Array Visible(Array mask, Size batch, Size keys) {
  if (mask.rank() == 2) return (mask > 0).Unsqueeze(1).Unsqueeze(1);
  if (mask.rank() == 3) return (mask > 0).Unsqueeze(1);
  Emitter& emitter = mask.emitter();
  // The ends of the sequences, and then their starts, or else offsets that only
  // a GPU has a use for.
  const Size size = mask.size();
  const bool has_starts = mask.rank() == 1 && !Branch(Equal(size, batch)) &&
                          Branch(Equal(size, 2 * batch));
  if (mask.rank() != 1 || !(has_starts || Branch(Equal(size, batch)) ||
                            Branch(Equal(size, 3 * batch + 2)))) {
    return emitter.Fail(Unimplemented("a mask of ", mask.shape().ToString(),
                                      " is not supported"));
  }
  CheckRange(mask, 0, INT32_MAX, "the mask's length");
  const auto bounds = [&](Size first) {
    return mask.Slice(0, first, first + batch).Reshape({batch, 1, 1, 1});
  };
  const Array key = emitter.Iota(mask.type(), keys);
  return has_starts ? (key < bounds(0)) & (key >= bounds(batch))
                    : key < bounds(0);
}

// Completes `a` as ONNX Runtime's two operators do. `past` of the keys come
// before the first query.
Attended AttendWithMask(const Call& call, Attention a, OptionalArray mask,
                        OptionalArray bias, Size past) {
  const Size queries = a.q.dim(2);
  const Size keys = a.k.dim(2);
  const Array zero = a.q.Widened().Like(0);
  const double hidden = call.Float("mask_filter_value", -10000);
  OptionalArray filter;
  if (mask) filter = Where(Visible(*mask, a.q.dim(0), keys), zero, hidden);
  if (call.Flag("unidirectional") && !Always(queries <= 1)) {
    // The last query sees every key, even if there are more keys than queries.
    const Array query = a.q.Positions(2, kS32);
    const Array last = Where(query < queries - 1, query + past, keys);
    filter = Where(call.emitter().Iota(kS32, keys) <= last,
                   filter.value_or(zero), kLowest);
  }
  if (filter) a.biases.push_back(*filter);
  if (bias) a.biases.push_back(*bias);
  a.scale = ScaleOrUsual(call, a.q);
  return Attend(a);
}

// Puts the inputs `first` and the next, if given, before the keys and values of
// `a`. Returns how many rows that adds.
Size PrependPast(const Call& call, int first, Attention& a) {
  if (!call.HasInput(first)) return 0;
  a.k = Concatenate({call.Input(first), a.k}, 2);
  a.v = Concatenate({call.Input(first + 1), a.v}, 2);
  return call.Input(first).dim(2);
}

Arrays PackedAttention(const Call& call) {
  for (const char* flag : {"do_rotary", "past_present_share_buffer"}) {
    if (call.Flag(flag)) return call.Unsupported(flag);
  }
  call.Ignore({"rotary_embedding_dim"});  // Means nothing without do_rotary.
  const Array x = call.Input(0);
  const Array packed = call.PlusInput(Matmul(x, call.Input(1)), 2);
  Sizes sizes(3, FloorDiv(packed.dim(2), 3));
  if (call.Has("qkv_hidden_sizes")) sizes = call.Ints("qkv_hidden_sizes");
  if (!call.Expect(sizes.size() == 3 && ValidateShape({kU8, sizes}).ok()
                       ? Equal(sizes[0] + sizes[1] + sizes[2], packed.dim(2))
                       : Claim(false),
                   "qkv_hidden_sizes cannot be ", sizes)) {
    return {};
  }
  const auto part = [&](Size start, Size size) {
    return SplitHeads(packed.Slice(2, start, start + size).As(x.type()),
                      call.Count("num_heads"));
  };
  Attention a = {part(0, sizes[0]), part(sizes[0], sizes[1]),
                 part(sizes[0] + sizes[1], sizes[2])};
  if (const OptionalArray past = call.Optional(4)) {
    a.k = Concatenate({past->At(0, 0), a.k}, 2);
    a.v = Concatenate({past->At(0, 1), a.v}, 2);
  }
  OptionalArray mask = call.Optional(3);
  // One column stands for no mask.
  if (mask && mask->rank() == 2) {
    const Claim is_none = Equal(mask->dim(1), 1);
    if (Always(is_none)) {
      mask.reset();
    } else if (!Never(is_none) && mask->dim(1) != a.k.dim(2)) {
      mask = Where(call.emitter().Flag(is_none), 1, *mask);
    }
  }
  const Attended result =
      AttendWithMask(call, a, mask, call.Optional(5), a.k.dim(2) - a.q.dim(2));
  const Array y = MergeHeads(result.y).As(x.type());
  if (!call.WantsOutput(1)) return {y};
  return {y, Concatenate({a.k.Unsqueeze(0), a.v.Unsqueeze(0)}, 0)};
}

// The heads of the query, key and value of MultiHeadAttention, with their bias.
Attention ReadHeads(const Call& call) {
  const int64_t heads = call.Count("num_heads");
  const OptionalArray bias = call.Optional(3);
  Arrays parts;
  Size start = 0;
  for (int i = 0; i < 3; ++i) {
    // An input of rank 5 holds the later ones too.
    int holder = i;
    while (holder > 0 && !call.HasInput(holder)) --holder;
    const Array whole = call.Input(holder);
    Array part = whole.rank() == 5 ? whole.At(3, i - holder).Flatten(2, 2)
                                   : call.Input(i);
    if (part.rank() == 4) {
      parts.push_back(part);  // Keys and values that are heads have their bias.
      continue;
    }
    if (bias) part = part + bias->Slice(0, start, start + part.dim(2));
    start += part.dim(2);
    parts.push_back(SplitHeads(part, heads));
  }
  return {parts[0], parts[1], parts[2]};
}

Arrays MultiHeadAttention(const Call& call) {
  if (call.HasInput(8) || call.HasInput(9))
    return call.Unsupported("past_sequence_length or cache_indirection");
  Attention a = ReadHeads(call);
  const Size past = PrependPast(call, 6, a);
  const Attended result =
      AttendWithMask(call, a, call.Optional(4), call.Optional(5), past);
  return {MergeHeads(result.y).As(a.q.type()), a.k, a.v,
          result.masked.As(a.q.type())};
}

// Gives `a` the standard Attention's mask, lengths and windows.
void MaskAsStandard(const Call& call, Size past_rows, Attention& a) {
  const Size queries = a.q.dim(2);
  const Size keys = a.k.dim(2);
  const Array zero = a.q.Widened().Like(0);
  OptionalArray bias = call.Optional(3);
  if (bias) {
    const Size width = bias->dim(-1);
    call.Expect(width <= keys, "the mask is wider than the keys");
    bias = bias->type() == kPred ? Where(*bias, zero, -INFINITY)
                                 : bias->As(zero.type());
    if (width == 1 || !Presume(Equal(width, keys)))
      bias = bias->PadAxis(-1, 0, keys - width, zero.Like(-INFINITY));
  }
  const Array key = call.emitter().Iota(kS32, keys);
  Array past = key.LikeSize(past_rows);
  if (const OptionalArray lengths = call.Optional(6)) {
    if (call.HasInput(4)) call.Invalid("nonpad_kv_seqlen cannot have a past");
    CheckRange(*lengths, 0, keys, "nonpad_kv_seqlen");
    a.used_rows = lengths->As(kS32).Reshape({a.q.dim(0), 1, 1, 1});
    a.visible = key < *a.used_rows;
    past = *a.used_rows - queries;
  }
  const auto window = [&](std::string_view name) {
    const int64_t size = call.Int(name, -1);
    if (size < -1) call.Invalid("the attribute ", name, " cannot be ", size);
    return size;
  };
  const int64_t left = window("left_window_size");
  int64_t right = window("right_window_size");
  if (call.Flag("is_causal")) right = 0;
  a.may_hide_all = bias || a.visible ||
                   (keys != queries && !Presume(keys > 0)) ||
                   (left >= 0 && !Never(past_rows + queries - left > keys));
  const Array query = a.q.Positions(2, kS32) + past;
  const auto reach = [&](int64_t size) { return Min(size, keys + queries); };
  if (left >= 0)
    bias = Where(key >= query - reach(left), bias.value_or(zero), -INFINITY);
  if (right >= 0)
    bias = Where(key <= query + reach(right), bias.value_or(zero), -INFINITY);
  if (bias) a.biases = {*bias};
}

Arrays StandardAttention(const Call& call) {
  const auto heads = [&](int index, std::string_view count) {
    const Array x = call.Input(index);
    if (x.rank() == 3) return SplitHeads(x, call.Count(count));
    call.Expect(
        (x.rank() == 4) &
            (call.Has(count) ? Equal(x.dim(1), call.Int(count)) : Claim(true)),
        x.shape(), " does not fit ", count);
    return x;
  };
  Attention a = {heads(0, "q_num_heads"), heads(1, "kv_num_heads"),
                 heads(2, "kv_num_heads")};
  MaskAsStandard(call, PrependPast(call, 4, a), a);
  a.scale = call.Has("scale") ? call.Float("scale") : UsualScale(a.q);
  a.softcap = call.Float("softcap", 0);
  const ElementType type = a.q.type();
  const ElementType precision = call.Type("softmax_precision", type);
  if (!IsFloat(precision))
    return call.Invalid("softmax_precision must be a float type");
  if (precision != type) a.softmax_type = precision;
  const Attended result = Attend(a);
  const Arrays stages = {result.product, result.capped, result.masked,
                         result.weights};
  const int64_t shown = call.Int("qk_matmul_output_mode", 0);
  if (shown < 0 || shown >= stages.size())
    return call.Unsupported("qk_matmul_output_mode=", shown);
  const Array y = result.y.As(type);
  return {call.Input(0).rank() == 3 ? MergeHeads(y) : y, a.k, a.v,
          stages[shown].As(type)};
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
