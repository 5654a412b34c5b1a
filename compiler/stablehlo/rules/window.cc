// Convolutions and reductions over windows whose padding or sizes may be free.
// The IR's windows are fixed, so free padding is made explicit, and a window of
// a free size becomes a dimension of its own.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/ir/combiners.h"
#include "compiler/stablehlo/rules.h"
#include "program/operations/shape_checks.h"

namespace thunkrt::stablehlo {
namespace {

using enum ScalarOp;
using hlo::Site;

// A WindowDimension with formulas.
struct FreeWindow {
  Size size = 1;
  Size stride = 1;
  Size low;
  Size high;
  Size dilation = 1;
  int64_t base_dilation = 1;
  bool operator==(const FreeWindow&) const = default;

  bool has_fixed_taps() const { return AreFixed({size, stride, dilation}); }
  bool is_fixed() const { return has_fixed_taps() && AreFixed({low, high}); }
  WindowDimension fixed() const {
    return {size.fixed(), stride.fixed(),   low.fixed(),
            high.fixed(), dilation.fixed(), base_dilation};
  }
};

// Pads and dilates dimension `d` of `x` as `window` says.
Value Padded(Builder& b, Value x, int64_t d, const FreeWindow& window,
             Value filler) {
  if (window.low == 0 && window.high == 0 && window.base_dilation == 1)
    return x;
  if (window.base_dilation < 1)
    return b.Fail(InvalidArgument("a dilation must be positive"));
  if (!b.status().ok()) return x;
  op::Pad pad{Sizes(x->rank()), Sizes(x->rank()), Dims(x->rank())};
  pad.low[d] = window.low;
  pad.high[d] = window.high;
  pad.interior[d] = window.base_dilation - 1;
  return b.Add(std::move(pad), {x, filler});
}

FreeWindow WithoutPadding(const FreeWindow& window) {
  return {.size = window.size,
          .stride = window.stride,
          .dilation = window.dilation};
}

// Replaces dimension `d` of `x` by the places of `window`, which has no
// padding, and adds a last one for its taps.
Value Unfolded(Builder& b, Value x, int64_t d, const FreeWindow& window) {
  const auto& [size, stride, low, high, dilation, base_dilation] = window;
  if (!Assume((size > 0) & (stride > 0) & (dilation > 0),
              "a window's size, stride and dilation must be positive")) {
    b.Fail(
        InvalidArgument("a window's size, stride or dilation is not positive"));
  }
  if (!b.status().ok()) return x;
  const Size reach = (size - 1) * dilation + 1;
  const Size places = Max(FloorDiv(x->dims()[d] - reach, stride) + 1, 0);
  const Dims others = OtherDimensions(x->rank(), {d});
  if (places == 1 && dilation == 1) {
    Sizes dims = JoinSizes({x->dims(), {size}});
    dims[d] = 1;
    return b.Reshape(
        b.Transpose(b.SliceInDim(x, d, 0, size), JoinDims({others, {d}})),
        dims);
  }
  const auto steps = [&](int64_t along, Size step) {
    return b.Binary(kMultiply,
                    b.Iota({ElementType::kS32, {places, size}}, along),
                    b.SizeValue(ElementType::kS32, step));
  };
  op::Gather taps{.offset_dims = others,
                  .collapsed_slice_dims = {d},
                  .start_index_map = {d},
                  .index_vector_dim = 2,
                  .slice_sizes = x->dims()};
  taps.slice_sizes[d] = 1;
  return b.Add(std::move(taps),
               {x, b.Binary(kAdd, steps(0, stride), steps(1, dilation))});
}

// Makes a kernel's spatial dimension `d` part of the input features, of both
// arrays, which are in the IR's order.
void MoveTapsToFeatures(Builder& b, int64_t d, const FreeWindow& window,
                        Value& input, Value& kernel) {
  Sizes input_dims = input->dims();
  Sizes kernel_dims = kernel->dims();
  const int rank = input->rank();
  input = Unfolded(b, input, d + 1, window);
  if (!b.status().ok()) return;
  input_dims[d + 1] = input->dims()[d + 1];
  input_dims.back() *= window.size;
  input = b.Reshape(input, input_dims);

  Dims order = OtherDimensions(rank, {d});
  order.insert(order.end() - 1, d);
  kernel_dims[d] = 1;
  kernel_dims[rank - 2] *= window.size;
  kernel = b.Reshape(b.Transpose(kernel, order), kernel_dims);
}

// (input, kernel) or (input, kernel, padding). Unlike HLO's, it leaves the
// window's sizes to the kernel.
Values Convolution(Site& site) {
  hlo::GeneralConvolution convolution = hlo::ReadConvolution(site);
  Builder& b = site.builder;
  Value input = b.Transpose(site.inputs[0], convolution.input_order);
  Value kernel = b.Transpose(site.inputs[1], convolution.kernel_order);
  if (!site.ok()) return {};
  const int rank = input->rank();
  Window& window = convolution.canonical.window;
  if (rank < 2 || kernel->rank() != rank ||
      (!window.empty() && std::ssize(window) != rank - 2)) {
    return site.Fail("the window does not suit ", input->shape(), " and ",
                     kernel->shape());
  }
  window.resize(rank - 2);
  if (!convolution.reversed.empty())
    kernel =
        b.Add(op::Reverse{std::exchange(convolution.reversed, {})}, {kernel});
  const Sizes padding = site.inputs.size() == 3
                            ? site.SizesIn(site.inputs[2], 2 * window.size())
                            : Sizes();
  for (int d = 0; site.ok() && d < rank - 2; ++d) {
    const WindowDimension& given = window[d];
    FreeWindow free{kernel->dims()[d],
                    given.stride,
                    padding.empty() ? given.padding_low : padding[2 * d],
                    padding.empty() ? given.padding_high : padding[2 * d + 1],
                    given.window_dilation,
                    given.base_dilation};
    if (!free.is_fixed()) {
      input = Padded(b, input, d + 1, free, b.Constant(input->type(), 0));
      free = WithoutPadding(free);
    }
    if (!free.is_fixed() && site.ok())
      MoveTapsToFeatures(b, d, std::exchange(free, {}), input, kernel);
    if (site.ok()) window[d] = free.fixed();
  }
  convolution.input_order = convolution.kernel_order = Sequence(rank);
  return {b.Convert(hlo::Convolve(b, input, kernel, std::move(convolution)),
                    site.shape().type)};
}

// If `windows` each hold all of one dimension so far, or all that is to come.
std::optional<op::Cumulative> AsCumulative(
    const std::vector<FreeWindow>& windows, Value x, Value initial,
    const Expression& combiner) {
  const auto slides = [](const FreeWindow& one) { return one != FreeWindow(); };
  const auto* constant = initial->As<op::Constant>();
  const ElementType type = x->type();
  if (std::ranges::count_if(windows, slides) != 1 || constant == nullptr ||
      initial->shape() != SymbolicShape(type) ||
      !op::ExpectCombiner("the combiner", combiner, {type}).ok() ||
      !IsIdentity(constant->value.Get(0), combiner)) {
    return std::nullopt;
  }
  const int64_t d = std::ranges::find_if(windows, slides) - windows.begin();
  const Size size = x->dims()[d];
  const bool reverse = windows[d] == FreeWindow{.size = size, .high = size - 1};
  if (!reverse && windows[d] != FreeWindow{.size = size, .low = size - 1})
    return std::nullopt;
  return CumulativeOfWindows(d, reverse, combiner);
}

// (sizes, strides, base dilations, window dilations, padding)
std::vector<FreeWindow> ReadWindows(Site& site, ValuesView operands, int rank) {
  const Sizes sizes = site.SizesIn(operands[0], rank);
  const Sizes strides = site.SizesIn(operands[1], rank);
  const Sizes base_dilations = site.SizesIn(operands[2], rank);
  const Sizes dilations = site.SizesIn(operands[3], rank);
  const Sizes padding = site.SizesIn(operands[4], 2 * sizes.size());
  if (!AreFixed(base_dilations)) {
    site.Refuse("padding between elements by a free size");
    return {};
  }
  std::vector<FreeWindow> windows;
  for (size_t d = 0; d < sizes.size(); ++d) {
    windows.push_back({sizes[d], strides[d], padding[2 * d], padding[2 * d + 1],
                       dilations[d], base_dilations[d].fixed()});
  }
  return windows;
}

// (arrays..., initial scalars..., what ReadWindows takes)
Values ReduceWindow(Site& site) {
  constexpr size_t kWindowOperands = 5;
  Values& in = site.inputs;
  if (in.size() <= kWindowOperands || (in.size() - kWindowOperands) % 2 != 0)
    return site.Fail("expected arrays, their initial values and a window");
  const size_t count = (in.size() - kWindowOperands) / 2;
  const int rank = in[0]->rank();
  for (size_t i = 0; i < count; ++i) {
    if (in[i]->rank() != rank) return site.Fail("the arrays differ in rank");
  }
  std::vector<FreeWindow> windows =
      ReadWindows(site, ValuesView(in).last(kWindowOperands), rank);
  in.resize(2 * count);
  const Expression combiner = site.ScalarFunction("to_apply");
  if (!site.ok()) return {};
  Builder& b = site.builder;
  if (const std::optional<op::Cumulative> cumulative =
          count == 1 ? AsCumulative(windows, in[0], in[1], combiner)
                     : std::nullopt) {
    return {b.Add(*cumulative, {in[0]})};
  }

  const bool unfolds =
      !std::ranges::all_of(windows, &FreeWindow::has_fixed_taps);
  op::Reduce over_taps{.combiner = combiner};
  op::ReduceWindow sliding{.combiner = combiner};
  for (int d = 0; d < rank; ++d) {
    FreeWindow& window = windows[d];
    if (unfolds || !window.is_fixed()) {
      for (size_t i = 0; i < count; ++i)
        in[i] = Padded(b, in[i], d, window, in[count + i]);
      window = WithoutPadding(window);
    }
    if (!unfolds) {
      sliding.window.push_back(window.fixed());
    } else if (window != FreeWindow()) {
      for (size_t i = 0; i < count; ++i) in[i] = Unfolded(b, in[i], d, window);
      over_taps.dimensions.push_back(in[0]->rank() - 1);
    }
  }
  return unfolds ? site.Add(std::move(over_taps))
                 : site.Add(std::move(sliding));
}

}  // namespace

hlo::Rules WindowRules() {
  return {{"stablehlo.convolution", 2, Convolution},
          {"stablehlo.dynamic_conv", 3, Convolution},
          {"stablehlo.dynamic_reduce_window", hlo::Rule::kAny, ReduceWindow}};
}

}  // namespace thunkrt::stablehlo
