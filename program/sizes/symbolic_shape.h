#ifndef THUNKRT_PROGRAM_SIZES_SYMBOLIC_SHAPE_H_
#define THUNKRT_PROGRAM_SIZES_SYMBOLIC_SHAPE_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/shape.h"
#include "program/fields.h"
#include "program/sizes/size.h"

// base/shape.h, for sizes that may be formulas. What is fixed converts to these
// forms implicitly, and Fixed converts back, as Size::fixed does.

namespace thunkrt {

using SizesView = absl::Span<const Size>;

std::string DimsToString(SizesView sizes);
template <typename Sink>
void AbslStringify(Sink& sink, SizesView sizes) {
  sink.Append(DimsToString(sizes));
}

// Sizes, strides or offsets. Dimension numbers stay Dims.
class Sizes : public std::vector<Size> {
 public:
  using vector::vector;
  Sizes(const Dims& dims)  // NOLINT(google-explicit-constructor)
      : vector(dims.begin(), dims.end()) {}
  explicit Sizes(SizesView sizes) : vector(sizes.begin(), sizes.end()) {}

  friend bool operator==(const Sizes& a, const Sizes& b) {
    return SizesView(a) == SizesView(b);
  }
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Sizes& sizes) {
    sink.Append(DimsToString(sizes));
  }
};

struct SymbolicShape {
  ElementType type = ElementType::kF32;
  Sizes dims;
  friend THUNKRT_FIELDS(SymbolicShape, type, dims);

  // NOLINTBEGIN(google-explicit-constructor)
  SymbolicShape() = default;
  SymbolicShape(ElementType type, Sizes dims = {})
      : type(type), dims(std::move(dims)) {}
  SymbolicShape(const Shape& shape) : type(shape.type), dims(shape.dims) {}
  // NOLINTEND(google-explicit-constructor)

  int rank() const { return static_cast<int>(dims.size()); }
  Size num_elements() const;
  Size num_bytes() const { return num_elements() * ByteWidth(type); }
  bool is_fixed() const;
  std::string ToString() const;  // "f32[batch,512]"
  friend bool operator==(const SymbolicShape& a, const SymbolicShape& b) {
    return a.type == b.type && a.dims == b.dims;
  }
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const SymbolicShape& shape) {
    sink.Append(shape.ToString());
  }
};

// For the structs that come in both forms, with `S` int64_t or Size.
template <typename S>
using DimsFor = std::conditional_t<std::is_same_v<S, Size>, Sizes, Dims>;
template <typename S>
using ShapeFor =
    std::conditional_t<std::is_same_v<S, Size>, SymbolicShape, Shape>;

bool AreFixed(SizesView sizes);
Dims Fixed(SizesView sizes);
inline Shape Fixed(const SymbolicShape& shape) {
  return {shape.type, Fixed(shape.dims)};
}

Size Product(SizesView sizes);
Sizes Pick(SizesView values, DimsView positions);
Sizes JoinSizes(std::initializer_list<Sizes> parts);
Sizes StridesOf(const Layout& layout, SizesView dims);
Sizes RowMajorStrides(SizesView dims);

// False if the lengths differ.
Claim AllEqual(SizesView a, SizesView b);
inline Claim Equal(const SymbolicShape& a, const SymbolicShape& b) {
  return a.type == b.type ? AllEqual(a.dims, b.dims) : Claim(false);
}

// These assume what they cannot prove. Sizes that are too large only once they
// are bound are refused then.
absl::Status ValidateShape(const SymbolicShape& shape);
absl::StatusOr<Sizes> BroadcastDims(SizesView a, SizesView b);
absl::Status RequireBroadcasts(SizesView dims, SizesView target);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_SIZES_SYMBOLIC_SHAPE_H_
