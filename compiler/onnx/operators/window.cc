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

void PaddedWindow::Split(size_t d, Size total, bool upper) {
  const Size before = upper ? FloorDiv(total, 2) : CeilDiv(total, 2);
  const bool is_fixed = total.is_fixed();
  window[d].padding_low = is_fixed ? before.fixed() : 0;
  window[d].padding_high = is_fixed ? (total - before).fixed() : 0;
  low[d] = is_fixed ? 0 : before;
  high[d] = is_fixed ? 0 : total - before;
}

Array PaddedWindow::Pad(Array x, int64_t first_axis, Array fill) const {
  const auto for_each_axis = [&](const Sizes& padding) {
    Sizes all = JoinSizes({Sizes(first_axis), padding});
    all.resize(x.rank());
    return all;
  };
  return x.Pad(for_each_axis(low), for_each_axis(high), fill);
}

Window ReadWindow(const Call& call, const Sizes& sizes) {
  const size_t rank = sizes.size();
  const Dims stated = call.Ints("kernel_shape", Dims());
  if (!stated.empty()) {
    call.Expect(AllEqual(Sizes(stated), sizes), "kernel_shape is ",
                DimsToString(stated), ", but the window is ", sizes);
  }
  Dims taps;
  for (const Size size : sizes)
    taps.push_back(call.emitter().Number(size, "the size of its window"));
  taps = Checked(call, "the window", taps, rank, 1);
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

PaddedWindow ReadWindowOver(const Call& call, const Sizes& sizes,
                            const Sizes& dims) {
  if (sizes.size() != dims.size() || dims.empty()) {
    call.Invalid("a window of ", DimsToString(sizes),
                 " does not fit the spatial dimensions ", DimsToString(dims));
    return PaddedWindow(Window(dims.size()));
  }
  const Window stated = ReadWindow(call, sizes);
  PaddedWindow padded(stated);
  const std::string mode = ReadAutoPad(call);
  if (mode == "NOTSET" || mode.empty()) return padded;
  for (size_t d = 0; d < dims.size(); ++d) {
    const WindowDimension& w = padded.window[d];
    const Size reach = (CeilDiv(dims[d], w.stride) - 1) * w.stride + Extent(w);
    padded.Split(d, mode == "VALID" ? 0 : Max(reach - dims[d], 0),
                 mode == "SAME_UPPER");
    if (stated[d].padding_low + stated[d].padding_high == 0) continue;
    call.Expect(
        Equal(padded.low[d] + w.padding_low, stated[d].padding_low) &
            Equal(padded.high[d] + w.padding_high, stated[d].padding_high),
        "its pads contradict auto_pad=", mode);
  }
  return padded;
}

int64_t Extent(const WindowDimension& window) {
  return (window.size - 1) * window.window_dilation + 1;
}

Size Places(const WindowDimension& window, Size size) {
  const Size padded = size + window.padding_low + window.padding_high;
  return FloorDiv(padded - Extent(window), window.stride) + 1;
}

void PresumeItFits(const PaddedWindow& window, const Sizes& dims) {
  for (size_t d = 0; d < dims.size(); ++d) {
    const Size places =
        Places(window.window[d], dims[d] + window.low[d] + window.high[d]);
    if (!Always(places >= 0)) Presume(places > 0);
  }
}

}  // namespace thunkrt::onnx_import
