#include "compiler/onnx/operators/indexing.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "compiler/onnx/operators/loops.h"
#include "compiler/onnx/operators/runs.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// Up to this many slices are copied faster than a gather runs: enough for the
// two borders and the middle of a padded row.
constexpr size_t kMaxRuns = 3;

// Constant indices up to this many are searched for such slices.
constexpr int64_t kMaxKnownIndices = int64_t{1} << 16;

Dims Range(int64_t first, int64_t count) {
  Dims numbers = Sequence(count);
  for (int64_t& number : numbers) number += first;
  return numbers;
}

// `indices` into a dimension of `size`, checked, and none counted from the end.
Array Wrapped(Array indices, Size size) {
  CheckRange(indices, -size, size - 1, "index");
  return Where(indices < 0, indices + size, indices);
}

// The same as a list, if they are constant, few and may be in range. If `size`
// is free they must have one sign, and negative ones stay so.
std::optional<Dims> KnownIndices(Array indices, Size size) {
  if (!Always(indices.size() <= kMaxKnownIndices) ||
      !IsInteger(indices.type())) {
    return std::nullopt;
  }
  const absl::StatusOr<Tensor> tensor = indices.emitter().Evaluate(indices);
  if (!tensor.ok()) return std::nullopt;
  Dims known(tensor->shape().num_elements());
  const int64_t most = std::min(size.most(), kMaxBytes);
  for (size_t i = 0; i < known.size(); ++i) {
    const int64_t index = tensor->Get(i).AsInt();
    if (index < -most || index >= most) return std::nullopt;
    known[i] = index < 0 ? index + size.known().value_or(0) : index;
    if ((known[i] < 0) != (known[0] < 0)) return std::nullopt;
  }
  return known;
}

// Takes whole slices of `x`, one element along each axis that `indices` address
// or are `batched` with. The slices' axes go to `offset_dims`.
Array AddGather(Array x, Array indices, int64_t index_vector_dim,
                const Dims& addressed, const Dims& batched,
                const Dims& offset_dims) {
  if (!x.emitter().ok()) return x;
  if (x.emitter().is_in_rolled_loop()) {
    for (int64_t d : addressed) x = NeverEmpty(x, d);
  }
  Sizes sizes = x.dims();
  for (int64_t d : addressed) sizes[d] = 1;
  // An empty `x` has no slice to take. Its result is empty too, or else its
  // indices fail their check, so zeros may stand in.
  if (x.size() == 0) x = x.Zeros(sizes);
  for (int64_t d : JoinDims({addressed, batched})) sizes[d] = Min(x.dim(d), 1);
  return x.emitter().Add(op::Gather{.offset_dims = offset_dims,
                                    .collapsed_slice_dims = addressed,
                                    .operand_batching_dims = batched,
                                    .indices_batching_dims = batched,
                                    .start_index_map = addressed,
                                    .index_vector_dim = index_vector_dim,
                                    .slice_sizes = sizes},
                         {x, indices});
}

// Evenly spaced indices.
struct Run {
  int64_t first = 0;
  int64_t step = 1;
  int64_t count = 1;
};

std::vector<Run> FindRuns(const Dims& indices) {
  std::vector<Run> runs;
  for (int64_t index : indices) {
    Run* run = runs.empty() ? nullptr : &runs.back();
    if (run != nullptr && run->count == 1) run->step = index - run->first;
    if (run != nullptr && index == run->first + run->count * run->step) {
      ++run->count;
    } else {
      runs.push_back({index});
    }
  }
  return runs;
}

Array TakeRun(Array x, const Run& run, int64_t axis) {
  const Size first = run.first < 0 ? x.dim(axis) + run.first : run.first;
  const Size last = first + (run.count - 1) * run.step;
  if (run.step < 0)
    return x.Slice(axis, last, first + 1, -run.step).Reverse({axis});
  return x.Slice(axis, first, last + 1, std::max<int64_t>(run.step, 1))
      .BroadcastTo(x.DimsWith(axis, run.count));
}

// Whether `indices` go through a dimension of `size`, repeating each equally.
bool RepeatsEach(const Dims& indices, int64_t size) {
  if (indices.size() % size != 0) return false;
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] != i / (indices.size() / size)) return false;
  }
  return true;
}

// The least size that has all of `indices`.
int64_t Reach(const Dims& indices) {
  int64_t reach = 0;
  for (int64_t index : indices) reach = std::max({reach, index + 1, -index});
  return reach;
}

// For indices that KnownIndices gave.
Array TakeKnown(Array x, const Dims& indices, int64_t axis) {
  if (indices.empty() || x.size() == 0)
    return x.Zeros(x.DimsWith(axis, indices.size()));
  if (const std::optional<int64_t> size = x.dim(axis).known();
      size && indices.size() > *size && RepeatsEach(indices, *size)) {
    return x.RepeatEach(axis, indices.size() / *size);
  }
  const std::vector<Run> runs = FindRuns(indices);
  if (runs.size() > kMaxRuns) {
    const Array list = x.emitter().Vector(indices);
    return GatherAxis(x, indices[0] < 0 ? list + x.dim(axis) : list, axis);
  }
  Arrays pieces;
  for (const Run& run : runs) pieces.push_back(TakeRun(x, run, axis));
  return Concatenate(pieces, axis);
}

// The corner of `x` that `indices` cover, with all of `axis`.
Array CoveredBy(Array x, Array indices, int64_t axis) {
  for (int64_t d : OtherDimensions(x.rank(), {axis}))
    x = x.Slice(d, 0, indices.dim(d));
  return x;
}

Expression Combiner(std::optional<ScalarOp> op, ElementType type) {
  if (op) return Expression::Binary(*op, type);
  Expression replace;
  replace.results = {replace.AddInput(1, type)};
  return replace;
}

// Scatters the call's updates into its data, by its reduction.
Array Scattered(const Call& call,
                absl::FunctionRef<Array(Array x, Array updates,
                                        std::optional<ScalarOp> combiner)>
                    scatter) {
  const Array x = call.Input(0);
  const Array updates = call.Input(2);
  const std::string name =
      call.Choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (name == "none") return scatter(x, updates, std::nullopt);
  if (name == "mul") return scatter(x, updates, kMultiply);
  if (name == "max") return scatter(x, updates, kMaximum);
  if (name == "min") return scatter(x, updates, kMinimum);
  if (name == "add")
    return scatter(x.Widened(), updates.Widened(), kAdd).As(x.type());
  const ElementType wide = IsFloat(x.type())           ? kF64
                           : IsSignedInteger(x.type()) ? kS64
                                                       : kU64;
  const Array sums = scatter(x.As(wide), updates.As(wide), kAdd);
  const Array counts = scatter(sums.Like(1).BroadcastTo(x.dims()),
                               sums.Like(1).BroadcastTo(updates.dims()), kAdd);
  const Array mean = sums / counts;
  return (IsFloat(wide) ? mean : Where(mean * counts > sums, mean - 1, mean))
      .As(x.type());
}

Arrays Gather(const Call& call) {
  return {Take(call.Input(0), call.Input(1), call.Int("axis", 0))};
}

Arrays GatherElements(const Call& call) {
  const Array x = call.Input(0);
  const int64_t axis = call.Int("axis", 0);
  return {TakeAlong(x, Wrapped(call.Input(1), x.dim(axis)), axis)};
}

// `indices` with size 1 in each axis, other than `axis`, that they are only
// broadcast along. That is how PyTorch writes a scatter of whole rows.
Array WithoutRepeats(Array indices, int64_t axis) {
  const Value value = indices.value();
  const auto* broadcast = value->As<op::Broadcast>();
  if (broadcast == nullptr) return indices;
  Sizes varying(indices.rank(), 1);
  for (size_t i = 0; i < broadcast->dimensions.size(); ++i)
    varying[broadcast->dimensions[i]] = value->operands[0]->dims()[i];
  for (int64_t d : OtherDimensions(indices.rank(), {indices.Axis(axis)})) {
    if (varying[d] == 1 && Always(indices.dim(d) > 1))
      indices = indices.Slice(d, 0, 1);
  }
  return indices;
}

Arrays ScatterElements(const Call& call) {
  const int64_t axis = call.Int("axis", 0);
  const Array given = call.Input(1);
  call.Expect(AllEqual(given.dims(), call.Input(2).dims()), "the indices ",
              given.shape(), " do not fit the updates ", call.Input(2).shape());
  const Array indices =
      Wrapped(WithoutRepeats(given, axis), call.Input(0).dim(axis));
  return {Scattered(call, [&](Array x, Array updates, auto combiner) {
    return ScatterAlong(x, indices, updates, axis, combiner);
  })};
}

// The call's index vectors, which address the dimensions from `first` on.
OptionalArray IndexVectors(const Call& call, int64_t first) {
  const Array x = call.Input(0);
  const Array indices = call.Input(1);
  const int64_t length =
      call.emitter().Number(indices.dim(-1), "the length of an index");
  if (first < 0 || first >= indices.rank() || length > x.rank() - first) {
    call.Invalid("the indices ", indices.shape().ToString(), " do not address ",
                 x.shape().ToString());
    return std::nullopt;
  }
  Arrays components;
  for (int64_t i = 0; i < length; ++i)
    components.push_back(
        Wrapped(indices.Slice(-1, i, i + 1), x.dim(first + i)));
  return length == 0 ? indices : Concatenate(components, -1);
}

Arrays GatherND(const Call& call) {
  const Array x = call.Input(0);
  const int64_t batch = call.Int("batch_dims", 0);
  const OptionalArray indices = IndexVectors(call, batch);
  if (!call.ok()) return {};
  const int64_t length = indices->dim(-1).fixed();
  const int64_t last = indices->rank() - 1;
  return {AddGather(x, *indices, last, Range(batch, length), Sequence(batch),
                    Range(last, x.rank() - batch - length))};
}

Arrays ScatterND(const Call& call) {
  const OptionalArray indices = IndexVectors(call, 0);
  if (!call.ok()) return {};
  const int64_t length = indices->dim(-1).fixed();
  return {Scattered(call, [&](Array x, Array updates, auto combiner) {
    const op::Scatter op{
        .update_window_dims = Range(indices->rank() - 1, x.rank() - length),
        .inserted_window_dims = Sequence(length),
        .scatter_dims_to_operand_dims = Sequence(length),
        .index_vector_dim = indices->rank() - 1,
        .combiner = Combiner(combiner, x.type())};
    return call.emitter().Add(op, {x, *indices, updates});
  })};
}

Arrays TensorScatter(const Call& call) {
  const Array cache = call.Input(0);
  const Array update = call.Input(1);
  const int64_t axis = cache.Axis(call.Int("axis", -2));
  const Array starts =
      call.Input(2, call.emitter().Integer(0).BroadcastTo({cache.dim(0)}));
  const bool linear = call.Choice("mode", {"linear", "circular"}) == "linear";
  CheckRange(starts, 0, linear ? cache.dim(axis) - update.dim(axis) : INT32_MAX,
             "the write index");
  if (linear) return {UpdateCache(cache, update, starts, axis)};
  const Array places =
      starts.Along(update, 0) + update.Positions(axis, starts.type());
  const Array indices = Apply(kRemainder, places, cache.dim(axis));
  return {ScatterAlong(cache, indices.BroadcastTo(update.dims()), update, axis,
                       std::nullopt)};
}

Arrays ReverseSequence(const Call& call) {
  const Array x = call.Input(0);
  const int64_t time_axis = call.Int("time_axis", 0);
  const Array lengths = call.Input(1).Along(x, call.Int("batch_axis", 1));
  CheckRange(lengths, 0, x.dim(time_axis), "the length");
  const Array time = x.Positions(time_axis, lengths.type());
  const Array sources = Where(time < lengths, lengths - 1 - time, time);
  return {TakeAlong(x, sources.BroadcastTo(x.dims()), time_axis)};
}

}  // namespace

void CheckRange(Array values, Size low, Size high, std::string_view what) {
  const Array wide = values.As(kS64);
  Emitter& emitter = values.emitter();
  emitter.Require(
      (wide >= emitter.Integer(low)) & (wide <= emitter.Integer(high)),
      absl::StrCat(what, " {} is outside ", low, " to ", high), values);
}

Array GatherAxis(Array x, Array indices, int64_t axis, int64_t batch) {
  axis = x.Axis(axis);
  const int64_t added = indices.rank() - batch;
  const Dims indexed = JoinDims({Sequence(batch), Range(axis, added)});
  return AddGather(x, indices, indices.rank(), {axis}, Sequence(batch),
                   OtherDimensions(x.rank() - 1 + added, indexed));
}

Array Take(Array x, Array indices, int64_t axis) {
  axis = x.Axis(axis);
  const Size size = x.dim(axis);
  if (const std::optional<Dims> known = KnownIndices(indices, size)) {
    const int64_t reach = Reach(*known);
    // A loop may make no trip at the sizes that are too small for its body.
    if (!x.emitter().is_in_rolled_loop() || Presume(size >= reach)) {
      x.emitter().Expect(size >= reach, "its indices need ", reach,
                         " elements, but the axis has ", size);
      return TakeKnown(x, *known, axis).Unflatten(axis, indices.dims());
    }
  }
  if (!x.emitter().ok()) return x;
  if (const std::optional<Size> first = FirstOfRun(indices)) {
    const Size limit = *first + indices.size();
    if (PresumeIfUsual((*first >= 0) & (limit <= size)))
      return x.Slice(axis, *first, limit).Unflatten(axis, indices.dims());
  }
  return GatherAxis(x, Wrapped(indices, size), axis);
}

Array TakeInRange(Array x, Array indices, int64_t axis) {
  axis = x.Axis(axis);
  const std::optional<Dims> known = KnownIndices(indices, x.dim(axis));
  return known ? TakeKnown(x, *known, axis).Unflatten(axis, indices.dims())
               : GatherAxis(x, indices, axis);
}

Array TakeAlong(Array x, Array indices, int64_t axis) {
  axis = x.Axis(axis);
  if (!x.emitter().ok()) return x;
  return AddGather(CoveredBy(x, indices, axis), indices, indices.rank(), {axis},
                   OtherDimensions(x.rank(), {axis}), {});
}

Array ScatterAlong(Array x, Array indices, Array updates, int64_t axis,
                   std::optional<ScalarOp> combiner) {
  axis = x.Axis(axis);
  op::Scatter op{.inserted_window_dims = {axis},
                 .scatter_dims_to_operand_dims = {axis},
                 .combiner = Combiner(combiner, x.type())};
  Sizes indexed;
  for (int64_t d = 0; d < x.rank(); ++d) {
    if (d != axis && indices.dim(d) == 1 && Always(updates.dim(d) > 1)) {
      op.update_window_dims.push_back(d);
      continue;
    }
    if (d != axis) {
      op.operand_batching_dims.push_back(d);
      op.indices_batching_dims.push_back(std::ssize(indexed));
    }
    indexed.push_back(indices.dim(d));
  }
  op.index_vector_dim = std::ssize(indexed);
  const Array covered = x.emitter().Add(
      op, {CoveredBy(x, updates, axis), indices.Reshape(indexed), updates});
  if (covered.dims() == x.dims()) return covered;
  Arrays operands = {x, covered};
  operands.insert(operands.end(), x.rank(), indices.Like(0));
  return x.emitter().Add(op::DynamicUpdateSlice{}, operands);
}

Array UpdateCache(Array cache, Array update, Array starts, int64_t axis,
                  int64_t batch_axis) {
  return cache.emitter().Add(
      op::Scatter{
          .update_window_dims = OtherDimensions(cache.rank(), {batch_axis}),
          .operand_batching_dims = {batch_axis},
          .indices_batching_dims = {0},
          .scatter_dims_to_operand_dims = {axis},
          .index_vector_dim = 1,
          .combiner = Combiner(std::nullopt, cache.type())},
      {cache, starts.Reshape({-1}), update});
}

Operators IndexingOperators() {
  return {
      {"Gather", Gather, kOnlySelects},
      {"GatherElements", GatherElements, kOnlySelects},
      {"GatherND", GatherND, kOnlySelects},
      {"ReverseSequence", ReverseSequence},
      {"Scatter", ScatterElements},
      {"ScatterElements", ScatterElements},
      {"ScatterND", ScatterND},
      {"TensorScatter", TensorScatter},
  };
}

}  // namespace thunkrt::onnx_import
