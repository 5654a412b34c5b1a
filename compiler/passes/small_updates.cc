// Selects and sums in loops that can alter only a slice of an array become
// updates of that slice, which lowering makes in place.

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>
#include <utility>

#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"

namespace thunkrt {
namespace {

using enum ScalarOp;

// An update is small if its array is at least so many times as large.
constexpr int64_t kLeastRatio = 4;
// Bounds each search, so that long chains take linear time.
constexpr int kMostSteps = 32;

bool IsSmall(Value part, Value array) {
  return Usually(part->shape().num_elements() * kLeastRatio <=
                 array->shape().num_elements());
}

// The scalar that every element is, if that is plain to see.
Value LoneElementOf(Value value) {
  const Value source = SkipViews(value);
  return source->shape().num_elements() == 1 ? source : nullptr;
}

bool IsSmallUpdate(Value value) {
  if (value->Is<op::DynamicUpdateSlice>())
    return IsSmall(value->operands[1], value);
  return value->Is<op::Scatter>() && value->operands.size() == 3 &&
         value->type() == value->operands[0]->type() &&
         IsSmall(value->operands[2], value);
}

// `value`, what it is a small update or a reshape of, and so on.
Values HistoryOf(Value value) {
  Values history = {value};
  while (history.size() < kMostSteps &&
         (value->Is<op::Reshape>() || IsSmallUpdate(value))) {
    history.push_back(value = value->operands[0]);
  }
  return history;
}

// The dimension along which `value` varies, if it only rearranges a source that
// `dimension_of` answers the same for.
std::optional<int64_t> OnlyDimensionOf(
    Value value, absl::FunctionRef<std::optional<int64_t>(Value)> dimension_of,
    int steps = 0) {
  const auto* broadcast = value->As<op::Broadcast>();
  if (broadcast == nullptr && !value->Is<op::Reshape>())
    return dimension_of(value);
  const Value source = value->operands[0];
  const std::optional<int64_t> inner =
      steps < kMostSteps ? OnlyDimensionOf(source, dimension_of, steps + 1)
                         : std::nullopt;
  if (!inner || !Always(source->dims()[*inner] > 1)) return std::nullopt;
  if (broadcast != nullptr) return broadcast->dimensions[*inner];
  if (Squeezed(source->dims()) != Squeezed(value->dims())) return std::nullopt;
  size_t before = Squeezed(SizesView(source->dims()).first(*inner)).size();
  int64_t d = 0;
  while (value->dims()[d] == 1 || before-- > 0) ++d;
  return d;
}

// A mask that is true only at `index` along `dimension`.
struct OneHot {
  int64_t dimension;
  Value index;
};

std::optional<OneHot> AsOneHot(Value mask) {
  const auto of_iota = [](Value x) -> std::optional<int64_t> {
    const auto* iota = x->As<op::Iota>();
    const bool counts =
        x->type() == ElementType::kS32 || x->type() == ElementType::kS64;
    return iota != nullptr && counts ? std::optional(iota->dimension)
                                     : std::nullopt;
  };
  Value index = nullptr;
  const std::optional<int64_t> dimension =
      OnlyDimensionOf(mask, [&](Value x) -> std::optional<int64_t> {
        if (!x->Is(kEqual)) return std::nullopt;
        const int side = LoneElementOf(x->operands[0]) != nullptr ? 0 : 1;
        index = LoneElementOf(x->operands[side]);
        return OnlyDimensionOf(x->operands[1 - side], of_iota);
      });
  if (!dimension || index == nullptr) return std::nullopt;
  const Size size = mask->dims()[*dimension];
  if (!Always((size > 0) & (size <= INT32_MAX)) ||
      !Usually(size >= kLeastRatio))
    return std::nullopt;
  return OneHot{*dimension, index};
}

// Where a dynamic slice or update lies.
struct Window {
  Sizes sizes;
  Values starts;

  Value Read(Builder& builder, Value array) const {
    Values operands = starts;
    operands.insert(operands.begin(), array);
    return builder.Add(op::DynamicSlice{sizes}, operands);
  }
  Value Write(Builder& builder, Value array, Value update) const {
    Values operands = starts;
    operands.insert(operands.begin(), {array, update});
    return builder.Add(op::DynamicUpdateSlice{}, operands);
  }
};

Window WindowOf(Value update) {
  return {update->operands[1]->dims(),
          {update->operands.begin() + 2, update->operands.end()}};
}

// Also gives the mask there, which is false if the index is out of range.
std::pair<Window, Value> WindowOf(Builder& builder, const OneHot& hot,
                                  const Sizes& dims) {
  const Value index = builder.Reshape(hot.index, {});
  const Value zero = builder.Constant(index->type(), 0);
  Window window{dims, Values(dims.size(), zero)};
  window.sizes[hot.dimension] = 1;
  window.starts[hot.dimension] = index;
  const Value fits = builder.Binary(
      kAnd, builder.Binary(kGreaterEqual, index, zero),
      builder.Binary(kLess, index,
                     builder.SizeValue(index->type(), dims[hot.dimension])));
  return {window, builder.BroadcastTo(fits, window.sizes)};
}

// The dimensions of a scatter's indices that `mask` varies along, if it varies
// only between the scatter's batches.
std::optional<Dims> BatchesOf(Value mask, const op::Scatter& scatter) {
  const auto* broadcast = mask->As<op::Broadcast>();
  if (broadcast == nullptr || !IsPlainBroadcast(*broadcast, mask->operands[0]))
    return std::nullopt;
  const Dims& batches = scatter.operand_batching_dims;
  Dims dimensions;
  for (const int64_t d : broadcast->dimensions) {
    const auto batch = std::ranges::find(batches, d);
    if (batch == batches.end()) return std::nullopt;
    dimensions.push_back(
        scatter.indices_batching_dims[batch - batches.begin()]);
  }
  if (!std::ranges::is_sorted(dimensions)) return std::nullopt;
  return dimensions;
}

bool CanGuard(Value step, Value mask) {
  const bool is_uniform = LoneElementOf(mask) != nullptr;
  if (!is_uniform &&
      (!mask->Is<op::Broadcast>() || step->dims() != mask->dims() ||
       step->Is<op::Reshape>())) {
    return false;
  }
  const auto* scatter = step->As<op::Scatter>();
  return scatter == nullptr ||
         (IsSignedInteger(step->operands[1]->type()) &&
          !scatter->scatter_dims_to_operand_dims.empty() &&
          (is_uniform || BatchesOf(mask, *scatter)));
}

// Does to `array` what `step` did to its own, but only where `mask` is `when`.
Value Guarded(Builder& builder, Value step, Value array, Value mask,
              bool when) {
  if (step->Is<op::Reshape>()) return builder.Reshape(array, step->dims());
  const Value lone = LoneElementOf(mask);
  const auto choose = [&](Value condition, Value done, Value undone) {
    return when ? builder.Select(condition, done, undone)
                : builder.Select(condition, undone, done);
  };
  if (const auto* scatter = step->As<op::Scatter>()) {
    const Value indices = step->operands[1];
    const Value condition =
        lone != nullptr ? builder.Reshape(lone, {})
                        : builder.Broadcast(mask->operands[0], indices->dims(),
                                            *BatchesOf(mask, *scatter));
    // A window that does not fit is skipped.
    const Value outside = builder.Constant(indices->type(), -1);
    return builder.Add(*scatter, {array, choose(condition, indices, outside),
                                  step->operands[2]});
  }
  const Window window = WindowOf(step);
  const Value condition =
      lone != nullptr ? builder.Reshape(lone, {}) : window.Read(builder, mask);
  return window.Write(
      builder, array,
      choose(condition, step->operands[1], window.Read(builder, array)));
}

// A choice between two histories of one array.
Value SelectOfUpdates(Builder& builder, Value mask, Value on_true,
                      Value on_false) {
  std::array<Values, 2> steps = {HistoryOf(on_false), HistoryOf(on_true)};
  const auto is_same = [](Value a, Value b) {
    return a == b || (SplatOf(a) && SplatOf(a) == SplatOf(b));
  };
  const auto common = std::ranges::find_first_of(steps[1], steps[0], is_same);
  if (common == steps[1].end()) return nullptr;
  Value array = *common;
  bool updates = false;
  for (Values& history : steps) {
    history.erase(std::ranges::find_if(
                      history, [&](Value x) { return is_same(x, array); }),
                  history.end());
    std::ranges::reverse(history);
    for (const Value step : history) {
      if (!CanGuard(step, mask)) return nullptr;
      updates |= !step->Is<op::Reshape>();
    }
  }
  if (!updates) return nullptr;
  for (const bool when : {true, false}) {
    for (const Value step : steps[when ? 1 : 0]) {
      array = builder.Reshape(array, step->operands[0]->dims());
      array = Guarded(builder, step, array, mask, when);
    }
  }
  return builder.Reshape(array, on_true->dims());
}

// Only for a loop's state, since elsewhere the select would fuse.
Value SelectByPosition(Builder& builder, Value mask, Value on_true,
                       Value on_false) {
  const std::optional<OneHot> hot = AsOneHot(mask);
  if (!hot || !HistoryOf(on_false).back()->Is<op::Parameter>() ||
      !IsSmall(SkipViews(on_true), mask)) {
    return nullptr;
  }
  const auto [window, fits] = WindowOf(builder, *hot, mask->dims());
  return window.Write(builder, on_false,
                      builder.Select(fits, window.Read(builder, on_true),
                                     window.Read(builder, on_false)));
}

bool IsPlainPad(Value value) {
  const auto* pad = value->As<op::Pad>();
  const auto is_outward = [](const Size& size) {
    return Always((size >= 0) & (size <= INT32_MAX));
  };
  return pad != nullptr && IsSplatOf(value->operands[1], 0) &&
         IsSmall(value->operands[0], value) &&
         std::ranges::all_of(pad->interior, [](int64_t n) { return n == 0; }) &&
         std::ranges::all_of(pad->low, is_outward) &&
         std::ranges::all_of(pad->high, is_outward);
}

// Whether `value` is zero but for a few small parts. It counts `steps` down.
bool IsSparse(Value value, int& steps) {
  if (--steps < 0) return false;
  if (IsSplatOf(value, 0) || IsPlainPad(value)) return true;
  const Values& operands = value->operands;
  if (value->Is<op::Reshape>()) return IsSparse(operands[0], steps);
  if (value->Is(kAdd))
    return IsSparse(operands[0], steps) && IsSparse(operands[1], steps);
  if (value->Is(kConvert))
    return operands[0]->type() == ElementType::kPred && AsOneHot(operands[0]);
  if (value->Is(kSelect)) {
    return IsSplatOf(operands[2], 0) && AsOneHot(operands[0]) &&
           IsSmall(SkipViews(operands[1]), value);
  }
  if (!IsSmallUpdate(value)) return false;
  const auto* scatter = value->As<op::Scatter>();
  if (scatter == nullptr) return IsSplatOf(operands[0], 0);
  // Narrow floats would round after each of a scatter's updates.
  return scatter->combiner.AsBinaryOp() == kAdd &&
         (IsInteger(value->type()) || ByteWidth(value->type()) >= 4) &&
         IsSparse(operands[0], steps);
}

bool IsSparse(Value value) {
  int steps = kMostSteps;
  return IsSparse(value, steps);
}

Value AddSparse(Builder& builder, Value array, Value sparse) {
  if (IsSplatOf(sparse, 0)) return array;
  const Values& operands = sparse->operands;
  if (sparse->Is<op::Reshape>()) {
    const Value reshaped = builder.Reshape(array, operands[0]->dims());
    return builder.Reshape(AddSparse(builder, reshaped, operands[0]),
                           sparse->dims());
  }
  if (sparse->Is(kAdd))
    return AddSparse(builder, AddSparse(builder, array, operands[0]),
                     operands[1]);
  if (const auto* scatter = sparse->As<op::Scatter>()) {
    return builder.Add(*scatter, {AddSparse(builder, array, operands[0]),
                                  operands[1], operands[2]});
  }
  Window window;
  Value part = nullptr;
  if (const auto* pad = sparse->As<op::Pad>()) {
    part = operands[0];
    window.sizes = part->dims();
    for (const Size& low : pad->low)
      window.starts.push_back(builder.SizeValue(ElementType::kS32, low));
  } else if (sparse->Is<op::DynamicUpdateSlice>()) {
    part = operands[1];
    window = WindowOf(sparse);
  } else {
    std::tie(window, part) =
        WindowOf(builder, *AsOneHot(operands[0]), sparse->dims());
    part = sparse->Is(kConvert)
               ? builder.Convert(part, sparse->type())
               : builder.Select(part, window.Read(builder, operands[1]),
                                builder.Constant(sparse->type(), 0));
  }
  return window.Write(builder, array,
                      builder.Binary(kAdd, window.Read(builder, array), part));
}

std::optional<Values> Narrow(const Site& site) {
  Builder& builder = site.copy.builder();
  const Values& in = site.operands;
  Value result = nullptr;
  if (site.node.Is(kSelect)) {
    result = SelectOfUpdates(builder, in[0], in[1], in[2]);
    if (result == nullptr)
      result = SelectByPosition(builder, in[0], in[1], in[2]);
  } else if (site.node.Is(kAdd)) {
    // A sum of sparse arrays is left for whatever it is added to.
    const bool first = IsSparse(in[0]), second = IsSparse(in[1]);
    const Value sparse = in[first ? 0 : 1];
    if (first != second && !IsSplatOf(sparse, 0))
      result = AddSparse(builder, in[first ? 1 : 0], sparse);
  }
  return result != nullptr ? std::optional(Values{result}) : std::nullopt;
}

}  // namespace

std::optional<Values> UpdateOnlySlices(const Site& site) {
  const auto* loop = std::get_if<op::While>(&site.operation);
  if (loop == nullptr) return std::nullopt;
  Builder& builder = site.copy.builder();
  absl::StatusOr<GraphPtr> body = Rewrite(*loop->body, Narrow);
  if (!body.ok()) return Values{builder.Fail(body.status())};
  return builder.AddMulti(
      op::While{loop->condition, *std::move(body), loop->trip_count},
      site.operands);
}

}  // namespace thunkrt
