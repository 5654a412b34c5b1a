#include "base/broadcast.h"

#include <algorithm>

#include "base/status.h"

namespace thunkrt {
namespace {

// The size of the dimension `from_end` places from the right, counting from 1.
int64_t SizeFromEnd(DimsView dims, size_t from_end) {
  return from_end <= dims.size() ? dims[dims.size() - from_end] : 1;
}

absl::Status Mismatch(DimsView a, std::string_view relation, DimsView b,
                      size_t from_end) {
  return InvalidArgument("cannot broadcast ", DimsToString(a), relation,
                         DimsToString(b), ": dimension -", from_end, " is ",
                         SizeFromEnd(a, from_end), " in one and ",
                         SizeFromEnd(b, from_end), " in the other");
}

}  // namespace

absl::StatusOr<Dims> BroadcastDims(DimsView a, DimsView b) {
  Dims dims(std::max(a.size(), b.size()));
  for (size_t i = 1; i <= dims.size(); ++i) {
    const int64_t x = SizeFromEnd(a, i);
    const int64_t y = SizeFromEnd(b, i);
    if (x != y && x != 1 && y != 1) return Mismatch(a, " with ", b, i);
    dims[dims.size() - i] = x == 1 ? y : x;
  }
  return dims;
}

absl::StatusOr<Dims> BroadcastStrides(DimsView dims, DimsView strides,
                                      DimsView target) {
  if (dims.size() > target.size()) {
    return InvalidArgument("cannot broadcast ", DimsToString(dims), " to ",
                           DimsToString(target),
                           ", which has fewer dimensions");
  }
  Dims result(target.size(), 0);
  for (size_t i = 1; i <= dims.size(); ++i) {
    const int64_t size = SizeFromEnd(dims, i);
    if (size == 1) continue;
    if (size != SizeFromEnd(target, i))
      return Mismatch(dims, " to ", target, i);
    result[target.size() - i] = strides[dims.size() - i];
  }
  return result;
}

}  // namespace thunkrt
