#include "backends/highway/fft/axis_transform.h"

#include <algorithm>
#include <utility>

#include "backends/highway/fft/complex_plan.h"
#include "base/status.h"

namespace thunkrt::fft {
namespace {

using Kind = op::Fft::Kind;

// Strided lines go side by side, this many bytes of each part at a time: whole
// cache lines in memory, and whole vectors in every stage.
constexpr int64_t kGroupBytes = 64;
// Keeps the four parts of the buffers out of one another's cache sets.
constexpr int64_t kStaggerBytes = 5 * 64;

template <typename R>
class TypedTransform final : public AxisTransform {
 public:
  static absl::StatusOr<std::unique_ptr<AxisTransform>> Create(
      const Spec& spec) {
    auto transform = std::make_unique<TypedTransform>(spec);
    RETURN_IF_ERROR(transform->Plan());
    return transform;
  }

  explicit TypedTransform(const Spec& spec)
      : spec_(spec),
        inverse_(spec.kind == Kind::kInverse ||
                 spec.kind == Kind::kRealInverse),
        in_pairs_((spec.kind == Kind::kRealForward ||
                   spec.kind == Kind::kRealInverse) &&
                  spec.length % 2 == 0),
        half_(spec.length / 2),
        width_(std::min<int64_t>(spec.inner, kGroupBytes / sizeof(R))),
        divisor_(inverse_ ? spec.length : 1) {}

  int64_t num_groups() const override {
    return spec_.outer * CeilDiv(spec_.inner, width_);
  }
  int64_t scratch_bytes() const override { return 4 * PartBytes(); }

  void Run(const std::byte* input, std::byte* output, int64_t begin,
           int64_t end, std::byte* scratch) const override {
    const auto part = [&](int i) {
      return reinterpret_cast<R*>(scratch + i * PartBytes());
    };
    const Buffers buffers{{part(0), part(1)}, {part(2), part(3)}};
    const R* in = reinterpret_cast<const R*>(input);
    R* out = reinterpret_cast<R*>(output);
    const int64_t spectrum = 2 * (half_ + 1);
    for (int64_t group = begin; group < end; ++group) {
      if (spec_.kind == Kind::kRealForward) {
        RealForward(in + group * spec_.length, out + group * spectrum, buffers);
      } else if (spec_.kind == Kind::kRealInverse) {
        RealInverse(in + group * spectrum, out + group * spec_.length, buffers);
      } else {
        TransformGroup(group, in, out, buffers);
      }
    }
  }

 private:
  struct Buffers {
    Split<R> data;
    Split<R> spare;
  };

  absl::Status Plan() {
    ASSIGN_OR_RETURN(plan_,
                     ComplexPlan<R>::Create(in_pairs_ ? half_ : spec_.length));
    if (!in_pairs_) return absl::OkStatus();
    ASSIGN_OR_RETURN(untangling_, tables_.Add(half_ + 1, [&](int64_t k) {
      const std::complex<double> root = RootOfUnity(k, spec_.length);
      return std::complex(root.imag(), inverse_ ? root.real() : -root.real());
    }));
    return absl::OkStatus();
  }

  int64_t PartBytes() const {
    return RoundUp((plan_.capacity() + 1) * width_ * sizeof(R), kGroupBytes) +
           kStaggerBytes;
  }

  void Transform(int64_t width, Buffers& buffers) const {
    if (inverse_) buffers.data = buffers.data.Swapped();
    plan_.Run(width, buffers.data, buffers.spare);
    if (inverse_) buffers.data = buffers.data.Swapped();
  }

  void TransformGroup(int64_t group, const R* in, R* out,
                      Buffers buffers) const {
    const int64_t across = CeilDiv(spec_.inner, width_);
    const int64_t column = group % across * width_;
    const int64_t width = std::min(width_, spec_.inner - column);
    const int64_t offset =
        2 * (group / across * spec_.length * spec_.inner + column);
    const Block block = width == spec_.inner
                            ? Block{1, spec_.length * width}
                            : Block{spec_.length, width, spec_.inner};
    kernels_.load(in + offset, block, buffers.data);
    Transform(width, buffers);
    kernels_.store(buffers.data, divisor_, block, out + offset);
  }

  void RealForward(const R* in, R* out, Buffers buffers) const {
    Split<R>& data = buffers.data;
    if (!in_pairs_) {
      std::copy_n(in, spec_.length, data.real);
      std::fill_n(data.imag, spec_.length, R{0});
      Transform(1, buffers);
      data.imag[0] = 0;
      return kernels_.store(data, 1, {1, half_ + 1}, out);
    }
    kernels_.load(in, {1, half_}, data);
    Transform(1, buffers);
    data.real[half_] = data.real[0];
    data.imag[half_] = data.imag[0];
    kernels_.untangle(data, untangling_, half_, buffers.spare);
    kernels_.store(buffers.spare, 2, {1, half_ + 1}, out);
  }

  // The imaginary parts that a real signal's spectrum cannot have are ignored.
  void RealInverse(const R* in, R* out, Buffers buffers) const {
    Split<R>& data = buffers.data;
    kernels_.load(in, {1, half_ + 1}, data);
    data.imag[0] = 0;
    if (!in_pairs_) {
      for (int64_t k = 1; k <= half_; ++k) {
        data.real[spec_.length - k] = data.real[k];
        data.imag[spec_.length - k] = -data.imag[k];
      }
      Transform(1, buffers);
      for (int64_t i = 0; i < spec_.length; ++i)
        out[i] = data.real[i] / divisor_;
      return;
    }
    data.imag[half_] = 0;
    kernels_.untangle(data, untangling_, half_, buffers.spare);
    std::swap(data, buffers.spare);
    Transform(1, buffers);
    kernels_.store(data, divisor_, {1, half_}, out);
  }

  const Kernels<R>& kernels_ = GetKernels<R>();
  const Spec spec_;
  const bool inverse_;
  const bool in_pairs_;  // Real numbers are read as half as many complex ones.
  const int64_t half_;
  const int64_t width_;
  const int64_t divisor_;
  ComplexPlan<R> plan_;
  Tables<R> tables_;
  Split<R> untangling_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<AxisTransform>> AxisTransform::Create(
    const Spec& spec) {
  return spec.real_type == ElementType::kF32
             ? TypedTransform<float>::Create(spec)
             : TypedTransform<double>::Create(spec);
}

}  // namespace thunkrt::fft
