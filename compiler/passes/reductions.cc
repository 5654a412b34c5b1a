#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/ir/combiners.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"

namespace thunkrt {
namespace {

using enum ScalarOp;

// Values in every relation of order that two elements can have.
std::vector<Scalar> Probes(ElementType type) {
  std::vector<Scalar> probes = {Scalar::FromInt(type, 0),
                                Scalar::FromInt(type, 1)};
  if (IsFloat(type))
    probes.push_back(
        Scalar::FromDouble(type, std::numeric_limits<double>::quiet_NaN()));
  return probes;
}

// True if the expression only compares values with values and indices with
// indices, so that a few probes show all that it does.
bool OnlyChooses(const Expression& combiner) {
  std::vector<int> role;  // 0 for a value, 1 for an index, 2 for a truth.
  for (const Term& term : combiner.terms) {
    auto role_of = [&](int argument) { return role[term.arguments[argument]]; };
    if (term.op == kInput) {
      role.push_back(term.index % 2);
    } else if (IsComparison(term.op) && role_of(0) == role_of(1)) {
      role.push_back(2);
    } else if ((term.op == kAnd || term.op == kOr) && role_of(0) == 2 &&
               role_of(1) == 2) {
      role.push_back(2);
    } else if (term.op == kSelect && role_of(0) == 2 &&
               role_of(1) == role_of(2)) {
      role.push_back(role_of(1));
    } else {
      return false;
    }
  }
  return true;
}

// True if `combiner` keeps the first NaN, or else the first of the extremes.
bool FindsExtremum(const Expression& combiner, ScalarOp extremum,
                   ElementType type, ElementType index_type) {
  const Scalar first = Scalar::FromInt(index_type, 0);
  const Scalar second = Scalar::FromInt(index_type, 1);
  for (const Scalar& a : Probes(type)) {
    for (const Scalar& b : Probes(type)) {
      const double x = a.AsDouble();
      const double y = b.AsDouble();
      const bool keeps =
          std::isnan(x) || (extremum == kMaximum ? x >= y : x <= y);
      if (combiner.Evaluate({a, first, b, second}) !=
          (keeps ? std::vector{a, first} : std::vector{b, second}))
        return false;
    }
  }
  return true;
}

// True if `value` counts up along `dimension` and no other.
bool IsIotaAlong(Value value, int64_t dimension) {
  const Sizes& dims = value->dims();
  const Value squeezed = SkipReshapes(value);
  if (Squeezed(dims) != squeezed->dims() || dims[dimension] == 1) return false;
  const auto* broadcast = squeezed->As<op::Broadcast>();
  if (broadcast == nullptr)
    return squeezed->Is<op::Iota>() && squeezed->rank() == 1;
  const int64_t place = Squeezed(SizesView(dims).first(dimension)).size();
  return squeezed->operands[0]->Is<op::Iota>() &&
         IsPlainBroadcast(*broadcast, squeezed->operands[0]) &&
         broadcast->dimensions == Dims{place};
}

}  // namespace

std::optional<Values> ExpandArgExtremum(const Site& site) {
  const auto* reduce = site.node.As<op::Reduce>();
  if (reduce == nullptr || site.operands.size() != 4 ||
      reduce->dimensions.size() != 1)
    return std::nullopt;
  const Value x = site.operands[0];
  const Value indices = site.operands[1];
  const Dims& dimensions = reduce->dimensions;
  if (IsComplex(x->type()) || x->shape().num_elements() == 0 ||
      !IsInteger(indices->type()) || ByteWidth(indices->type()) < 4 ||
      !Always(x->dims()[dimensions[0]] <= INT32_MAX) ||
      !IsIotaAlong(indices, dimensions[0]) || !IsSplatOf(site.operands[3], 0) ||
      !OnlyChooses(reduce->combiner) || site.node.shapes[0].type != x->type() ||
      site.node.shapes[1].type != indices->type()) {
    return std::nullopt;
  }
  for (const ScalarOp extremum : {kMaximum, kMinimum}) {
    if (SplatOf(site.operands[2]) != IdentityOf(extremum, x->type()) ||
        !FindsExtremum(reduce->combiner, extremum, x->type(),
                       indices->type())) {
      continue;
    }
    Builder& builder = site.copy.builder();
    Value is_best = builder.Binary(
        kEqual, x, builder.Reduce(extremum, x, dimensions, /*keep_dims=*/true));
    if (IsFloat(x->type()))
      is_best = builder.Binary(kOr, is_best, builder.Binary(kNotEqual, x, x));
    const Value candidates = builder.Select(
        is_best, indices, builder.Constant(Scalar::Highest(indices->type())));
    Value first = builder.Reduce(kMinimum, candidates, dimensions);
    if (const Size size = x->dims()[dimensions[0]]; !Always(size > 0)) {
      // An empty row has no candidate, and gives 0.
      first = builder.Binary(kMinimum, first,
                             builder.SizeValue(first->type(), size));
    }
    return Values{builder.Reduce(extremum, x, dimensions), first};
  }
  return std::nullopt;
}

std::optional<Values> RecognizeCumulative(const Site& site) {
  const auto* reduce = site.node.As<op::ReduceWindow>();
  if (reduce == nullptr || site.operands.size() != 2 ||
      site.node.shape() != site.operands[0]->shape())
    return std::nullopt;
  std::optional<op::Cumulative> cumulative;
  for (size_t d = 0; d < reduce->window.size(); ++d) {
    const WindowDimension& window = reduce->window[d];
    if (window == WindowDimension{}) continue;
    const int64_t size = window.size;
    const bool reverse =
        window == WindowDimension{.size = size, .padding_high = size - 1};
    if (cumulative || site.node.dims()[d] != size ||
        (!reverse &&
         window != WindowDimension{.size = size, .padding_low = size - 1}))
      return std::nullopt;
    cumulative =
        CumulativeOfWindows(static_cast<int64_t>(d), reverse, reduce->combiner);
  }
  const std::optional<Scalar> initial = SplatOf(site.operands[1]);
  if (!cumulative || !initial || !IsIdentity(*initial, reduce->combiner))
    return std::nullopt;
  return Values{site.copy.builder().Add(*cumulative, {site.operands[0]})};
}

std::optional<Values> RecognizeUpsampling(const Site& site) {
  const auto* reduce = site.node.As<op::ReduceWindow>();
  if (reduce == nullptr || site.operands.size() != 2 ||
      reduce->combiner.AsBinaryOp() != kAdd)
    return std::nullopt;
  const Value padded = site.operands[0];
  const auto* pad = padded->As<op::Pad>();
  if (pad == nullptr || !IsSplatOf(padded->operands[1], 0) ||
      !IsSplatOf(site.operands[1], 0) || padded->type() != site.node.type() ||
      2 * padded->rank() > kMaxRank ||
      padded->operands[0]->shape().num_elements() == 0) {
    return std::nullopt;
  }
  const Value x = padded->operands[0];
  op::Broadcast repeat;
  Sizes dims, rest;
  for (int d = 0; d < x->rank(); ++d) {
    const int64_t size = reduce->window[d].size;
    if (reduce->window[d] != WindowDimension{.size = size} ||
        pad->interior[d] != size - 1 || pad->low[d] != size - 1 ||
        !Always(pad->high[d] >= size - 1) ||
        (size > 1 && !Always(x->dims()[d] > 0))) {
      return std::nullopt;
    }
    repeat.dimensions.push_back(2 * d);
    repeat.dims.insert(repeat.dims.end(), {x->dims()[d], size});
    dims.push_back(x->dims()[d] * size);
    rest.push_back(pad->high[d] - (size - 1));
  }
  Builder& builder = site.copy.builder();
  const Dims none(x->rank(), 0);
  const Value sums = builder.Binary(kAdd, x, 0.0);  // It turns -0 into +0.
  return Values{builder.Add(
      op::Pad{none, rest, none},
      {builder.Reshape(builder.Add(repeat, {sums}), dims), site.operands[1]})};
}

}  // namespace thunkrt
