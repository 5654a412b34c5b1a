#include <algorithm>

#include "compiler/passes/passes.h"

namespace thunkrt {

std::optional<Values> ExpandLoneScatter(const Site& site) {
  const auto* scatter = site.node.As<op::Scatter>();
  if (scatter == nullptr || site.operands.size() != 3 ||
      !scatter->operand_batching_dims.empty())
    return std::nullopt;
  const Value array = site.operands[0];
  const Value indices = site.operands[1];
  const Value updates = site.operands[2];
  const Dims& indexed = scatter->scatter_dims_to_operand_dims;
  const Sizes window = Pick(updates->dims(), scatter->update_window_dims);
  if (Product(window) == 0 ||
      Product(window) != updates->shape().num_elements() ||
      ByteWidth(indices->type()) < 4 || site.node.type() != array->type()) {
    return std::nullopt;
  }
  Sizes sizes(array->rank(), 1);
  const Dims spanned =
      OtherDimensions(array->rank(), scatter->inserted_window_dims);
  for (size_t i = 0; i < spanned.size(); ++i) sizes[spanned[i]] = window[i];
  for (int d = 0; d < array->rank(); ++d) {
    const Size size = array->dims()[d];
    if (!Always((size >= sizes[d]) & (size <= INT32_MAX))) return std::nullopt;
  }

  Builder& builder = site.copy.builder();
  const Value vector = builder.Reshape(indices, {std::ssize(indexed)});
  const Value zero = builder.Constant(indices->type(), 0);
  Values operands(1 + array->rank(), zero);
  operands[0] = array;
  // A dynamic update clamps its start, where a scatter skips the window.
  Value fits = builder.Constant(ElementType::kPred, 1);
  for (int64_t i = 0; i < std::ssize(indexed); ++i) {
    const int64_t d = indexed[i];
    const Value start = operands[1 + d] =
        builder.Reshape(builder.SliceInDim(vector, 0, i, i + 1), {});
    fits = builder.Binary(ScalarOp::kAnd, fits,
                          builder.Binary(ScalarOp::kGreaterEqual, start, zero));
    fits = builder.Binary(
        ScalarOp::kAnd, fits,
        builder.Binary(
            ScalarOp::kLessEqual, start,
            builder.SizeValue(start->type(), array->dims()[d] - sizes[d])));
  }
  const Value old = builder.Add(op::DynamicSlice{sizes}, operands);
  const Value combined = builder.Apply(
      scatter->combiner, {old, builder.Reshape(updates, sizes)})[0];
  operands.insert(operands.begin() + 1, builder.Select(fits, combined, old));
  return Values{builder.Add(op::DynamicUpdateSlice{}, operands)};
}

}  // namespace thunkrt
