#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "backends/highway/product/plans.h"
#include "base/status.h"

namespace thunkrt {
namespace {

// With so few columns most of a panel is padding, and the product is better
// computed transposed if the left operand can be packed in advance.
constexpr int64_t kFewColumns = 8;

// The product as loops, or its transpose if `lhs` is 1.
Contraction Contract(const ProductSpec& product, int lhs) {
  const int rank = product.shape.rank();
  const Dims left = ByteStrides(product.operand(0), rank);
  const Dims right = ByteStrides(product.operand(1), rank);
  Axes axes = product.ResultAxes();
  for (int d = 0; d < rank; ++d) {
    if (d != rank - 1) axes[d].strides[0] = left[d];
    if (d != rank - 2) axes[d].strides[1] = right[d];
  }
  if (lhs == 1) std::swap(axes[rank - 2], axes[rank - 1]);

  Contraction contraction;
  contraction.lhs = lhs;
  contraction.rhs = 1 - lhs;
  contraction.origin.resize(product.num_operands());
  contraction.columns = axes.back();
  axes.pop_back();
  // Batches that share their right operand are just more rows.
  for (const Axis& axis : axes) {
    const bool shared = axis.strides[contraction.rhs] == 0;
    (shared ? contraction.rows : contraction.batch).push_back(axis);
  }
  Axis depth{product.operand(0).shape.dims.back(), contraction.origin};
  depth.strides[0] = left[rank - 1];
  depth.strides[1] = right[rank - 2];
  contraction.depth = {depth};
  return contraction;
}

bool PrefersTranspose(const ProductSpec& product, const Contraction& plain,
                      const PrepareParams& params) {
  const int64_t rows = product.shape.dims[product.shape.rank() - 2];
  const int64_t columns = plain.columns.size;
  if (rows == 1) return false;
  if (columns == 1) return true;
  if (params.IsConstant(product.operand(1))) return false;
  const int output = product.num_inputs();
  const int64_t width = ByteWidth(product.type(output));
  if (plain.columns.strides[output] != width &&
      plain.rows.back().strides[output] == width) {
    return true;
  }
  return params.IsConstant(product.operand(0)) && rows > columns &&
         (columns <= kFewColumns || product.type(0) != product.SumType());
}

// Has the contraction read its left operand from a dense copy of `type`.
absl::StatusOr<Staging> StageLhs(const ProductSpec& product, ElementType type,
                                 int64_t step_depth, int num_threads,
                                 Contraction& contraction) {
  const int lhs = contraction.lhs;
  std::vector<Axis*> axes;
  for (Axes* group : {&contraction.batch, &contraction.rows}) {
    for (Axis& axis : *group) {
      if (axis.strides[lhs] != 0) axes.push_back(&axis);
    }
  }
  axes.push_back(&contraction.depth[0]);
  std::vector<Staging::Dimension> dimensions;
  dimensions.reserve(axes.size());
  for (const Axis* axis : axes) {
    dimensions.push_back({axis->size, axis->strides[lhs]});
  }
  dimensions.back().PadTo(step_depth);
  ASSIGN_OR_RETURN(Staging staging,
                   Staging::Create(product.settings(), product.type(lhs), type,
                                   dimensions, num_threads));
  for (size_t d = 0; d < axes.size(); ++d) {
    axes[d]->strides[lhs] = staging.strides()[d];
  }
  return staging;
}

}  // namespace

PlanOrError PlanMatmul(const ProductSpec& product,
                       const PrepareParams& params) {
  Contraction contraction = Contract(product, 0);
  if (IsTiny(product, contraction)) {
    return PlanTiny(product, contraction, params.num_threads());
  }
  if (PrefersTranspose(product, contraction, params)) {
    contraction = Contract(product, 1);
  }
  const KernelChoice choice = ChooseKernels(product, contraction.rhs, params);
  const gemm::Microkernels kernels =
      gemm::SelectMicrokernels(choice.method, choice.rhs_type);
  const Axis& depth = contraction.depth[0];
  const bool readable = product.type(contraction.lhs) == kernels.lhs_type &&
                        depth.size % kernels.step_depth == 0 &&
                        (depth.size <= 1 || depth.strides[contraction.lhs] ==
                                                ByteWidth(kernels.lhs_type));
  std::optional<Staging> staging;
  if (!readable) {
    ASSIGN_OR_RETURN(staging,
                     StageLhs(product, kernels.lhs_type, kernels.step_depth,
                              params.num_threads(), contraction));
  }
  return PlanBlocked(product, {contraction}, choice, std::move(staging),
                     params);
}

}  // namespace thunkrt
