// The operations that only move elements, most of which become views.

#include <algorithm>
#include <utility>

#include "compiler/lowering/emitter.h"
#include "compiler/lowering/views.h"
#include "compiler/passes/patterns.h"
#include "program/operations/elements.h"

namespace thunkrt {
namespace {

// Below this size copying an array costs less than the thunks that would avoid
// it, and less than serialising the branches that would write into it.
constexpr int64_t kSmallArrayBytes = int64_t{64} << 10;

// A slice of an array that is updated is copied out if it is this much smaller.
constexpr int64_t kMinCopiedSliceRatio = 4;

// True if some user of `value` would like to overwrite it, perhaps under a
// reshape. A branch or a loop may, if it gives an array of that shape.
bool IsUpdated(Value value, const Uses& uses, bool may_reshape = true) {
  return std::ranges::any_of(uses.UsersOf(value), [&](Value user) {
    if (user->Is<op::Reshape>())
      return may_reshape && IsUpdated(user, uses, /*may_reshape=*/false);
    if (user->Is<op::Conditional>())
      return std::ranges::count(user->shapes, value->shape()) > 0;
    if (const auto* loop = user->As<op::While>()) {
      const auto state = std::ranges::find(user->operands, value);
      return !IsInvariant(*loop, state - user->operands.begin());
    }
    return (user->Is<op::DynamicUpdateSlice>() || user->Is<op::Scatter>()) &&
           user->operands[0] == value;
  });
}

SymbolicOperand Block(const SymbolicOperand& array, int64_t dimension,
                      Size start, Size size) {
  Sizes starts(array.shape.rank(), 0);
  Sizes sizes = array.shape.dims;
  starts[dimension] = start;
  sizes[dimension] = size;
  return SliceView(array, starts, sizes, Sizes(sizes.size(), 1));
}

}  // namespace

Layout Emitter::InheritedLayout(Value value) {
  int32_t term = 0;
  return LayoutOfInputs(DraftFor(value, term));
}

void Emitter::Emit(const Node& node, const op::Parameter& op) {
  Bind(node, parameters_[op.index]);
}

void Emitter::Emit(const Node& node, const op::Constant& op) {
  Bind(node, buffers_.AddConstant(op.value));
}

void Emitter::Emit(const Node& node, const op::Result& op) {
  Bind(node, operands_[node.operands[0]->id][op.index]);
}

void Emitter::Emit(const Node& node, const op::Iota& op) {
  const bool is_wide = node.type() == ElementType::kS64 ||
                       !Always(node.dims()[op.dimension] <= INT32_MAX);
  SymbolicOperand iota{
      kIotaBuffer,
      0,
      {is_wide ? ElementType::kS64 : ElementType::kS32, node.dims()},
      Sizes(node.rank(), 0)};
  iota.strides[op.dimension] = 1;
  if (iota.shape.type == node.type()) return Bind(node, std::move(iota));
  // Other types are converted once, along the one dimension.
  const Sizes length = {node.dims()[op.dimension]};
  const SymbolicOperand line = buffers_.NewTemporary({node.type(), length});
  Draft draft{.dims = length};
  const int32_t position =
      draft.Load({kIotaBuffer, 0, {iota.shape.type, length}, {1}});
  draft.Store(
      draft.expression.AddOp(ScalarOp::kConvert, node.type(), {position}),
      line);
  AddDraft(node, std::move(draft));
  Bind(node, BroadcastView(line, node.dims(), {op.dimension}));
}

SymbolicOperand Emitter::ViewThrough(
    Value value, absl::FunctionRef<SymbolicOperand(SymbolicOperand)> look) {
  SymbolicOperand view = look(View(value));
  return view.allocation != kIotaBuffer || HasFixedAddresses(view)
             ? view
             : look(Dense(value));
}

void Emitter::Emit(const Node& node, const op::Broadcast& op) {
  Bind(node, ViewThrough(node.operands[0], [&](SymbolicOperand array) {
         return BroadcastView(std::move(array), op.dims, op.dimensions);
       }));
}

void Emitter::Emit(const Node& node, const op::Reshape& op) {
  const Value value = node.operands[0];
  const SymbolicOperand operand = View(value);
  std::optional<SymbolicOperand> view = ReshapeView(operand, op.dims);
  if (view && view->allocation == kIotaBuffer && !HasFixedAddresses(*view))
    view.reset();
  if (!view) {
    const Layout layout = LayoutForReshape(operand, op.dims);
    const SymbolicOperand reordered{
        .shape = value->shape(), .strides = StridesOf(layout, value->dims())};
    const bool keeps_layout =
        !reordered.IsDense() && ReshapeView(reordered, op.dims);
    view = ReshapeView(keeps_layout ? Reordered(value, layout) : Dense(value),
                       op.dims);
  }
  Bind(node, *std::move(view));
}

void Emitter::Emit(const Node& node, const op::Transpose& op) {
  Bind(node, TransposeView(View(node.operands[0]), op.permutation));
}

void Emitter::Emit(const Node& node, const op::Reverse& op) {
  Bind(node, ViewThrough(node.operands[0], [&](SymbolicOperand array) {
         return ReverseView(std::move(array), op.dimensions);
       }));
}

void Emitter::Emit(const Node& node, const op::Reinterpret& op) {
  // A buffer of its own is aligned for any type.
  Bind(node,
       SymbolicOperand::Dense(Owned(node.operands[0]).allocation, 0, op.shape));
}

void Emitter::Emit(const Node& node, const op::Slice& op) {
  BindSlice(node, ViewThrough(node.operands[0], [&](SymbolicOperand array) {
              return SliceView(std::move(array), op.starts, node.dims(),
                               op.strides);
            }));
}

void Emitter::Emit(const Node& node, const op::DynamicSlice& op) {
  SymbolicOperand array = InMemory(node.operands[0]);
  if (array.dynamic_offsets.size() + node.rank() > kMaxRank)
    array = Owned(node.operands[0]);
  BindSlice(node, DynamicWindow(std::move(array), op.sizes,
                                absl::MakeSpan(node.operands).subspan(1)));
}

void Emitter::BindSlice(const Node& node, SymbolicOperand slice) {
  Bind(node, std::move(slice));
  // A view would keep the old array alive, and so have the update copy it all.
  const Value array = SkipReshapes(node.operands[0]);
  if (IsUpdated(array, uses_) &&
      Usually(node.shape().num_bytes() * kMinCopiedSliceRatio <=
              array->shape().num_bytes())) {
    Bind(node, Owned(&node));
  }
}

SymbolicOperand Emitter::DynamicWindow(SymbolicOperand array, SizesView sizes,
                                       absl::Span<const Value> starts) {
  Sizes known_starts(sizes.size(), 0);
  for (size_t d = 0; d < sizes.size(); ++d) {
    const Size limit = array.shape.dims[d] - sizes[d];
    if (limit == 0 || array.strides[d] == 0) continue;
    // An index that follows the trips within range needs no thunk to compute
    // it.
    const bool in_body = emission_.options.optimize && loop_ != nullptr &&
                         loop_->body.get() == &graph_;
    if (const auto place =
            in_body ? ProgressionOf(starts[d], *loop_) : std::nullopt;
        place && place->step != 0) {
      const Size last_trip = *loop_->trip_count - 1;
      const Size last = place->start + place->step * last_trip;
      const auto [low, high] = place->step > 0 ? std::pair(place->start, last)
                                               : std::pair(last, place->start);
      if (last_trip != 0 &&
          Always((last_trip >= 0) & (low >= 0) & (high <= limit))) {
        known_starts[d] = place->start;
        array.dynamic_offsets.push_back({parameters_.back().allocation, 0,
                                         ElementType::kS32, last_trip,
                                         array.strides[d] * place->step});
        continue;
      }
    }
    SymbolicOperand index = InMemory(starts[d]);
    if (const std::byte* data = buffers_.ConstantData(index)) {
      known_starts[d] =
          Clamp(op::AsIndex(Scalar::Load(index.shape.type, data)), 0, limit);
      continue;
    }
    if (!index.dynamic_offsets.empty()) index = Owned(starts[d]);
    array.dynamic_offsets.push_back({index.allocation, index.offset,
                                     index.shape.type, limit,
                                     array.strides[d]});
  }
  return SliceView(std::move(array), known_starts, sizes,
                   Sizes(sizes.size(), 1));
}

void Emitter::Emit(const Node& node, const op::DynamicUpdateSlice&) {
  // The update may read the array anywhere, so it is computed first. Fusion
  // joins the two where that is safe.
  const Value update = node.operands[1];
  View(update);
  const SymbolicOperand array = Owned(node.operands[0]);
  SymbolicOperand window = DynamicWindow(
      array, update->dims(), absl::MakeSpan(node.operands).subspan(2));
  // An update is a draft even when it is whole: a copy thunk defines a buffer.
  int32_t term = 0;
  Draft draft = DraftFor(update, term);
  draft.Store(term, window);
  AddDraft(node, std::move(draft));
  Bind(node, array);
}

// The operand of `whole`, if its first elements are `start`, a parameter that
// has room for the rest behind it.
std::optional<SymbolicOperand> Emitter::GrowInPlace(Value start,
                                                    const Node& whole) {
  if (&graph_ != emission_.entry_graph || IsPending(start)) return std::nullopt;
  SymbolicOperand grown = View(start);
  const auto room = emission_.growable.find(grown.allocation);
  if (room == emission_.growable.end() ||
      room->second != start->shape().num_bytes())
    return std::nullopt;

  grown.shape = whole.shape();
  // Only the outermost dimension may have changed.
  if (!buffers_.IsWhole(grown) || StridesOf(LayoutOf(grown), start->dims()) !=
                                      StridesOf(LayoutOf(grown), whole.dims()))
    return std::nullopt;
  emission_.growable.erase(room);
  return grown;
}

void Emitter::Emit(const Node& node, const op::Concatenate& op) {
  std::vector<Value> pieces = node.operands;
  std::erase_if(pieces,
                [](Value piece) { return piece->shape().num_elements() == 0; });
  const Value largest = *std::ranges::max_element(pieces, {}, [](Value piece) {
    return piece->shape().num_elements().typical();
  });
  const std::optional<SymbolicOperand> grown = GrowInPlace(pieces[0], node);
  const SymbolicOperand whole =
      grown ? *grown
            : buffers_.NewTemporary(node.shape(), InheritedLayout(largest));
  Bind(node, whole);

  // Each piece is computed straight into its block, unless blocks interleave,
  // which orders their writers, or there is nothing to compute.
  const bool interleaves =
      Usually(Block(whole, op.dimension, 0, 1).slice().size *
                  node.dims()[op.dimension] >
              node.shape().num_bytes());
  const bool is_small = Always(node.shape().num_bytes() <= kSmallArrayBytes);
  const bool any_pending = std::ranges::any_of(
      pieces, [&](Value piece) { return IsPending(piece); });
  if (!grown && (!emission_.options.optimize ||
                 (is_small && interleaves &&
                  (!any_pending || (!scope_.in_loop && pieces.size() > 2))))) {
    std::vector<SymbolicOperand> inputs;
    inputs.reserve(pieces.size());
    for (Value piece : pieces) inputs.push_back(InMemory(piece));
    return AddThunk(node, op, std::move(inputs), {whole});
  }
  Size start = grown ? pieces[0]->dims()[op.dimension] : 0;
  for (Value piece : absl::MakeSpan(pieces).subspan(grown ? 1 : 0)) {
    Compute(piece,
            Block(whole, op.dimension, start, piece->dims()[op.dimension]));
    start += piece->dims()[op.dimension];
  }
}

void Emitter::Emit(const Node& node, const op::Pad& op) {
  const Value operand = node.operands[0];
  const bool only_appends =
      op.low == Sizes(node.rank(), 0) &&
      std::ranges::count(op.interior, 0) == node.rank() &&
      std::ranges::all_of(op.high, [](Size high) { return Always(high >= 0); });
  const std::optional<SymbolicOperand> grown =
      only_appends ? GrowInPlace(operand, node) : std::nullopt;
  const SymbolicOperand padded =
      grown ? *grown
            : buffers_.NewTemporary(node.shape(), InheritedLayout(operand));
  Bind(node, padded);

  // The operand's elements that negative padding spares, and where they land.
  const int rank = node.rank();
  Sizes first(rank), count(rank), start(rank), step(rank);
  bool has_plain_borders = true;
  for (int d = 0; d < rank; ++d) {
    step[d] = op.interior[d] + 1;
    first[d] = Max(CeilDiv(-op.low[d], step[d]), 0);
    start[d] = op.low[d] + first[d] * step[d];
    const Size room = Max(CeilDiv(node.dims()[d] - start[d], step[d]), 0);
    count[d] = Clamp(operand->dims()[d] - first[d], 0, room);
    has_plain_borders &=
        step[d] == 1 && Always(start[d] + count[d] <= node.dims()[d]);
  }

  auto fill = [&](const SymbolicOperand& region) {
    int32_t term = 0;
    Draft draft = DraftFor(node.operands[1], term);
    draft.dims = region.shape.dims;
    for (SymbolicOperand& input : draft.inputs)
      input = BroadcastView(input, draft.dims, {});
    draft.Store(term, region);
    AddDraft(node, std::move(draft));
  };
  if (grown) {  // The rest of its buffer starts as zeros.
    const std::optional<Scalar> value = SplatOf(node.operands[1]);
    if (value == Scalar::FromDouble(node.type(), 0)) return;
    for (int d = 0; d < rank; ++d)
      fill(Block(padded, d, operand->dims()[d], op.high[d]));
    return;
  }
  if (Product(count) == 0 || !has_plain_borders ||
      Always(node.shape().num_bytes() <= kSmallArrayBytes)) {
    fill(padded);
  } else {
    SymbolicOperand rest = padded;
    for (int64_t d : MajorToMinor(padded)) {
      fill(Block(rest, d, 0, start[d]));
      fill(Block(rest, d, start[d] + count[d],
                 node.dims()[d] - start[d] - count[d]));
      rest = Block(rest, d, start[d], count[d]);
    }
  }
  if (Product(count) == 0) return;
  const SymbolicOperand inside = SliceView(padded, start, count, step);
  if (count == operand->dims() && count != node.dims())
    return Compute(operand, inside);
  const SymbolicOperand spared =
      ViewThrough(operand, [&](SymbolicOperand array) {
        return SliceView(std::move(array), first, count, Sizes(rank, 1));
      });
  AddDraft(node, Draft::Copy(spared, inside));
}

}  // namespace thunkrt
