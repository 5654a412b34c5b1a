#ifndef THUNKRT_PROGRAM_SIZE_SOURCES_H_
#define THUNKRT_PROGRAM_SIZE_SOURCES_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "program/signature.h"
#include "program/sizes/size_space.h"

namespace thunkrt {

// The dimension of a parameter that gives a variable its value. It is `scale`
// times the variable, plus terms in variables that come earlier, as in 2*b + 1.
struct SizeSource {
  int32_t variable = 0;
  int32_t parameter = 0;
  int dimension = 0;
  int64_t scale = 1;

  // The variable's value if the dimension is `given`, rounded down. `values`
  // has those of the earlier sources, and 0 for this one.
  int64_t Solve(absl::Span<const SymbolicPort> parameters, int64_t given,
                const std::vector<int64_t>& values) const;
};

// The sources of the variables that have one, in the order of solving. The
// first dimension that is a variable by itself is preferred.
std::vector<SizeSource> SourcesOf(absl::Span<const SymbolicPort> parameters,
                                  absl::Span<const SizeVariable> variables);

// Names a variable that is neither an element nor has a source.
absl::Status CheckSolvable(absl::Span<const SymbolicPort> parameters,
                           absl::Span<const SizeVariable> variables);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_SIZE_SOURCES_H_
