#include "compiler/hlo/syntax.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "base/status.h"

namespace thunkrt::hlo {

bool HasUndeclaredSize(const Shape& shape) {
  return std::ranges::count(shape.dims, kUndeclaredSize) > 0;
}

Shape WithOnesForUndeclared(Shape shape) {
  std::ranges::replace(shape.dims, kUndeclaredSize, 1);
  return shape;
}

Claim Fits(const SymbolicShape& actual, const Shape& declared) {
  Claim fits = actual.type == declared.type && actual.rank() == declared.rank();
  for (int d = 0; d < declared.rank() && !Never(fits); ++d) {
    if (declared.dims[d] != kUndeclaredSize)
      fits = fits & Equal(actual.dims[d], declared.dims[d]);
  }
  return fits;
}

std::string DeclaredToString(const Shape& shape) {
  return absl::StrReplaceAll(shape.ToString(),
                             {{absl::StrCat(kUndeclaredSize), "?"}});
}

absl::Status CountAgainstLimits(const Instruction& instruction,
                                Computation& computation,
                                int64_t num_instructions,
                                const Limits& limits) {
  computation.inlined_size +=
      std::max<int64_t>(1, std::ssize(instruction.type.arrays));
  for (const Attribute& attribute : instruction.attributes) {
    for (const Computation* callee : attribute.computations) {
      computation.inlined_size +=
          std::min(callee->inlined_size, kMaxBytes - computation.inlined_size);
      computation.nesting = std::max(computation.nesting, callee->nesting + 1);
    }
  }
  RETURN_IF_ERROR(
      Annotate(CheckLimit("max_instructions",
                          std::max(computation.inlined_size, num_instructions),
                          limits.max_instructions),
               "the number of instructions"));
  return Annotate(
      CheckLimit("max_nesting", computation.nesting, limits.max_nesting),
      "the nesting of computations");
}

}  // namespace thunkrt::hlo
