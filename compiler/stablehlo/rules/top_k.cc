#include "compiler/stablehlo/rules.h"

namespace thunkrt::stablehlo {
namespace {

using hlo::Site;

// (arrays..., initial scalars..., perhaps k). As in XLA:CPU, the answer is
// exact: the start of the sorted arrays, as much of it as the results hold.
Values ApproximateTopK(Site& site) {
  hlo::Attributes& a = site.attributes;
  for (const char* name : {"aggregate_to_topk", "is_fallback", "recall_target",
                           "reduction_input_size_override", "top_k"}) {
    a.Text(name);
  }
  const int64_t dimension = a.Integer("reduction_dim");
  site.inputs.resize(site.inputs.size() / 2);
  Values results =
      site.Add(op::Sort{dimension, site.ScalarFunction("to_apply")});
  if (!site.ok()) return {};
  if (site.instruction.type.arrays.empty() ||
      site.shape().rank() != results[0]->rank()) {
    return site.Fail("the results must have the operands' rank");
  }
  for (Value& result : results) {
    result = site.builder.SliceInDim(result, dimension, 0,
                                     site.shape().dims[dimension]);
  }
  return results;
}

// (array, k)
Values DynamicTopK(Site& site) {
  site.attributes.Flag("is_stable");  // Ours always is.
  const Size k = site.SizesIn(site.inputs[1], 1)[0];
  site.inputs.pop_back();
  return site.Add(op::TopK{k});
}

}  // namespace

hlo::Rules TopKRules() {
  return {{"ApproxTopK", hlo::Rule::kAny, ApproximateTopK},
          {"stablehlo.dynamic_approx_top_k", hlo::Rule::kAny, ApproximateTopK},
          {"stablehlo.dynamic_top_k", 2, DynamicTopK}};
}

}  // namespace thunkrt::stablehlo
