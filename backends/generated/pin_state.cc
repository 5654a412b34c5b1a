// Chooses the state that loops keep in registers.

#include <algorithm>
#include <vector>

#include "backends/generated/function.h"

namespace thunkrt::generated {
namespace {

// In a longer loop, a trip through memory is too small a part to matter.
constexpr size_t kMostAccesses = 256;

// `touches` are the loop's loads and stores.
std::vector<Value> ChoosePins(Function& function,
                              const std::vector<Value>& touches,
                              std::array<int, 2> room) {
  const std::vector<Instruction>& code = function.instructions;
  const auto access_of = [&](Value at) -> Access& {
    return function.accesses[code[at].immediate];
  };
  std::vector<Value> pins;
  for (const Value load : touches) {
    const Access& cell = access_of(load);
    int& left = room[static_cast<int>(code[load].bank)];
    if (code[load].op != Op::kLoad || !cell.is_cell || cell.pin >= 0 ||
        left == 0) {
      continue;
    }
    bool is_written = false;
    const bool is_plain = std::ranges::all_of(touches, [&](Value other) {
      const Access& access = access_of(other);
      if (!access.range.Overlaps(cell.range)) return true;
      const bool stores = code[other].op == Op::kStore;
      is_written |= stores;
      return access.is_cell && access.range == cell.range &&
             access.element_bytes == cell.element_bytes &&
             (stores || code[other].bank == code[load].bank);
    });
    if (!is_plain || !is_written) continue;
    for (const Value other : touches) {
      if (access_of(other).range == cell.range)
        access_of(other).pin = static_cast<int8_t>(pins.size());
    }
    pins.push_back(load);
    --left;
  }
  return pins;
}

}  // namespace

void PinState(Function& function, const std::vector<bool>& live,
              std::array<int, 2> most) {
  std::vector<Value> touches;
  bool is_innermost = false;
  for (Value at = 0; at < std::ssize(function.instructions); ++at) {
    if (!live[at]) continue;
    const Instruction& instruction = function.instructions[at];
    switch (instruction.op) {
      case Op::kLoop:
        is_innermost = true;
        touches.clear();
        break;
      case Op::kLoad:
      case Op::kStore:
        touches.push_back(at);
        break;
      case Op::kRepeat:
        if (is_innermost && touches.size() <= kMostAccesses) {
          function.pins[instruction.immediate] =
              ChoosePins(function, touches, most);
        }
        [[fallthrough]];
      case Op::kCall:  // It may look at any memory.
        is_innermost = false;
        break;
      default:
        break;
    }
  }
}

}  // namespace thunkrt::generated
