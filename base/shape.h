#ifndef THUNKRT_BASE_SHAPE_H_
#define THUNKRT_BASE_SHAPE_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/element_type.h"

namespace thunkrt {

// Sizes, strides, indices or dimension numbers.
using Dims = std::vector<int64_t>;
using DimsView = absl::Span<const int64_t>;

// No array has more dimensions, so loops may keep their indices on the stack.
inline constexpr int kMaxRank = 32;

// No array or allocation is larger, so sums of a few offsets cannot overflow.
inline constexpr int64_t kMaxBytes = int64_t{1} << 56;

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

int64_t Product(DimsView dims);

// The logical form of an array. Where its elements lie is a Layout's business.
struct Shape {
  ElementType type = ElementType::kF32;
  Dims dims;

  int rank() const { return static_cast<int>(dims.size()); }
  int64_t num_elements() const { return Product(dims); }
  int64_t num_bytes() const { return num_elements() * ByteWidth(type); }
  std::string ToString() const;  // "f32[64,512]"
  bool operator==(const Shape&) const = default;
};

// Refuses negative sizes, and shapes beyond kMaxRank or kMaxBytes (counting
// a size of 0 as 1). Arithmetic on a shape that passes cannot overflow.
absl::Status ValidateShape(const Shape& shape);

// The order of a dense array's dimensions in memory, written as in HLO.
struct Layout {
  Dims minor_to_major;

  static Layout RowMajor(int rank);
  // The strides, in elements, of an array of `dims` with this layout.
  Dims Strides(DimsView dims) const;
  std::string ToString() const;  // "{1,0}"
  bool operator==(const Layout&) const = default;
};

Dims RowMajorStrides(DimsView dims);
std::string DimsToString(DimsView dims);  // "[64,512]"

// 0, 1, ..., count - 1.
Dims Sequence(int64_t count);
bool IsPermutation(DimsView order, int rank);
Dims InversePermutation(DimsView order);
// result[i] = values[positions[i]].
Dims Pick(DimsView values, DimsView positions);
// The numbers below `rank` that are not in `taken`, in order.
Dims OtherDimensions(int rank, DimsView taken);

// `parts`, one after another.
Dims JoinDims(std::initializer_list<Dims> parts);

// Steps `index` through `dims` in row-major order. After the last element it
// returns false, with `index` at zero again.
bool NextIndex(DimsView dims, absl::Span<int64_t> index);

}  // namespace thunkrt

#endif  // THUNKRT_BASE_SHAPE_H_
