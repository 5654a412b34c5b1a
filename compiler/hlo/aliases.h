#ifndef THUNKRT_COMPILER_HLO_ALIASES_H_
#define THUNKRT_COMPILER_HLO_ALIASES_H_

#include <optional>
#include <vector>

#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"
#include "program/signature.h"

namespace thunkrt::hlo {

// Reads references to the arrays of a module's parameters or of a custom call's
// operands, and numbers those arrays through.
class AliasReader {
 public:
  // `inputs` are instructions of `computation`.
  AliasReader(const Computation& computation,
              const std::vector<size_t>& inputs);

  // (3, {}) or (3, {}, may-alias). Nothing for a token, and after an error.
  std::optional<int32_t> Input(Scanner& scanner) const;
  // { {1,0}: (3, {}), ... }, where {1,0} is a place in `result`.
  std::vector<Alias> Aliases(Scanner& scanner, const Type& result) const;

 private:
  std::vector<std::pair<const Type*, size_t>>
      inputs_;  // With their first arrays.
  std::vector<Array> arrays_;
};

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_ALIASES_H_
