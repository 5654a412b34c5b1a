// The operations that apply a combiner or a comparator.

#include <algorithm>
#include <optional>

#include "compiler/ir/evaluation/indexing.h"
#include "compiler/ir/evaluation/operations.h"
#include "compiler/ir/evaluation/wide.h"
#include "compiler/ir/join_dims.h"

namespace thunkrt::evaluation {
namespace {

using Scalars = std::vector<Scalar>;

Scalars GetAll(In arrays, int64_t offset) {
  Scalars elements;
  for (const Tensor& array : arrays) elements.push_back(array.Get(offset));
  return elements;
}

void SetAll(Out arrays, int64_t offset, const Scalars& elements) {
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i].Set(offset, elements[i]);
}

Scalars Combine(const Expression& combiner, Scalars accumulators,
                const Scalars& elements) {
  accumulators.insert(accumulators.end(), elements.begin(), elements.end());
  return combiner.Evaluate(accumulators);
}

bool Holds(const Expression& predicate, const Scalars& inputs) {
  return predicate.Evaluate(inputs)[0].AsInt() != 0;
}

// Visits the offsets of the elements of each line along `dimension`.
void ForEachLine(DimsView dims, int64_t dimension,
                 absl::FunctionRef<void(Dims offsets)> visit) {
  const Dims strides = RowMajorStrides(dims);
  Dims others(dims.begin(), dims.end());
  others[dimension] = 1;
  ForEachIndex(others, [&](const Dims& index, int64_t) {
    Dims offsets = Sequence(dims[dimension]);
    const int64_t first = OffsetOf(index, strides);
    for (int64_t& offset : offsets)
      offset = first + offset * strides[dimension];
    visit(std::move(offsets));
  });
}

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

}  // namespace

void Compute(const op::Reduce& op, In in, Out out) {
  const In arrays = in.first(out.size());
  const In initial = in.subspan(out.size());
  const Shape& shape = arrays[0].shape();
  const int64_t count = out[0].shape().num_elements();
  // The strides that take an element's index to its result's offset.
  Dims strides(shape.rank(), 0);
  const Dims kept = OtherDimensions(shape.rank(), op.dimensions);
  const Dims kept_strides = DenseView(out[0]).strides;
  for (size_t i = 0; i < kept.size(); ++i) strides[kept[i]] = kept_strides[i];

  if (op.combiner.AsBinaryOp() == ScalarOp::kAdd &&
      shape.type != ElementType::kPred) {
    return WithWideType(shape.type, [&]<typename Wide>(Wide) {
      const std::vector<Wide> terms = Widen<Wide>(arrays[0]);
      std::vector<Wide> sums(count, Widen<Wide>(initial[0])[0]);
      ForEachIndex(shape.dims, [&](const Dims& index, int64_t number) {
        sums[OffsetOf(index, strides)] += terms[number];
      });
      Narrow(sums, out[0]);
    });
  }
  for (int64_t i = 0; i < count; ++i) SetAll(out, i, GetAll(initial, 0));
  ForEachIndex(shape.dims, [&](const Dims& index, int64_t number) {
    const int64_t offset = OffsetOf(index, strides);
    SetAll(out, offset,
           Combine(op.combiner, GetAll(out, offset), GetAll(arrays, number)));
  });
}

void Compute(const op::ReduceWindow& op, In in, Out out) {
  const In arrays = in.first(out.size());
  const Scalars initial = GetAll(in.subspan(out.size()), 0);
  const Dims taps = WindowSizes(op.window);
  const Dims strides = DenseView(in[0]).strides;
  ForEachIndex(out[0].shape().dims, [&](const Dims& index, int64_t number) {
    Scalars accumulators = initial;
    ForEachIndex(taps, [&](const Dims& tap, int64_t) {
      const std::optional<int64_t> offset =
          OffsetUnderWindow(op.window, index, tap, in[0].shape().dims, strides);
      if (!offset) return;  // As in XLA, padding and holes are skipped.
      accumulators = Combine(op.combiner, std::move(accumulators),
                             GetAll(arrays, *offset));
    });
    SetAll(out, number, accumulators);
  });
}

void Compute(const op::Cumulative& op, In in, Out out) {
  ForEachLine(in[0].shape().dims, op.dimension, [&](Dims offsets) {
    if (op.reverse) std::ranges::reverse(offsets);
    Scalars running;
    for (int64_t offset : offsets) {
      const Scalars element = GetAll(in, offset);
      running =
          running.empty() ? element : Combine(op.combiner, running, element);
      SetAll(out, offset, running);
    }
  });
}

void Compute(const op::SelectAndScatter& op, In in, Out out) {
  const Tensor& operand = in[0];
  const Dims& dims = operand.shape().dims;
  const View dense = DenseView(operand);
  const Dims taps = WindowSizes(op.window);
  Copy(dims, in[2], {0, Dims(dims.size(), 0)}, out[0], dense);
  ForEachIndex(in[1].shape().dims, [&](const Dims& index, int64_t number) {
    std::optional<int64_t> chosen;
    ForEachIndex(taps, [&](const Dims& tap, int64_t) {
      const std::optional<int64_t> offset =
          OffsetUnderWindow(op.window, index, tap, dims, dense.strides);
      if (!offset) return;
      if (!chosen ||
          !Holds(op.select, {operand.Get(*chosen), operand.Get(*offset)})) {
        chosen = offset;
      }
    });
    if (!chosen) return;
    SetAll(out, *chosen,
           op.scatter.Evaluate({out[0].Get(*chosen), in[1].Get(number)}));
  });
}

void Compute(const op::Scatter& op, In in, Out out) {
  const In updates = in.subspan(out.size() + 1);
  const Dims& dims = out[0].shape().dims;
  const int rank = out[0].shape().rank();
  const View dense = DenseView(out[0]);
  for (size_t i = 0; i < out.size(); ++i)
    Copy(dims, in[i], dense, out[i], dense);
  if (updates[0].shape().num_elements() == 0) return;

  const Dims kept = OtherDimensions(
      rank, JoinDims({op.inserted_window_dims, op.operand_batching_dims}));
  const Dims strides = DenseView(updates[0]).strides;
  const Dims position_strides =
      Pick(strides, OtherDimensions(strides.size(), op.update_window_dims));
  Dims window(rank, 1);
  Dims window_strides(rank, 0);
  for (size_t i = 0; i < kept.size(); ++i) {
    window[kept[i]] = updates[0].shape().dims[op.update_window_dims[i]];
    window_strides[kept[i]] = strides[op.update_window_dims[i]];
  }
  const auto update = [&](const Dims& position, const Dims& start) {
    for (int d = 0; d < rank; ++d) {
      if (start[d] < 0 || start[d] > dims[d] - window[d]) return;
    }
    ForEachIndex(window, [&](const Dims& index, int64_t) {
      const int64_t to =
          OffsetOf(start, dense.strides) + OffsetOf(index, dense.strides);
      const int64_t from = OffsetOf(position, position_strides) +
                           OffsetOf(index, window_strides);
      SetAll(out, to,
             Combine(op.combiner, GetAll(out, to), GetAll(updates, from)));
    });
  };
  ForEachStart(
      {in[out.size()], op.index_vector_dim, op.scatter_dims_to_operand_dims,
       op.operand_batching_dims, op.indices_batching_dims},
      rank, update);
}

void Compute(const op::Sort& op, In in, Out out) {
  ForEachLine(in[0].shape().dims, op.dimension, [&](const Dims& offsets) {
    const Dims order = Sorted(offsets, [&](int64_t a, int64_t b) {
      Scalars pairs;
      for (const Tensor& array : in) {
        pairs.insert(pairs.end(), {array.Get(a), array.Get(b)});
      }
      return Holds(op.comparator, pairs);
    });
    for (size_t i = 0; i < order.size(); ++i) {
      SetAll(out, offsets[i], GetAll(in, order[i]));
    }
  });
}

void Compute(const op::TopK& op, In in, Out out) {
  const Shape& shape = in[0].shape();
  int64_t next = 0;
  ForEachLine(shape.dims, shape.rank() - 1, [&](const Dims& offsets) {
    const Dims order = Sorted(offsets, [&](int64_t a, int64_t b) {
      if (op.largest) std::swap(a, b);
      return IsBelowInTotalOrder(in[0].Get(a), in[0].Get(b));
    });
    for (int64_t i = 0; i < op.k; ++i) {
      SetAll(out, next++,
             {in[0].Get(order[i]),
              Scalar::FromInt(ElementType::kS32, order[i] - offsets[0])});
    }
  });
}

}  // namespace thunkrt::evaluation
