#include "compiler/onnx/array.h"

#include <algorithm>

#include "base/shape.h"
#include "compiler/onnx/emitter.h"

namespace thunkrt::onnx_import {
namespace {

// `dims`, with any -1 replaced so that their product is `total`.
Sizes Completed(Sizes dims, Size total) {
  const auto unknown = std::ranges::find(dims, Size(-1));
  if (unknown == dims.end()) return dims;
  *unknown = 1;
  const Size known = Product(dims);
  if (const std::optional<Size> exact = ExactQuotient(total, known)) {
    *unknown = *exact;
  } else if (known == 0 || (known.is_fixed() && total.is_fixed())) {
    *unknown = -1;
  } else {
    *unknown = FloorDiv(total, Max(known, 1));
  }
  return dims;
}

// `position` among the gaps around the dimensions of `x`, from the start.
int64_t Gap(Array x, int64_t position) {
  return position == x.rank() ? position : x.Axis(position);
}

Value ValueOf(Operand operand, Operand other) {
  if (operand.array) return operand.array->value();
  return (operand.size ? other.array->LikeSize(*operand.size)
                       : other.array->Like(operand.number))
      .value();
}

}  // namespace

int64_t Array::Axis(int64_t axis) const {
  if (axis >= -rank() && axis < rank()) return axis < 0 ? axis + rank() : axis;
  emitter_->Invalid(shape().ToString(), " has no axis ", axis);
  return 0;
}

Dims Array::Axes(Dims axes) const {
  for (int64_t& axis : axes) axis = Axis(axis);
  if (OtherDimensions(rank(), axes).size() + axes.size() == rank()) return axes;
  emitter_->Invalid("the axes ", DimsToString(axes), " repeat");
  return {};
}

Dims Array::AxesFrom(int64_t first) const {
  return OtherDimensions(rank(), Sequence(Gap(*this, first)));
}

Size Array::dim(int64_t axis) const {
  axis = Axis(axis);
  return axis < rank() ? dims()[axis] : 1;
}

Sizes Array::DimsBefore(int64_t position) const {
  return {dims().begin(), dims().begin() + Gap(*this, position)};
}

Sizes Array::DimsFrom(int64_t position) const {
  return {dims().begin() + Gap(*this, position), dims().end()};
}

Sizes Array::DimsWith(int64_t axis, Size size) const {
  return JoinSizes({DimsBefore(axis), {size}, DimsFrom(Axis(axis) + 1)});
}

Array Array::Like(double value) const {
  return emitter_->Constant(Scalar::FromDouble(type(), value));
}

Array Array::LikeSize(Size value) const {
  return value.is_fixed() ? Like(value.fixed())
                          : emitter_->Integer(value, type());
}

Array Array::Positions(int64_t axis, ElementType type) const {
  return emitter_->Iota(type, dim(axis)).Along(*this, axis);
}

Array Array::As(ElementType type) const {
  return With(emitter_->builder().Convert(value_, type));
}

Array Array::Widened() const {
  return IsFloat(type()) && BitWidth(type()) < 32 ? As(kF32) : *this;
}

Array Array::Map(ScalarOp op) const {
  return With(emitter_->builder().Unary(op, value_));
}

Array Array::Reshape(Sizes dims) const {
  dims = Completed(std::move(dims), size());
  if (std::ranges::count(dims, Size(-1)) > 0) {
    return emitter_->Invalid("cannot reshape ", shape().ToString(), " to ",
                             DimsToString(dims));
  }
  return With(emitter_->builder().Reshape(value_, std::move(dims)));
}

Array Array::Unflatten(int64_t axis, Sizes dims) const {
  return Reshape(
      JoinSizes({DimsBefore(axis), Completed(std::move(dims), dim(axis)),
                 DimsFrom(Axis(axis) + 1)}));
}

Array Array::Flatten(int64_t axis, int64_t count) const {
  Sizes merged = DimsFrom(axis);
  merged.resize(count, 1);
  return Reshape(JoinSizes({DimsBefore(axis),
                            {Product(merged)},
                            DimsFrom(Gap(*this, axis) + count)}));
}

Array Array::Unsqueeze(int64_t position) const {
  if (position < 0 && position >= -rank() - 1) position += rank() + 1;
  return Reshape(JoinSizes({DimsBefore(position), {1}, DimsFrom(position)}));
}

Array Array::Squeeze(int64_t axis) const {
  return Reshape(JoinSizes({DimsBefore(axis), DimsFrom(Axis(axis) + 1)}));
}

Array Array::Along(Array other, int64_t axis) const {
  Sizes dims(std::max(other.rank(), 1), 1);
  dims[other.Axis(axis)] = size();
  return Reshape(std::move(dims));
}

Array Array::BroadcastTo(Sizes dims) const {
  return With(emitter_->builder().BroadcastTo(value_, std::move(dims)));
}

Array Array::Transpose(Dims permutation) const {
  return With(emitter_->builder().Transpose(value_, std::move(permutation)));
}

Array Array::MoveAxis(int64_t from, int64_t to) const {
  Dims permutation = OtherDimensions(rank(), {Axis(from)});
  permutation.insert(permutation.begin() + Axis(to), Axis(from));
  return Transpose(std::move(permutation));
}

Array Array::Reverse(Dims axes) const {
  if (axes.empty()) return *this;
  return emitter_->Add(op::Reverse{Axes(std::move(axes))}, {*this});
}

Array Array::Slice(int64_t axis, Size start, Size limit, Size step) const {
  axis = Axis(axis);
  if (rank() == 0) return *this;
  Sizes starts(rank(), 0);
  Sizes steps(rank(), 1);
  starts[axis] = start;
  steps[axis] = step;
  return With(emitter_->builder().Slice(
      value_, std::move(starts), DimsWith(axis, limit), std::move(steps)));
}

Array Array::RepeatEach(int64_t axis, Size count) const {
  axis = Axis(axis);
  const Array single = Unsqueeze(axis + 1);
  return single.BroadcastTo(single.DimsWith(axis + 1, count)).Flatten(axis, 2);
}

Array Array::At(int64_t axis, Size index) const {
  return Slice(axis, index, index + 1).Squeeze(axis);
}

Array Array::Pad(Sizes low, Sizes high, Array fill) const {
  const Dims none(rank(), 0);
  if (low == Sizes(none) && high == Sizes(none)) return *this;
  return emitter_->Add(op::Pad{std::move(low), std::move(high), none},
                       {*this, fill.Reshape({})});
}

Array Array::PadAxis(int64_t axis, Size low, Size high, Array fill) const {
  Sizes lows(std::max(rank(), 1), 0);
  Sizes highs = lows;
  lows[Axis(axis)] = low;
  highs[Axis(axis)] = high;
  return Pad(std::move(lows), std::move(highs), fill);
}

Array Array::Reduce(ScalarOp combiner, Dims axes) const {
  return With(emitter_->builder().Reduce(combiner, value_,
                                         Axes(std::move(axes)),
                                         /*keep_dims=*/true));
}

Array Array::Mean(Dims axes) const {
  return Sum(axes) / Product(Pick(dims(), Axes(axes)));
}

Array Apply(ScalarOp op, Operand a, Operand b) {
  Emitter& emitter = (a.array ? a.array : b.array)->emitter();
  return {emitter, emitter.builder().Binary(op, ValueOf(a, b), ValueOf(b, a))};
}

Array operator+(Operand a, Operand b) { return Apply(kAdd, a, b); }
Array operator-(Operand a, Operand b) { return Apply(kSubtract, a, b); }
Array operator*(Operand a, Operand b) { return Apply(kMultiply, a, b); }
Array operator/(Operand a, Operand b) { return Apply(kDivide, a, b); }
Array operator<(Operand a, Operand b) { return Apply(kLess, a, b); }
Array operator<=(Operand a, Operand b) { return Apply(kLessEqual, a, b); }
Array operator>(Operand a, Operand b) { return Apply(kGreater, a, b); }
Array operator>=(Operand a, Operand b) { return Apply(kGreaterEqual, a, b); }
Array operator&(Operand a, Operand b) { return Apply(kAnd, a, b); }
Array operator|(Operand a, Operand b) { return Apply(kOr, a, b); }
Array Equal(Operand a, Operand b) { return Apply(kEqual, a, b); }
Array NotEqual(Operand a, Operand b) { return Apply(kNotEqual, a, b); }
Array Max(Operand a, Operand b) { return Apply(kMaximum, a, b); }
Array Min(Operand a, Operand b) { return Apply(kMinimum, a, b); }

Array Where(Array condition, Operand a, Operand b) {
  Emitter& emitter = condition.emitter();
  return {emitter, emitter.builder().Select(condition.value(), ValueOf(a, b),
                                            ValueOf(b, a))};
}

Array Clamp(Array x, Operand low, Operand high) {
  return Min(Max(x, low), high);
}

Array Concatenate(const Arrays& pieces, int64_t axis) {
  Emitter& emitter = pieces[0].emitter();
  return {emitter, emitter.builder().Concatenate(ValuesOf(pieces),
                                                 pieces[0].Axis(axis))};
}

}  // namespace thunkrt::onnx_import
