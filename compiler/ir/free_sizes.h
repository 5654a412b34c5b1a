#ifndef THUNKRT_COMPILER_IR_FREE_SIZES_H_
#define THUNKRT_COMPILER_IR_FREE_SIZES_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"
#include "compiler/ir/import_options.h"

// How front ends give their parameters the sizes that a model leaves free.

namespace thunkrt {

using SizeRanges = std::map<std::string, SizeRange>;

// Runs `import` under ImportCases for each set of `options.dims`. Where there
// are several, each module is named after its set.
absl::StatusOr<std::vector<Module>> ImportEntryPoints(
    const ImportOptions& options,
    absl::FunctionRef<absl::StatusOr<Module>(const SizeRanges&, SizeSpace&)>
        import);

// Each dimension is a number, a name, a formula, or "?" for a size of its own.
// Any text after the "?" is that size's name.
using SpeltDims = std::vector<std::string>;

// For each of `ports`, what `options.input_shapes` gives it, or null.
absl::StatusOr<std::vector<const SpeltDims*>> MatchShapes(
    absl::Span<const SymbolicPort> ports, const ImportOptions& options);

// Gives each of `ports` the dimensions that `spelt` has for it, and declares
// their names in `space`. Dimension D of port P is called P.D if it has no
// name. `ranges` fix or bound them, and may have no other name than these
// and the `further_names`.
absl::Status DeclareDimensions(absl::Span<const SpeltDims> spelt,
                               const SizeRanges& ranges, SizeSpace& space,
                               absl::Span<SymbolicPort> ports,
                               std::set<std::string> further_names = {});

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_FREE_SIZES_H_
