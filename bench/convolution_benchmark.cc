// Channels-last convolutions with a bias and a relu. Names give the input's
// side and channels, the outputs, and the window's side and stride.

#include "bench/product_benchmark.h"

namespace thunkrt::bench {
namespace {

using enum ElementType;

ProductBenchmark Square(std::string_view kind, ElementType type, int64_t side,
                        int64_t channels, int64_t outputs,
                        const WindowDimension& window, int64_t groups = 1) {
  const ElementType sums = IsInteger(type) ? kS32 : kF32;
  const op::Convolution op{sums, {window, window}, groups};
  const Shape input{IsInteger(type) ? kU8 : kF32, {1, side, side, channels}};
  const Shape kernel{type,
                     {window.size, window.size, channels / groups, outputs}};
  const Shape result{kF32,
                     Fixed(op.InferShapes({input, kernel}).value()[0].dims)};
  const int64_t holes = window.base_dilation * window.base_dilation;
  return {
      absl::StrCat(kind, "_", ElementTypeName(type), "_", side, "x", channels,
                   "_to", outputs, "_k", window.size, "s", window.stride),
      spec::Convolution{op, BiasRelu(sums)},
      {{input}, {kernel, true}, {{kF32, {outputs}}, true}},
      result,
      2.0 * result.num_elements() * kernel.num_elements() / outputs / holes};
}

ProductBenchmark WithZeros(int percent, ProductBenchmark product) {
  absl::StrAppend(&product.name, "_zeros", percent);
  product.percent_zeros = percent;
  return product;
}

constexpr WindowDimension Same(int64_t size, int64_t stride = 1) {
  return {size, stride, size / 2, size / 2};
}

[[maybe_unused]] const bool registered = RegisterProducts({
    Square("dense", kF32, 224, 3, 64, Same(7, 2)),
    Square("dense", kF32, 56, 64, 64, Same(3)),
    Square("dense", kF32, 56, 64, 128, Same(3, 2)),
    Square("dense", kF32, 28, 128, 128, Same(3)),
    Square("dense", kF32, 14, 256, 256, Same(3)),
    Square("dense", kF32, 7, 512, 512, Same(3)),
    Square("dense", kF32, 56, 64, 256, Same(1)),
    Square("dense", kF32, 56, 144, 24, Same(1)),
    Square("dense", kF32, 14, 1024, 256, Same(1)),
    Square("dense", kS8, 28, 128, 128, Same(3)),
    Square("dense", kS8, 56, 64, 256, Same(1)),
    WithZeros(40, Square("dense", kF32, 28, 128, 128, Same(3))),
    WithZeros(50, Square("dense", kF32, 28, 128, 128, Same(3))),
    WithZeros(75, Square("dense", kF32, 28, 128, 128, Same(3))),
    WithZeros(75, Square("dense", kS8, 28, 128, 128, Same(3))),
    Square("depthwise", kF32, 112, 32, 32, Same(3), 32),
    Square("depthwise", kF32, 56, 144, 144, Same(3, 2), 144),
    Square("depthwise", kF32, 14, 576, 576, Same(3), 576),
    Square("depthwise", kF32, 28, 192, 192, Same(7), 192),
    Square("grouped", kF32, 56, 128, 128, Same(3), 32),
    Square("grouped", kF32, 28, 256, 256, Same(3), 32),
    Square("transposed", kF32, 28, 128, 64, {4, 1, 2, 2, 1, 2}),
});

}  // namespace
}  // namespace thunkrt::bench
