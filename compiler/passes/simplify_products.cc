// The simplifier's rules for reductions, matmuls and convolutions.

#include <algorithm>
#include <utility>

#include "compiler/ir/shape_inference.h"
#include "compiler/passes/patterns.h"
#include "compiler/passes/simplifier.h"

namespace thunkrt {
namespace {

bool IsWeight(Value value) {
  return SkipViews(value)->Is<op::Constant>() && !SplatOf(value);
}

bool IsHalf(ElementType type) {
  return type == ElementType::kBF16 || type == ElementType::kF16;
}

SizesView BatchOf(Value matrix) {
  return SizesView(matrix->dims()).first(matrix->rank() - 2);
}

// The dimensions of the product of two valid operands.
Sizes ProductDims(const op::Matmul& op, const Values& operands) {
  return op.InferShapes(ShapesOf(operands)).value()[0].dims;
}

}  // namespace

Value Simplifier::ReplaceUnderViews(Value view, Value replacement) {
  if (view == SkipViews(view)) return replacement;
  return Add(view->operation,
             {ReplaceUnderViews(view->operands[0], replacement)});
}

Value Simplifier::Simplify(const op::Reduce& op, const Values& operands) {
  const Value x = operands[0];
  if (operands.size() != 2 || (Squeezed(x->dims()) == x->dims() &&
                               std::ranges::is_sorted(op.dimensions)))
    return nullptr;
  op::Reduce squeezed{.combiner = op.combiner};
  int64_t place = 0;
  for (int d = 0; d < x->rank(); ++d) {
    if (x->dims()[d] == 1) continue;
    if (std::ranges::count(op.dimensions, d) > 0)
      squeezed.dimensions.push_back(place);
    ++place;
  }
  return Reshape(Add(squeezed, {Squeeze(x), operands[1]}),
                 Pick(x->dims(), OtherDimensions(x->rank(), op.dimensions)));
}

Value Simplifier::Simplify(const op::Matmul& op, const Values& operands) {
  if (op.block_size > 0) return nullptr;
  const Value lhs = operands[0];
  const Value rhs = operands[1];
  const Sizes dims = ProductDims(op, operands);
  const int rank = static_cast<int>(dims.size());
  const Size depth = lhs->dims().back();

  // One matrix on the right serves all the batches on the left at once.
  if (rank > 2 && Product(BatchOf(rhs)) == 1) {
    const Value rows = Reshape(
        lhs, {Product(SizesView(lhs->dims()).first(lhs->rank() - 1)), depth});
    return Reshape(Add(op, {rows, Reshape(rhs, {depth, dims.back()})}), dims);
  }
  if (const SizesView batch = SizesView(dims).first(rank - 2);
      std::ranges::count(batch, Size(1)) > 0) {
    Values squeezed;
    for (Value operand : operands) {
      Sizes kept;
      for (int d = 0; d < operand->rank(); ++d) {
        if (d >= operand->rank() - 2 || dims[d + rank - operand->rank()] != 1)
          kept.push_back(operand->dims()[d]);
      }
      squeezed.push_back(Reshape(operand, kept));
    }
    return Reshape(Add(op, squeezed), dims);
  }
  // Weights go on the right, where they are packed.
  if (statics_.contains(lhs) && !statics_.contains(rhs) && lhs->rank() == 2) {
    auto transpose = [&](Value x) {
      return Add(op::Transpose{MatrixTransposition(x->rank())}, {x});
    };
    return transpose(Add(op, {transpose(rhs), transpose(lhs)}));
  }
  if (const Value product = WithSmallWeights(op, lhs, rhs)) return product;
  if (const Value weights = statics_.contains(lhs) ? rhs : Folded(rhs);
      weights != rhs)
    return Add(op, {lhs, weights});

  // An outer product is elementwise work, and so fuses.
  if (depth == 1 && lhs->type() == op.type && rhs->type() == op.type &&
      op.type != ElementType::kPred) {
    Values stretched;
    for (Value operand : operands) {
      Dims dimensions = Sequence(operand->rank());
      for (int64_t& d : dimensions) d += rank - operand->rank();
      stretched.push_back(Add(op::Broadcast{dims, dimensions}, {operand}));
    }
    return Add(op::Elementwise{ScalarOp::kMultiply, op.type}, stretched);
  }
  return nullptr;
}

// Has the matmul widen 16-bit weights, and scale the columns of 8-bit ones.
Value Simplifier::WithSmallWeights(const op::Matmul& op, Value lhs, Value rhs) {
  if (rhs->type() != ElementType::kF32) return nullptr;
  const Value base = SkipViews(rhs);
  if (base->Is(ScalarOp::kConvert) && IsHalf(base->operands[0]->type())) {
    return Add(op, {lhs, ReplaceUnderViews(rhs, base->operands[0])});
  }
  if (rhs->rank() != 2 || !rhs->shape().is_fixed() ||
      lhs->type() != ElementType::kF32 || op.type != ElementType::kF32)
    return nullptr;
  const Sizes row = {1, rhs->dims()[1]};
  Value widened = rhs;
  Value scales = nullptr;
  if (rhs->Is(ScalarOp::kMultiply)) {
    const auto* broadcast = rhs->operands[1]->As<op::Broadcast>();
    if (broadcast == nullptr ||
        std::ranges::count(broadcast->dimensions, 0) > 0)
      return nullptr;
    widened = rhs->operands[0];
    scales = Add(op::Slice{{0, 0}, row, {1, 1}}, {rhs->operands[1]});
  }
  const Value convert = SkipViews(widened);
  if (!convert->Is(ScalarOp::kConvert) || !statics_.contains(rhs))
    return nullptr;
  const Value integers = convert->operands[0];
  if (!IsInteger(integers->type()) || ByteWidth(integers->type()) != 1 ||
      !IsWeight(integers))
    return nullptr;
  if (scales == nullptr) scales = Full(Scalar::FromDouble(op.type, 1), row);
  return Add(op::Matmul{op.type, rhs->dims()[0].fixed()},
             {lhs, ReplaceUnderViews(widened, integers), scales,
              Full(Scalar::FromDouble(ElementType::kS8, 0), row)});
}

Value Simplifier::Simplify(const op::Convolution& op, const Values& operands) {
  if (const Value kernel = Folded(operands[1]); kernel != operands[1])
    return Add(op, {operands[0], kernel});
  return WithoutPadding(op, operands);
}

// Moves a padding of the image with zeros into the window.
Value Simplifier::WithoutPadding(const op::Convolution& op,
                                 const Values& operands) {
  // The pad may be in another order of dimensions, with reshapes that add or
  // remove those of size 1 on either side of the transpose.
  const Value image = operands[0];
  Value padded = SkipReshapes(image);
  if (Squeezed(padded->dims()) != Squeezed(image->dims())) return nullptr;
  Dims order = Sequence(Squeezed(image->dims()).size());
  if (const auto* transpose = padded->As<op::Transpose>();
      transpose != nullptr && padded->rank() == order.size()) {
    order = transpose->permutation;
    const Value source = padded->operands[0];
    padded = SkipReshapes(source);
    if (Squeezed(padded->dims()) != source->dims()) return nullptr;
  }
  const auto* pad = padded->As<op::Pad>();
  if (pad == nullptr || !IsSplatOf(padded->operands[1], 0) ||
      !AreFixed(pad->low) || !AreFixed(pad->high))
    return nullptr;
  Dims pad_dimensions;
  for (int d = 0; d < padded->rank(); ++d) {
    if (padded->dims()[d] != 1) pad_dimensions.push_back(d);
    if (pad->interior[d] != 0 || pad->low[d].fixed() < 0 ||
        pad->high[d].fixed() < 0)
      return nullptr;
  }
  const Value unpadded = padded->operands[0];
  if (unpadded->shape().num_elements() == 0) return nullptr;

  op::Convolution folded = op;
  Sizes dims = image->dims();
  size_t next = 0;
  for (int d = 0; d < image->rank(); ++d) {
    if (dims[d] == 1) continue;
    const int64_t source = pad_dimensions[order[next++]];
    if (unpadded->dims()[source] == dims[d]) continue;
    if (d == 0 || d == image->rank() - 1 || op.window[d - 1].base_dilation != 1)
      return nullptr;
    folded.window[d - 1].padding_low += pad->low[source].fixed();
    folded.window[d - 1].padding_high += pad->high[source].fixed();
    dims[d] = unpadded->dims()[source];
  }
  const Value inner =
      Add(op::Transpose{order},
          {Reshape(unpadded, Pick(unpadded->dims(), pad_dimensions))});
  return Add(folded, {Reshape(inner, dims), operands[1]});
}

}  // namespace thunkrt
