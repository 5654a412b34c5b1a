#ifndef THUNKRT_THUNKS_PRODUCT_PRODUCT_THUNK_H_
#define THUNKRT_THUNKS_PRODUCT_PRODUCT_THUNK_H_

#include <memory>
#include <utility>

#include "backends/product.h"
#include "program/fused.h"
#include "program/operand_checks.h"
#include "runtime/thunk.h"

namespace thunkrt {

template <typename Op>
ProductSpec ProductOf(const ThunkSetup& info,
                      const spec::WithEpilogue<Op>& spec, int64_t block_size) {
  return {&info, *spec.ProductShape(ShapesOf(info.inputs)), spec.epilogue,
          block_size};
}

// What matmul and convolution have in common.
class ProductThunk : public Thunk {
 public:
  absl::Status Prepare(const PrepareParams& params) final;
  absl::StatusOr<std::unique_ptr<ThunkState>> CreateState() const final;
  absl::Status Execute(const ExecuteParams& params) const final;

 protected:
  ProductThunk(ThunkSetup info, ProductSpec product);

  const ProductSpec& product() const { return product_; }
  // Given how many terms each element sums, and how many columns share a row.
  ThunkCost EstimateCost(double depth, int64_t columns) const;

  // Not called for an empty product.
  virtual PlanOrError Plan(const PrepareParams& params) const = 0;

 private:
  ProductSpec product_;
  std::unique_ptr<ProductPlan> plan_;
};

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_PRODUCT_PRODUCT_THUNK_H_
