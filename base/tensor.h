#ifndef THUNKRT_BASE_TENSOR_H_
#define THUNKRT_BASE_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/scalar.h"
#include "base/shape.h"

namespace thunkrt {

// The alignment of all memory that we allocate: a cache line, and any vector.
inline constexpr int64_t kAlignment = 64;

// Zeroed, aligned and never null. Pages of a large block are touched only when
// used. Running out of memory is a status.
absl::StatusOr<std::shared_ptr<std::byte>> AllocateBytes(int64_t size);

// A dense row-major array. Copies share the elements.
class Tensor {
 public:
  Tensor() = default;
  // `data` may alias a larger owner, such as a mapped file. It must be aligned
  // to the element.
  Tensor(Shape shape, std::shared_ptr<const std::byte> data)
      : shape_(std::move(shape)), data_(std::move(data)) {}

  static absl::StatusOr<Tensor> Zeros(const Shape& shape);
  static absl::StatusOr<Tensor> CopyOf(const Shape& shape,
                                       const void* elements);
  static Tensor FromScalar(const Scalar& value);

  const Shape& shape() const { return shape_; }
  const std::byte* data() const { return data_.get(); }
  const std::shared_ptr<const std::byte>& shared_data() const { return data_; }
  Scalar Get(int64_t index) const {
    return Scalar::Load(shape_.type, data() + index * ByteWidth(shape_.type));
  }
  template <typename T>
  absl::Span<const T> elements() const {
    return {reinterpret_cast<const T*>(data()),
            static_cast<size_t>(shape_.num_elements())};
  }

  // Only for filling a tensor that Zeros or CopyOf has just made.
  std::byte* mutable_data() { return const_cast<std::byte*>(data_.get()); }
  void Set(int64_t index, const Scalar& value) {
    value.Store(mutable_data() + index * ByteWidth(shape_.type));
  }

  // The same elements under other `dims` of the same product.
  Tensor Reshaped(Dims dims) const {
    return {Shape{shape_.type, std::move(dims)}, data_};
  }

  // Compares shapes and bits.
  bool operator==(const Tensor& other) const;

 private:
  Shape shape_{ElementType::kF32, {0}};
  std::shared_ptr<const std::byte> data_;
};

struct NamedTensor {
  std::string name;  // Empty if its file gave none.
  Tensor tensor;
};

}  // namespace thunkrt

#endif  // THUNKRT_BASE_TENSOR_H_
