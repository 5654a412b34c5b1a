#include "machine/target.h"

#include "hwy/targets.h"

namespace thunkrt {
namespace {

Target Detect() {
  using enum InstructionSet;
  const int64_t supported = hwy::SupportedTargets();
  // Asking makes Highway dispatch to the targets that are disabled too.
  hwy::GetChosenTarget().Update(supported);
  if (supported & HWY_ALL_NEON) return Target::Profile(kNeon);
  if (!(supported & HWY_AVX2)) return Target::Profile(kBaseline);
  Target host = Target::Profile(supported & HWY_AVX3 ? kAvx512 : kAvx2);
#if defined(__x86_64__)
  host.has_vnni =
      __builtin_cpu_supports("avx512vnni") || __builtin_cpu_supports("avxvnni");
  host.has_bf16 = __builtin_cpu_supports("avx512bf16");
  host.has_amx = __builtin_cpu_supports("amx-tile");
#endif
  return host;
}

}  // namespace

Target Target::Profile(InstructionSet instruction_set) {
  Target target{.instruction_set = instruction_set};
  const auto set_lanes = [&](int64_t lanes) {
    const double slowdown = 1.0 * target.f32_lanes / lanes;
    target.f32_lanes = lanes;
    target.costs.multiply_add *= slowdown;
    target.costs.flop_byte *= slowdown;
    target.costs.fused_term *= slowdown;
  };
  switch (instruction_set) {
    case InstructionSet::kBaseline:
      set_lanes(4);
      break;
    case InstructionSet::kAvx2:
      break;
    case InstructionSet::kAvx512:  // The least of Skylake-SP and Zen 4.
      set_lanes(16);
      target.l2_bytes = 1 << 20;
      break;
    case InstructionSet::kNeon:  // As a Neoverse N1.
      set_lanes(4);
      target.l1_bytes = 64 << 10;
      target.l2_bytes = 1 << 20;
      break;
  }
  return target;
}

const Target& Target::Host() {
  static const Target kHost = Detect();
  return kHost;
}

}  // namespace thunkrt
