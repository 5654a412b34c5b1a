#include "program/operations/ordering.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/status.h"
#include "program/operations/elements.h"
#include "program/operations/shape_checks.h"

namespace thunkrt::op {
namespace {

// A stable merge sort. Unlike the standard library's sorts it is safe when
// `before` is not an ordering, and a model's comparator need not be one.
Dims Sorted(Dims items, absl::FunctionRef<bool(int64_t, int64_t)> before) {
  const size_t count = items.size();
  Dims merged(count);
  for (size_t run = 1; run < count; run *= 2) {
    for (size_t first = 0; first < count; first += 2 * run) {
      const size_t middle = std::min(first + run, count);
      const size_t end = std::min(middle + run, count);
      for (size_t i = first, left = first, right = middle; i < end; ++i) {
        const bool take_right =
            left == middle ||
            (right < end && before(items[right], items[left]));
        merged[i] = items[take_right ? right++ : left++];
      }
    }
    items.swap(merged);
  }
  return items;
}

bool IsBelowInTotalOrder(Scalar a, Scalar b) {
  if (IsFloat(a.type())) {
    const Term key{.op = ScalarOp::kTotalOrderKey,
                   .type = a.type() == ElementType::kF64 ? ElementType::kS64
                                                         : ElementType::kS32};
    a = EvaluateTerm(key, {a});
    b = EvaluateTerm(key, {b});
  }
  const Term less{.op = ScalarOp::kLess, .type = ElementType::kPred};
  return EvaluateTerm(less, {a, b}).AsInt() != 0;
}

double SortingWork(const SymbolicShape& array) {
  const double elements = Elements({array});
  return elements * std::log2(elements + 1);
}

}  // namespace

Inferred Sort::InferShapes(Inputs inputs) const {
  if (inputs.empty()) return InvalidArgument("there is nothing to sort");
  RETURN_IF_ERROR(ExpectSameDims("the arrays", inputs));
  RETURN_IF_ERROR(ExpectDimensions("sort", {dimension}, inputs[0].rank()));
  std::vector<ElementType> arguments;
  for (const SymbolicShape& array : inputs) {
    arguments.insert(arguments.end(), 2, array.type);
  }
  RETURN_IF_ERROR(ExpectFunction("the comparator", comparator, arguments,
                                 {ElementType::kPred}));
  return std::vector<SymbolicShape>(inputs.begin(), inputs.end());
}

double Sort::Work(Inputs inputs, Inputs) const {
  return SortingWork(inputs[0]);
}

void Sort::Evaluate(In in, Out out) const {
  ForEachLine(in[0].shape().dims, dimension, [&](const Dims& offsets) {
    const Dims order = Sorted(offsets, [&](int64_t a, int64_t b) {
      Scalars pairs;
      for (const Tensor& array : in) {
        pairs.insert(pairs.end(), {array.Get(a), array.Get(b)});
      }
      return Holds(comparator, pairs);
    });
    for (size_t i = 0; i < order.size(); ++i) {
      SetAll(out, offsets[i], GetAll(in, order[i]));
    }
  });
}

Inferred TopK::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  const SymbolicShape& array = inputs[0];
  RETURN_IF_ERROR(ExpectMinRank("the input", array, 1));
  if (IsComplex(array.type)) {
    return InvalidArgument(array.ToString(), " has no order");
  }
  const Size size = array.dims.back();
  RETURN_IF_ERROR(Require(size <= std::numeric_limits<int32_t>::max(),
                          "the rows of ", array,
                          " are too long for s32 indices"));
  RETURN_IF_ERROR(Require((k >= 0) & (k <= size), "k is ", k,
                          ", but must be from 0 to ", size));
  Sizes dims = array.dims;
  dims.back() = k;
  return Validated({{array.type, dims}, {ElementType::kS32, dims}});
}

double TopK::Work(Inputs inputs, Inputs) const {
  return SortingWork(inputs[0]);
}

void TopK::Evaluate(In in, Out out) const {
  const Shape& shape = in[0].shape();
  int64_t next = 0;
  ForEachLine(shape.dims, shape.rank() - 1, [&](const Dims& offsets) {
    const Dims order = Sorted(offsets, [&](int64_t a, int64_t b) {
      if (largest) std::swap(a, b);
      return IsBelowInTotalOrder(in[0].Get(a), in[0].Get(b));
    });
    for (int64_t i = 0; i < k.fixed(); ++i) {
      SetAll(out, next++,
             {in[0].Get(order[i]),
              Scalar::FromInt(ElementType::kS32, order[i] - offsets[0])});
    }
  });
}

}  // namespace thunkrt::op
