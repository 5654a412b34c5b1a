#ifndef THUNKRT_COMPILER_HLO_RULES_CONVOLUTION_H_
#define THUNKRT_COMPILER_HLO_RULES_CONVOLUTION_H_

#include <cstdint>

#include "compiler/ir/builder.h"

namespace thunkrt::hlo {

// A convolution as HLO has it, with its dimensions in any order.
struct GeneralConvolution {
  // Where the dimensions lie: batch, spatial..., feature for the input and the
  // output, and spatial..., input feature, output feature for the kernel.
  Dims input_order;
  Dims kernel_order;
  Dims output_order;
  Dims reversed;  // Spatial dimensions along which the kernel is flipped.
  int64_t batch_groups = 1;
  op::Convolution canonical;
};

// Adds it as the IR's convolution between transposes.
Value Convolve(Builder& builder, Value input, Value kernel,
               GeneralConvolution convolution);

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_RULES_CONVOLUTION_H_
