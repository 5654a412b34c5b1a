#ifndef THUNKRT_COMPILER_STABLEHLO_IMPORTER_H_
#define THUNKRT_COMPILER_STABLEHLO_IMPORTER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/ir/import_options.h"

namespace thunkrt {

// How `bytes` start.
enum class MlirForm : uint8_t { kNone, kGeneric, kPretty, kBytecode };
MlirForm MlirFormOf(std::string_view bytes);

// Turns a StableHLO module in MLIR's generic text form into IR, by the rules
// for HLO: one module for each set of `options.dims`. Errors are as
// ImportHlo's. The pretty form and bytecode are refused, with the way to
// convert them.
absl::StatusOr<std::vector<Module>> ImportStableHlo(
    std::string_view text, const std::string& file_name,
    const ImportOptions& options = {});

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_STABLEHLO_IMPORTER_H_
