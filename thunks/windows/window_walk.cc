#include "thunks/windows/window_walk.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace thunkrt {
namespace {

// These round properly for a negative `a` too. Most divisors here are 1.
int64_t DivideDown(int64_t a, int64_t b) {
  return b == 1 ? a : a / b - (a % b < 0 ? 1 : 0);
}
int64_t DivideUp(int64_t a, int64_t b) { return -DivideDown(-a, b); }

// The position of the last element once the input is dilated.
int64_t LastPosition(const WindowAxis& axis) {
  return (axis.input_size - 1) * axis.window.base_dilation;
}

// A tap lands on an element at every OutputStep-th output, and those elements
// are InputStep apart.
int64_t OutputStep(const WindowAxis& axis) {
  const WindowDimension& w = axis.window;
  if (w.base_dilation == 1) return 1;
  return std::min(w.base_dilation / std::gcd(w.stride, w.base_dilation),
                  axis.output_size);
}
int64_t InputStep(const WindowAxis& axis) {
  return axis.window.stride /
         std::gcd(axis.window.stride, axis.window.base_dilation);
}

}  // namespace

std::array<int64_t, 2> WindowAxis::TapRange(int64_t begin, int64_t end) const {
  const WindowDimension& w = window;
  const int64_t first =
      DivideUp(w.padding_low - (end - 1) * w.stride, w.window_dilation);
  const int64_t last =
      DivideDown(LastPosition(*this) + w.padding_low - begin * w.stride,
                 w.window_dilation);
  return {std::max<int64_t>(first, 0), std::min(last, w.size - 1)};
}

std::vector<WindowAxis> CollapseWindow(const Window& window,
                                       DimsView input_dims,
                                       DimsView output_dims) {
  const Dims input_strides = RowMajorStrides(input_dims);
  const Dims output_strides = RowMajorStrides(output_dims);
  std::vector<WindowAxis> axes;
  for (size_t d = 0; d < window.size(); ++d) {
    WindowAxis axis{window[d], input_dims[d], output_dims[d], input_strides[d],
                    output_strides[d]};
    if (axis.IsTrivial() && axis.input_size == 1) continue;
    if (axis.IsTrivial() && !axes.empty() && axes.back().IsTrivial()) {
      axis.input_size *= axes.back().input_size;
      axis.output_size = axis.input_size;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  return axes;
}

WindowWalk::WindowWalk(std::vector<WindowAxis> axes) : axes_(std::move(axes)) {
  // Rows and columns are the innermost axes with several outputs, or else two
  // more axes of size 1.
  const auto several = [](const WindowAxis& axis) {
    return axis.output_size > 1;
  };
  const int64_t added =
      std::max<int64_t>(2 - std::ranges::count_if(axes_, several), 0);
  axes_.insert(axes_.begin(), added, WindowAxis{});
  for (size_t a = 0; a < axes_.size(); ++a) {
    if (a < added || several(axes_[a]))
      row_axis_ = std::exchange(column_axis_, a);
  }
  block_sizes_.assign(axes_.size(), 1);
  int64_t room = kMaxBlockSize;
  for (size_t a : {column_axis_, row_axis_}) {
    const int64_t size = std::max<int64_t>(axes_[a].output_size, 1);
    block_sizes_[a] = CeilDiv(size, CeilDiv(size, room));
    room = std::max<int64_t>(room / size, 1);
  }
  for (size_t a = 0; a < axes_.size(); ++a) {
    num_blocks_ *= CeilDiv(axes_[a].output_size, block_sizes_[a]);
  }
}

double WindowWalk::taps() const {
  double taps = 1;
  for (const WindowAxis& axis : axes_) {
    const auto [first, last] = axis.TapRange(0, axis.output_size);
    taps *= std::max<int64_t>(last - first + 1, 0);
  }
  return taps;
}

BlockAccess WindowWalk::InputAccess(ElementType type) const {
  const auto stride = [](const WindowAxis& axis) {
    return InputStep(axis) * axis.input_stride;
  };
  return {type, stride(axes_[row_axis_]), stride(axes_[column_axis_])};
}

BlockAccess WindowWalk::OutputAccess(ElementType type) const {
  const auto stride = [](const WindowAxis& axis) {
    return OutputStep(axis) * axis.output_stride;
  };
  return {type, stride(axes_[row_axis_]), stride(axes_[column_axis_])};
}

WindowWalk::Block WindowWalk::BlockAt(int64_t number) const {
  Block block;
  for (size_t a = axes_.size(); a-- > 0;) {
    const int64_t blocks = CeilDiv(axes_[a].output_size, block_sizes_[a]);
    block.start[a] = number % blocks * block_sizes_[a];
    block.offset += block.start[a] * axes_[a].output_stride;
    number /= blocks;
  }
  const auto extent = [&](size_t a) {
    return std::min(block_sizes_[a], axes_[a].output_size - block.start[a]);
  };
  block.rows = extent(row_axis_);
  block.columns = extent(column_axis_);
  return block;
}

void WindowWalk::ForEachTap(const Block& block, bool backwards,
                            absl::FunctionRef<void(const Tap&)> visit) const {
  VisitAxis(0, block, Tap{}, backwards, visit);
}

void WindowWalk::VisitAxis(size_t a, const Block& block, const Tap& outer,
                           bool backwards,
                           absl::FunctionRef<void(const Tap&)> visit) const {
  if (a == axes_.size()) return visit(outer);
  const WindowAxis& axis = axes_[a];
  const WindowDimension& w = axis.window;
  const int64_t begin = block.start[a];
  const int64_t end = std::min(begin + block_sizes_[a], axis.output_size);
  const auto [first_tap, last_tap] = axis.TapRange(begin, end);
  for (int64_t i = first_tap; i <= last_tap; ++i) {
    const int64_t k = backwards ? last_tap - (i - first_tap) : i;
    // Output o reads position o * stride + shift of the dilated input.
    const int64_t shift = k * w.window_dilation - w.padding_low;
    int64_t first = std::max(begin, DivideUp(-shift, w.stride));
    const int64_t last =
        std::min(end - 1, DivideDown(LastPosition(axis) - shift, w.stride));
    while (w.base_dilation > 1 && first <= last &&
           (first * w.stride + shift) % w.base_dilation != 0) {
      ++first;
    }
    if (first > last) continue;
    Tap tap = outer;
    tap.input_offset += DivideDown(first * w.stride + shift, w.base_dilation) *
                        axis.input_stride;
    tap.block_offset += (first - begin) * axis.output_stride;
    const int64_t count = DivideDown(last - first, OutputStep(axis)) + 1;
    if (a == row_axis_) tap.rows = count;
    if (a == column_axis_) tap.columns = count;
    VisitAxis(a + 1, block, tap, backwards, visit);
  }
}

}  // namespace thunkrt
