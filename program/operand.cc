#include "program/operand.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/status.h"

namespace thunkrt {
namespace {

// The lowest and highest element offsets that steps along strides can reach.
struct Reach {
  __int128 low = 0;
  __int128 high = 0;

  void Add(int64_t steps, int64_t stride) {
    (stride < 0 ? low : high) += static_cast<__int128>(steps) * stride;
  }
};

struct SymbolicReach {
  Size low;
  Size high;

  void Add(Size steps, Size stride) {
    low += steps * Min(stride, 0);
    high += steps * Max(stride, 0);
  }
};

template <typename S>
auto ReachOf(const BasicOperand<S>& operand) {
  std::conditional_t<std::is_same_v<S, Size>, SymbolicReach, Reach> reach;
  for (int d = 0; d < operand.shape.rank(); ++d) {
    reach.Add(operand.shape.dims[d] - 1, operand.strides[d]);
  }
  for (const auto& dynamic : operand.dynamic_offsets) {
    reach.Add(dynamic.limit, dynamic.stride);
  }
  return reach;
}

bool IsInRange(int64_t value) {
  return value >= -kMaxBytes && value <= kMaxBytes;
}

// Checks elements `reach` of `type` around `offset` against their allocation.
absl::Status ValidateRange(int32_t allocation, int64_t offset, ElementType type,
                           Reach reach,
                           absl::Span<const Allocation> allocations) {
  if (allocation < 0 || allocation >= allocations.size()) {
    return InvalidArgument("allocation ", allocation,
                           " does not exist; there are ", allocations.size());
  }
  if (offset % ByteWidth(RealType(type)) != 0) {
    return InvalidArgument("offset ", offset, " is not aligned for ",
                           ElementTypeName(type));
  }
  const int64_t size = allocations[allocation].size;
  if (offset + reach.low * ByteWidth(type) < 0 ||
      offset + (reach.high + 1) * ByteWidth(type) > size) {
    return InvalidArgument("it reaches outside the ", size,
                           " bytes of allocation ", allocation);
  }
  return absl::OkStatus();
}

}  // namespace

template <typename S>
BasicOperand<S> BasicOperand<S>::Dense(int32_t allocation, S offset,
                                       ShapeFor<S> shape) {
  DimsFor<S> strides = RowMajorStrides(shape.dims);
  return {allocation, offset, std::move(shape), std::move(strides)};
}

template <typename S>
BasicSlice<S> BasicOperand<S>::slice() const {
  if (shape.num_elements() == 0) return {allocation, offset, 0};
  const auto reach = ReachOf(*this);
  const int64_t width = ByteWidth(shape.type);
  return {allocation, offset + static_cast<S>(reach.low) * width,
          static_cast<S>(reach.high - reach.low + 1) * width};
}

template <typename S>
bool BasicOperand<S>::IsDense() const {
  if (shape.num_elements() == 0) return true;
  S expected = 1;
  for (int d = shape.rank() - 1; d >= 0; --d) {
    if (shape.dims[d] != 1 && strides[d] != expected) return false;
    expected *= shape.dims[d];
  }
  return true;
}

bool HasDistinctElements(const Operand& operand) {
  const auto& [allocation, offset, shape, strides, dynamic_offsets] = operand;
  if (operand.IsDense()) return true;
  std::vector<std::pair<int64_t, int64_t>> strides_and_sizes;
  for (int d = 0; d < shape.rank(); ++d) {
    if (shape.dims[d] > 1)
      strides_and_sizes.emplace_back(std::abs(strides[d]), shape.dims[d]);
  }
  std::ranges::sort(strides_and_sizes);
  int64_t reach = 0;
  for (const auto& [stride, size] : strides_and_sizes) {
    if (stride <= reach) return false;
    reach += stride * (size - 1);
  }
  return true;
}

template <typename S>
bool BasicOperand<S>::SameElementsAs(const BasicOperand& other) const {
  if (allocation != other.allocation || offset != other.offset ||
      shape.dims != other.shape.dims ||
      ByteWidth(shape.type) != ByteWidth(other.shape.type) ||
      dynamic_offsets != other.dynamic_offsets) {
    return false;
  }
  for (int d = 0; d < shape.rank(); ++d) {
    if (strides[d] != other.strides[d] && !Always(shape.dims[d] <= 1))
      return false;
  }
  return true;
}

template <typename S>
std::string BasicOperand<S>::ToString() const {
  return absl::StrCat(shape.ToString(), " at ", allocation, "+", offset,
                      dynamic_offsets.empty() ? "" : "+dynamic",
                      IsDense() ? "" : " by " + DimsToString(strides));
}

template struct BasicOperand<int64_t>;
template struct BasicOperand<Size>;

Operand Fixed(const SymbolicOperand& operand) {
  Operand fixed{operand.allocation, operand.offset.fixed(),
                Fixed(operand.shape), Fixed(operand.strides)};
  for (const auto& [allocation, offset, type, limit, stride] :
       operand.dynamic_offsets) {
    fixed.dynamic_offsets.push_back(
        {allocation, offset.fixed(), type, limit.fixed(), stride.fixed()});
  }
  return fixed;
}

SymbolicOperand Symbolic(const Operand& operand) {
  SymbolicOperand symbolic{operand.allocation, operand.offset, operand.shape,
                           operand.strides};
  for (const auto& [allocation, offset, type, limit, stride] :
       operand.dynamic_offsets) {
    symbolic.dynamic_offsets.push_back(
        {allocation, offset, type, limit, stride});
  }
  return symbolic;
}

std::vector<Allocation> Fixed(
    const std::vector<SymbolicAllocation>& allocations) {
  std::vector<Allocation> fixed;
  fixed.reserve(allocations.size());
  for (const auto& [kind, index, size] : allocations)
    fixed.push_back({kind, index, size.fixed()});
  return fixed;
}

std::vector<SymbolicAllocation> Symbolic(
    const std::vector<Allocation>& allocations) {
  std::vector<SymbolicAllocation> symbolic;
  symbolic.reserve(allocations.size());
  for (const auto& [kind, index, size] : allocations)
    symbolic.push_back({kind, index, size});
  return symbolic;
}

absl::Status ValidateOperand(const Operand& operand,
                             absl::Span<const Allocation> allocations) {
  RETURN_IF_ERROR(ValidateShape(operand.shape));
  const auto place = [&] { return "operand " + operand.shape.ToString(); };
  if (operand.strides.size() != operand.shape.dims.size() ||
      !std::ranges::all_of(operand.strides, IsInRange)) {
    return InvalidArgument(place(), " cannot have strides ",
                           DimsToString(operand.strides));
  }
  if (operand.dynamic_offsets.size() > kMaxRank) {
    return InvalidArgument(place(), " has more than ", kMaxRank,
                           " dynamic offsets");
  }
  for (const DynamicOffset& dynamic : operand.dynamic_offsets) {
    if (!IsInteger(dynamic.type) || dynamic.limit < 0 ||
        !IsInRange(dynamic.limit) || !IsInRange(dynamic.stride)) {
      return InvalidArgument(
          place(), " has a dynamic offset with a bad type, limit or stride");
    }
    const absl::Status status = ValidateRange(
        dynamic.allocation, dynamic.offset, dynamic.type, {}, allocations);
    if (!status.ok()) return Annotate(status, "the index of " + place());
  }
  const Reach reach =
      operand.shape.num_elements() == 0 ? Reach{0, -1} : ReachOf(operand);
  const absl::Status status =
      ValidateRange(operand.allocation, operand.offset, operand.shape.type,
                    reach, allocations);
  return status.ok() ? status : Annotate(status, place());
}

}  // namespace thunkrt
