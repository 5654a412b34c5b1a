#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"

namespace thunkrt {

std::optional<Values> AbsorbTranspose(const Site& site) {
  const auto* transpose = site.node.As<op::Transpose>();
  if (transpose == nullptr) return std::nullopt;
  const Value product = site.operands[0];
  if (!product->Is<op::Matmul>() || product->operands.size() != 2 ||
      transpose->permutation != MatrixTransposition(product->rank()) ||
      !site.copy.uses().HasOneUser(site.node.operands[0]) ||
      SkipViews(product->operands[1])
          ->Is<op::Constant>()) {  // Weights stay on the right.
    return std::nullopt;
  }
  Builder& builder = site.copy.builder();
  auto transposed = [&](Value x) {
    return builder.Transpose(x, MatrixTransposition(x->rank()));
  };
  return Values{builder.Add(
      product->operation,
      {transposed(product->operands[1]), transposed(product->operands[0])})};
}

}  // namespace thunkrt
