#include "compiler/lowering/merge_drafts.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "compiler/lowering/buffers.h"
#include "compiler/lowering/views.h"

namespace thunkrt {
namespace {

// A draft that uses a row's reduction along that row must hold the row. These
// sizes keep it in L2, when the row is contiguous and when it is not, in which
// case a vector's worth of rows is held at once.
constexpr int64_t kMaxHeldRow = int64_t{1} << 16;
constexpr int64_t kMaxHeldStridedRow = 1024;

// A held row stays with one thread. A few long ones are better taken in several
// drafts, each of which all threads share.
constexpr int64_t kMinRowsToSplit = 4;
constexpr int64_t kMaxUnsplitRow = 16384;

// A dimension of the merged draft: for each of the two drafts, a step along
// it is `step` steps along `dimension`, or none if that is -1.
struct Axis {
  Size size = 1;
  std::array<int64_t, 2> dimension = {-1, -1};
  std::array<Size, 2> step = {0, 0};
  bool in_row = false;
};

// The dimensions that a link moves along, and the others; minor ones first.
struct LinkDimensions {
  Dims moving;
  Dims still;

  explicit LinkDimensions(const SymbolicOperand& link) {
    for (int64_t d : LayoutOf(link).minor_to_major) {
      if (link.shape.dims[d] != 1)
        (link.strides[d] != 0 ? moving : still).push_back(d);
    }
  }
};

// Pairs off two lists of dimensions, splitting either where sizes differ.
bool PairDimensions(std::array<SizesView, 2> sizes,
                    std::array<DimsView, 2> lists, std::vector<Axis>& axes) {
  std::array<Size, 2> step = {1, 1};
  while (!lists[0].empty() && !lists[1].empty()) {
    const std::array<int64_t, 2> dimension = {lists[0].front(),
                                              lists[1].front()};
    const std::array<Size, 2> left = {
        FloorDiv(sizes[0][dimension[0]], step[0]),
        FloorDiv(sizes[1][dimension[1]], step[1])};
    const bool first_is_less = ExactQuotient(left[1], left[0]).has_value();
    if (!first_is_less && !ExactQuotient(left[0], left[1])) return false;
    const Size size = left[first_is_less ? 0 : 1];
    axes.push_back({size, dimension, step});
    for (int side : {0, 1}) {
      step[side] = left[side] == size ? 1 : step[side] * size;
      if (left[side] == size) lists[side].remove_prefix(1);
    }
  }
  return lists[0].empty() && lists[1].empty();
}

// Marks the axes of the merged row. Two drafts that have rows must agree.
bool MarkRow(std::array<const Draft*, 2> drafts, std::vector<Axis>& axes) {
  for (Axis& axis : axes) {
    std::array<bool, 2> in_row{};
    for (int side : {0, 1})
      in_row[side] = axis.dimension[side] >= drafts[side]->kept_rank();
    axis.in_row = in_row[0] || in_row[1];
    for (int side : {0, 1}) {
      if (drafts[side]->row_rank > 0 && in_row[side] != axis.in_row)
        return false;
      if (axis.dimension[side] < 0 && !axis.in_row) return false;
    }
  }
  return true;
}

std::optional<std::vector<Axis>> Align(
    std::array<const Draft*, 2> drafts,
    const std::array<LinkDimensions, 2>& links) {
  std::vector<Axis> axes;
  const std::array<SizesView, 2> sizes = {drafts[0]->dims, drafts[1]->dims};
  if (!PairDimensions(sizes, {links[0].moving, links[1].moving}, axes))
    return std::nullopt;
  if (links[0].still.empty() != links[1].still.empty()) {
    // One draft works on whole rows of the other.
    const int side = links[0].still.empty() ? 1 : 0;
    if (links[side].still.size() != drafts[side]->row_rank) return std::nullopt;
    for (int64_t d : links[side].still) {
      Axis& axis = axes.emplace_back(Axis{.size = sizes[side][d]});
      axis.dimension[side] = d;
      axis.step[side] = 1;
    }
  } else if (!PairDimensions(sizes, {links[0].still, links[1].still}, axes)) {
    return std::nullopt;
  }
  if (axes.size() > kMaxRank || !MarkRow(drafts, axes)) return std::nullopt;
  // Within a dimension, the minor axes were paired first.
  std::ranges::reverse(axes);
  std::ranges::stable_sort(axes, {}, [](const Axis& axis) {
    return std::tuple(axis.in_row, axis.dimension[0],
                      axis.dimension[0] < 0 ? axis.dimension[1] : 0);
  });
  return axes;
}

void MoveOntoAxes(const std::vector<Axis>& axes, int side, Draft& draft) {
  draft.dims.clear();
  for (const Axis& axis : axes) draft.dims.push_back(axis.size);
  draft.row_rank = static_cast<int>(std::ranges::count_if(axes, &Axis::in_row));
  for (std::vector<SymbolicOperand>* operands :
       {&draft.inputs, &draft.outputs}) {
    for (SymbolicOperand& operand : *operands) {
      Sizes strides;
      for (const Axis& axis : axes) {
        const int64_t d = axis.dimension[side];
        strides.push_back(d < 0 ? 0 : operand.strides[d] * axis.step[side]);
      }
      operand.shape.dims = draft.dims;
      operand.strides = std::move(strides);
    }
  }
}

// True if `second`'s writes leave alone what `first` writes and has yet to
// read.
bool WritesAreSafe(const Draft& first, const Draft& second) {
  for (const SymbolicOperand& output : second.outputs) {
    for (const SymbolicOperand& other : first.outputs) {
      if (MayOverlap(output, other)) return false;
    }
    for (const SymbolicOperand& input : first.inputs) {
      const bool in_place =
          input.SameElementsAs(output) && IsUnbroadcast(output);
      if (!in_place && MayOverlap(input, output)) return false;
    }
  }
  return true;
}

bool CanHoldRow(const Draft& draft) {
  const bool contiguous =
      std::ranges::any_of(draft.inputs, [&](const SymbolicOperand& input) {
        return IsUnbroadcast(input) &&
               MajorToMinor(input).back() >= draft.kept_rank();
      });
  const int64_t row_size = draft.row_size().typical();
  if (Product(draft.dims).typical() / kMinRowsToSplit < row_size &&
      row_size > kMaxUnsplitRow)
    return false;
  return row_size <= (contiguous ? kMaxHeldRow : kMaxHeldStridedRow);
}

// Appends `second` to `first`, which has the same dimensions. `second_is_full`
// says that it works on each element of a row, and not on the row as a whole.
bool Append(const Draft& second, bool second_is_full, Draft& first) {
  std::vector<int32_t> input_terms;
  for (const SymbolicOperand& input : second.inputs) {
    const auto source =
        std::ranges::find_if(first.outputs, [&](const SymbolicOperand& output) {
          return MayOverlap(input, output);
        });
    if (source == first.outputs.end()) {
      input_terms.push_back(first.Load(input));
      continue;
    }
    if (source->shape.type != input.shape.type ||
        !source->SameElementsAs(input))
      return false;
    if (second_is_full && !IsUnbroadcast(input) && !CanHoldRow(first))
      return false;
    input_terms.push_back(
        first.expression.results[source - first.outputs.begin()]);
  }
  std::vector<int32_t> renumbered;
  for (Term term : second.expression.terms) {
    for (int32_t& argument : term.arguments) {
      if (argument >= 0) argument = renumbered[argument];
    }
    renumbered.push_back(term.op == ScalarOp::kInput
                             ? input_terms[term.index]
                             : first.expression.Add(term));
  }
  for (size_t i = 0; i < second.outputs.size(); ++i) {
    first.Store(renumbered[second.expression.results[i]], second.outputs[i]);
  }
  return true;
}

}  // namespace

std::optional<Draft> MergeDrafts(Draft first, const SymbolicOperand& first_link,
                                 Draft second,
                                 const SymbolicOperand& second_link) {
  const std::optional<std::vector<Axis>> axes =
      Align({&first, &second},
            {LinkDimensions(first_link), LinkDimensions(second_link)});
  if (!axes) return std::nullopt;
  const bool second_is_full = std::ranges::all_of(
      *axes, [](const Axis& axis) { return axis.dimension[1] >= 0; });
  MoveOntoAxes(*axes, 0, first);
  MoveOntoAxes(*axes, 1, second);
  const auto is_spelt = [](const SymbolicOperand& input) {
    return input.allocation != kIotaBuffer || HasFixedAddresses(input);
  };
  if (!WritesAreSafe(first, second) || !Append(second, second_is_full, first) ||
      !std::ranges::all_of(first.inputs, is_spelt))
    return std::nullopt;
  return first;
}

}  // namespace thunkrt
