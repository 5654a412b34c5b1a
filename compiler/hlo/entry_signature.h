#ifndef THUNKRT_COMPILER_HLO_ENTRY_SIGNATURE_H_
#define THUNKRT_COMPILER_HLO_ENTRY_SIGNATURE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "compiler/hlo/attributes.h"
#include "compiler/hlo/syntax.h"
#include "compiler/ir/free_sizes.h"
#include "program/signature.h"

namespace thunkrt::hlo {

// The entry computation's arrays, with the names, layouts and aliases that the
// module gives them.
absl::StatusOr<SymbolicSignature> ReadSignature(Attributes& header,
                                                const Syntax& syntax,
                                                const Limits& limits);

// Replaces the undeclared sizes of `ports`, which are the entry's parameters,
// by what the options give, or else by variables.
absl::Status ResolveSizes(const Syntax& syntax, const ImportOptions& options,
                          const SizeRanges& ranges, SizeSpace& space,
                          std::vector<SymbolicPort>& ports);

// Gives each parameter of `buffer_donor` a result of its size, where one is
// free. It comes last, so that no result is spent on a parameter that is bound
// to a weight. Parameters are found by their numbers.
absl::Status PairDonors(Attributes& header, const Syntax& syntax,
                        SymbolicSignature& signature);

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_ENTRY_SIGNATURE_H_
