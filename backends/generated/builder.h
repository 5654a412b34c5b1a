#ifndef THUNKRT_BACKENDS_GENERATED_BUILDER_H_
#define THUNKRT_BACKENDS_GENERATED_BUILDER_H_

#include <cstdint>
#include <map>
#include <utility>

#include "backends/generated/arithmetic.h"
#include "backends/generated/function.h"

namespace thunkrt::generated {

// Where a load or a store goes. Spaces never overlap where they are written.
struct Address {
  Space space = kFrame;
  int64_t offset = 0;
  Value index = kNone;  // A general value of 64 bits.
  int scale = 1;
  // With an index: every byte that it may touch, or none if no cell is there.
  int64_t begin = 0;
  int64_t end = 0;
};

// Adds memory and control flow. A cell is an address without an index. Within a
// block, a cell is read at most once, and only its last store is kept.
// Constants stay known in later blocks too, until they are forgotten.
class Builder : public Arithmetic {
 public:
  using Arithmetic::Arithmetic;
  using Label = int32_t;

  static Address Argument(int position) { return {kFrame, 8 * position}; }
  Address NewCell(int64_t bytes);
  Space NewSpace() { return function_.num_spaces++; }
  Value Base(Space space);
  void SetBase(Space space, Value address);

  // Elements of 1, 2, 4 or 8 bytes: one for a general value, and one for each
  // lane of a vector. A stored value has no bits beyond its element.
  Value Load(const Address& address, int element_bytes, Bank bank);
  void Store(const Address& address, int element_bytes, Value value);
  // Past the tracking of cells. A vector is all one element, and is stored from
  // its first lane.
  Value LoadOne(const Address& address, int element_bytes, Bank bank);
  void StoreOne(const Address& address, Value value);
  Value LoadCounter(const Address& address) {
    return Load(address, 8, Bank::kGeneral);
  }
  void StoreCounter(const Address& address, Value value) {
    Store(address, 8, In(Bank::kGeneral, value));
  }

  // Each of these ends a block. Where blocks meet, the caller must have
  // forgotten whatever may have been written on the way there.
  Label NewLabel();
  void Bind(Label label);
  void Jump(Label label);
  void JumpIf(Value mask, Label label);
  Label BeginLoop();
  void RepeatIf(Value mask, Label loop);
  void Call(int32_t helper);
  void Forget(const Range& range);

  // Calls the helper after about so many instructions have run.
  void Poll(int32_t helper, int64_t instructions);

  Function Finish(int num_base_registers) &&;

 private:
  struct Cell {
    int64_t bytes = 0;
    int element_bytes = 0;
    Value value = kNone;  // Or else it holds `bits`.
    uint64_t bits = 0;
    int32_t load = -1;   // The access that read it.
    int32_t store = -1;  // One that nothing has read from memory yet.
  };
  using Cells = std::map<std::pair<Space, int64_t>, Cell>;

  Cells::iterator FirstCellIn(const Range& range);
  void Invalidate(const Cell& cell);
  Range RangeOf(const Address& address, int64_t bytes) const;
  Value AppendAccess(Op op, Bank bank, Address address, Access access,
                     Value stored = kNone);
  void EndBlock(Op op, int32_t immediate, Instruction test = {});

  Cells cells_;  // No two overlap.
};

}  // namespace thunkrt::generated

#endif  // THUNKRT_BACKENDS_GENERATED_BUILDER_H_
