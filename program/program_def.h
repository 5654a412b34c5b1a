#ifndef THUNKRT_PROGRAM_PROGRAM_DEF_H_
#define THUNKRT_PROGRAM_PROGRAM_DEF_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "program/operand.h"
#include "program/script.h"
#include "program/signature.h"
#include "program/sizes/size_space.h"
#include "program/thunk_def.h"

namespace thunkrt {

// A dimension of a port that is not the same in every call.
inline constexpr int64_t kFreeDimension = -1;

// Each parameter and result has exactly one allocation, of its size. An aliased
// parameter has none of its own: its result's stands for both.
struct EntryDef {
  SymbolicSignature signature;
  std::vector<SymbolicAllocation> allocations;
  SequenceDef thunks;
  // What its formulas belong to. Null if it has none. Copies share it.
  std::shared_ptr<SizeSpace> sizes;
  // The same model, compiled for some of its sizes. The first that suits a call
  // runs in its place. They have its ports and aliases, and no cases
  // themselves.
  std::vector<EntryDef> special_cases;
  // Where sizes depend on data, these take the place of allocations, thunks and
  // special cases. Its results' dimensions are then numbers or kFreeDimension,
  // and its ports are row-major, without aliases. A stage has no stages.
  std::vector<EntryDef> stages;
  Script script;
  friend THUNKRT_FIELDS(EntryDef, signature, allocations, thunks, sizes,
                        special_cases, stages, script);

  // If not, it must be bound before it can run: see bind.h.
  bool is_fixed() const {
    return sizes == nullptr && special_cases.empty() && !is_staged();
  }
  bool is_staged() const { return !stages.empty() || !script.empty(); }
  bool operator==(const EntryDef& other) const {
    return signature == other.signature && allocations == other.allocations &&
           thunks == other.thunks && special_cases == other.special_cases &&
           stages == other.stages && script == other.script &&
           (sizes && other.sizes ? *sizes == *other.sizes
                                 : sizes == other.sizes);
  }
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
