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
  const bool is_baseline = target.instruction_set == InstructionSet::kBaseline;
  const bool depthwise =
      product.groups() > 1 && IsPlainDepthwise(product, params);
  const bool grouped = product.groups() > 1 && !depthwise;
  if (product.SumType() == ElementType::kS32) {
    // Ours for VNNI take s8 on the left only if the weights are constant.
    return target.has_amx || grouped ||
           (target.has_vnni && product.type(0) != ElementType::kU8 &&
            !params.IsConstant(product.operand(1))) ||
           (product.convolution && product.groups() == 1 && is_baseline);
  }
  if (is_baseline || (target.has_amx && product.type(0) == ElementType::kBF16))
    return true;
  // Otherwise ours keep the multipliers as busy, unless groups leave most of a
  // panel empty. On AVX2 it wins only where each fills half a vector, or one.
  const int64_t outputs = columns / product.groups();
  if (target.instruction_set == InstructionSet::kAvx512)
    return grouped && outputs < 2 * target.f32_lanes;
  return grouped && (outputs == 4 || outputs == 8);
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
  // On Arm it is untested, and writes a profiler's map to /tmp. And it would
  // generate code for each new size, and pack weights for some.
  const bool wanted =
      settings.backend == Backend::kAuto
          ? is_faster && !settings.sizes_vary &&
                settings.target->instruction_set != InstructionSet::kNeon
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
