#ifndef THUNKRT_BACKENDS_HIGHWAY_FFT_AXIS_TRANSFORM_H_
#define THUNKRT_BACKENDS_HIGHWAY_FFT_AXIS_TRANSFORM_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "program/operations/linear_algebra.h"

namespace thunkrt::fft {

// A Fourier transform along the middle of [outer, length, inner]. An inverse
// divides by the length. Immutable.
class AxisTransform {
 public:
  struct Spec {
    op::Fft::Kind kind = op::Fft::Kind::kForward;
    ElementType real_type = ElementType::kF32;
    int64_t outer = 1;  // No size is 0.
    int64_t length = 1;
    int64_t inner = 1;  // 1 for the real kinds.
  };
  static absl::StatusOr<std::unique_ptr<AxisTransform>> Create(
      const Spec& spec);

  virtual ~AxisTransform() = default;

  // Groups of lines, which may be transformed in any order.
  virtual int64_t num_groups() const = 0;
  virtual int64_t scratch_bytes() const = 0;

  // For the complex kinds, `output` may be `input`.
  virtual void Run(const std::byte* input, std::byte* output, int64_t begin,
                   int64_t end, std::byte* scratch) const = 0;
};

}  // namespace thunkrt::fft

#endif  // THUNKRT_BACKENDS_HIGHWAY_FFT_AXIS_TRANSFORM_H_
