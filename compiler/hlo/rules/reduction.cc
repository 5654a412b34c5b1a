#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

Values Reduce(Site& site) {
  return site.Add(op::Reduce{site.attributes.Integers("dimensions"),
                             site.ScalarFunction("to_apply")});
}

Values ReduceWindow(Site& site) {
  return site.Add(op::ReduceWindow{site.attributes.ReadWindow(),
                                   site.ScalarFunction("to_apply")});
}

Values SelectAndScatter(Site& site) {
  return site.Add(op::SelectAndScatter{site.attributes.ReadWindow(),
                                       site.ScalarFunction("select"),
                                       site.ScalarFunction("scatter")});
}

Values Scatter(Site& site) {
  Attributes& a = site.attributes;
  return site.Add(op::Scatter{
      .update_window_dims = a.Integers("update_window_dims"),
      .inserted_window_dims = a.Integers("inserted_window_dims"),
      .operand_batching_dims = a.Integers("input_batching_dims"),
      .indices_batching_dims = a.Integers("scatter_indices_batching_dims"),
      .scatter_dims_to_operand_dims =
          a.Integers("scatter_dims_to_operand_dims"),
      .index_vector_dim = a.Integer("index_vector_dim"),
      .combiner = site.ScalarFunction("to_apply")});
}

Values Sort(Site& site) {
  const Dims dimensions = site.attributes.Integers("dimensions");
  if (dimensions.size() != 1) return site.Fail("one dimension must be named");
  return site.Add(op::Sort{dimensions[0], site.ScalarFunction("to_apply")});
}

Values TopK(Site& site) {
  Attributes& a = site.attributes;
  return AddTopK(site, {a.Integer("k"), a.Flag("largest", /*fallback=*/true)},
                 a.Text("order"));
}

}  // namespace

Values AddTopK(Site& site, op::TopK top, std::string_view order) {
  if (order.empty() || order == "TOTAL") return site.Add(top);
  if (order != "PARTIAL")
    return site.Refuse(absl::StrCat("top k in the order ", order));
  // The two zeros tie, so their positions decide. NaN has no place of its own.
  Builder& b = site.builder;
  const Value x = site.inputs[0];
  const Values total = site.Add(top);
  site.inputs = {b.Select(b.Binary(ScalarOp::kEqual, x, 0.0),
                          b.Constant(x->type(), 0), x)};
  const Values partial = site.Add(top);
  return site.ok() ? Values{total[0], partial[1]} : Values();
}

Rules ReductionRules() {
  return {
      {"reduce", Rule::kAny, Reduce},
      {"reduce-window", Rule::kAny, ReduceWindow},
      {"scatter", Rule::kAny, Scatter},
      {"select-and-scatter", 3, SelectAndScatter},
      {"sort", Rule::kAny, Sort},
      {"topk", 1, TopK},
  };
}

}  // namespace thunkrt::hlo
