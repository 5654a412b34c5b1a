// Builder's two general products, each spelt as one op::Matmul.

#include "base/shape.h"
#include "base/status.h"
#include "compiler/ir/builder.h"

namespace thunkrt {
namespace {

// The dimensions of `x` that are neither batch nor contracting.
absl::StatusOr<Dims> FreeDimensions(Value x, const Dims& batch,
                                    const Dims& contracting) {
  const Dims taken = JoinDims({batch, contracting});
  Dims free = OtherDimensions(x->rank(), taken);
  if (free.size() + taken.size() == x->rank()) return free;
  return InvalidArgument(
      "dot: batch dimensions ", DimsToString(batch),
      " and contracting dimensions ", DimsToString(contracting),
      " are not distinct dimensions of ", x->shape().ToString());
}

}  // namespace

Value Builder::Matmul(Value lhs, Value rhs, ElementType type) {
  if (lhs->rank() == 0 || rhs->rank() == 0) {
    return Fail(InvalidArgument("matmul: cannot multiply ",
                                lhs->shape().ToString(), " by ",
                                rhs->shape().ToString()));
  }
  const Value product =
      Add(op::Matmul{type},
          {lhs->rank() == 1 ? Reshape(lhs, {1, lhs->dims()[0]}) : lhs,
           rhs->rank() == 1 ? Reshape(rhs, {rhs->dims()[0], 1}) : rhs});
  if (!status_.ok()) return product;
  Sizes dims = product->dims();
  if (lhs->rank() == 1) dims.erase(dims.end() - 2);
  if (rhs->rank() == 1) dims.pop_back();
  return Reshape(product, std::move(dims));
}

Value Builder::Dot(Value lhs, Value rhs, const DotDimensions& dimensions,
                   ElementType type) {
  const auto& [lhs_batch, rhs_batch, lhs_contracting, rhs_contracting] =
      dimensions;
  const absl::StatusOr<Dims> lhs_free =
      FreeDimensions(lhs, lhs_batch, lhs_contracting);
  if (!lhs_free.ok()) return Fail(lhs_free.status());
  const absl::StatusOr<Dims> rhs_free =
      FreeDimensions(rhs, rhs_batch, rhs_contracting);
  if (!rhs_free.ok()) return Fail(rhs_free.status());

  const Sizes batch = Pick(lhs->dims(), lhs_batch);
  const Sizes depth = Pick(lhs->dims(), lhs_contracting);
  const Claim fit = AllEqual(batch, Pick(rhs->dims(), rhs_batch)) &
                    AllEqual(depth, Pick(rhs->dims(), rhs_contracting));
  status_.Update(Require(fit, "dot: the batch or contracting sizes of ",
                         lhs->shape(), " and ", rhs->shape(), " differ"));
  const Sizes rows = Pick(lhs->dims(), *lhs_free);
  const Sizes columns = Pick(rhs->dims(), *rhs_free);
  const Value left =
      Reshape(Transpose(lhs, JoinDims({lhs_batch, *lhs_free, lhs_contracting})),
              JoinSizes({batch, {Product(rows), Product(depth)}}));
  const Value right =
      Reshape(Transpose(rhs, JoinDims({rhs_batch, rhs_contracting, *rhs_free})),
              JoinSizes({batch, {Product(depth), Product(columns)}}));
  return Reshape(Add(op::Matmul{type}, {left, right}),
                 JoinSizes({batch, rows, columns}));
}

}  // namespace thunkrt
