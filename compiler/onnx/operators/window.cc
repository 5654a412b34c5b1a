#include "compiler/onnx/operators/window.h"

#include <algorithm>

namespace thunkrt::onnx_import {
namespace {

Dims Checked(const Call& call, std::string_view what, const Dims& sizes,
             size_t count, int64_t least) {
  if (sizes.size() == count && std::ranges::all_of(sizes, [&](int64_t size) {
        return size >= least && size <= Call::kMaxCount;
      })) {
    return sizes;
  }
  call.Invalid(what, " must be ", count, " numbers from ", least, " to ",
               Call::kMaxCount, ", not ", DimsToString(sizes));
  return Dims(count, least);
}

}  // namespace

Dims ReadSizes(const Call& call, std::string_view name, size_t count,
               int64_t least) {
  const Dims sizes = call.Ints(name, Dims());
  return sizes.empty() ? Dims(count, least)
                       : Checked(call, name, sizes, count, least);
}

std::string ReadAutoPad(const Call& call) {
  return call.Choice("auto_pad",
                     {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Window ReadWindow(const Call& call, const Dims& sizes) {
  const size_t rank = sizes.size();
  const Dims stated = call.Ints("kernel_shape", Dims());
  if (!stated.empty() && stated != sizes) {
    call.Invalid("kernel_shape is ", DimsToString(stated),
                 ", but the window is ", DimsToString(sizes));
  }
  const Dims taps = Checked(call, "the window", sizes, rank, 1);
  const Dims strides = ReadSizes(call, "strides", rank, 1);
  const Dims dilations = ReadSizes(call, "dilations", rank, 1);
  const Dims pads = ReadSizes(call, "pads", 2 * rank, 0);
  Window window;
  for (size_t d = 0; d < rank; ++d) {
    window.push_back(
        {taps[d], strides[d], pads[d], pads[rank + d], dilations[d]});
  }
  return window;
}

Window ReadWindowOver(const Call& call, const Dims& sizes, const Dims& dims) {
  if (sizes.size() != dims.size() || dims.empty()) {
    call.Invalid("a window of ", DimsToString(sizes),
                 " does not fit the spatial dimensions ", DimsToString(dims));
    return Window(dims.size());
  }
  Window window = ReadWindow(call, sizes);
  const std::string mode = ReadAutoPad(call);
  if (mode == "NOTSET" || mode.empty()) return window;
  const Window stated = window;
  for (size_t d = 0; d < dims.size(); ++d) {
    WindowDimension& w = window[d];
    const int64_t reach =
        (CeilDiv(dims[d], w.stride) - 1) * w.stride + Extent(w);
    SplitPadding(mode == "VALID" ? 0 : std::max<int64_t>(reach - dims[d], 0),
                 mode == "SAME_UPPER", w);
    if (w != stated[d] && stated[d].padding_low + stated[d].padding_high > 0) {
      call.Invalid("its pads contradict auto_pad=", mode);
    }
  }
  return window;
}

int64_t Extent(const WindowDimension& window) {
  return (window.size - 1) * window.window_dilation + 1;
}

void SplitPadding(int64_t total, bool upper, WindowDimension& window) {
  window.padding_low = upper ? total / 2 : total - total / 2;
  window.padding_high = total - window.padding_low;
}

}  // namespace thunkrt::onnx_import
