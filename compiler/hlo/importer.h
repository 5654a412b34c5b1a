#ifndef THUNKRT_COMPILER_HLO_IMPORTER_H_
#define THUNKRT_COMPILER_HLO_IMPORTER_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"
#include "compiler/ir/graph.h"
#include "compiler/ir/import_options.h"

namespace thunkrt {

// Turns the text of an HLO module, in UTF-8 or UTF-16, into IR. Errors give
// `file_name`, the line and the column; all that is unsupported is listed at
// once. The result does not refer to `text`.
absl::StatusOr<Module> ImportHlo(std::string_view text,
                                 const std::string& file_name,
                                 const ImportOptions& options = {});

namespace hlo {

using TextParser = absl::StatusOr<std::unique_ptr<Syntax>> (*)(Source&,
                                                               const Limits&);

// The same for any text that `parse` can spell as HLO, with one module for each
// set of `options.dims`.
absl::StatusOr<std::vector<Module>> ImportText(std::string_view text,
                                               const std::string& file_name,
                                               TextParser parse,
                                               const ImportOptions& options);

}  // namespace hlo
}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_HLO_IMPORTER_H_
