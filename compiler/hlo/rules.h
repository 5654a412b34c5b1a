#ifndef THUNKRT_COMPILER_HLO_RULES_H_
#define THUNKRT_COMPILER_HLO_RULES_H_

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "compiler/hlo/site.h"

namespace thunkrt::hlo {

using Rules = std::vector<Rule>;

// The operations, by family. Each is in the file of its name under rules/.
Rules CollectiveRules();
Rules ContractionRules();
Rules ControlFlowRules();
Rules CustomCallRules();
Rules ElementwiseRules();
Rules LinearAlgebraRules();
Rules MovementRules();
Rules NormalizationRules();
Rules RandomRules();
Rules ReductionRules();

// The targets of custom calls that the compiler itself implements.
Rules XlaTargets();
Rules LapackTargets();
Rules OneDnnTargets();
Rules SpecialFunctionTargets();

// All of `families`, sorted by name.
Rules Merge(std::initializer_list<Rules> families);

// Every operation but `parameter`, and every target, sorted by name.
const Rules& AllRules();
const Rules& AllTargets();

// Null if there is none.
const Rule* Find(const Rules& rules, std::string_view name);

// For both the operation and the target. `order` is TOTAL, PARTIAL or empty.
Values AddTopK(Site& site, op::TopK top, std::string_view order);

// What the attributes of a gather say, other than its sizes.
op::Gather ReadGather(Site& site, Sizes slice_sizes);

// The rule of operations that change no value.
inline Values PassThrough(Site& site) { return site.inputs; }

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

// What the attributes of a convolution say. The inputs are rounded as they ask.
GeneralConvolution ReadConvolution(Site& site);

// Adds it as the IR's convolution between transposes.
Value Convolve(Builder& builder, Value input, Value kernel,
               GeneralConvolution convolution);

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_RULES_H_
