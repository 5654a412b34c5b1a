#ifndef THUNKRT_BACKENDS_GENERATED_FUNCTION_H_
#define THUNKRT_BACKENDS_GENERATED_FUNCTION_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

// What machine code is made from: a list of instructions, each close to one of
// the processor's. No value outlives a label or a jump. What must is kept in
// memory, and PinState moves the state of the innermost loops into registers.

namespace thunkrt::generated {

// The position of the instruction that computes it.
using Value = int32_t;
inline constexpr Value kNone = -1;

// A general value is one integer. A vector value has one lane or more.
enum class Bank : uint8_t { kGeneral, kVector };

// Arguments are a, b, c and d, in order. A mask is all ones or all zeros.
enum class Op : uint8_t {
  kConstant,  // The immediate, in every lane.
  kLoad,      // The immediate is an Access, and a is its index, if it has one.
  kBase,      // The address of the space that the immediate names.
  kMove,      // To the other bank, and there to every lane.
  kSplat,     // From one lane to all.
  // On integers. A shift's count is less than the width.
  kAdd,
  kSubtract,
  kMultiply,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kShiftRightSigned,
  kRotateLeft,    // By a constant.
  kDivide,        // b is not 0.
  kDivideSigned,  // b is neither 0 nor -1.
  kSignExtend,
  kZeroExtend,
  kTruncate,
  // On floats.
  kFloatAdd,
  kFloatSubtract,
  kFloatMultiply,
  kFloatDivide,
  kLesser,   // a < b ? a : b
  kGreater,  // a > b ? a : b
  kSqrt,
  kRound,  // The immediate is a RoundingMode.
  kMulAdd,
  kMulSub,
  kNegMulAdd,
  kToFloat,    // From a signed integer.
  kToInteger,  // Truncates, and gives the lowest integer if that fails.
  kResizeFloat,
  kFromHalf,
  kToHalf,
  kCompare,  // The mask of a and b under the condition.
  kChoose,   // c if a and b meet the condition, and else d.
  kBlend,    // b where the mask a is set, and else c. AVX2 reads only its sign.
  kLaneNumbers,
  kExchange,  // Lane i of the result is lane i ^ immediate of a.
  kHelper,    // What the Helper that the immediate names makes of a to d.
  kPatch,     // a, unless some lane of the mask b is set: then that of c and d.
  // From here on they have effects, and no value.
  kStore,  // As kLoad, of b.
  kSetBase,
  kCall,  // Calls a Helper between blocks, and returns if that fails.
  kPoll,  // The same now and then, anywhere. The constant a is the work done.
  kLabel,
  kBranch,  // To a label if a and b meet the condition, or if there is no a.
  kLoop,    // A label that only the matching kRepeat jumps to.
  kRepeat,  // As kBranch.
};

constexpr bool HasEffect(Op op) { return op >= Op::kStore; }

enum class Condition : uint8_t {
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kBelow,  // Without sign.
  kBelowEqual,
  kFloatEqual,
  kFloatNotEqual,  // True for NaN.
  kFloatLess,
  kFloatLessEqual,
  kUnordered,
};

constexpr bool OnFloats(Condition c) { return c >= Condition::kFloatEqual; }

// As the processor numbers them.
enum RoundingMode : uint8_t { kToEven, kDown, kUp, kTowardZero };

struct Instruction {
  Op op = Op::kConstant;
  Bank bank = Bank::kGeneral;
  uint8_t width = 8;  // Of a lane: 4 or 8. Narrower data is extended by zeros.
  Condition condition = Condition::kEqual;
  std::array<Value, 4> arguments = {kNone, kNone, kNone, kNone};
  uint8_t lanes = 1;  // Several take 16 bytes or more.
  uint64_t immediate = 0;
  bool operator==(const Instruction&) const = default;
};

// A block of memory with a base address of its own.
using Space = int32_t;
inline constexpr Space kFrame = 0;

// The frame starts with the function's four arguments. A helper's result and
// arguments follow, with room for the widest vector in each.
inline constexpr int64_t kWidestVector = 64;
inline constexpr int64_t kHelperArea = kWidestVector;
inline constexpr int64_t kFirstFreeCell = kHelperArea + 5 * kWidestVector;

// The bytes [begin, end) of a space.
struct Range {
  Space space = kFrame;
  int64_t begin = 0;
  int64_t end = 0;
  bool Overlaps(const Range& other) const {
    return space == other.space && begin < other.end && other.begin < end;
  }
  bool operator==(const Range&) const = default;
};

// The address is the space's base + offset + index * scale.
struct Access {
  Range range;  // All that it may touch, or nothing if it is not tracked.
  int32_t offset = 0;
  uint8_t scale = 1;
  uint8_t element_bytes = 8;
  bool one_element = false;  // Which a load repeats in every lane.
  bool is_cell = false;      // It touches exactly its range.
  bool is_dead = false;      // A store that is overwritten unread.
  int8_t pin = -1;           // Which of its loop's pins stands for it.
  // Up to this instruction, a load may as well be done later, or again.
  Value valid_until = kNone;
};

struct Helper {
  // It must not throw. False stops the function, but only from kCall and kPoll.
  bool (*function)(const void* detail, std::byte* frame) = nullptr;
  const void* detail = nullptr;
  uint8_t result_bytes = 0;
};

struct Function {
  bool has_several_lanes = false;
  bool has_avx512 = false;  // Then every vector has several.
  int num_base_registers = 2;

  std::vector<Instruction> instructions;
  std::vector<Access> accesses;
  std::vector<Helper> helpers;
  std::vector<std::shared_ptr<const void>> details;  // That helpers point to.
  // By label: a load of each cell that its loop keeps in a register.
  std::vector<std::vector<Value>> pins;
  int32_t num_spaces = 1;
  int64_t cell_bytes = kFirstFreeCell;
};

// Gives the cells that an innermost loop both reads and writes pins, up to so
// many in each bank. `live` says which instructions will be kept.
void PinState(Function& function, const std::vector<bool>& live,
              std::array<int, 2> most);

}  // namespace thunkrt::generated

#endif  // THUNKRT_BACKENDS_GENERATED_FUNCTION_H_
