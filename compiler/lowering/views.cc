#include "compiler/lowering/views.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "program/overlap.h"

namespace thunkrt {

Operand TransposeView(Operand operand, DimsView permutation) {
  operand.shape.dims = Pick(operand.shape.dims, permutation);
  operand.strides = Pick(operand.strides, permutation);
  return operand;
}

Operand BroadcastView(Operand operand, DimsView dims, DimsView dimensions) {
  Dims strides(dims.size(), 0);
  for (int d = 0; d < operand.shape.rank(); ++d) {
    if (operand.shape.dims[d] != 1) strides[dimensions[d]] = operand.strides[d];
  }
  operand.shape.dims.assign(dims.begin(), dims.end());
  operand.strides = std::move(strides);
  return operand;
}

Operand SliceView(Operand operand, DimsView starts, DimsView sizes,
                  DimsView steps) {
  for (int d = 0; d < operand.shape.rank(); ++d) {
    operand.offset +=
        starts[d] * operand.strides[d] * ByteWidth(operand.shape.type);
    operand.shape.dims[d] = sizes[d];
    if (sizes[d] > 1) operand.strides[d] *= steps[d];
  }
  return operand;
}

Operand ReverseView(Operand operand, DimsView dimensions) {
  for (int64_t d : dimensions) {
    operand.offset += (operand.shape.dims[d] - 1) * operand.strides[d] *
                      ByteWidth(operand.shape.type);
    operand.strides[d] = -operand.strides[d];
  }
  return operand;
}

std::optional<Operand> ReshapeView(Operand operand, DimsView dims) {
  // From the minor end, cut each new dimension out of a run of old ones that
  // are evenly spaced.
  Dims strides(dims.size(), 1);
  int next = operand.shape.rank() - 1;
  int64_t run_size = 1;
  int64_t run_stride = 1;
  for (size_t d = dims.size(); d-- > 0;) {
    while (run_size % dims[d] != 0) {
      const int64_t size = operand.shape.dims[next];
      const int64_t stride = operand.strides[next--];
      if (size == 1) continue;
      if (run_size == 1) run_stride = stride;
      if (stride != run_stride * run_size) return std::nullopt;
      run_size *= size;
    }
    strides[d] = run_stride;
    run_stride *= dims[d];
    run_size /= dims[d];
  }
  operand.shape.dims.assign(dims.begin(), dims.end());
  operand.strides = std::move(strides);
  return operand;
}

Dims MajorToMinor(const Operand& operand) {
  Dims places;
  for (int d = 0; d < operand.shape.rank(); ++d) {
    if (operand.shape.dims[d] > 1 && operand.strides[d] != 0)
      places.push_back(d);
  }
  Dims sorted = places;
  std::ranges::stable_sort(sorted, [&](int64_t a, int64_t b) {
    return std::abs(operand.strides[a]) > std::abs(operand.strides[b]);
  });
  Dims order = Sequence(operand.shape.rank());
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

Layout LayoutOf(const Operand& operand) {
  Layout layout{MajorToMinor(operand)};
  std::ranges::reverse(layout.minor_to_major);
  return layout;
}

Layout LayoutForReshape(const Operand& operand, DimsView dims) {
  // Dimensions that the reshape mixes form a group, which must be row-major.
  // The groups keep their order in memory.
  const Dims cuts = RowMajorStrides(dims);
  const Dims inner = RowMajorStrides(operand.shape.dims);
  std::vector<std::pair<int64_t, Dims>> groups;  // With their shortest strides.
  for (int d = operand.shape.rank() - 1; d >= 0; --d) {
    if (groups.empty() || std::ranges::count(cuts, inner[d]) > 0)
      groups.emplace_back(INT64_MAX, Dims{});
    auto& [shortest, members] = groups.back();
    members.push_back(d);
    if (operand.shape.dims[d] > 1)
      shortest = std::min(shortest, std::abs(operand.strides[d]));
  }
  if (IsUnbroadcast(operand))
    std::ranges::stable_sort(groups, {}, &std::pair<int64_t, Dims>::first);
  Layout layout;
  for (const auto& [shortest, members] : groups)
    std::ranges::copy(members, std::back_inserter(layout.minor_to_major));
  return layout;
}

bool IsUnbroadcast(const Operand& operand) {
  for (int d = 0; d < operand.shape.rank(); ++d) {
    if (operand.shape.dims[d] > 1 && operand.strides[d] == 0) return false;
  }
  return true;
}

bool MayOverlap(const Operand& a, const Operand& b) {
  return a.allocation >= 0 && a.allocation == b.allocation &&
         FindOverlap({&a}, {&b});
}

}  // namespace thunkrt
