#ifndef THUNKRT_COMPILER_STABLEHLO_TOKENS_H_
#define THUNKRT_COMPILER_STABLEHLO_TOKENS_H_

#include <string>
#include <string_view>
#include <vector>

#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"

// The small parts of MLIR's grammar that HLO's lacks.

namespace thunkrt::stablehlo {

// A word, or what lies between quotes.
std::string_view ReadName(hlo::Scanner& scanner);

// In double quotes, with MLIR's escapes: \22 is a quote.
std::string ReadString(hlo::Scanner& scanner);

// Everything up to a closing bracket or one of `ends` that is outside of
// brackets, <these> too, and strings.
std::string_view ReadNested(hlo::Scanner& scanner, std::string_view ends);

inline std::string_view ReadAttributeValue(hlo::Scanner& scanner) {
  return ReadNested(scanner, ",\n");
}

// {key = value, flag, ...}, where a flag has the value "true".
std::vector<hlo::Attribute> ReadDictionary(hlo::Scanner& scanner,
                                           std::string_view open = "{",
                                           std::string_view close = "}");

}  // namespace thunkrt::stablehlo

#endif  // THUNKRT_COMPILER_STABLEHLO_TOKENS_H_
