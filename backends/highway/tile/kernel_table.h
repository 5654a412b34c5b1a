#ifndef THUNKRT_BACKENDS_HIGHWAY_TILE_KERNEL_TABLE_H_
#define THUNKRT_BACKENDS_HIGHWAY_TILE_KERNEL_TABLE_H_

#include <array>
#include <cstdint>

#include "backends/highway/tile/step.h"
#include "program/expression.h"

namespace thunkrt::tile {

// What the machine can do beyond the scalar operations. Arguments are a, b, c
// and d, in order.
enum class MachineOp : uint8_t {
  kStore = kNumScalarOps,
  kSplat,     // Repeats each element across a vector.
  kEvaluate,  // Calls EvaluateTerm on each element.
  // Cheaper forms for a constant b that has no special case.
  kAtLeast,
  kAtMost,
  kShiftLeftInRange,
  kShiftRightLogicalInRange,
  kShiftRightArithmeticInRange,
  // Several operations in one step.
  kMulAdd,            // a * b + c
  kMulSub,            // a * b - c
  kNegMulAdd,         // c - a * b
  kAddMul,            // (a + b) * c
  kSubMul,            // (a - b) * c
  kMulMul,            // a * b * c
  kAddAdd,            // a + b + c
  kProductAdd,        // a * b + c, rounding the product
  kDivSubDiv,         // (a / b - c) / d
  kDivSub,            // a / b - c
  kMulAddMul,         // (a * b + c) * d
  kMulAddProduct,     // a * b + c * d
  kSubMulAdd,         // (a - b) * c + d
  kMulSubMul,         // (a * b - c) * d
  kMulDiv,            // a * b / c
  kMulAddDiv,         // (a * b + c) / d
  kSqrtMul,           // sqrt(a) * b
  kSqrtAdd,           // sqrt(a) + b
  kAddAtLeast,        // max(a + b, c)
  kMulAddAtLeast,     // max(a * b + c, d)
  kClamp,             // min(max(a, b), c)
  kSelectEqual,       // a == b ? c : d
  kSelectLess,        // a < b ? c : d
  kSelectLessEqual,   // a <= b ? c : d
  kShiftLeftOr,       // a << b | c
  kShiftsOr,          // a >> b | c << d
  kRotateLeft,        // a << b | a >> (32 - b)
  kRotateLeftXor,     // The same, ^ c
  kExpOfProduct,      // exp(a * b)
  kErfOfProduct,      // erf(a * b)
  kErfOfQuotient,     // erf(a / b)
  kLogisticMul,       // logistic(a) * b
  kExpOfDifference,   // exp(a - b)
  kRowSumOfProducts,  // The sum of a * b.
};

// Either kind of operation.
class Opcode {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  constexpr Opcode(ScalarOp op) : code_(static_cast<uint8_t>(op)) {}
  constexpr Opcode(MachineOp op) : code_(static_cast<uint8_t>(op)) {}
  // NOLINTEND(google-explicit-constructor)
  friend constexpr bool operator==(Opcode, Opcode) = default;

 private:
  uint8_t code_;
};

// Steps of one vector form chains, in which each jumps straight to the next and
// hands it its result in a processor register. A link's function has a type of
// its own instruction set, so only the chain's head may call it.
using ChainFunction = void (*)();
struct ChainForms {
  // By the position of the argument that is handed over, or 0 for none.
  std::array<ChainFunction, 1 + kMaxArguments> links{};
  bool hands_over = false;
};

struct Kernel {
  KernelFunction run = nullptr;

  // A vector kernel reads and writes whole vectors of this many elements, so
  // its rows are contiguous and padded, or splats. Others, with 0, take any
  // strides and touch only their elements.
  int lanes = 0;
  float cycles = 1;  // Roughly, for each vector, or else each element.

  // Faster forms, if it has them: for one row, and for one vector.
  KernelFunction run_one_row = nullptr;
  const ChainForms* chained = nullptr;

  explicit operator bool() const { return run != nullptr; }
};

// The detail of a kEvaluate step, and of a reduction that has no other kernel.
struct Evaluation {
  Term term;
  std::array<ElementType, 3> argument_types{};
};

// All of these answer for the instruction set that Highway has chosen, and give
// an empty kernel if there is none. Elements are f32, f64 or integers of 32 or
// 64 bits, and a truth value is a mask of that width.

int64_t VectorBytes();

// `type` is that of the last argument.
Kernel FindArithmeticKernel(Opcode op, ElementType type);
// On f32, with the first argument converted from a u8. If it is divided, then
// by 255.
Kernel FindByteKernel(Opcode op);
Kernel FindMathKernel(Opcode op, ElementType type);
Kernel FindScalarKernel(Opcode op, ElementType type);

// Narrow types convert only to and from f32 or what they are computed in, and
// pred to and from a u32 mask.
Kernel FindConversionKernel(ElementType from, ElementType to);
Kernel FindScalarConversionKernel(ElementType from, ElementType to);

// Reduces a full tile to one that has the level `kept`.
Kernel FindReductionKernel(Opcode op, ElementType type, Level kept);
Kernel EvaluatingReductionKernel(Level kept);

Kernel FindSplatKernel(int64_t element_bytes);
Kernel FindIotaKernel(int64_t element_bytes);
// These move contiguous rows of any length into and out of a register.
Kernel FindLoadKernel(int64_t element_bytes);
Kernel FindStoreKernel(int64_t element_bytes);
// The head's detail is the first link, and the last link is the end.
Kernel ChainHeadKernel();
ChainFunction ChainEnd();
// Its detail is a BlockCopy.
Kernel BlockCopyKernel();

}  // namespace thunkrt::tile

#endif  // THUNKRT_BACKENDS_HIGHWAY_TILE_KERNEL_TABLE_H_
