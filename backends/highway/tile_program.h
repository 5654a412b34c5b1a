#ifndef THUNKRT_BACKENDS_HIGHWAY_TILE_PROGRAM_H_
#define THUNKRT_BACKENDS_HIGHWAY_TILE_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "program/expression.h"
#include "runtime/thunk_settings.h"

namespace thunkrt {

// How a block of rows and columns lies in memory. Strides are in elements, and
// 0 broadcasts an input.
struct BlockAccess {
  ElementType type = ElementType::kF32;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

// An expression compiled to vector kernels that pass L1-sized tiles to one
// another. Immutable, and cheap to copy.
class TileProgram {
 public:
  // `expression` is valid for `inputs` and has no iota. Row reductions combine
  // the columns of a Run. `columns` is the most that Run will be given.
  static absl::StatusOr<TileProgram> Compile(
      const ThunkSettings& settings, const Expression& expression,
      absl::Span<const BlockAccess> inputs,
      absl::Span<const BlockAccess> outputs, int64_t columns);

  int64_t scratch_bytes() const;

  // Evaluates a block, given each operand's first element and aligned scratch.
  // An output may have the same elements as an input. No byte outside the
  // block is read or written.
  void Run(const std::byte* const* inputs, std::byte* const* outputs,
           int64_t rows, int64_t columns, std::byte* scratch) const;

 private:
  struct Plan;

  static absl::StatusOr<TileProgram> CompileAnew(
      const ThunkSettings& settings, const Expression& expression,
      absl::Span<const BlockAccess> inputs,
      absl::Span<const BlockAccess> outputs, int64_t columns);

  std::shared_ptr<const Plan> plan_;
};

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_TILE_PROGRAM_H_
