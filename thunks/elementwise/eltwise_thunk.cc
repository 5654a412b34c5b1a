// One operation on elements: on oneDNN, or else as a fusion.

#include <utility>
#include <vector>

#include "base/status.h"
#include "thunks/checks.h"
#include "thunks/create_thunk.h"
#include "thunks/elementwise/onednn_elementwise.h"

namespace thunkrt {

absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info,
                                     const spec::Eltwise& spec) {
  const ScalarOp op = spec.op;
  if (static_cast<int>(op) >= kNumScalarOps) {
    return InvalidArgument("unknown operation ", static_cast<int>(op));
  }
  if (Arity(op) == 0 || op == ScalarOp::kSelect ||
      op == ScalarOp::kReducePrecision || IsRowReduction(op)) {
    return InvalidArgument(ScalarOpName(op), " needs a fusion thunk");
  }
  RETURN_IF_ERROR(ExpectCounts(info, Arity(op), 1));
  const Shape& shape = info.outputs[0].shape;
  spec::Fusion fusion{.dims = shape.dims};
  std::vector<int32_t> arguments;
  for (const Operand& input : info.inputs) {
    arguments.push_back(fusion.expression.AddInput(
        static_cast<int32_t>(arguments.size()), input.shape.type));
  }
  fusion.expression.results = {
      fusion.expression.AddOp(op, shape.type, arguments)};
  ASSIGN_OR_RETURN(ThunkPtr own, CreateThunk(std::move(info), fusion));
  return PreferOneDnn("eltwise", op, std::move(own));
}

}  // namespace thunkrt
