#ifndef THUNKRT_RUNTIME_BIND_PLACED_THUNK_H_
#define THUNKRT_RUNTIME_BIND_PLACED_THUNK_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "program/program_def.h"
#include "runtime/bind/thunk_form.h"

namespace thunkrt {

// What the thunks of one binding need to describe themselves.
struct BoundSizes {
  std::shared_ptr<const EntryDef> entry;
  std::vector<int64_t> values;
  std::vector<Allocation> allocations;
  // Whether a thunk has, and so holds on to these sizes.
  mutable std::atomic<bool> is_described = false;
};

// The thunk `def` of the entry, as `instance` of a form that has been bound.
// Null unless each region lies within its allocation, aligned, and apart from
// those that are written. Those checks and the form's make up VerifyThunk's.
// `form` must last until the thunk is prepared.
ThunkPtr PlaceThunk(const ThunkDef& def, ThunkForm& form, int32_t instance,
                    const std::shared_ptr<const BoundSizes>& sizes,
                    SizeBinding& value_of);

enum class Move : uint8_t {
  kRefused,    // As by PlaceThunk.
  kUnchanged,  // In its plan, and in where it uses results.
  kShifted,
  kReplanned,  // It must be prepared again.
};

// Places a thunk of PlaceThunk's again, once its sizes have been overwritten
// and its form bound to them.
Move MoveThunk(Thunk& placed, SizeBinding& value_of);

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_BIND_PLACED_THUNK_H_
