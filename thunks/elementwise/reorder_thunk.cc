// A change of layout or type: on oneDNN, or else as a copy or a fusion.

#include <utility>

#include "base/status.h"
#include "thunks/checks.h"
#include "thunks/create_thunk.h"
#include "thunks/elementwise/onednn_elementwise.h"

namespace thunkrt {

absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const spec::Reorder&) {
  RETURN_IF_ERROR(ExpectCounts(info, 1, 1));
  const Shape from = info.inputs[0].shape;
  const ElementType to = info.outputs[0].shape.type;
  RETURN_IF_ERROR(ExpectOutputShapes(info, {Shape{to, from.dims}}));
  RETURN_IF_ERROR(ExpectNoOverlap(info));

  spec::Fusion fusion{.dims = from.dims};
  Expression& convert = fusion.expression;
  convert.results = {
      convert.AddOp(ScalarOp::kConvert, to, {convert.AddInput(0, from.type)})};
  // Converting also clears the spare bits of a type narrower than its byte.
  const bool keeps_bits = from.type == to && BitWidth(to) >= 8;
  ASSIGN_OR_RETURN(ThunkPtr own,
                   keeps_bits ? CreateThunk(std::move(info), spec::Copy())
                              : CreateThunk(std::move(info), fusion));
  return PreferOneDnn("reorder", ScalarOp::kConvert, std::move(own));
}

}  // namespace thunkrt
