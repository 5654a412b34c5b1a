#ifndef THUNKRT_THUNKS_WINDOWS_POOLING_H_
#define THUNKRT_THUNKS_WINDOWS_POOLING_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/highway/combine.h"
#include "program/expression.h"
#include "runtime/scratch_layout.h"
#include "thunks/windows/window_walk.h"

namespace thunkrt {

// Sum, maximum and minimum pooling, in any order of dimensions. A "line" is the
// innermost windowed axis with the channels after it. The lines under a window
// are first combined whole into a buffer, and the window then slides along it.
//
// oneDNN's pooling is not used: its maximum drops NaN and -inf, and it has only
// an average, not a sum.
class Pooling {
 public:
  // Nothing, if the combiner, type or window needs a WindowReducer.
  static std::optional<Pooling> Plan(const Target& target,
                                     std::vector<WindowAxis> axes,
                                     const Expression& combiner);

  // Parts of lines of the output, which may be computed in any order.
  int64_t num_segments() const { return num_segments_; }
  double nanoseconds() const { return nanoseconds_; }
  int64_t scratch_bytes() const { return layout_.bytes(); }

  void Run(const std::byte* input, const std::byte* initial_value,
           std::byte* output, int64_t begin, int64_t end,
           std::byte* scratch) const;

 private:
  Pooling() = default;

  // The positions of the line that `outputs` windows cover.
  int64_t Span(int64_t outputs) const;
  // Lists the offsets of the lines under a window, and returns their number.
  int64_t ListLines(const int64_t* position, int64_t* offsets) const;
  // Replaces the list of lines by that of all their taps, and returns its size.
  int64_t ListTaps(int64_t lines, int64_t* offsets) const;
  // Combines the positions [first, first + count) of `lines` into `buffer`.
  void CombineLines(Fold lines, int64_t first, int64_t count,
                    std::byte* buffer) const;

  decltype(CombineKernels::fold) fold_ = nullptr;
  Scalar identity_;
  std::vector<WindowAxis> outer_;
  Dims grid_;  // The outer axes' outputs, and then the segments of a line.
  WindowAxis line_;
  Dims line_taps_;
  int64_t channels_ = 1;
  int64_t segment_ = 0;  // In outputs along the line.
  int64_t num_segments_ = 0;
  bool skips_buffer_ = false;  // For segments without padding.
  double nanoseconds_ = 0;
  ScratchLayout layout_;
  ScratchArray<int64_t> line_offsets_;
  ScratchArray<std::byte> buffer_;
};

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_WINDOWS_POOLING_H_
