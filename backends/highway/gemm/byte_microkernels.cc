#include "backends/highway/gemm/byte_microkernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/gemm/byte_microkernels.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backends/highway/gemm/byte_formats-inl.h"
#include "backends/highway/gemm/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

bool TargetHasVnni() {
#if HWY_ARCH_X86 && HWY_TARGET < HWY_AVX2
  return __builtin_cpu_supports("avx512vnni");
#elif HWY_TARGET == HWY_AVX2
  return __builtin_cpu_supports("avxvnni");
#else
  return false;
#endif
}

Microkernels SelectBytesForTarget(Method method, ElementType type) {
  using enum ElementType;
  switch (method) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    case Method::kVnniQuads:
      return OuterProductKernels<VnniQuads, 6, true>(kU8, kS32);
    case Method::kSignedVnniQuads:
      return OuterProductKernels<SignedVnniQuads, kIsAvx512 ? 6 : 5, true>(
          kS8, kS32);
#endif
    case Method::kQuads:
      return OuterProductKernels<Quads, 6, !kIsAvx512>(kU8, kS32);
    case Method::kWidenedQuads:
      return OuterProductKernels<WidenedQuads, 4>(kU8, kS32);
    default:
      return type == kU8 ? OuterProductKernels<Pairs<uint8_t>, 6>(kS16, kS32)
                         : OuterProductKernels<Pairs<int8_t>, 6, !kIsAvx512>(
                               kS16, kS32);
  }
}

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(TargetHasVnni);
HWY_EXPORT(SelectBytesForTarget);

bool HasVnni() { return HWY_DYNAMIC_DISPATCH(TargetHasVnni)(); }

Microkernels SelectByteMicrokernels(Method method, ElementType rhs_type) {
  return HWY_DYNAMIC_DISPATCH(SelectBytesForTarget)(method, rhs_type);
}

}  // namespace thunkrt::gemm
#endif
