#include <utility>

#include "compiler/stablehlo/rules.h"

namespace thunkrt::stablehlo {
namespace {

using hlo::Site;

// Unlike HLO's, it leaves the window's sizes to the kernel.
Values Convolution(Site& site) {
  hlo::GeneralConvolution convolution = hlo::ReadConvolution(site);
  const Value kernel = site.inputs[1];
  Window& window = convolution.canonical.window;
  if (kernel->rank() < 2 ||
      !IsPermutation(convolution.kernel_order, kernel->rank()) ||
      (!window.empty() && std::ssize(window) != kernel->rank() - 2)) {
    return site.Fail("the dimension numbers and the window do not suit ",
                     kernel->shape().ToString());
  }
  window.resize(kernel->rank() - 2);
  for (size_t i = 0; i < window.size(); ++i)
    window[i].size = kernel->dims()[convolution.kernel_order[i]];
  Builder& b = site.builder;
  return {b.Convert(
      hlo::Convolve(b, site.inputs[0], kernel, std::move(convolution)),
      site.shape().type)};
}

}  // namespace

hlo::Rules WindowRules() { return {{"stablehlo.convolution", 2, Convolution}}; }

}  // namespace thunkrt::stablehlo
