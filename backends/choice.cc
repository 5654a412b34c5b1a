#include "backends/choice.h"

#include <algorithm>

#include "backends/highway/product/depthwise_plan.h"
#include "backends/highway/product/plans.h"
#include "backends/onednn/plans.h"
#include "base/status.h"
#include "machine/executable_memory.h"

namespace thunkrt {
namespace {

// Below these, oneDNN's fixed cost of 1 to 2 us shows, or memory sets the pace
// and wider vectors gain nothing.
constexpr double kMinMultiplyAdds = 1 << 22;
constexpr int64_t kMinRows = 16;
constexpr int64_t kMinElements = 1 << 16;
// It transposes with vectors only in whole squares of this side.
constexpr int64_t kTransposedBlock = 8;

bool OneDnnIsFaster(const ProductSpec& product, const PrepareParams& params) {
  const int64_t elements = product.shape.num_elements();
  const int64_t columns = product.shape.dims.back();
  if (1.0 * elements * product.depth() < kMinMultiplyAdds ||
      elements / columns < kMinRows) {
    return false;
  }
  const Target& target = product.target();
  const bool grouped =
      product.groups() > 1 && !IsPlainDepthwise(product, params);
  if (product.SumType() == ElementType::kS32) {
    return target.has_vnni || grouped ||
           (product.convolution && product.groups() == 1 &&
            target.instruction_set == InstructionSet::kBaseline);
  }
  // On AVX2 it wins only where each group fills half a vector, or one.
  const int64_t outputs = columns / product.groups();
  return target.instruction_set != InstructionSet::kAvx2 ||
         (grouped && (outputs == 4 || outputs == 8));
}

bool OneDnnIsFaster(const ThunkSetup& thunk) {
  const Shape& shape = thunk.outputs[0].shape;
  if (shape.num_elements() < kMinElements) return false;
  if (thunk.outputs[0].IsDense() &&
      std::ranges::all_of(thunk.inputs, &Operand::IsDense)) {
    return true;
  }
  // Its transposes of more miss the cache.
  return shape.num_elements() <= thunk.settings.target->l2_bytes / 2 &&
         std::ranges::all_of(shape.dims, [](int64_t size) {
           return size == 1 || size % kTransposedBlock == 0;
         });
}

// The rule. Null leaves the thunk to our own kernels.
PlanOrError OfferToOneDnn(const ThunkSettings& settings, bool is_faster,
                          absl::FunctionRef<PlanOrError()> plan_on_onednn) {
  // On Arm it is untested, and writes a profiler's map to /tmp.
  const bool wanted = settings.backend == Backend::kAuto
                          ? is_faster && settings.target->instruction_set !=
                                             InstructionSet::kNeon
                          : settings.backend == Backend::kOneDnn;
  if (!wanted || !MayGenerateCode()) return nullptr;
  PlanOrError plan = plan_on_onednn();
  if (plan.ok() || absl::IsResourceExhausted(plan.status())) return plan;
  return nullptr;
}

}  // namespace

PlanOrError PlanProduct(const ProductSpec& product,
                        const PrepareParams& params) {
  ASSIGN_OR_RETURN(
      auto plan,
      OfferToOneDnn(product.settings(), OneDnnIsFaster(product, params),
                    [&] { return PlanOnOneDnn(product, params); }));
  if (plan != nullptr) return plan;
  if (!product.convolution) return PlanMatmul(product, params);
  return IsPlainDepthwise(product, params) ? PlanDepthwise(product, params)
                                           : PlanConvolution(product, params);
}

PlanOrError PlanElementwise(ScalarOp op, const ThunkSetup& thunk,
                            int num_threads) {
  return OfferToOneDnn(thunk.settings, OneDnnIsFaster(thunk),
                       [&] { return PlanOnOneDnn(op, thunk, num_threads); });
}

}  // namespace thunkrt
