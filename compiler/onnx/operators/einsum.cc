#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// An array with a label for each axis: a letter, or for an ellipsis -1, -2 and
// so on from its end.
struct Labelled {
  Array array;
  Dims labels;
};

bool Contains(const Dims& labels, int64_t label) {
  return std::ranges::count(labels, label) > 0;
}

int64_t AxisOf(const Dims& labels, int64_t label) {
  return std::ranges::find(labels, label) - labels.begin();
}

// In `term` a dot stands for an ellipsis, of `hidden` axes.
Dims ParseLabels(const Call& call, std::string_view term, int64_t hidden) {
  Dims labels;
  for (char c : term) {
    if (absl::ascii_isalpha(c)) {
      labels.push_back(c);
    } else if (c == '.' && std::ranges::count(term, '.') == 1) {
      for (int64_t i = -hidden; i < 0; ++i) labels.push_back(i);
    } else {
      call.Invalid("its equation is malformed");
    }
  }
  return labels;
}

// Takes the diagonal wherever a label repeats, and sums those not `needed`.
void Simplify(Labelled& x, const Dims& needed) {
  for (int64_t axis = std::ssize(x.labels) - 1; axis >= 0; --axis) {
    const int64_t first = AxisOf(x.labels, x.labels[axis]);
    if (first != axis) {
      x.array = Where(
          Equal(x.array.Positions(first, kS64), x.array.Positions(axis, kS64)),
          x.array, 0);
    }
    if (first == axis && Contains(needed, x.labels[axis])) continue;
    x.array = x.array.Sum({axis}).Squeeze(axis);
    x.labels.erase(x.labels.begin() + axis);
  }
}

// The product, summed over the shared labels that are not `needed`.
Labelled Contract(Labelled a, Labelled b, const Dims& needed) {
  DotDimensions dot;
  for (int64_t i = 0; i < a.labels.size(); ++i) {
    if (!Contains(b.labels, a.labels[i])) continue;
    const int64_t j = AxisOf(b.labels, a.labels[i]);
    const Size size =
        BroadcastSize(a.array.dim(i), b.array.dim(j)).value_or(a.array.dim(i));
    a.array = a.array.BroadcastTo(a.array.DimsWith(i, size));
    b.array = b.array.BroadcastTo(b.array.DimsWith(j, size));
    const bool is_batch = Contains(needed, a.labels[i]);
    (is_batch ? dot.lhs_batch : dot.lhs_contracting).push_back(i);
    (is_batch ? dot.rhs_batch : dot.rhs_contracting).push_back(j);
  }
  const auto own = [](const Dims& labels, const Dims& batch,
                      const Dims& summed) {
    return Pick(labels,
                OtherDimensions(labels.size(), JoinDims({batch, summed})));
  };
  Emitter& emitter = a.array.emitter();
  return {{emitter, emitter.builder().Dot(a.array.value(), b.array.value(), dot,
                                          a.array.type())},
          JoinDims({Pick(a.labels, dot.lhs_batch),
                    own(a.labels, dot.lhs_batch, dot.lhs_contracting),
                    own(b.labels, dot.rhs_batch, dot.rhs_contracting)})};
}

// The ellipsis, then the letters that appear once, in order.
Dims ImplicitOutput(const std::map<int64_t, int>& uses) {
  Dims labels;
  for (const auto& [label, count] : uses) {
    if (label < 0 || count == 1) labels.push_back(label);
  }
  return labels;
}

Arrays Einsum(const Call& call) {
  const std::string equation =
      absl::StrReplaceAll(call.String("equation"), {{" ", ""}, {"...", "."}});
  const std::vector<std::string> sides =
      absl::StrSplit(equation, absl::MaxSplits("->", 1));
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  if (terms.size() != call.num_inputs())
    return call.Invalid("its equation is for ", terms.size(), " inputs");
  std::vector<Labelled> inputs;
  std::map<int64_t, int> uses;
  for (int i = 0; i < terms.size(); ++i) {
    const Array x = call.Input(i).Widened();
    inputs.push_back(
        {x, ParseLabels(call, terms[i], x.rank() + 1 - std::ssize(terms[i]))});
    if (inputs[i].labels.size() != x.rank()) {
      return call.Invalid("its equation does not fit ", x.shape().ToString());
    }
    for (int64_t label : inputs[i].labels) ++uses[label];
  }
  const int64_t hidden = uses.empty() ? 0 : -uses.begin()->first;
  const Dims output = sides.size() > 1 ? ParseLabels(call, sides[1], hidden)
                                       : ImplicitOutput(uses);

  Labelled product = inputs[0];
  for (int64_t label : product.labels) --uses[label];
  for (size_t i = 1; i < inputs.size() && call.ok(); ++i) {
    for (int64_t label : inputs[i].labels) --uses[label];
    Dims needed = output;
    for (const auto& [label, count] : uses) {
      if (count > 0) needed.push_back(label);
    }
    Simplify(product, JoinDims({needed, inputs[i].labels}));
    Simplify(inputs[i], JoinDims({needed, product.labels}));
    product = Contract(product, inputs[i], needed);
  }
  Simplify(product, output);
  Dims permutation;
  for (int64_t label : output)
    permutation.push_back(AxisOf(product.labels, label));
  return call.Result(product.array.Transpose(permutation));
}

}  // namespace

Operators EinsumOperators() { return {{"Einsum", Einsum}}; }

}  // namespace thunkrt::onnx_import
