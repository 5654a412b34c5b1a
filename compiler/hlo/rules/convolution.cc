#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "base/status.h"
#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

// [groups * N, spatial..., C] -> [N, spatial..., groups * C], after which each
// group of the batch is a group of features.
Value MoveGroupsToFeatures(Builder& builder, Value input, int64_t groups) {
  Sizes dims = input->dims();
  const std::string what = absl::StrCat(
      "a batch of ", dims.front(), " does not split into ", groups, " groups");
  if (groups < 1 ||
      groups > kMaxBytes / std::max<int64_t>(dims.back().least(), 1) ||
      !Assume(Equal(Mod(dims.front(), groups), 0), what)) {
    return builder.Fail(InvalidArgument(what));
  }
  dims.front() = FloorDiv(dims.front(), groups);
  Sizes split = dims;
  split.insert(split.begin(), groups);
  Dims order = Sequence(std::ssize(split));
  std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  dims.back() *= groups;
  return builder.Reshape(
      builder.Transpose(builder.Reshape(input, split), order), dims);
}

}  // namespace

Value Convolve(Builder& builder, Value input, Value kernel,
               GeneralConvolution convolution) {
  const int rank = static_cast<int>(convolution.canonical.window.size()) + 2;
  if (input->rank() != rank || kernel->rank() != rank ||
      !IsPermutation(convolution.input_order, rank) ||
      !IsPermutation(convolution.kernel_order, rank) ||
      !IsPermutation(convolution.output_order, rank)) {
    return builder.Fail(InvalidArgument("the dimension labels and a window of ",
                                        rank - 2, " dimensions do not suit ",
                                        input->shape().ToString(), " and ",
                                        kernel->shape().ToString()));
  }
  input = builder.Transpose(input, convolution.input_order);
  kernel = builder.Transpose(kernel, convolution.kernel_order);
  if (!convolution.reversed.empty()) {
    kernel = builder.Add(op::Reverse{convolution.reversed}, {kernel});
  }
  if (convolution.batch_groups != 1 && builder.status().ok()) {
    if (convolution.canonical.groups != 1) {
      return builder.Fail(
          InvalidArgument("batch and feature groups exclude each other"));
    }
    input = MoveGroupsToFeatures(builder, input, convolution.batch_groups);
    convolution.canonical.groups = convolution.batch_groups;
  }
  const Value output =
      builder.Add(std::move(convolution.canonical), {input, kernel});
  return builder.Transpose(output,
                           InversePermutation(convolution.output_order));
}

}  // namespace thunkrt::hlo
