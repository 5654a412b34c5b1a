// The simplifier's rules for operations that only move elements.

#include <algorithm>
#include <cstring>
#include <utility>

#include "compiler/passes/patterns.h"
#include "compiler/passes/simplifier.h"

namespace thunkrt {
namespace {

// The place of `dimension` once the dimensions of size 1 are gone.
int64_t SqueezedPlace(SizesView dims, int64_t dimension) {
  return dimension -
         std::count(dims.begin(), dims.begin() + dimension, Size(1));
}

bool HasUnitDimension(SizesView dims) {
  return std::ranges::count(dims, Size(1)) > 0;
}

bool IsUniform(const Tensor& tensor) {
  const int64_t width = ByteWidth(tensor.shape().type);
  return std::memcmp(tensor.data(), tensor.data() + width,
                     tensor.shape().num_bytes() - width) == 0;
}

Sizes SliceDims(const op::Slice& op) {
  Sizes dims;
  for (size_t d = 0; d < op.starts.size(); ++d)
    dims.push_back(CeilDiv(op.limits[d] - op.starts[d], op.strides[d]));
  return dims;
}

}  // namespace

Value Simplifier::Simplify(const op::Constant& op, const Values&) {
  const Shape& shape = op.value.shape();
  if (shape.num_elements() <= 1 || !IsUniform(op.value)) return nullptr;
  return Full(op.value.Get(0), shape.dims);
}

Value Simplifier::Simplify(const op::SizeValues& op, const Values&) {
  if (op.values.size() <= 1 ||
      std::ranges::count(op.values, op.values[0]) != op.values.size())
    return nullptr;
  return Add(op::Broadcast{op.shape.dims, {}},
             {Add(op::SizeValues{{op.shape.type}, {op.values[0]}}, {})});
}

Value Simplifier::Simplify(const op::Iota& op, const Values&) {
  const Sizes& dims = op.shape.dims;
  if (dims[op.dimension] == 1)
    return Full(Scalar::FromInt(op.shape.type, 0), dims);
  if (dims.size() == 1) return nullptr;
  const Value line =
      Add(op::Iota{{op.shape.type, {dims[op.dimension]}}, 0}, {});
  return Add(op::Broadcast{dims, {op.dimension}}, {line});
}

Value Simplifier::Simplify(const op::Broadcast& op, const Values& operands) {
  const Value x = operands[0];
  if (Product(op.dims) == 0 || !IsPlainBroadcast(op, x)) return nullptr;
  if (HasUnitDimension(op.dims) || HasUnitDimension(x->dims())) {
    op::Broadcast squeezed{Squeezed(op.dims)};
    for (int d = 0; d < x->rank(); ++d) {
      if (x->dims()[d] != 1)
        squeezed.dimensions.push_back(SqueezedPlace(op.dims, op.dimensions[d]));
    }
    return Reshape(Add(squeezed, {Squeeze(x)}), op.dims);
  }
  if (op.dims.size() == x->rank())
    return Add(op::Transpose{InversePermutation(op.dimensions)}, {x});
  if (const auto* inner = x->As<op::Broadcast>()) {
    return Add(op::Broadcast{op.dims, Pick(op.dimensions, inner->dimensions)},
               x->operands);
  }
  return nullptr;
}

Value Simplifier::Simplify(const op::Reshape& op, const Values& operands) {
  const Value x = operands[0];
  if (op.dims == x->dims()) return x;
  if (x->Is<op::Reshape>()) return Reshape(x->operands[0], op.dims);
  if (const auto* constant = x->As<op::Constant>();
      constant != nullptr && AreFixed(op.dims))
    return Constant(constant->value.Reshaped(Fixed(op.dims)));
  if (x->Is<op::Broadcast>() && x->operands[0]->rank() == 0 &&
      Squeezed(op.dims) != x->dims()) {
    return Add(op::Broadcast{op.dims, {}}, x->operands);
  }
  return nullptr;
}

Value Simplifier::Simplify(const op::Transpose& op, const Values& operands) {
  const Value x = operands[0];
  if (op.permutation == Sequence(x->rank())) return x;
  const Sizes dims = Pick(x->dims(), op.permutation);
  if (HasUnitDimension(dims)) {
    op::Transpose squeezed;
    for (int64_t d : op.permutation) {
      if (x->dims()[d] != 1)
        squeezed.permutation.push_back(SqueezedPlace(x->dims(), d));
    }
    return Reshape(Add(squeezed, {Squeeze(x)}), dims);
  }
  if (const auto* inner = x->As<op::Transpose>()) {
    return Add(op::Transpose{Pick(inner->permutation, op.permutation)},
               x->operands);
  }
  if (const auto* inner = x->As<op::Broadcast>()) {
    const Dims dimensions =
        Pick(InversePermutation(op.permutation), inner->dimensions);
    if (std::ranges::is_sorted(dimensions))
      return Add(op::Broadcast{dims, dimensions}, x->operands);
  }
  return nullptr;
}

Value Simplifier::Simplify(const op::Slice& op, const Values& operands) {
  const Value x = operands[0];
  const Sizes dims = SliceDims(op);
  if (dims == x->dims()) return x;
  if (Product(dims) == 0) return nullptr;
  if (x->Is<op::Slice>()) return SliceOfSlice(op, x);
  if (const auto* inner = x->As<op::Broadcast>();
      inner != nullptr && !HasUnitDimension(x->operands[0]->dims()) &&
      IsPlainBroadcast(*inner, x->operands[0])) {
    const Dims& kept = inner->dimensions;
    const Value part =
        Add(op::Slice{Pick(op.starts, kept), Pick(op.limits, kept),
                      Pick(op.strides, kept)},
            x->operands);
    return Add(op::Broadcast{dims, kept}, {part});
  }
  if (x->Is<op::Reshape>() && Squeezed(x->dims()) == x->operands[0]->dims()) {
    op::Slice squeezed;
    for (int d = 0; d < x->rank(); ++d) {
      if (x->dims()[d] == 1 && dims[d] != 1) return nullptr;
      if (x->dims()[d] == 1) continue;
      squeezed.starts.push_back(op.starts[d]);
      squeezed.limits.push_back(op.limits[d]);
      squeezed.strides.push_back(op.strides[d]);
    }
    return Reshape(Add(squeezed, x->operands), dims);
  }
  return x->Is<op::Concatenate>() ? SliceOfConcatenation(op, x) : nullptr;
}

Value Simplifier::SliceOfSlice(const op::Slice& op, Value sliced) {
  const op::Slice& inner = *sliced->As<op::Slice>();
  const Sizes dims = SliceDims(op);
  op::Slice both = op;
  for (int d = 0; d < sliced->rank(); ++d) {
    both.starts[d] = inner.starts[d] + op.starts[d] * inner.strides[d];
    both.strides[d] = dims[d] == 1 ? 1 : op.strides[d] * inner.strides[d];
    // The bounds of an empty one with gaps could lie outside the array.
    if (both.strides[d] != 1 && !Always(dims[d] > 0)) return nullptr;
    both.limits[d] = both.starts[d] + (dims[d] - 1) * both.strides[d] + 1;
  }
  return Add(both, sliced->operands);
}

Value Simplifier::SliceOfConcatenation(const op::Slice& op, Value whole) {
  // Searching a wide concatenation for each of its slices would be quadratic.
  constexpr size_t kMaxPieces = 256;
  if (whole->operands.size() > kMaxPieces) return nullptr;
  const int64_t d = whole->As<op::Concatenate>()->dimension;
  op::Slice within = op;
  for (Value piece : whole->operands) {
    if (!Always(within.starts[d] >= 0)) break;
    if (Always(within.limits[d] <= piece->dims()[d]))
      return Add(within, {piece});
    within.starts[d] -= piece->dims()[d];
    within.limits[d] -= piece->dims()[d];
  }
  return nullptr;
}

Value Simplifier::Simplify(const op::DynamicSlice& op, const Values& operands) {
  const Value x = operands[0];
  // A scan over arange(n) need not make the array.
  if (x->Is<op::Iota>() && op.sizes == Dims{1}) {
    const std::optional<Range> range = RangeOf(operands[1]);
    if (range && range->low >= 0 && Always(range->high < x->dims()[0])) {
      return Reshape(
          Add(op::Elementwise{ScalarOp::kConvert, x->type()}, {operands[1]}),
          {1});
    }
  }
  op::Slice fixed{.strides = Dims(x->rank(), 1)};
  for (int d = 0; d < x->rank(); ++d) {
    const Size limit = x->dims()[d] - op.sizes[d];
    const std::optional<Size> start =
        limit == 0 ? 0 : SizeSplatOf(operands[1 + d]);
    if (!start) return nullptr;
    fixed.starts.push_back(Clamp(*start, 0, limit));
    fixed.limits.push_back(fixed.starts[d] + op.sizes[d]);
  }
  return Add(fixed, {x});
}

Value Simplifier::Simplify(const op::DynamicUpdateSlice&,
                           const Values& operands) {
  return operands[0]->dims() == operands[1]->dims() ? operands[1] : nullptr;
}

Value Simplifier::Simplify(const op::Concatenate& op, const Values& operands) {
  Values pieces = operands;
  std::erase_if(pieces,
                [&](Value piece) { return piece->dims()[op.dimension] == 0; });
  if (pieces.size() == 1) return pieces[0];
  if (pieces.empty()) return operands[0];
  if (pieces.size() < operands.size()) return Add(op, pieces);

  // Dimensions of size 1, other than the one that grows, go outside.
  Sizes dims = pieces[0]->dims();
  dims[op.dimension] = 0;
  for (Value piece : pieces) dims[op.dimension] += piece->dims()[op.dimension];
  if (!HasUnitDimension(dims) || Product(dims) == 0 || dims[op.dimension] == 1)
    return nullptr;
  const int64_t dimension = SqueezedPlace(dims, op.dimension);
  for (Value& piece : pieces) {
    Sizes squeezed = Squeezed(dims);
    squeezed[dimension] = piece->dims()[op.dimension];
    piece = Reshape(piece, squeezed);
  }
  return Reshape(Add(op::Concatenate{dimension}, pieces), dims);
}

Value Simplifier::Simplify(const op::Pad& op, const Values& operands) {
  const Value x = operands[0];
  op::Slice cut{.strides = Dims(x->rank(), 1)};
  for (int d = 0; d < x->rank(); ++d) {
    if (!Always((op.low[d] <= 0) & (op.high[d] <= 0)) ||
        (op.interior[d] > 0 && !Always(x->dims()[d] <= 1)))
      return nullptr;
    cut.starts.push_back(-op.low[d]);
    cut.limits.push_back(x->dims()[d] + op.high[d]);
  }
  return Add(cut, {x});
}

Value Simplifier::Simplify(const op::Gather& op, const Values& operands) {
  // A table that is kept small is widened after the lookup, not before.
  const Value table = operands[0];
  if (!table->Is<op::Elementwise>() || !statics_.contains(table))
    return nullptr;
  Values parts;
  for (Value part : table->operands)
    parts.push_back(Add(op, {part, operands[1]}));
  return Add(table->operation, parts);
}

}  // namespace thunkrt
