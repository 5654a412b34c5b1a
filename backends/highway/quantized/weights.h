#ifndef THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_WEIGHTS_H_
#define THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_WEIGHTS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "backends/highway/quantized/packing.h"
#include "backends/product.h"

namespace thunkrt::quantized {

// A product's integers, scales and zero points, as panels. Constants are packed
// once, and the others whenever a panel is asked for.
class Weights {
 public:
  static absl::StatusOr<Weights> Create(const ProductSpec& product,
                                        int64_t panel_columns,
                                        const PrepareParams& params);

  const Pieces& pieces() const { return pieces_; }
  double bytes() const;
  bool is_prepacked() const { return scratch_bytes_ == 0; }
  int64_t scratch_bytes() const { return scratch_bytes_; }

  // Where one run finds them.
  struct Located {
    std::array<const std::byte*, 3> arrays;
    Panel form;  // Any panel, but that its arrays are not to be read.
  };
  Located Locate(const ExecuteParams& params, std::byte* const* data) const;
  Panel PanelAt(const Located& located, int64_t panel,
                std::byte* scratch) const;

 private:
  struct Matrix {
    Packer packer;
    PackedConstant packed;
    int64_t scratch_offset = 0;
  };

  Pieces pieces_;
  std::array<Matrix, 3> matrices_;
  int num_matrices_ = 3;  // One zero point for all, of bytes, is not packed.
  int32_t sign_offset_ = 0;
  ElementType scale_type_ = ElementType::kF32;
  ElementType zero_point_type_ = ElementType::kF32;
  int64_t scratch_bytes_ = 0;
};

}  // namespace thunkrt::quantized

#endif  // THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_WEIGHTS_H_
