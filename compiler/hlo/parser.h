#ifndef THUNKRT_COMPILER_HLO_PARSER_H_
#define THUNKRT_COMPILER_HLO_PARSER_H_

#include <memory>

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"

namespace thunkrt::hlo {

// Checks the grammar, the names and the limits, but not what operations and
// their attributes mean. Errors start with the file, line and column.
absl::StatusOr<std::unique_ptr<Syntax>> Parse(const Source& source,
                                              const Limits& limits);

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_PARSER_H_
