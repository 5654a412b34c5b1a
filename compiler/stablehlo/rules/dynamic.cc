// Data movement whose sizes are operands. Those operations that take only their
// result's sizes in that way follow HLO's rules.

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/stablehlo/rules.h"

namespace thunkrt::stablehlo {
namespace {

using enum ScalarOp;
using hlo::Site;

// (operand, scalar, low, high, interior)
Values Pad(Site& site) {
  const int rank = site.inputs[0]->rank();
  Sizes low = site.SizesIn(site.inputs[2], rank);
  Sizes high = site.SizesIn(site.inputs[3], rank);
  const Sizes interior = site.SizesIn(site.inputs[4], rank);
  if (!AreFixed(interior))
    return site.Refuse("padding between elements by a free size");
  site.inputs.resize(2);
  return site.Add(op::Pad{std::move(low), std::move(high), Fixed(interior)});
}

// `starts` without the clamp that a dynamic slice does anyway.
Value Unclamped(Value starts, const Sizes& room, SizeFolder& folder) {
  if (!starts->Is(kMinimum) || !starts->operands[0]->Is(kMaximum))
    return starts;
  const Value raised = starts->operands[0];
  return folder.Fold(raised->operands[1]) == Sizes(room.size(), 0) &&
                 folder.Fold(starts->operands[1]) == room
             ? raised->operands[0]
             : starts;
}

// The scalar that went into `vector`, where that can be seen: passes know more
// about a loop's counter than about an element of an array.
Value ElementOf(Builder& b, Value vector, int64_t index) {
  const bool is_list = vector->Is<op::Concatenate>() &&
                       std::ranges::all_of(vector->operands, [](Value piece) {
                         return piece->shape().num_elements() == 1;
                       });
  return b.Reshape(is_list ? vector->operands[index]
                           : b.SliceInDim(vector, 0, index, index + 1),
                   {});
}

// The window that a gather with one index vector takes.
Value WindowAt(hlo::FoldingBuilder& b, Value x, Value indices,
               const op::Gather& gather) {
  const Dims& moved = gather.start_index_map;
  const Sizes& sizes = gather.slice_sizes;
  const Value vector = b.Reshape(indices, {moved.size()});
  if (const std::optional<Sizes> known = b.sizes.Fold(vector)) {
    Sizes starts(x->rank());
    Sizes limits = sizes;
    for (size_t i = 0; i < moved.size(); ++i) {
      const int64_t d = moved[i];
      starts[d] = Clamp((*known)[i], 0, x->dims()[d] - sizes[d]);
      limits[d] += starts[d];
    }
    return b.Slice(x, starts, limits, Sizes(x->rank(), 1));
  }
  Values operands(x->rank() + 1, b.Constant(indices->type(), 0));
  operands[0] = x;
  for (int64_t i = 0; i < std::ssize(moved); ++i)
    operands[moved[i] + 1] = ElementOf(b, vector, i);
  return b.Add(op::DynamicSlice{sizes}, operands);
}

// (operand, indices) or (operand, indices, slice sizes). Where sizes are free,
// JAX spells x[0] and x[:, :n] as gathers, which would copy.
Values Gather(Site& site) {
  const Value x = site.inputs[0];
  const Value indices = site.inputs[1];
  const op::Gather gather = hlo::ReadGather(
      site, site.inputs.size() == 3 ? site.SizesIn(site.inputs[2], x->rank())
                                    : site.attributes.Integers("slice_sizes"));
  site.inputs.resize(2);
  Values results = site.Add(gather);
  if (site.ok() && site.translator.computes_shapes() &&
      indices->type() != ElementType::kU64 &&
      gather.operand_batching_dims.empty() && !gather.start_index_map.empty() &&
      indices->shape().num_elements() == gather.start_index_map.size() &&
      results[0]->shape().num_elements() == Product(gather.slice_sizes)) {
    results[0] = site.builder.Reshape(
        WindowAt(site.builder, x, indices, gather), results[0]->dims());
  }
  return results;
}

// The `sizes` for which `limits` is `starts` + `sizes`, if they are formulas.
std::optional<Sizes> Extents(Value starts, Value limits, SizeFolder& folder) {
  for (int side = 0; limits->Is(kAdd) && side < 2; ++side) {
    if (limits->operands[side] == starts)
      return folder.Demand(limits->operands[1 - side]);
  }
  return std::nullopt;
}

// (operand, starts, limits, strides). The starts may be data, as they are in
// lax.dynamic_slice, as long as the result's sizes are not.
Values Slice(Site& site) {
  hlo::FoldingBuilder& b = site.builder;
  const Value x = site.inputs[0];
  const Value starts = site.inputs[1];
  const Value limits = site.inputs[2];
  const int rank = x->rank();
  const Sizes strides = site.SizesIn(site.inputs[3], rank);
  const bool moves = IsInteger(starts->type()) &&
                     starts->dims() == Sizes{rank} &&
                     strides == Sizes(rank, 1) && !b.sizes.Fold(starts);
  const std::optional<Sizes> sizes =
      moves ? Extents(starts, limits, b.sizes) : std::nullopt;
  if (!sizes) {
    return {b.Slice(x, site.SizesIn(starts, rank), site.SizesIn(limits, rank),
                    strides)};
  }
  Sizes room = x->dims();
  for (int d = 0; d < rank; ++d) room[d] -= (*sizes)[d];
  const Value wanted = Unclamped(starts, room, b.sizes);
  site.inputs = {x};
  for (int d = 0; d < rank; ++d) site.inputs.push_back(ElementOf(b, wanted, d));
  return site.Add(op::DynamicSlice{*sizes});
}

}  // namespace

hlo::Rules DynamicRules() {
  return {{"stablehlo.dynamic_gather", 3, Gather},
          {"stablehlo.gather", 2, Gather},
          {"stablehlo.dynamic_pad", 5, Pad},
          {"stablehlo.real_dynamic_slice", 4, Slice}};
}

}  // namespace thunkrt::stablehlo
