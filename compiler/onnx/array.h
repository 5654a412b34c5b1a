#ifndef THUNKRT_COMPILER_ONNX_ARRAY_H_
#define THUNKRT_COMPILER_ONNX_ARRAY_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/ir/graph.h"

namespace thunkrt::onnx_import {

class Emitter;

// The vocabulary of formulas.
using enum ElementType;
using enum ScalarOp;

// A value of a graph being built, with NumPy's notation, so that an operator
// reads as its formula. An axis may count from the end. No call is unsafe: one
// that does not fit fails the emitter, and returns a placeholder. Pass it by
// value.
class Array {
 public:
  Array(Emitter& emitter, Value value) : emitter_(&emitter), value_(value) {}

  Emitter& emitter() const { return *emitter_; }
  Value value() const { return value_; }
  const SymbolicShape& shape() const { return value_->shape(); }
  ElementType type() const { return value_->type(); }
  const Sizes& dims() const { return value_->dims(); }
  int rank() const { return value_->rank(); }
  Size size() const { return shape().num_elements(); }

  // `axis`, counted from the start. 0 if there is none such.
  int64_t Axis(int64_t axis) const;
  Dims Axes(Dims axes) const;
  Dims AxesFrom(int64_t first) const;
  Size dim(int64_t axis) const;
  // The sizes before, and from, `position`, which may also be the rank.
  Sizes DimsBefore(int64_t position) const;
  Sizes DimsFrom(int64_t position) const;
  Sizes DimsWith(int64_t axis, Size size) const;

  // A scalar of this array's type.
  Array Like(double value) const;
  Array LikeSize(Size value) const;
  Array Zeros(Sizes dims) const { return Like(0).BroadcastTo(std::move(dims)); }
  // The position of each element along `axis`; the other sizes are 1.
  Array Positions(int64_t axis, ElementType type) const;

  Array As(ElementType type) const;
  // A float narrower than f32 as f32, and anything else as it is.
  Array Widened() const;
  Array Map(ScalarOp op) const;

  // One size may be -1, for whatever is left.
  Array Reshape(Sizes dims) const;
  Array Unflatten(int64_t axis, Sizes dims) const;
  // Merges the `count` axes from `axis` on.
  Array Flatten(int64_t axis, int64_t count) const;
  // `position` is in the result.
  Array Unsqueeze(int64_t position) const;
  Array Squeeze(int64_t axis) const;
  // These elements in a row along `axis` of `other`, ready to broadcast.
  Array Along(Array other, int64_t axis) const;
  Array BroadcastTo(Sizes dims) const;
  Array Transpose(Dims permutation) const;
  Array MoveAxis(int64_t from, int64_t to) const;
  Array Reverse(Dims axes) const;
  Array Slice(int64_t axis, Size start, Size limit, Size step = 1) const;
  // Each element `count` times in a row along `axis`.
  Array RepeatEach(int64_t axis, Size count) const;
  // The slice at `index`, without the axis.
  Array At(int64_t axis, Size index) const;
  Array Pad(Sizes low, Sizes high, Array fill) const;
  Array PadAxis(int64_t axis, Size low, Size high, Array fill) const;

  // These keep the reduced axes, with size 1.
  Array Reduce(ScalarOp combiner, Dims axes) const;
  Array Sum(Dims axes) const { return Reduce(kAdd, std::move(axes)); }
  Array Mean(Dims axes) const;

 private:
  Array With(Value value) const { return {*emitter_, value}; }

  Emitter* emitter_;
  Value value_;
};

using Arrays = std::vector<Array>;
using OptionalArray = std::optional<Array>;

// An operand of the functions below. A number or a size takes the other
// operand's type.
struct Operand {
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Array array) : array(array) {}
  Operand(double number) : number(number) {}
  Operand(Size size) : size(size) {}
  // NOLINTEND(google-explicit-constructor)

  OptionalArray array;
  std::optional<Size> size;
  double number = 0;
};

// These broadcast. At least one of `a` and `b` is an array.
Array Apply(ScalarOp op, Operand a, Operand b);
Array operator+(Operand a, Operand b);
Array operator-(Operand a, Operand b);
Array operator*(Operand a, Operand b);
Array operator/(Operand a, Operand b);
Array operator<(Operand a, Operand b);
Array operator<=(Operand a, Operand b);
Array operator>(Operand a, Operand b);
Array operator>=(Operand a, Operand b);
Array operator&(Operand a, Operand b);
Array operator|(Operand a, Operand b);
Array Equal(Operand a, Operand b);
Array NotEqual(Operand a, Operand b);
Array Max(Operand a, Operand b);
Array Min(Operand a, Operand b);
Array Where(Array condition, Operand a, Operand b);
Array Clamp(Array x, Operand low, Operand high);

// `pieces` is not empty.
Array Concatenate(const Arrays& pieces, int64_t axis);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_ARRAY_H_
