#ifndef THUNKRT_SERIALIZATION_PROGRAM_DEF_H_
#define THUNKRT_SERIALIZATION_PROGRAM_DEF_H_

#include <map>
#include <string>
#include <vector>

#include "base/signature.h"
#include "base/tensor.h"
#include "runtime/operand.h"
#include "thunks/thunk_def.h"

namespace thunkrt {

// Each parameter and result has exactly one allocation, of its size. An aliased
// parameter has none of its own: its result's stands for both.
struct EntryDef {
  Signature signature;
  std::vector<Allocation> allocations;
  SequenceDef thunks;
  bool operator==(const EntryDef&) const = default;
};

// Everything that a .thunk file holds, as plain data.
struct ProgramDef {
  std::vector<EntryDef> entries;
  std::vector<Tensor> constants;  // Shared by the entries.
  // Set if missing constants were made up, so that results mean nothing.
  bool timing_only = false;
  std::map<std::string, std::string>
      metadata;  // For tools; never affects a run.
  bool operator==(const ProgramDef&) const = default;
};

}  // namespace thunkrt

#endif  // THUNKRT_SERIALIZATION_PROGRAM_DEF_H_
