#include "backends/choice.h"

#include <algorithm>

#include "backends/highway/product/depthwise_plan.h"
#include "backends/highway/product/plans.h"
#include "backends/highway/quantized/plan.h"
#include "backends/onednn/plans.h"
#include "base/status.h"
#include "machine/executable_memory.h"

namespace thunkrt {
namespace {

// Below these, oneDNN's fixed cost of 1 to 2 us shows, or memory sets the pace
// and wider vectors gain nothing.
constexpr double kMinMultiplyAdds = 1 << 22;
constexpr int64_t kMinRows = 16;
// Our depthwise convolution of bf16 widens a copy first, and so takes as long
// as a product of this many times its size.
constexpr double kWideningSlowdown = 8;
constexpr int64_t kMinElements = 1 << 16;
// It transposes with vectors only in whole squares of this side.
constexpr int64_t kTransposedBlock = 8;

bool OneDnnIsFasterForGroups(const ProductSpec& product,
                             const PrepareParams& params) {
  const Target& target = product.target();
  const bool depthwise = IsPlainDepthwise(product, params);
  if (product.SumType() == ElementType::kS32)
    return target.has_amx || !depthwise;
  const int64_t outputs = product.shape.dims.back() / product.groups();
  if (target.instruction_set == InstructionSet::kBaseline) return true;
  // On AVX2 it wins only where a group fills half a vector, or one.
  if (target.instruction_set != InstructionSet::kAvx512)
    return !depthwise && (outputs == 4 || outputs == 8);
  if (depthwise) return !HasSlidingKernel(product);
  // It is slow on groups of two, and ours are as fast once they fill two
  // panels.
  return outputs != 2 && outputs < 4 * target.f32_lanes;
}

bool OneDnnIsFaster(const ProductSpec& product, const PrepareParams& params) {
  const int64_t elements = product.shape.num_elements();
  const int64_t columns = product.shape.dims.back();
  const Target& target = product.target();
  const bool bfloats = target.has_bf16 && product.type(0) == ElementType::kBF16;
  const double slowdown =
      bfloats && product.groups() == columns ? kWideningSlowdown : 1;
  if (slowdown * elements * product.depth() < kMinMultiplyAdds ||
      elements / columns < kMinRows) {
    return false;
  }
  if (product.groups() > 1) return OneDnnIsFasterForGroups(product, params);
  const bool is_baseline = target.instruction_set == InstructionSet::kBaseline;
  // Ours keep the multipliers as busy, but interleave narrow weights more
  // slowly, and have no VNNI for s8 by s8 unless they can sum those in advance.
  const bool packs = !params.IsConstant(product.operand(1));
  if (product.SumType() == ElementType::kS32) {
    return target.has_amx || (product.convolution && is_baseline) ||
           (target.has_vnni && packs &&
            (product.type(0) != ElementType::kU8 ||
             target.instruction_set == InstructionSet::kAvx512));
  }
  return is_baseline || (bfloats && (target.has_amx || packs));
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
  if (product.block_size != 0) return PlanQuantized(product, params);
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
