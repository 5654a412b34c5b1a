#include "backends/highway/gemm/bf16_microkernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/gemm/bf16_microkernels.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backends/highway/gemm/byte_formats-inl.h"
#include "backends/highway/gemm/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3

// Each lane of both operands is two bf16. The instruction is spelt in assembly,
// since a Highway target that has it would compile every kernel again.
struct Bf16Pairs : Plain<float> {
  static constexpr bool kUnrolled = false;

  static HWY_INLINE void AddPairs(V a, V b, V& sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }
  static HWY_INLINE void Accumulate(const std::byte* lhs, const PanelRow& step,
                                    V& first, V& second) {
    const V pair = ByteFormat::Repeat(D(), lhs);
    AddPairs(pair, step.first, first);
    AddPairs(pair, step.second, second);
  }
};

bool TargetHasBf16Pairs() { return __builtin_cpu_supports("avx512bf16"); }

Microkernels SelectBf16ForTarget() {
  return OuterProductKernels<Bf16Pairs, 6, true>(ElementType::kBF16,
                                                 ElementType::kF32);
}

#else

bool TargetHasBf16Pairs() { return false; }
Microkernels SelectBf16ForTarget() { return {}; }

#endif

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(TargetHasBf16Pairs);
HWY_EXPORT(SelectBf16ForTarget);

bool HasBf16Pairs() { return HWY_DYNAMIC_DISPATCH(TargetHasBf16Pairs)(); }

Microkernels SelectBf16Microkernels() {
  return HWY_DYNAMIC_DISPATCH(SelectBf16ForTarget)();
}

}  // namespace thunkrt::gemm
#endif
