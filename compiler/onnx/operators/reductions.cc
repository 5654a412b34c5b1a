// Operators that combine or rank the elements along axes.

#include <cmath>

#include "compiler/onnx/operators/axis_list.h"
#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// Keeps the reduced axes.
using Reducer = Array (*)(Array x, const Dims& axes);

Array Floating(Array x) { return IsFloat(x.type()) ? x : x.As(kF64); }

template <ScalarOp kCombiner>
Array Plain(Array x, const Dims& axes) {
  return x.Reduce(kCombiner, axes);
}

// Integers are summed in 64 bits, and the mean of none is 0.
Array Mean(Array x, const Dims& axes) {
  if (!IsInteger(x.type())) return x.Mean(axes);
  const Array wide = BitWidth(x.type()) < 64 ? x.As(kS64) : x;
  return wide.Sum(axes) / Max(Product(Pick(x.dims(), axes)), 1);
}

Array L1(Array x, const Dims& axes) { return x.Map(kAbs).Sum(axes); }
Array SumSquare(Array x, const Dims& axes) { return (x * x).Sum(axes); }

Array L2(Array x, const Dims& axes) {
  return SumSquare(Floating(x), axes).Map(kSqrt);
}

Array LogSum(Array x, const Dims& axes) {
  return Floating(x).Sum(axes).Map(kLog);
}

Array LogSumExp(Array x, const Dims& axes) {
  const Array values = Floating(x);
  const Array largest = values.Reduce(kMaximum, axes);
  const Array shift = Where(largest.Map(kIsFinite), largest, 0);
  return LogSum((values - shift).Map(kExp), axes) + shift;
}

// Drops `axes` from `reduced` unless the call keeps them.
Array Dropping(const Call& call, Array reduced, const Dims& axes) {
  if (call.Flag("keepdims", true)) return reduced;
  return reduced.Reshape(
      Pick(reduced.dims(), OtherDimensions(reduced.rank(), axes)));
}

template <Reducer kReducer>
Arrays Reduce(const Call& call) {
  const Array x = call.Input(0);
  Sizes listed = call.IntsOrInput("axes", 1, Sizes());
  if (!call.Flag("noop_with_empty_axes") && listed.empty())
    listed = x.AxesFrom(0);
  const AxisList axes(x, listed);
  if (const std::optional<Dims> known = axes.known())
    return call.Result(Dropping(call, kReducer(x.Widened(), *known), *known));
  // Each axis becomes one that is kept and one that is reduced. One has size 1.
  Sizes kept;
  Sizes pairs;
  Dims reduced;
  for (int d = 0; d < x.rank(); ++d) {
    kept.push_back(Select(axes.Has(d), 1, x.dim(d)));
    pairs.push_back(kept.back());
    pairs.push_back(Select(axes.Has(d), x.dim(d), 1));
    reduced.push_back(2 * d + 1);
  }
  return call.Result(kReducer(x.Widened().Reshape(pairs), reduced)
                         .Reshape(call.Flag("keepdims", true)
                                      ? kept
                                      : axes.Dropped(x.dims())));
}

// Two plain reductions, which fuse where one over pairs would not. A NaN wins.
template <ScalarOp kCombiner>
Arrays ArgBest(const Call& call) {
  const Array x = call.Input(0);
  const Dims axes = {x.Axis(call.Int("axis", 0))};
  const Size size = x.dim(axes[0]);
  if (!call.Expect((size > 0) | Equal(Product(x.DimsWith(axes[0], 1)), 0),
                   "its axis has no element to choose")) {
    return {};
  }
  const Array positions =
      x.Positions(axes[0], Always(size <= INT32_MAX) ? kS32 : kS64);
  const Array is_best = Equal(x, x.Reduce(kCombiner, axes)) | NotEqual(x, x);
  const Array index =
      call.Flag("select_last_index")
          ? Where(is_best, positions, 0).Reduce(kMaximum, axes)
          : Where(is_best, positions, size).Reduce(kMinimum, axes);
  return {Dropping(call, index, axes).As(kS64)};
}

template <ScalarOp kCombiner>
Arrays Cumulative(const Call& call) {
  Array x = call.Input(0).Widened();
  const int64_t axis = call.InputAxis(1, x);
  const bool reverse = call.Flag("reverse");
  if (call.Flag("exclusive")) {
    const int64_t shift = reverse ? -1 : 1;
    x = x.PadAxis(axis, shift, -shift, x.Like(kCombiner == kAdd ? 0 : 1));
  }
  const op::Cumulative op{axis, reverse,
                          Expression::Binary(kCombiner, x.type())};
  return call.Result(call.emitter().Add(op, {x}));
}

// log(exp(a) + exp(b)). Equal infinities have no difference to take.
Arrays LogAddExp(const Arrays& in) {
  const Array gap = Where(Equal(in[0], in[1]), 0, (in[0] - in[1]).Map(kAbs));
  return {Max(in[0], in[1]) + gap.Map(kNegate).Map(kExp).Map(kLog1p)};
}

// In f64, since the later terms of a long row are too small to move an f32.
Arrays LogCumSumExp(const Call& call) {
  const Array x = call.Input(0).As(kF64);
  const op::Cumulative op{
      x.Axis(call.Int("axis", 0)), /*reverse=*/false,
      call.emitter().Trace({x.type(), x.type()}, LogAddExp)};
  return call.Result(call.emitter().Add(op, {x}));
}

Arrays TopK(const Call& call) {
  call.Ignore({"sorted"});  // Unsorted results may be in any order.
  const int64_t axis = call.Int("axis", -1);
  const op::TopK op{call.Has("k") ? call.Int("k") : call.InputSize(1),
                    call.Flag("largest", true)};
  const Array x = call.Input(0).MoveAxis(axis, -1);
  // ONNX ties -0 with 0 and NaNs with each other, above all numbers. The total
  // order goes by their signs and payloads.
  const Array keys =
      IsFloat(x.type()) ? Where(Equal(x, x), Where(Equal(x, 0), 0, x), NAN) : x;
  const Array indices = call.emitter().AddMulti(op, {keys})[1];
  return {TakeAlong(x, indices, -1).MoveAxis(-1, axis),
          indices.As(kS64).MoveAxis(-1, axis)};
}

}  // namespace

Operators ReductionOperators() {
  return {
      {"ArgMax", ArgBest<kMaximum>},
      {"ArgMin", ArgBest<kMinimum>},
      {"CumProd", Cumulative<kMultiply>},
      {"CumSum", Cumulative<kAdd>},
      {"LogCumSumExp", LogCumSumExp},
      {"ReduceL1", Reduce<L1>},
      {"ReduceL2", Reduce<L2>},
      {"ReduceLogSum", Reduce<LogSum>},
      {"ReduceLogSumExp", Reduce<LogSumExp>},
      {"ReduceMax", Reduce<Plain<kMaximum>>},
      {"ReduceMean", Reduce<Mean>},
      {"ReduceMin", Reduce<Plain<kMinimum>>},
      {"ReduceProd", Reduce<Plain<kMultiply>>},
      {"ReduceSum", Reduce<Plain<kAdd>>},
      {"ReduceSumSquare", Reduce<SumSquare>},
      {"TopK", TopK},
  };
}

}  // namespace thunkrt::onnx_import
