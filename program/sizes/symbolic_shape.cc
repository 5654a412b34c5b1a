#include "program/sizes/symbolic_shape.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/broadcast.h"
#include "base/status.h"

namespace thunkrt {
namespace {

// `sizes`, with 1 for each that is free.
Dims FixedPart(SizesView sizes) {
  Dims dims;
  dims.reserve(sizes.size());
  for (const Size size : sizes) dims.push_back(size.known().value_or(1));
  return dims;
}

// The size of the dimension `from_end` places from the right, counting from 1.
Size SizeFromEnd(SizesView dims, size_t from_end) {
  return from_end <= dims.size() ? dims[dims.size() - from_end] : 1;
}

}  // namespace

Size SymbolicShape::num_elements() const { return Product(dims); }

bool SymbolicShape::is_fixed() const { return AreFixed(dims); }

std::string SymbolicShape::ToString() const {
  return absl::StrCat(ElementTypeName(type), DimsToString(dims));
}

bool AreFixed(SizesView sizes) {
  return std::ranges::all_of(sizes, &Size::is_fixed);
}

Dims Fixed(SizesView sizes) {
  Dims dims;
  dims.reserve(sizes.size());
  for (const Size size : sizes) dims.push_back(size.fixed());
  return dims;
}

Size Product(SizesView sizes) {
  Size product = 1;
  for (const Size size : sizes) product *= size;
  return product;
}

Sizes Pick(SizesView values, DimsView positions) {
  Sizes picked;
  picked.reserve(positions.size());
  for (int64_t position : positions) picked.push_back(values[position]);
  return picked;
}

Sizes JoinSizes(std::initializer_list<Sizes> parts) {
  Sizes joined;
  for (const Sizes& part : parts)
    joined.insert(joined.end(), part.begin(), part.end());
  return joined;
}

std::string DimsToString(SizesView sizes) {
  return absl::StrCat("[", absl::StrJoin(sizes, ","), "]");
}

Sizes StridesOf(const Layout& layout, SizesView dims) {
  Sizes strides(dims.size());
  Size stride = 1;
  for (int64_t dimension : layout.minor_to_major) {
    strides[dimension] = stride;
    if (dims[dimension] != 0) stride *= dims[dimension];
  }
  return strides;
}

Sizes RowMajorStrides(SizesView dims) {
  return StridesOf(Layout::RowMajor(static_cast<int>(dims.size())), dims);
}

Claim AllEqual(SizesView a, SizesView b) {
  if (a.size() != b.size()) return false;
  Claim all = true;
  for (size_t d = 0; d < a.size(); ++d) all = all & Equal(a[d], b[d]);
  return all;
}

absl::Status ValidateShape(const SymbolicShape& shape) {
  RETURN_IF_ERROR(ValidateShape(Shape{shape.type, FixedPart(shape.dims)}));
  for (const Size size : shape.dims) {
    RETURN_IF_ERROR(Require(size >= 0, shape, " has a negative size"));
  }
  return absl::OkStatus();
}

absl::StatusOr<Sizes> BroadcastDims(SizesView a, SizesView b) {
  if (AreFixed(a) && AreFixed(b)) return BroadcastDims(Fixed(a), Fixed(b));
  Sizes dims(std::max(a.size(), b.size()));
  for (size_t i = 1; i <= dims.size(); ++i) {
    const std::optional<Size> size =
        BroadcastSize(SizeFromEnd(a, i), SizeFromEnd(b, i));
    if (!size) return InvalidArgument("cannot broadcast ", a, " with ", b);
    dims[dims.size() - i] = *size;
  }
  return dims;
}

absl::Status RequireBroadcasts(SizesView dims, SizesView target) {
  const auto stretches = [](Size size, Size to) {
    return size == to || size == 1;
  };
  if (dims.size() <= target.size() &&
      std::equal(dims.rbegin(), dims.rend(), target.rbegin(), stretches)) {
    return absl::OkStatus();
  }
  if (AreFixed(dims) && AreFixed(target))
    return BroadcastStrides(Fixed(dims), Dims(dims.size()), Fixed(target))
        .status();
  Claim fits = dims.size() <= target.size();
  for (size_t i = 1; i <= dims.size(); ++i) {
    const Size size = SizeFromEnd(dims, i);
    fits = fits & Stretches(size, SizeFromEnd(target, i));
  }
  return Require(fits, "cannot broadcast ", dims, " to ", target);
}

}  // namespace thunkrt
