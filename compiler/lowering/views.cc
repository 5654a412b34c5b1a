#include "compiler/lowering/views.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "program/overlap.h"
#include "program/sizes/formula.h"

namespace thunkrt {
namespace {

// A formula is taken to exceed a constant of its typical value.
int64_t TypicalLength(Size stride) {
  const int64_t typical = std::clamp(stride.typical(), -kMaxBytes, kMaxBytes);
  return 2 * std::max<int64_t>(std::abs(typical), 1) + !stride.is_fixed();
}

std::optional<Sizes> ReshapedStrides(const SymbolicOperand& operand,
                                     SizesView dims) {
  // From the minor end, cut each new dimension out of a run of old ones that
  // are evenly spaced.
  Sizes strides(dims.size(), 1);
  int next = operand.shape.rank() - 1;
  Size run_size = 1;
  Size run_stride = 1;
  for (size_t d = dims.size(); d-- > 0;) {
    std::optional<Size> rest;
    while (!(rest = ExactQuotient(run_size, dims[d]))) {
      if (next < 0) return std::nullopt;
      const Size size = operand.shape.dims[next];
      const Size stride = operand.strides[next--];
      if (size == 1) continue;
      if (run_size == 1) run_stride = stride;
      if (stride != run_stride * run_size) return std::nullopt;
      run_size *= size;
    }
    strides[d] = run_stride;
    run_stride *= dims[d];
    run_size = *rest;
  }
  return strides;
}

// What an operand may touch at any sizes: a fixed `tile`, moved by multiples of
// `period` bytes. That is 0 if the operand is fixed.
struct Periodic {
  Operand tile;
  int64_t period = 0;

  explicit Periodic(const SymbolicOperand& operand)
      : tile{.shape = {operand.shape.type}} {
    const Polynomial offset = PolynomialOf(operand.offset);
    tile.offset = ConstantTerm(offset);
    period = CommonFactor(offset);
    for (int d = 0; d < operand.shape.rank(); ++d)
      Repeat(operand.shape.dims[d], operand.strides[d]);
    for (const SymbolicDynamicOffset& dynamic : operand.dynamic_offsets)
      Repeat(dynamic.limit + 1, dynamic.stride);
  }

  void Repeat(Size count, Size stride) {
    if (count.is_fixed() && stride.is_fixed()) {
      tile.shape.dims.push_back(count.fixed());
      tile.strides.push_back(stride.fixed());
    } else if (count != 1) {
      const Polynomial bytes =
          PolynomialOf(stride * ByteWidth(tile.shape.type));
      period =
          std::gcd(period, std::gcd(CommonFactor(bytes), ConstantTerm(bytes)));
    }
  }
};

}  // namespace

SymbolicOperand TransposeView(SymbolicOperand operand, DimsView permutation) {
  operand.shape.dims = Pick(operand.shape.dims, permutation);
  operand.strides = Pick(operand.strides, permutation);
  return operand;
}

SymbolicOperand BroadcastView(SymbolicOperand operand, SizesView dims,
                              DimsView dimensions) {
  Sizes strides(dims.size(), 0);
  for (int d = 0; d < operand.shape.rank(); ++d) {
    const Size size = operand.shape.dims[d];
    const bool keeps = size != 1 && Always(Equal(size, dims[dimensions[d]]));
    strides[dimensions[d]] =
        keeps ? operand.strides[d]
              : Select(Equal(size, 1), 0, operand.strides[d]);
  }
  operand.shape.dims.assign(dims.begin(), dims.end());
  operand.strides = std::move(strides);
  return operand;
}

SymbolicOperand SliceView(SymbolicOperand operand, SizesView starts,
                          SizesView sizes, SizesView steps) {
  for (int d = 0; d < operand.shape.rank(); ++d) {
    operand.offset +=
        starts[d] * operand.strides[d] * ByteWidth(operand.shape.type);
    operand.shape.dims[d] = sizes[d];
    if (steps[d] != 1 && !Always(sizes[d] <= 1)) operand.strides[d] *= steps[d];
  }
  return operand;
}

SymbolicOperand ReverseView(SymbolicOperand operand, DimsView dimensions) {
  for (int64_t d : dimensions) {
    operand.offset += (operand.shape.dims[d] - 1) * operand.strides[d] *
                      ByteWidth(operand.shape.type);
    operand.strides[d] = -operand.strides[d];
  }
  return operand;
}

std::optional<SymbolicOperand> ReshapeView(SymbolicOperand operand,
                                           SizesView dims) {
  std::optional<Sizes> strides = ReshapedStrides(operand, dims);
  // The two may only be assumed to have as many elements.
  if (!strides && operand.IsDense()) strides = RowMajorStrides(dims);
  if (!strides) return std::nullopt;
  operand.shape.dims = Sizes(dims);
  operand.strides = *std::move(strides);
  return operand;
}

Dims MajorToMinor(const SymbolicOperand& operand) {
  Dims places;
  for (int d = 0; d < operand.shape.rank(); ++d) {
    if (HasSteps(operand.shape.dims[d]) && operand.strides[d] != 0)
      places.push_back(d);
  }
  Dims sorted = places;
  std::ranges::stable_sort(sorted, [&](int64_t a, int64_t b) {
    return TypicalLength(operand.strides[a]) >
           TypicalLength(operand.strides[b]);
  });
  Dims order = Sequence(operand.shape.rank());
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

Layout LayoutOf(const SymbolicOperand& operand) {
  Layout layout{MajorToMinor(operand)};
  std::ranges::reverse(layout.minor_to_major);
  return layout;
}

Layout LayoutForReshape(const SymbolicOperand& operand, SizesView dims) {
  // Dimensions that the reshape mixes form a group, which must be row-major.
  // The groups keep their order in memory.
  const Sizes cuts = RowMajorStrides(dims);
  const Sizes inner = RowMajorStrides(operand.shape.dims);
  std::vector<std::pair<int64_t, Dims>> groups;  // With their shortest strides.
  for (int d = operand.shape.rank() - 1; d >= 0; --d) {
    if (groups.empty() || std::ranges::count(cuts, inner[d]) > 0)
      groups.emplace_back(INT64_MAX, Dims{});
    auto& [shortest, members] = groups.back();
    members.push_back(d);
    if (HasSteps(operand.shape.dims[d]))
      shortest = std::min(shortest, TypicalLength(operand.strides[d]));
  }
  if (IsUnbroadcast(operand))
    std::ranges::stable_sort(groups, {}, &std::pair<int64_t, Dims>::first);
  Layout layout;
  for (const auto& [shortest, members] : groups)
    std::ranges::copy(members, std::back_inserter(layout.minor_to_major));
  return layout;
}

bool IsUnbroadcast(const SymbolicOperand& operand) {
  for (int d = 0; d < operand.shape.rank(); ++d) {
    if (HasSteps(operand.shape.dims[d]) && operand.strides[d] == 0)
      return false;
  }
  return true;
}

bool HasFixedAddresses(const SymbolicOperand& operand) {
  return operand.offset.is_fixed() && AreFixed(operand.strides);
}

bool MayOverlap(const SymbolicOperand& a, const SymbolicOperand& b) {
  if (a.allocation < 0 || a.allocation != b.allocation ||
      !a.slice().Overlaps(b.slice()))
    return false;
  std::array<Periodic, 2> both = {Periodic(a), Periodic(b)};
  const int64_t period = std::gcd(both[0].period, both[1].period);
  if (period > 0) {
    const int64_t reach = both[0].tile.slice().size + both[1].tile.slice().size;
    for (auto& [tile, own_period] : both) {
      // Enough periods for the two to meet in every way that they can.
      tile.offset -=
          Saturated(FloorQuotient(tile.slice().offset, period)) * period;
      const int64_t width = ByteWidth(tile.shape.type);
      if (period % width != 0 || period > kMaxBytes) return true;
      tile.dynamic_offsets.push_back(
          {.limit = reach / period + 2, .stride = period / width});
    }
  }
  return FindOverlap({&both[0].tile}, {&both[1].tile}).has_value();
}

}  // namespace thunkrt
