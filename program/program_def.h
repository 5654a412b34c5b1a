#ifndef THUNKRT_PROGRAM_PROGRAM_DEF_H_
#define THUNKRT_PROGRAM_PROGRAM_DEF_H_

#include <map>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "program/operand.h"
#include "program/signature.h"
#include "program/thunk_def.h"

namespace thunkrt {

// Each parameter and result has exactly one allocation, of its size. An aliased
// parameter has none of its own: its result's stands for both.
struct EntryDef {
  Signature signature;
  std::vector<Allocation> allocations;
  SequenceDef thunks;
  friend THUNKRT_FIELDS(EntryDef, signature, allocations, thunks);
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
  friend THUNKRT_FIELDS(ProgramDef, entries, constants, timing_only, metadata);
  bool operator==(const ProgramDef&) const = default;
};

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_PROGRAM_DEF_H_
