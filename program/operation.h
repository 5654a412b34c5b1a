#ifndef THUNKRT_PROGRAM_OPERATION_H_
#define THUNKRT_PROGRAM_OPERATION_H_

#include <concepts>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/shape.h"
#include "base/tensor.h"
#include "program/fields.h"
#include "program/sizes/symbolic_shape.h"

namespace thunkrt::op {

// The operands that an operation's thunk takes. No output overlaps another
// operand, unless this says otherwise.
enum class Operands : uint8_t {
  kDense,    // Row-major, with any dynamic offsets.
  kStrided,  // They may also interleave, without sharing an element.
  kUpdated,  // Dense, and the first inputs are the outputs.
};

struct Traits {
  std::string_view name;
  // Its value in program.fbs's union, or 0 if it never becomes a thunk.
  uint8_t tag = 0;
  uint32_t since = 1;  // The format version that added it.
  Operands operands = Operands::kDense;
};

using Inputs = absl::Span<const SymbolicShape>;
using Inferred = absl::StatusOr<std::vector<SymbolicShape>>;
using In = absl::Span<const Tensor>;
using Out = absl::Span<Tensor>;

// The one definition of an operation on arrays. Each means what StableHLO's
// operation of the same name does, unless its comment differs.
template <typename Op>
concept Defined = requires(const Op& op, Inputs shapes, In in, Out out) {
  { Op::kTraits } -> std::same_as<const Traits&>;
  // THUNKRT_FIELDS, and equality.
  VisitFields(&op, [](const char*, auto) {});
  op == op;
  // The shape rule: checks every field against the inputs' valid shapes, and
  // gives the results'. The IR's builder and the loader both rely on it. Sizes
  // may be formulas, so it compares them with Require.
  { op.InferShapes(shapes) } -> std::same_as<Inferred>;
  // The cost: roughly the element operations that these inputs and results
  // take, or 0 if it only writes its results.
  { op.Work(shapes, shapes) } -> std::same_as<double>;
  // The meaning, plainly and slowly, for fixed sizes. The results arrive
  // zeroed, with their shapes, and not all empty. One that can fail returns an
  // absl::Status.
  op.Evaluate(in, out);
};

// An operation with a side effect is never dropped, and keeps its order among
// such operations.
template <typename Op>
bool HasSideEffect(const Op& op) {
  if constexpr (requires { op.has_side_effect; }) return op.has_side_effect;
  return false;
}

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATION_H_
