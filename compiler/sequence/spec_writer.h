#ifndef THUNKRT_COMPILER_SEQUENCE_SPEC_WRITER_H_
#define THUNKRT_COMPILER_SEQUENCE_SPEC_WRITER_H_

#include "absl/functional/function_ref.h"
#include "compiler/sequence/json.h"
#include "program/thunk_def.h"

namespace thunkrt::sequence {

// The fields that say what a thunk does beyond its kind: the enums, and those
// that are not at their defaults. A field for which one of the functions gives
// null is left out.
Json WriteSpec(const ThunkSpec& spec,
               absl::FunctionRef<Json(const Expression&)> write_expression,
               absl::FunctionRef<Json(const SequenceDef&)> write_thunks);

}  // namespace thunkrt::sequence

#endif  // THUNKRT_COMPILER_SEQUENCE_SPEC_WRITER_H_
