#ifndef THUNKRT_COMPILER_LOWERING_THUNK_ORDER_H_
#define THUNKRT_COMPILER_LOWERING_THUNK_ORDER_H_

#include <cstdint>
#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "program/program_def.h"

namespace thunkrt {

struct Access {
  SymbolicSlice slice;
  bool writes = false;
};

// The memory that a thunk touches, in nested sequences and indices too.
std::vector<Access> AccessesOf(const ThunkDef& thunk);

// Calls `visit` on the buffer and byte offset of every operand, index and named
// value of a thunk and of those nested in it.
void ForEachAddress(ThunkDef& thunk,
                    absl::FunctionRef<void(int32_t&, Size&)> visit);

// True if `thunk` may run although its input number `input` and `output` are
// made one buffer: they then share no element, or it works in place on them.
bool MayShareBuffer(const ThunkDef& thunk, size_t input,
                    SymbolicOperand output);

// A thunk with its place in a ThunkOrder.
struct Item {
  ThunkDef thunk;
  std::vector<Access> accesses;
  int64_t position = 0;
  bool removed = false;

  bool Reads(int32_t buffer) const;
  bool Writes(int32_t buffer) const;
};

// A sequence that is being edited. Every reordering keeps its meaning.
class ThunkOrder {
 public:
  // Reorderings look no further apart than this, which keeps lowering linear.
  static constexpr int64_t kMaxDistance = 2048;

  Item& Append(ThunkDef thunk);
  // To be called after changing an item's thunk.
  void Refresh(Item& item);
  void Remove(Item& item);
  SequenceDef Finish() &&;

  const std::vector<Item*>& items() const { return order_; }
  // The items that touch `buffer`, in order; only the `most` latest to do so.
  std::vector<Item*> UsersOf(int32_t buffer, size_t most = SIZE_MAX) const;
  // Makes every item use buffer `to` in place of `from`.
  void Rename(int32_t from, int32_t to);

  // Each fails, and changes nothing, if dependencies forbid it.
  bool MakeAdjacent(Item& earlier, Item& later);
  bool MoveAfter(Item& earlier, Item& later);

 private:
  // The items between the two, split by whether they must follow `earlier`.
  struct Between {
    std::vector<Item*> free;
    std::vector<Item*> dependent;
  };
  Between Split(const Item& earlier, const Item& later) const;
  void Place(int64_t position, const std::vector<std::vector<Item*>>& groups);

  std::deque<Item> storage_;
  std::vector<Item*> order_;
  // May also list items that no longer touch the buffer, and list one twice.
  absl::flat_hash_map<int32_t, std::vector<Item*>> users_;
};

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_LOWERING_THUNK_ORDER_H_
