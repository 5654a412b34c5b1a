#include "base/shape.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_join.h"
#include "base/status.h"

namespace thunkrt {

int64_t Product(DimsView dims) {
  int64_t product = 1;
  for (int64_t size : dims) product *= size;
  return product;
}

std::string Shape::ToString() const {
  return absl::StrCat(ElementTypeName(type), DimsToString(dims));
}

absl::Status ValidateShape(const Shape& shape) {
  if (shape.rank() > kMaxRank) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "rank ", shape.rank(), " is over the limit of ", kMaxRank));
  }
  int64_t bytes = ByteWidth(shape.type);
  for (int64_t size : shape.dims) {
    if (size < 0)
      return InvalidArgument(shape.ToString(), " has a negative size");
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) ||
        bytes > kMaxBytes) {
      return absl::ResourceExhaustedError(absl::StrCat(
          shape.ToString(), " is over the limit of ", kMaxBytes, " bytes"));
    }
  }
  return absl::OkStatus();
}

Layout Layout::RowMajor(int rank) {
  Layout layout{Sequence(rank)};
  std::ranges::reverse(layout.minor_to_major);
  return layout;
}

Dims Layout::Strides(DimsView dims) const {
  Dims strides(dims.size());
  int64_t stride = 1;
  for (int64_t dimension : minor_to_major) {
    strides[dimension] = stride;
    stride *= std::max<int64_t>(dims[dimension], 1);
  }
  return strides;
}

std::string Layout::ToString() const {
  return absl::StrCat("{", absl::StrJoin(minor_to_major, ","), "}");
}

Dims RowMajorStrides(DimsView dims) {
  return Layout::RowMajor(static_cast<int>(dims.size())).Strides(dims);
}

std::string DimsToString(DimsView dims) {
  return absl::StrCat("[", absl::StrJoin(dims, ","), "]");
}

Dims Sequence(int64_t count) {
  Dims numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

bool IsPermutation(DimsView order, int rank) {
  Dims sorted(order.begin(), order.end());
  std::ranges::sort(sorted);
  return sorted == Sequence(rank);
}

Dims InversePermutation(DimsView order) {
  Dims inverse(order.size());
  for (int64_t i = 0; i < order.size(); ++i) inverse[order[i]] = i;
  return inverse;
}

Dims Pick(DimsView values, DimsView positions) {
  Dims picked;
  picked.reserve(positions.size());
  for (int64_t position : positions) picked.push_back(values[position]);
  return picked;
}

Dims OtherDimensions(int rank, DimsView taken) {
  Dims others;
  for (int64_t d = 0; d < rank; ++d) {
    if (std::ranges::find(taken, d) == taken.end()) others.push_back(d);
  }
  return others;
}

Dims JoinDims(std::initializer_list<Dims> parts) {
  Dims joined;
  for (const Dims& part : parts)
    joined.insert(joined.end(), part.begin(), part.end());
  return joined;
}

bool NextIndex(DimsView dims, absl::Span<int64_t> index) {
  for (size_t d = dims.size(); d-- > 0;) {
    if (++index[d] < dims[d]) return true;
    index[d] = 0;
  }
  return false;
}

}  // namespace thunkrt
