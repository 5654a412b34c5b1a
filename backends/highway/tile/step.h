#ifndef THUNKRT_BACKENDS_HIGHWAY_TILE_STEP_H_
#define THUNKRT_BACKENDS_HIGHWAY_TILE_STEP_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

// The tile machine runs a list of steps over a tile of rows and columns. Each
// step is one kernel, which reads and writes registers in L1, or the operands
// themselves where their layout allows.

namespace thunkrt::tile {

// The axes of a tile along which a value changes, and so is computed.
enum Level : uint8_t { kUniform = 0, kPerRow = 1, kPerColumn = 2, kFull = 3 };

// Steps find their data through a table of base addresses, so that only the
// table changes from tile to tile. An iota's slot holds an index instead.
using Slot = uintptr_t;
inline constexpr int32_t kRegisterSlot = 0;
inline constexpr int32_t kConstantSlot = 1;
inline constexpr int32_t kPartnerSlot = 2;  // Another task's registers.
inline constexpr int32_t kFirstOperandSlot = 3;

inline constexpr int kMaxArguments = 4;

struct Place {
  int32_t slot = kRegisterSlot;
  int32_t offset = 0;
  bool operator==(const Place&) const = default;
};

// In bytes; 0 repeats a value.
struct Strides {
  int64_t row = 0;
  int64_t column = 0;
};

struct Step;
using KernelFunction = void (*)(const Step& step, const Slot* slots,
                                int64_t rows, int64_t columns);

// A kernel's argument block. Position 0 is its result, and its arguments
// follow.
struct Step {
  KernelFunction run = nullptr;
  uint8_t extent = kFull;  // Which of the tile's extents it covers.
  std::array<Place, 1 + kMaxArguments> places;
  float cycles = 0;              // An estimate for a whole tile.
  const void* detail = nullptr;  // What only this kind of kernel understands.
  std::array<Strides, 1 + kMaxArguments> strides;

  template <typename T = std::byte>
  T* At(const Slot* slots, int position) const {
    return reinterpret_cast<T*>(slots[places[position].slot] +
                                places[position].offset);
  }
  template <typename T = std::byte>
  T* At(const Slot* slots, int position, int64_t row,
        int64_t column = 0) const {
    return reinterpret_cast<T*>(At(slots, position) +
                                row * strides[position].row +
                                column * strides[position].column);
  }
};
static_assert(sizeof(Step) <= 256 && std::is_trivially_copyable_v<Step>);

}  // namespace thunkrt::tile

#endif  // THUNKRT_BACKENDS_HIGHWAY_TILE_STEP_H_
