#include "runtime/create_thunk.h"

#include <variant>

#include "base/status.h"

namespace thunkrt {

absl::StatusOr<ThunkPtr> CreateThunkOf(const ThunkDef& def,
                                       const ThunkSettings& settings) {
  absl::StatusOr<ThunkPtr> thunk = std::visit(
      [&](const auto& kind) {
        return CreateThunk(
            {Fixed(def.info), def.kind(), def.has_side_effect(), settings},
            kind);
      },
      def.spec);
  if (thunk.ok()) return thunk;
  return Annotate(thunk.status(), DescribeThunk(def.kind(), def.info));
}

absl::StatusOr<ThunkSequence> CreateThunks(const SequenceDef& sequence,
                                           const ThunkSettings& settings) {
  ThunkSequence thunks;
  thunks.reserve(sequence.size());
  for (const ThunkDef& def : sequence) {
    ASSIGN_OR_RETURN(thunks.emplace_back(), CreateThunkOf(def, settings));
  }
  return thunks;
}

}  // namespace thunkrt
