#ifndef THUNKRT_COMPILER_LOWERING_LOWER_H_
#define THUNKRT_COMPILER_LOWERING_LOWER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "compiler/ir/graph.h"
#include "program/program_def.h"

namespace thunkrt {

struct LowerOptions {
  bool optimize = true;  // False is -O0: no passes, fusion or buffer reuse.
  // Source values that must reach memory, so that they can be dumped.
  std::vector<std::string> keep;
  Limits limits;
};

// Optimises each module and turns it into an entry point. Equal constants are
// stored once.
absl::StatusOr<ProgramDef> Lower(std::vector<Module> modules,
                                 const LowerOptions& options = {});

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_LOWERING_LOWER_H_
