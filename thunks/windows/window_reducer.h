#ifndef THUNKRT_THUNKS_WINDOWS_WINDOW_REDUCER_H_
#define THUNKRT_THUNKS_WINDOWS_WINDOW_REDUCER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "backends/highway/tile_program.h"
#include "program/expression.h"
#include "runtime/scratch_layout.h"
#include "thunks/windows/window_walk.h"

namespace thunkrt {

// Reduces the windows of any number of arrays by any combiner. Each window is
// combined in row-major order, and vectors run across windows.
class WindowReducer {
 public:
  enum class Start : uint8_t {
    kInitialValue,
    kFirstElement,  // Only if no window starts with padding or a hole.
  };

  WindowReducer(std::vector<WindowAxis> axes, Expression combiner, Start start);

  int64_t num_blocks() const { return walk_.num_blocks(); }
  double flops() const;
  double nanoseconds(const Costs& costs) const;

  absl::Status Prepare(const ThunkSettings& settings);
  int64_t scratch_bytes() const { return layout_.bytes(); }

  // Computes the blocks [begin, end).
  void Run(const std::byte* const* arrays,
           const std::byte* const* initial_values, std::byte* const* outputs,
           int64_t begin, int64_t end, std::byte* scratch) const;

 private:
  WindowWalk walk_;
  Expression combiner_;
  Start start_;
  std::vector<ElementType> types_;

  TileProgram copy_;  // For kFirstElement.
  TileProgram combine_;
  ScratchLayout layout_;
  ScratchArray<const std::byte*> arguments_;
  ScratchArray<std::byte*> results_;
  ScratchArray<std::byte> program_scratch_;
};

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_WINDOWS_WINDOW_REDUCER_H_
