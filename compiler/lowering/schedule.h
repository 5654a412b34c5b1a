#ifndef THUNKRT_COMPILER_LOWERING_SCHEDULE_H_
#define THUNKRT_COMPILER_LOWERING_SCHEDULE_H_

#include <cstdint>
#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "serialization/program_def.h"

namespace thunkrt {

struct Access {
  Slice slice;
  bool writes = false;
};

// The memory that a thunk touches, in nested sequences and indices too.
std::vector<Access> AccessesOf(const ThunkDef& thunk);

// Calls `visit` on the buffer and byte offset of every operand, index and named
// value of a thunk and of those nested in it.
void ForEachAddress(ThunkDef& thunk,
                    absl::FunctionRef<void(int32_t&, int64_t&)> visit);

// True if `thunk` may run although its input number `input` and `output` are
// made one buffer: they then share no element, or it works in place on them.
bool MayShareBuffer(const ThunkDef& thunk, size_t input, Operand output);

// A thunk with its place in a Schedule.
struct Step {
  ThunkDef thunk;
  std::vector<Access> accesses;
  int64_t position = 0;
  bool removed = false;

  bool Reads(int32_t buffer) const;
  bool Writes(int32_t buffer) const;
};

// A sequence that is being edited. Every reordering keeps its meaning.
class Schedule {
 public:
  // Reorderings look no further apart than this, which keeps lowering linear.
  static constexpr int64_t kMaxDistance = 2048;

  Step& Append(ThunkDef thunk);
  // To be called after changing a step's thunk.
  void Refresh(Step& step);
  void Remove(Step& step);
  SequenceDef Finish() &&;

  const std::vector<Step*>& steps() const { return order_; }
  // The steps that touch `buffer`, in order; only the `most` latest to do so.
  std::vector<Step*> UsersOf(int32_t buffer, size_t most = SIZE_MAX) const;
  // Makes every step use buffer `to` in place of `from`.
  void Rename(int32_t from, int32_t to);

  // Each fails, and changes nothing, if dependencies forbid it.
  bool MakeAdjacent(Step& earlier, Step& later);
  bool MoveAfter(Step& earlier, Step& later);

 private:
  // The steps between the two, split by whether they must follow `earlier`.
  struct Between {
    std::vector<Step*> free;
    std::vector<Step*> dependent;
  };
  Between Split(const Step& earlier, const Step& later) const;
  void Place(int64_t position, const std::vector<std::vector<Step*>>& groups);

  std::deque<Step> storage_;
  std::vector<Step*> order_;
  // May also list steps that no longer touch the buffer, and list one twice.
  absl::flat_hash_map<int32_t, std::vector<Step*>> users_;
};

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_LOWERING_SCHEDULE_H_
