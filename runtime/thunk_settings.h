#ifndef THUNKRT_RUNTIME_THUNK_SETTINGS_H_
#define THUNKRT_RUNTIME_THUNK_SETTINGS_H_

#include <cstdint>

#include "machine/target.h"
#include "program/signature.h"

namespace thunkrt {

class PlanMemo;

// Whose kernels run a thunk that both have. A choice overrides what is thought
// faster, but never what is right.
enum class Backend : uint8_t { kAuto, kOneDnn, kHighway };

// When a product that can skip the zeros of its left operand does.
enum class SkipZeros : uint8_t { kAuto, kAlways, kNever };

// What the thunks of one executable share. Planning reads nothing else of the
// machine or the environment.
struct ThunkSettings {
  const Target* target = &Target::Host();
  Rounding rounding = Rounding::kMayFuse;
  Backend backend = Backend::kAuto;
  SkipZeros skip_zeros = SkipZeros::kAuto;
  // Whether the thunk will be made again for other sizes. Its plan must then be
  // quick to make, and want its weights in one format at every size.
  bool sizes_vary = false;
  // If not null, what was compiled for it at those sizes.
  PlanMemo* memo = nullptr;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_THUNK_SETTINGS_H_
