#include <utility>

#include "backends/onednn/elementwise.h"
#include "base/status.h"
#include "runtime/create_thunk.h"
#include "thunks/elementwise/copy_thunk.h"
#include "thunks/elementwise/fusion_thunk.h"

namespace thunkrt {

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const spec::Eltwise& spec) {
  const spec::Fusion fusion = spec.AsFusion(info);
  ASSIGN_OR_RETURN(ThunkPtr own, FusionThunk::Create(std::move(info), fusion));
  return PreferOneDnn(spec.op, std::move(own));
}

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const spec::Reorder&) {
  const ElementType to = info.outputs[0].shape.type;
  // Converting also clears the spare bits of a type narrower than its byte.
  const bool keeps_bits = info.inputs[0].shape.type == to && BitWidth(to) >= 8;
  const spec::Fusion convert = spec::Eltwise{ScalarOp::kConvert}.AsFusion(info);
  ASSIGN_OR_RETURN(
      ThunkPtr own,
      (keeps_bits ? CopyThunk::Create(std::move(info))
                  : FusionThunk::Create(std::move(info), convert)));
  return PreferOneDnn(ScalarOp::kConvert, std::move(own));
}

}  // namespace thunkrt
