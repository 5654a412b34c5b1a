#ifndef THUNKRT_COMPILER_LOWERING_MERGE_DRAFTS_H_
#define THUNKRT_COMPILER_LOWERING_MERGE_DRAFTS_H_

#include <optional>

#include "compiler/lowering/draft.h"

namespace thunkrt {

// One draft that does the work of `first` and then of `second`, if there is
// one. Their indices are paired so that `first_link` and `second_link`, an
// operand of each, are the same elements. What `second` reads of `first`'s
// outputs is passed on as a term. The result's dimensions are `first`'s, split
// where needed, except that those of a row come last.
std::optional<Draft> MergeDrafts(Draft first, const SymbolicOperand& first_link,
                                 Draft second,
                                 const SymbolicOperand& second_link);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_LOWERING_MERGE_DRAFTS_H_
