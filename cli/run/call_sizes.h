#ifndef THUNKRT_CLI_RUN_CALL_SIZES_H_
#define THUNKRT_CLI_RUN_CALL_SIZES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "program/program_def.h"

// Finds an entry's free dimensions from flags and from some of its inputs.

namespace thunkrt::cli {

using NamedSizes = std::map<std::string, int64_t>;
// For each parameter, the dimensions of its input, if they are known.
using GivenDims = std::vector<std::optional<Dims>>;

absl::Span<const SizeVariable> FreeSizesOf(const EntryDef& entry);

// "dimension 1 of 'tokens'" or "element 0 of 'k'".
std::string OriginOf(const EntryDef& entry, int32_t variable);

// `named`, and all that `given` shows. It is an error if the two disagree, or
// if a name is not that of a free dimension.
absl::StatusOr<NamedSizes> KnownSizes(const EntryDef& entry,
                                      const GivenDims& given,
                                      const NamedSizes& named);

// Every parameter's dimensions. The error names the sizes that are not `known`.
absl::StatusOr<std::vector<Dims>> CompleteDims(const EntryDef& entry,
                                               const GivenDims& given,
                                               const NamedSizes& known);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_RUN_CALL_SIZES_H_
