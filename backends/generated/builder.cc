#include "backends/generated/builder.h"

#include <algorithm>
#include <iterator>
#include <limits>

#include "base/axes.h"

namespace thunkrt::generated {
namespace {

using enum Op;
using enum Bank;

}  // namespace

Address Builder::NewCell(int64_t bytes) {
  const int64_t offset = RoundUp(function_.cell_bytes, bytes);
  function_.cell_bytes = offset + bytes;
  return {kFrame, offset};
}

Value Builder::Base(Space space) {
  return Append({.op = kBase, .immediate = static_cast<uint64_t>(space)});
}

void Builder::SetBase(Space space, Value address) {
  Forget({space, 0, std::numeric_limits<int64_t>::max()});
  Append({.op = kSetBase,
          .arguments = {In(kGeneral, address), kNone, kNone, kNone},
          .immediate = static_cast<uint64_t>(space)});
}

Builder::Cells::iterator Builder::FirstCellIn(const Range& range) {
  const auto next = cells_.lower_bound({range.space, range.begin});
  if (next == cells_.begin()) return next;
  const auto& [place, cell] = *std::prev(next);
  const bool reaches =
      place.first == range.space && place.second + cell.bytes > range.begin;
  return reaches ? std::prev(next) : next;
}

// The next instruction may overwrite the cell.
void Builder::Invalidate(const Cell& cell) {
  if (cell.load >= 0)
    function_.accesses[cell.load].valid_until = static_cast<Value>(size());
}

void Builder::Forget(const Range& range) {
  if (range.begin >= range.end) return;
  auto cell = FirstCellIn(range);
  while (cell != cells_.end() &&
         cell->first < std::pair(range.space, range.end)) {
    Invalidate(cell->second);
    cell = cells_.erase(cell);
  }
}

Range Builder::RangeOf(const Address& address, int64_t bytes) const {
  if (address.index != kNone)
    return {address.space, address.begin, address.end};
  return {address.space, address.offset, address.offset + bytes};
}

Value Builder::AppendAccess(Op op, Bank bank, Address address, Access access,
                            Value stored) {
  if (!std::in_range<int32_t>(address.offset)) {
    Value far = Constant(8, std::exchange(address.offset, 0));
    if (address.index != kNone) {
      const uint64_t scale = std::exchange(address.scale, 1);
      far = Integer(kAdd, Integer(kMultiply, address.index, scale), far);
    }
    address.index = far;
  }
  access.range.space = address.space;
  access.offset = static_cast<int32_t>(address.offset);
  access.scale = static_cast<uint8_t>(address.scale);
  access.is_cell &= address.index == kNone;
  if (access.is_cell) access.valid_until = std::numeric_limits<Value>::max();
  const Value index =
      address.index == kNone ? kNone : In(kGeneral, address.index);
  function_.accesses.push_back(access);
  return Append({.op = op,
                 .bank = bank,
                 .width = std::max<uint8_t>(access.element_bytes, 4),
                 .arguments = {index, stored, kNone, kNone},
                 .immediate = function_.accesses.size() - 1});
}

Value Builder::Load(const Address& address, int element_bytes, Bank bank) {
  if (lanes() == 1 && element_bytes < 4) bank = kGeneral;
  const int64_t bytes = element_bytes * (bank == kVector ? lanes() : 1);
  const Range range = RangeOf(address, bytes);
  const Access access{.range = range,
                      .element_bytes = static_cast<uint8_t>(element_bytes),
                      .is_cell = true};
  if (address.index != kNone) {
    for (auto cell = FirstCellIn(range);
         cell != cells_.end() &&
         cell->first < std::pair(range.space, range.end);
         ++cell) {
      cell->second.store = -1;
    }
    return AppendAccess(kLoad, bank, address, access);
  }
  if (const auto known = FirstCellIn(range); known != cells_.end()) {
    const auto& [place, cell] = *known;
    const int64_t inside = address.offset - place.second;
    if (place.first == address.space && cell.element_bytes == element_bytes &&
        inside >= 0 && inside % element_bytes == 0 &&
        inside + bytes <= cell.bytes) {
      if (cell.value == kNone)
        return Constant(std::max(element_bytes, 4), cell.bits);
      if (cell.bytes == bytes) return cell.value;
    }
  }
  Forget(range);
  const Value value = AppendAccess(kLoad, bank, address, access);
  const auto load = static_cast<int32_t>(at(value).immediate);
  cells_[{address.space, address.offset}] = {
      bytes, element_bytes, value, 0,
      function_.accesses[load].is_cell ? load : -1};
  return value;
}

void Builder::Store(const Address& address, int element_bytes, Value value) {
  // A constant needs no vector register.
  const bool is_general = lanes() == 1 && (element_bytes < 4 || BitsOf(value));
  const Value stored = is_general ? In(kGeneral, value) : value;
  const Bank bank = at(stored).bank;
  const int64_t bytes = element_bytes * (bank == kVector ? lanes() : 1);
  const Range range = RangeOf(address, bytes);
  const auto known = address.index == kNone
                         ? cells_.find({address.space, address.offset})
                         : cells_.end();
  Cell* cell = nullptr;
  if (known != cells_.end() && known->second.bytes == bytes &&
      known->second.element_bytes == element_bytes) {
    cell = &known->second;
    if (cell->value == kNone ? BitsOf(value) == cell->bits
                             : cell->value == value) {
      return;
    }
    Invalidate(*cell);
    if (cell->store >= 0) function_.accesses[cell->store].is_dead = true;
  } else {
    Forget(range);
    if (address.index == kNone) cell = &cells_[{address.space, address.offset}];
  }
  const Value store =
      AppendAccess(kStore, bank, address,
                   {.range = range,
                    .element_bytes = static_cast<uint8_t>(element_bytes),
                    .is_cell = true},
                   stored);
  if (cell == nullptr) return;
  *cell = {bytes,
           element_bytes,
           BitsOf(value) ? kNone : value,
           BitsOf(value).value_or(0),
           -1,
           static_cast<int32_t>(at(store).immediate)};
}

Value Builder::LoadOne(const Address& address, int element_bytes, Bank bank) {
  return AppendAccess(kLoad, bank, address,
                      {.element_bytes = static_cast<uint8_t>(element_bytes),
                       .one_element = true});
}

void Builder::StoreOne(const Address& address, Value value) {
  AppendAccess(kStore, at(value).bank, address,
               {.element_bytes = at(value).width, .one_element = true}, value);
}

void Builder::EndBlock(Op op, int32_t immediate, Instruction test) {
  test.op = op;
  test.immediate = immediate;
  Append(test);
  StartBlock();
  for (auto cell = cells_.begin(); cell != cells_.end();) {
    cell->second.store = -1;
    cell = cell->second.value == kNone ? std::next(cell) : cells_.erase(cell);
  }
}

Builder::Label Builder::NewLabel() {
  function_.pins.emplace_back();
  return static_cast<Label>(function_.pins.size() - 1);
}

void Builder::Bind(Label label) { EndBlock(kLabel, label); }

void Builder::Jump(Label label) { EndBlock(kBranch, label); }

void Builder::JumpIf(Value mask, Label label) {
  EndBlock(kBranch, label, AsTest(mask));
}

Builder::Label Builder::BeginLoop() {
  const Label loop = NewLabel();
  EndBlock(kLoop, loop);
  return loop;
}

void Builder::RepeatIf(Value mask, Label loop) {
  EndBlock(kRepeat, loop, AsTest(mask));
}

void Builder::Call(int32_t helper) { EndBlock(kCall, helper); }

void Builder::Poll(int32_t helper, int64_t instructions) {
  Append({.op = kPoll,
          .arguments = {Constant(4, instructions), kNone, kNone, kNone},
          .immediate = static_cast<uint64_t>(helper)});
}

Function Builder::Finish(int num_base_registers) && {
  function_.num_base_registers = num_base_registers;
  return std::move(function_);
}

}  // namespace thunkrt::generated
