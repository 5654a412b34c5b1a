#include "tests/compiler/random_scope.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/float_format.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using enum ScalarOp;

constexpr int kLargestFresh = 3;
// A value that may be further off would make the comparison meaningless.
constexpr double kLargestError = 0.25;
constexpr int kMaxDepth = 2;

bool IsInexactType(ElementType type) {
  return IsFloat(type) || IsComplex(type);
}

bool CanCut(SizesView from, SizesView to) {
  return std::ranges::equal(
      from, to, [](Size a, Size b) { return Always(a >= b) || Always(a > 0); });
}

double Epsilon(ElementType type) {
  return std::ldexp(1.0, -FloatFormat::Of(RealType(type)).mantissa_bits);
}

}  // namespace

Known Known::With(const Known& other, Value both) const {
  return {both, std::max(bound, other.bound), std::max(error, other.error),
          has_nan || other.has_nan};
}

Size Dice::UpTo(Size most) {
  if (most.is_fixed()) return Between(0, most.fixed());
  return OneOf({Size(0), most, FloorDiv(most, 2), Min(most, 1)});
}

Dims Dice::Permutation(int64_t count) {
  Dims order = Sequence(count);
  for (int64_t i = count - 1; i > 0; --i)
    std::swap(order[i], order[Between(0, i)]);
  return order;
}

Size RandomScope::AnySize() {
  if (!free_sizes.empty() && dice.OneIn(2)) {
    const Size size = free_sizes[dice.Between(0, std::ssize(free_sizes) - 1)];
    return dice.OneOf(
        {size, size, size, size, size + 1, 2 * size, CeilDiv(size, 2)});
  }
  if (dice.OneIn(40)) return 0;
  if (large && dice.OneIn(2)) return dice.OneOf({24, 64, 65, 130, 257, 1030});
  return dice.OneOf({1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 16, 17, 33});
}

bool RandomScope::Fits(SizesView dims) const {
  int64_t count = 1;
  // A product or a reduction may drop an empty dimension.
  for (const Size size : dims) count *= std::max<int64_t>(size.typical(), 1);
  return count <= (large ? 40'000 : 1'500);
}

Sizes RandomScope::AnyDims(int64_t rank) {
  Sizes dims(rank);
  do {
    for (Size& size : dims) size = AnySize();
  } while (!Fits(dims));
  return dims;
}

ElementType RandomScope::AnyType() {
  if (dice.OneIn(6))
    return static_cast<ElementType>(dice.Between(0, kNumElementTypes - 1));
  return dice.OneOf(
      {kF32, kF32, kF32, kF32, kF32, kF32, kS32, kS32, kBF16, kF64, kU8});
}

Tensor RandomElements(Dice& dice, const Shape& shape, bool with_nan) {
  Tensor tensor = Tensor::Zeros(shape).value();
  const int64_t count = shape.num_elements();
  const int lowest = IsUnsignedInteger(shape.type) ? 0 : -kLargestFresh;
  for (int64_t i = 0; i < count; ++i) {
    const auto draw = [&](int low, int high) {
      return static_cast<double>(dice.Between(low, high));
    };
    if (IsComplex(shape.type)) {
      tensor.Set(i,
                 Scalar::FromComplex(shape.type, {draw(-2, 2), draw(-2, 2)}));
    } else {
      tensor.Set(
          i, Scalar::FromDouble(shape.type, shape.type == kPred
                                                ? draw(0, 1)
                                                : draw(lowest, kLargestFresh)));
    }
  }
  if (with_nan && count > 0) {
    tensor.Set(dice.Between(0, count - 1), Scalar::FromDouble(shape.type, NAN));
  }
  return tensor;
}

Known RandomScope::Weights(const SymbolicShape& shape) {
  Shape stored{shape.type};
  for (const Size size : shape.dims)
    stored.dims.push_back(size.known().value_or(1));
  return {b.BroadcastTo(b.Constant(RandomElements(dice, stored, false)),
                        shape.dims),
          kLargestFresh};
}

Known RandomScope::Fresh(const SymbolicShape& shape, bool may_have_nan) {
  if (depth > 0 || dice.OneIn(5)) return Weights(shape);
  const bool with_nan = may_have_nan && IsFloat(shape.type) && dice.OneIn(5);
  arguments_with_nan.push_back(with_nan);
  pool.push_back({b.Parameter(shape), kLargestFresh, 0, with_nan});
  return pool.back();
}

const Known* RandomScope::Find(absl::FunctionRef<bool(const Known&)> wanted) {
  std::vector<const Known*> found;
  for (const Known& known : pool) {
    if (wanted(known)) found.push_back(&known);
  }
  if (found.empty()) return nullptr;
  const int64_t last = std::ssize(found) - 1;
  return found[dice.Between(dice.OneIn(3) ? 0 : std::max<int64_t>(last - 1, 0),
                            last)];
}

Known RandomScope::Any(int min_rank) {
  const Known* found =
      Find([&](const Known& x) { return x->rank() >= min_rank; });
  if (found != nullptr && !dice.OneIn(12)) return *found;
  return Fresh(
      {AnyType(),
       AnyDims(std::max(min_rank, dice.OneOf({0, 1, 2, 2, 2, 3, 3, 4})))});
}

Known RandomScope::Like(const SymbolicShape& shape, bool exact) {
  const auto usable = [&](const Known& x) {
    return x.exact() ||
           (!exact && (x->type() == shape.type || shape.type == kF32));
  };
  const Known* found = Find(
      [&](const Known& x) { return usable(x) && x->dims() == shape.dims; });
  if (found == nullptr || dice.OneIn(4)) {
    found = Find([&](const Known& x) {
      return usable(x) &&
             (x->shape().num_elements() == shape.num_elements() ||
              Always(x->shape().num_elements() > 0) ||
              (x->rank() == shape.rank() && CanCut(x->dims(), shape.dims)));
    });
  }
  if (found == nullptr || dice.OneIn(5)) return Fresh(shape);
  const Known x = *found;
  return Convert(x->dims() == shape.dims ? x : Resize(x, shape.dims),
                 shape.type);
}

// Slices and broadcasts `x`, which has elements, to `dims`.
Known RandomScope::Resize(Known x, const Sizes& dims) {
  if (x->shape().num_elements() == Product(dims))
    return x.As(b.Reshape(x.value, dims));
  if (Always(x->shape().num_elements() > 0) && dice.OneIn(3))
    x.value = b.Transpose(x.value, dice.Permutation(x->rank()));
  Sizes from = x->dims();
  while (from.size() > std::max<size_t>(dims.size(), 1)) {
    from[1] *= from[0];
    from.erase(from.begin());
  }
  const Sizes padded = dims.empty() ? Sizes{1} : dims;
  from.insert(from.begin(), padded.size() - from.size(), 1);
  op::Slice slice;
  for (size_t i = 0; i < from.size(); ++i) {
    const Size size = Always(from[i] >= padded[i]) ? padded[i] : 1;
    const int64_t stride =
        Always((size > 0) & (from[i] >= 2 * size)) && dice.OneIn(4) ? 2 : 1;
    const Size span = size * stride - (stride - 1);
    slice.starts.push_back(dice.UpTo(from[i] - span));
    slice.limits.push_back(slice.starts.back() + span);
    slice.strides.push_back(stride);
  }
  const Value part = b.Slice(b.Reshape(x.value, from), slice.starts,
                             slice.limits, slice.strides);
  return x.As(b.Reshape(b.BroadcastTo(part, padded), dims));
}

Value RandomScope::Index() {
  if (dice.OneIn(2))
    return b.Constant(kS32, static_cast<double>(dice.Between(-1, 3)));
  return Like({kS32, {}}).value;
}

Known RandomScope::Convert(Known x, ElementType type) {
  if (x->type() == type) return x;
  if (IsComplex(x->type()))
    x.value = b.Unary(dice.OneOf({kReal, kImag}), x.value);
  if (!IsInexactType(type)) {
    // Wrapping around can make any integer.
    const bool fits = !IsUnsignedInteger(type) && x.bound < 8;
    return {b.Convert(x.value, type),
            type == kPred ? 1 : (fits ? x.bound : INFINITY)};
  }
  // Larger ones could overflow. The rest may round, but only one way.
  const double largest = ByteWidth(type) == 1 ? kSmall : 30'000;
  if (x.bound > largest) x = Small(x);
  x.value = b.Convert(x.value, type);
  if (!x.exact()) return Computed(x);
  if (x.bound * Epsilon(type) > 2) x.bound *= 1 + Epsilon(type);
  return x;
}

Known RandomScope::Small(const Known& x) {
  if (x.bound <= kSmall) return x;
  if (x->type() == kPred) return {x.value, 1};
  if (IsInteger(x->type())) return {b.Binary(kRemainder, x.value, 5), 4};
  Value value = IsComplex(x->type()) ? b.Unary(kReal, x.value) : x.value;
  value = b.Binary(kMinimum, b.Binary(kMaximum, value, -4), 6);
  return {b.Convert(value, x->type()), 6, x.error, x.has_nan};
}

Known RandomScope::Computed(Known x, double roundings) {
  if (!IsInexactType(x->type())) return {x.value, INFINITY};
  const double epsilon = Epsilon(x->type());
  if (!x.exact() || x.bound * epsilon > 2)
    x.error += roundings * epsilon * std::max(x.bound, 1.0);
  return x;
}

void RandomScope::Keep(const Known& x) {
  if (x.error <= kLargestError && Fits(x->dims())) {
    pool.push_back(x);
  }
}

void AddRandomStep(RandomScope& scope) {
  Dice& dice = scope.dice;
  if (scope.depth < kMaxDepth && dice.OneIn(10))
    return AnyControlStep(dice)(scope);
  (dice.OneIn(2) ? AnyArithmeticStep(dice) : AnyMovementStep(dice))(scope);
}

}  // namespace thunkrt::testing
