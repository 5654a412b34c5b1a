// Random numbers. Each time that a node runs it draws one key, and each element
// is a function of that and of its own position.

#include <bit>
#include <cmath>
#include <numbers>

#include "compiler/ir/threefry.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// Vectors of `count` numbers, all from one key.
class Generator {
 public:
  Generator(Emitter& emitter, op::RandomKey source, Size count, bool is_wide)
      : emitter_(emitter),
        key_(SplitWords(emitter.builder(), emitter.Add(source, {}).value())),
        count_(count),
        is_wide_(is_wide) {
    emitter.Expect(count <= UINT32_MAX, "there are too many random numbers");
  }

  // From 0 to below 1, as f64 if it is wide, and otherwise as f32.
  Array Uniform() {
    if (!is_wide_) return Fraction(24, kF32);
    const Array high = Fraction(27, kF64);
    return high + Fraction(26, kF64) * std::ldexp(1, -27);
  }

  // By Box and Muller's transform.
  Array Normal() {
    const Array radius = ((1 - Uniform()).Map(kLog) * -2).Map(kSqrt);
    return radius * (Uniform() * (2 * std::numbers::pi)).Map(kCos);
  }

 private:
  // The top `bits` of the next word, after the point.
  Array Fraction(int bits, ElementType type) {
    Builder& builder = emitter_.builder();
    if (words_used_ % 2 == 0) {
      const int64_t number = words_used_ / 2;
      block_ = Threefry2x32(
          builder,
          {builder.Iota({kU32, {count_}}, 0), builder.Constant(kU32, number)},
          key_);
    }
    const Array word(emitter_, block_[words_used_++ % 2]);
    return Apply(kShiftRightLogical, word, 32 - bits).As(kS32).As(type) *
           std::ldexp(1, -bits);
  }

  Emitter& emitter_;
  const Words key_;
  const Size count_;
  const bool is_wide_;
  Words block_ = {};
  int words_used_ = 0;
};

Generator GeneratorFor(const Call& call, Size count, ElementType type) {
  if (!IsFloat(type))
    call.Invalid("random numbers cannot be ", ElementTypeName(type));
  op::RandomKey source;
  if (call.Has("seed")) {
    // Only Dropout's is an integer.
    source.seed =
        call.node().op == "Dropout"
            ? call.Int("seed") & INT64_MAX
            : std::bit_cast<uint32_t>(static_cast<float>(call.Float("seed")));
  }
  return {call.emitter(), source, count, type == kF64};
}

// An array with the type and the dimensions of the result.
Array Pattern(const Call& call) {
  if (call.node().op.ends_with("Like"))
    return call.Input(0).As(call.Type("dtype", call.Input(0).type()));
  return call.emitter()
      .Constant(Scalar::FromDouble(call.Type("dtype", kF32), 0))
      .BroadcastTo(call.Ints("shape"));
}

Array UniformLike(const Call& call, Array like) {
  return GeneratorFor(call, like.size(), like.type())
      .Uniform()
      .Reshape(like.dims());
}

Arrays RandomUniform(const Call& call) {
  const Array like = Pattern(call);
  const double low = call.Float("low", 0);
  const Array y = UniformLike(call, like) * (call.Float("high", 1) - low) + low;
  return {y.As(like.type())};
}

Arrays RandomNormal(const Call& call) {
  const Array like = Pattern(call);
  const Array y = GeneratorFor(call, like.size(), like.type()).Normal() *
                      call.Float("scale", 1) +
                  call.Float("mean", 0);
  return {y.As(like.type()).Reshape(like.dims())};
}

Arrays Bernoulli(const Call& call) {
  const Array chances = call.Input(0);
  return {(UniformLike(call, chances) < chances.Widened())
              .As(call.Type("dtype", chances.type()))};
}

Arrays Multinomial(const Call& call) {
  const Array logits = call.Input(0).As(kF64);
  const ElementType type = call.Type("dtype", kS32);
  if (logits.rank() != 2 || (type != kS32 && type != kS64))
    return call.Invalid("it takes a matrix, and gives s32 or s64");
  const Array sums = call.emitter().Add(
      op::Cumulative{1, /*reverse=*/false, Expression::Binary(kAdd, kF64)},
      {(logits - logits.Reduce(kMaximum, {1})).Map(kExp)});
  // The last share is exactly 1, which no draw reaches.
  const Array shares = sums / sums.Reduce(kMaximum, {1});
  const Array draws = UniformLike(
      call, logits.Zeros({logits.dim(0), call.Count("sample_size", 1), 1}));
  return {(shares.Unsqueeze(1) <= draws).As(type).Sum({2}).Squeeze(2)};
}

// The share of elements to drop: none, outside training.
Array DropRatio(const Call& call, Array like) {
  constexpr double kUsualRatio = 0.5;
  const Array attribute = like.Like(call.Float("ratio", kUsualRatio));
  if (call.opset() < 7) return call.Flag("is_test") ? like.Like(0) : attribute;
  const Array ratio = call.Input(1, attribute).As(like.type()).Reshape({});
  const OptionalArray trains = call.Optional(2);
  if (!trains || call.emitter().UniformValue(*trains) == 0) return like.Like(0);
  return Where(trains->Reshape({}), ratio, 0);
}

Arrays Dropout(const Call& call) {
  const Array x = call.Input(0);
  const ElementType mask_type = call.opset() < 10 ? x.type() : kPred;
  const Array ratio = DropRatio(call, x.Widened());
  if (call.emitter().UniformValue(ratio) == 0) {
    call.Ignore({"seed"});
    return {x, x.Like(1).As(mask_type).BroadcastTo(x.dims())};
  }
  call.emitter().Require((ratio >= 0) & (ratio < 1),
                         "the ratio {} is not from 0 to below 1", ratio);
  const Array kept = UniformLike(call, x) >= ratio;
  return {Where(kept, x.Widened() / (1 - ratio), 0).As(x.type()),
          kept.As(mask_type)};
}

}  // namespace

Operators RandomOperators() {
  return {{"Bernoulli", Bernoulli},
          {"Dropout", Dropout},
          {"Multinomial", Multinomial},
          {"RandomNormal", RandomNormal},
          {"RandomNormalLike", RandomNormal},
          {"RandomUniform", RandomUniform},
          {"RandomUniformLike", RandomUniform}};
}

}  // namespace thunkrt::onnx_import
