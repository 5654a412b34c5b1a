#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tests/compiler/random_scope.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using enum ScalarOp;

// How many roundings an elementary function may be off by.
constexpr double kFunctionUlps = 8;

// In a type that sums and products work in. Eight bits are only for storage.
Known Numeric(RandomScope& s, const Known& x) {
  const bool storage =
      x->type() == kPred || (IsFloat(x->type()) && ByteWidth(x->type()) == 1);
  if (storage && !x.exact()) return s.Fresh({kF32, x->dims()});
  return s.Small(storage ? s.Convert(x, kF32) : x);
}

Known Real(RandomScope& s, const Known& x) {
  return Numeric(s,
                 IsComplex(x->type()) ? s.Convert(x, RealType(x->type())) : x);
}

Known Floating(RandomScope& s, const Known& x) {
  return Real(s, IsInteger(x->type()) ? s.Convert(x, kF32) : x);
}

Known Combine(RandomScope& s, ScalarOp op, const Known& x, const Known& y) {
  Known z = x.With(y, s.b.Binary(op, x.value, y.value));
  if (op == kMaximum || op == kMinimum) return z;
  z.bound = op == kMultiply ? x.bound * y.bound : x.bound + y.bound;
  z.error = op == kMultiply ? x.error * (y.bound + y.error) + y.error * x.bound
                            : x.error + y.error;
  return RandomScope::Computed(z, 2);
}

// A second operand for `x`, often broadcast as a bias or a row's statistic is.
Known Partner(RandomScope& s, const Known& x, bool exact = false) {
  SymbolicShape shape = x->shape();
  if (s.dice.OneIn(2)) {
    for (Size& size : shape.dims) size = s.dice.OneIn(2) ? 1 : size;
  }
  return s.Small(s.dice.OneIn(4) ? s.Weights(shape) : s.Like(shape, exact));
}

Known AnyBinary(RandomScope& s, Known x) {
  x = Numeric(s, x);
  const ScalarOp op = IsComplex(x->type())
                          ? s.dice.OneOf({kAdd, kSubtract, kMultiply})
                          : s.dice.OneOf({kAdd, kAdd, kSubtract, kMultiply,
                                          kMaximum, kMinimum});
  const Known y = Partner(s, x);
  return s.dice.OneIn(2) ? Combine(s, op, x, y) : Combine(s, op, y, x);
}

// `op` must have a slope of at most 1, and values of at most `bound`.
Known Function(RandomScope& s, ScalarOp op, const Known& x, double bound) {
  return RandomScope::Computed(
      {s.b.Unary(op, x.value), bound, x.error + 1e-30, x.has_nan},
      kFunctionUlps);
}

Known AnyUnary(RandomScope& s, Known x) {
  x = Floating(s, x);
  if (s.dice.OneIn(2)) return x.As(s.b.Binary(kMaximum, x.value, 0.0));
  if (s.dice.OneIn(2))
    return x.As(s.b.Unary(s.dice.OneOf({kNegate, kAbs}), x.value));
  if (s.dice.OneIn(2))
    return Function(s, s.dice.OneOf({kTanh, kLogistic, kSin, kCos}), x, 1);
  x = Combine(s, kAdd, x.As(s.b.Unary(kAbs, x.value)),
              {s.b.Constant(x->type(), 1), 1});
  return Function(s, s.dice.OneOf({kSqrt, kRsqrt, kLog}), x, x.bound);
}

// What follows a matmul or a convolution, and may become its epilogue.
void KeepWithTail(RandomScope& s, Known x) {
  if (s.dice.OneIn(4)) s.Keep(x);
  for (int64_t count = s.dice.Between(0, 3); count > 0 && x.error < 0.1;
       --count) {
    if (x->type() == kF32 && s.dice.OneIn(2)) {
      x = Combine(s, s.dice.OneOf({kAdd, kAdd, kMultiply, kMaximum}), x,
                  Partner(s, x));
    } else {
      x = s.dice.OneIn(2) ? AnyBinary(s, x) : AnyUnary(s, x);
    }
  }
  s.Keep(x);
}

void Binary(RandomScope& s) { s.Keep(AnyBinary(s, s.Any())); }
void Unary(RandomScope& s) { s.Keep(AnyUnary(s, s.Any())); }

void Bitwise(RandomScope& s) {
  const Known any = s.Any();
  const Known x = IsInteger(any->type()) ? any : s.Like({kS32, any->dims()});
  const ScalarOp op =
      s.dice.OneOf({kAnd, kOr, kXor, kShiftLeft, kShiftRightArithmetic,
                    kShiftRightLogical, kDivide, kRemainder, kMultiply});
  s.Keep({s.b.Binary(op, x.value, s.Like(x->shape()).value), INFINITY});
}

void CompareAndSelect(RandomScope& s) {
  const Known x = s.Any();
  const Known left = Real(s, s.Like({s.AnyType(), x->dims()}, /*exact=*/true));
  const ScalarOp op = s.dice.OneOf(
      {kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual});
  const Value mask =
      s.b.Binary(op, left.value, Partner(s, left, /*exact=*/true).value);
  if (s.dice.OneIn(3)) s.Keep({mask, 1});
  const Known y = Partner(s, x);
  s.Keep(x.With(y, s.b.Select(mask, x.value, y.value)));
}

void Convert(RandomScope& s) {
  const Known x = s.Any();
  s.Keep(s.Convert(
      x, x.exact() ? s.AnyType() : s.dice.OneOf({kF32, kF64, kBF16})));
}

// `result` sums or takes the extreme of up to `count` elements of `x`.
Known Reduced(const Known& x, Value result, ScalarOp op, Size count) {
  if (op != kAdd) return x.As(result);
  const auto terms = static_cast<double>(count.typical());
  return RandomScope::Computed(
      {result, x.bound * terms, x.error * terms, x.has_nan}, terms);
}

void Reduce(RandomScope& s) {
  Known x = Real(s, s.Any(1));
  if (x->type() == kF16) x = s.Convert(x, kF32);  // A long sum could overflow.
  Dims dimensions = {x->rank() - 1};
  if (s.dice.OneIn(2)) {
    dimensions = s.dice.Permutation(x->rank());
    dimensions.resize(s.dice.Between(0, x->rank()));
    std::ranges::sort(dimensions);
  }
  const Size count = Product(Pick(x->dims(), dimensions));
  const ScalarOp op = !Always(count > 0)
                          ? kAdd
                          : s.dice.OneOf({kAdd, kAdd, kMaximum, kMinimum});
  const bool rejoin = s.dice.OneIn(2);
  const Known result =
      Reduced(x, s.b.Reduce(op, x.value, dimensions, rejoin), op, count);
  if (!rejoin || s.dice.OneIn(3)) s.Keep(result);
  if (rejoin)
    s.Keep(
        Combine(s, s.dice.OneOf({kSubtract, kMultiply}), x, s.Small(result)));
}

Known SoftmaxOf(RandomScope& s, const Known& x, int64_t axis) {
  const Value peak = s.b.Reduce(kMaximum, x.value, {axis}, true);
  const Value weights = s.b.Unary(kExp, s.b.Binary(kSubtract, x.value, peak));
  const Value result =
      s.b.Binary(kDivide, weights, s.b.Reduce(kAdd, weights, {axis}, true));
  return RandomScope::Computed(
      {result, 1, 4 * x.error + 1e-30, x.has_nan},
      4 * kFunctionUlps + static_cast<double>(x->dims()[axis].typical()));
}

void Softmax(RandomScope& s) {
  const Known x = s.Small(s.Like({kF32, s.Any(1)->dims()}));
  s.Keep(SoftmaxOf(s, x, s.dice.OneIn(4) ? 0 : x->rank() - 1));
}

// As JAX spells argmax: the first of the largest, and NaN beats all.
void Argmax(RandomScope& s) {
  const Known x = s.Like({kF32, s.Any(1)->dims()}, /*exact=*/true);
  Builder e;
  const Values p = {e.Parameter({kF32, {}}), e.Parameter({kS32, {}}),
                    e.Parameter({kF32, {}}), e.Parameter({kS32, {}})};
  const Value wins = e.Binary(kOr, e.Binary(kGreater, p[0], p[2]),
                              e.Binary(kNotEqual, p[0], p[0]));
  const Value ties =
      e.Binary(kAnd, e.Binary(kEqual, p[0], p[2]), e.Binary(kLess, p[1], p[3]));
  const GraphPtr combiner =
      e.Build({e.Select(wins, p[0], p[2]),
               e.Select(e.Binary(kOr, wins, ties), p[1], p[3])})
          .value();
  const int64_t axis = s.dice.Between(0, x->rank() - 1);
  const Values results =
      s.b.AddMulti(op::Reduce{{axis}, ToExpression(*combiner).value()},
                   {x.value, s.b.Iota({kS32, x->dims()}, axis),
                    s.b.Constant(kF32, -INFINITY), s.b.Constant(kS32, 0)});
  s.Keep({results[1], static_cast<double>(x->dims()[axis].typical())});
}

WindowDimension AnyWindow(Dice& dice, Size input_size) {
  WindowDimension window{.size = dice.Between(1, 3),
                         .stride = dice.OneOf({1, 1, 2}),
                         .padding_low = dice.OneOf({0, 0, 1, 2}),
                         .padding_high = dice.OneOf({0, 0, 1, 2})};
  if (dice.OneIn(6)) window.window_dilation = 2;
  if (dice.OneIn(8)) window.base_dilation = 2;
  if (Always(input_size > 1) && dice.OneIn(10)) window.padding_low = -1;
  return window;
}

// Pooling, or a cumulative sum as JAX spells it.
void ReduceWindow(RandomScope& s) {
  const Known x =
      s.Small(s.Like({s.dice.OneOf({kF32, kF32, kS32}), s.Any(1)->dims()}));
  Window window(x->rank());
  const int64_t axis = s.dice.Between(0, x->rank() - 1);
  const int64_t length = x->dims()[axis].known().value_or(0);
  if (length > 0 && length < 100 && s.dice.OneIn(3)) {
    window[axis].size = length;
    (s.dice.OneIn(2) ? window[axis].padding_low : window[axis].padding_high) =
        length - 1;
  } else {
    window[axis] = AnyWindow(s.dice, length);
    if (axis > 0) window[axis - 1] = AnyWindow(s.dice, x->dims()[axis - 1]);
  }
  const ScalarOp op = s.dice.OneOf({kAdd, kMaximum});
  const Value result =
      s.b.Add(op::ReduceWindow{window, Expression::Binary(op, x->type())},
              {x.value, s.b.Constant(IdentityOf(op, x->type()))});
  Known known = Reduced(x, result, op, std::max<int64_t>(length, 9));
  // A window of padding alone gives the lowest value.
  if (op == kMaximum)
    known.value = s.b.Binary(kMaximum, result, -std::ceil(x.bound));
  s.Keep(known);
}

Known Contracted(const Known& x, const Known& y, Value result, Size depth) {
  const Known term{result, x.bound * y.bound,
                   x.error * (y.bound + y.error) + y.error * x.bound,
                   x.has_nan || y.has_nan};
  return Reduced(term, result, kAdd, depth);
}

ElementType SumType(Dice& dice, ElementType operand) {
  if (IsInteger(operand)) return kS32;
  return operand == kF16 || (operand == kBF16 && dice.OneIn(2)) ? kF32
                                                                : operand;
}

// An operand of `shape`: as it is, transposed, or widened from narrow weights.
Known Factor(RandomScope& s, SymbolicShape shape) {
  if (shape.type == kF32 && s.dice.OneIn(8)) {
    return s.Convert(s.Weights({s.dice.OneOf({kS8, kBF16, kF16}), shape.dims}),
                     kF32);
  }
  const Dims order = s.dice.OneIn(2) ? s.dice.Permutation(shape.rank())
                                     : Sequence(shape.rank());
  shape.dims = Pick(shape.dims, order);
  const Known stored =
      s.dice.OneIn(2) ? s.Weights(shape) : s.Small(s.Like(shape));
  return stored.As(s.b.Transpose(stored.value, InversePermutation(order)));
}

// The evaluator takes a few milliseconds for so many products.
constexpr int64_t kMaxProducts = 600'000;

void Matmul(RandomScope& s) {
  const Known x = Numeric(s, s.Any(1));
  const Size depth = x->dims().back();
  Sizes dims = s.dice.OneIn(2) || x->rank() < 2 ? Sizes{depth, 0} : x->dims();
  dims[dims.size() - 2] = depth;
  dims.back() = s.AnySize();
  if (Usually(x->shape().num_elements() * dims.back() > kMaxProducts))
    dims.back() = 3;
  const Known y = Factor(s, {x->type(), dims});
  const Value product =
      s.b.Matmul(x.value, y.value, SumType(s.dice, x->type()));
  KeepWithTail(s, Contracted(x, y, product, depth));
}

void Attention(RandomScope& s) {
  const Sizes sizes = s.AnyDims(4);  // Heads, queries, keys and depth.
  const Known q = Factor(s, {kF32, {sizes[0], sizes[1], sizes[3]}});
  const Known k = Factor(s, {kF32, {sizes[0], sizes[3], sizes[2]}});
  const Known v = Factor(s, {kF32, {sizes[0], sizes[2], sizes[3]}});
  Known scores = Contracted(q, k, s.b.Matmul(q.value, k.value, kF32), sizes[3]);
  scores.value = s.b.Binary(kMultiply, scores.value, 0.125);
  if (s.dice.OneIn(2)) scores = Combine(s, kAdd, scores, Partner(s, scores));
  const Known weights = SoftmaxOf(s, scores, 2);
  KeepWithTail(s,
               Contracted(weights, v, s.b.Matmul(weights.value, v.value, kF32),
                          sizes[2]));
}

void Convolution(RandomScope& s) {
  const Known any = s.Any(s.dice.OneOf({3, 4, 4}));
  const ElementType type =
      s.dice.OneOf({kF32, kF32, kF32, kF32, kBF16, kS8, kF64});
  const Known x = s.Small(s.Like({type, any->dims()}));
  if (!x->dims().back().is_fixed()) return;
  const int64_t channels = x->dims().back().fixed();
  op::Convolution convolution{.type = SumType(s.dice, type)};
  if (channels > 0 && s.dice.OneIn(3))
    convolution.groups = channels % 4 == 0 ? 2 : channels;
  Dims dims;
  for (int i = 1; i + 1 < x->rank(); ++i) {
    convolution.window.push_back(AnyWindow(s.dice, x->dims()[i]));
    dims.push_back(convolution.window.back().size);
  }
  int64_t filters = s.dice.OneOf({1, 1, 2, 3, 8, 17});
  if (x->shape().num_elements().typical() * Product(dims) * filters >
      kMaxProducts)
    filters = 1;
  dims.push_back(channels / convolution.groups);
  const int64_t depth = Product(dims);
  dims.push_back(convolution.groups * filters);
  // Whether padding meets a NaN in the kernel is not defined.
  const SymbolicShape shape{type, dims};
  const Known kernel =
      s.dice.OneIn(2) ? s.Weights(shape) : s.Fresh(shape, false);
  KeepWithTail(
      s, Contracted(x, kernel, s.b.Add(convolution, {x.value, kernel.value}),
                    depth));
}

}  // namespace

Growth AnyArithmeticStep(Dice& dice) {
  return dice.OneOf<Growth>(
      {Binary,    Binary,       Binary,  Binary,           Binary,
       Unary,     Unary,        Bitwise, CompareAndSelect, CompareAndSelect,
       Convert,   Reduce,       Reduce,  Reduce,           Softmax,
       Argmax,    ReduceWindow, Matmul,  Matmul,           Matmul,
       Attention, Convolution});
}

}  // namespace thunkrt::testing
