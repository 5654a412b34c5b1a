#ifndef THUNKRT_THUNKS_WINDOWS_WINDOW_WALK_H_
#define THUNKRT_THUNKS_WINDOWS_WINDOW_WALK_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "backends/highway/tile_program.h"
#include "program/operations.h"

namespace thunkrt {

// One dimension of a dense input, and of the dense output of its windows.
struct WindowAxis {
  WindowDimension window;
  int64_t input_size = 1;
  int64_t output_size = 1;
  int64_t input_stride = 1;
  int64_t output_stride = 1;

  bool IsTrivial() const { return window == WindowDimension{}; }

  // The window's positions, as [first, last], that can fall inside the input
  // for the outputs [begin, end).
  std::array<int64_t, 2> TapRange(int64_t begin, int64_t end) const;
};

// Merges neighbouring dimensions that the window leaves alone.
std::vector<WindowAxis> CollapseWindow(const Window& window,
                                       DimsView input_dims,
                                       DimsView output_dims);

// Turns a sliding window into elementwise work. Outputs are cut into blocks,
// and each position in the window (a "tap") pairs some rows and columns of a
// block with a strided part of the input. Padding and holes are skipped.
class WindowWalk {
 public:
  // A block's accumulators stay in L1 while every tap passes over them.
  static constexpr int64_t kMaxBlockSize = 2048;

  // Consecutive outputs.
  struct Block {
    int64_t offset = 0;
    int64_t rows = 1;
    int64_t columns = 1;
    std::array<int64_t, kMaxRank + 2> start;  // On each axis.
  };
  struct Tap {
    int64_t input_offset = 0;
    int64_t block_offset = 0;
    int64_t rows = 1;
    int64_t columns = 1;
  };

  explicit WindowWalk(std::vector<WindowAxis> axes);

  const std::vector<WindowAxis>& axes() const { return axes_; }
  int64_t num_blocks() const { return num_blocks_; }
  int64_t max_columns() const { return block_sizes_[column_axis_]; }
  // An estimate of the taps of a block.
  double taps() const;
  // Whether each block has one position on the axis.
  bool SeparatesBlocks(size_t axis) const { return block_sizes_[axis] == 1; }

  // How a tap's rows and columns lie in the input, and in the block.
  BlockAccess InputAccess(ElementType type) const;
  BlockAccess OutputAccess(ElementType type) const;

  Block BlockAt(int64_t number) const;
  // Visits taps in row-major order, or the reverse.
  void ForEachTap(const Block& block, bool backwards,
                  absl::FunctionRef<void(const Tap&)> visit) const;

 private:
  void VisitAxis(size_t axis, const Block& block, const Tap& outer,
                 bool backwards,
                 absl::FunctionRef<void(const Tap&)> visit) const;

  std::vector<WindowAxis> axes_;
  Dims block_sizes_;
  size_t row_axis_ = 0;
  size_t column_axis_ = 0;
  int64_t num_blocks_ = 1;
};

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_WINDOWS_WINDOW_WALK_H_
