#ifndef THUNKRT_COMPILER_HLO_DEBUG_INFO_H_
#define THUNKRT_COMPILER_HLO_DEBUG_INFO_H_

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"

namespace thunkrt::hlo {

// "model.py:12"
std::string SourceLine(std::string_view path, int64_t line);

// The tables that lead from an instruction's metadata to a line of Python.
class DebugInfo {
 public:
  // Reads FileNames, FunctionNames, FileLocations or StackFrames, if one is
  // next.
  bool AcceptTable(Scanner& scanner);

  // Reads the value of a `metadata` attribute into `instruction`.
  void ReadMetadata(Scanner& scanner, Instruction& instruction) const;

 private:
  // By the numbers of the tables' rows. The last two hold "model.py:12".
  absl::flat_hash_map<int64_t, std::string> files_, locations_, frames_;
};

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_DEBUG_INFO_H_
