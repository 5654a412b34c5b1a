// Preloaded into a process, this leaves Highway only its portable target.

#include <hwy/targets.h>

namespace {

[[gnu::constructor]] void DisableVectorTargets() {
  hwy::DisableTargets(~(HWY_EMU128 | HWY_SCALAR));
}

}  // namespace
