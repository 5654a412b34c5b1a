#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "backends/highway/fft/axis_transform.h"
#include "base/status.h"
#include "runtime/create_thunk.h"
#include "runtime/work_split.h"

namespace thunkrt {
namespace {

using Kind = op::Fft::Kind;

// Transforms one axis after another. A real axis is the last dimension: it
// comes first going forwards, and last going back.
class FftThunk final : public Thunk {
 public:
  FftThunk(ThunkSetup info, const op::Fft& op)
      : Thunk(std::move(info)), kind_(op.kind) {
    if (outputs()[0].shape.num_elements() == 0) return;
    const bool inverse = kind_ == Kind::kInverse || kind_ == Kind::kRealInverse;
    const Shape& spectrum = (inverse ? inputs() : outputs())[0].shape;
    const DimsView dims = spectrum.dims;
    for (size_t back = 0; back < op.lengths.size(); ++back) {
      const size_t d = dims.size() - 1 - back;
      const Kind complex_kind = inverse ? Kind::kInverse : Kind::kForward;
      passes_.push_back(
          {{back == 0 ? kind_ : complex_kind, RealType(spectrum.type),
            Product(dims.first(d)), op.lengths.rbegin()[back].fixed(),
            Product(dims.subspan(d + 1))}});
    }
    if (kind_ == Kind::kRealInverse) std::ranges::reverse(passes_);
  }

  ThunkCost cost() const override {
    ThunkCost total{.bytes = Thunk::cost().bytes};
    for (const Pass& pass : passes_) {
      const ThunkCost part = CostOf(pass.spec);
      total.flops += part.flops;
      total.nanoseconds += part.nanoseconds;
      total.splits |= part.splits;
    }
    return total;
  }

  absl::Status Prepare(const PrepareParams& params) override {
    for (Pass& pass : passes_) {
      ASSIGN_OR_RETURN(pass.transform, fft::AxisTransform::Create(pass.spec));
      pass.split =
          WorkSplit(target().grain, pass.transform->num_groups(),
                    CostOf(pass.spec).nanoseconds, params.num_threads());
      set_task_scratch_bytes(
          std::max(task_scratch_bytes(), pass.transform->scratch_bytes()));
    }
    if (kind_ == Kind::kRealInverse && passes_.size() > 1) {
      set_scratch_bytes(inputs()[0].shape.num_bytes());
    }
    set_implementation("fft:stockham");
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const std::byte* from = params.Data(inputs()[0]);
    std::byte* output = params.Data(outputs()[0]);
    for (const Pass& pass : passes_) {
      // A real output has no room for the spectrum.
      const bool early =
          kind_ == Kind::kRealInverse && &pass != &passes_.back();
      std::byte* to = early ? params.scratch : output;
      pass.split.Run(params,
                     [&](int64_t begin, int64_t end, std::byte* scratch) {
                       pass.transform->Run(from, to, begin, end, scratch);
                     });
      from = to;
    }
    return absl::OkStatus();
  }

 private:
  struct Pass {
    fft::AxisTransform::Spec spec;
    std::unique_ptr<fft::AxisTransform> transform;
    WorkSplit split;
  };

  ThunkCost CostOf(const fft::AxisTransform::Spec& spec) const {
    const bool real =
        spec.kind == Kind::kRealForward || spec.kind == Kind::kRealInverse;
    const int64_t lines = spec.outer * spec.inner;
    const double flops =
        (real ? 2.5 : 5) * lines * spec.length * std::log2(spec.length);
    return WorkSplit::Cost(
        target().grain, {.flops = flops}, lines,
        spec.outer * costs().call +
            flops * ByteWidth(spec.real_type) * costs().flop_byte);
  }

  const Kind kind_;
  std::vector<Pass> passes_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::Fft& op) {
  return std::make_unique<FftThunk>(std::move(info), op);
}

}  // namespace thunkrt
