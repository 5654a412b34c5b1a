// Convolution as an implicit product: the rows are the output's pixels, and the
// depth runs over the window and the input's channels.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "backends/highway/product/plans.h"
#include "backends/highway/product/window_phases.h"
#include "backends/highway/product/winograd_plan.h"
#include "base/status.h"

namespace thunkrt {
namespace {

// Each combination of phases is planned on its own.
constexpr int64_t kMaxPhases = 1 << 16;
// Groups with so few outputs leave a panel mostly empty, and go side by side.
constexpr int64_t kMaxColumnwiseOutputs = 2;
// A shorter line of the window is too little for a micro-kernel's inner loop.
constexpr int64_t kMinLineTaps = 8;

// How the kernels see the input, which may be a staged copy.
struct InputView {
  Dims strides;  // In bytes: the batch's, then each spatial dimension's.
  Dims first;    // The input's index at the view's 0, in the same order.
  int64_t group_stride = 0;
  int64_t channel_stride = 0;  // Within a group.
};

class Planner {
 public:
  Planner(const ProductSpec& product, const op::Convolution& op,
          const PrepareParams& params)
      : product_(product),
        op_(op),
        input_(product.operand(0)),
        spatial_(static_cast<int>(op.window.size())),
        channels_(input_.shape.dims.back() / op.groups),
        outputs_(product.shape.dims.back() / op.groups),
        choice_(ChooseKernels(product, 1, params)) {
    const ElementType sum = product.SumType();
    const bool has_columnwise = sum == ElementType::kF32 ||
                                sum == ElementType::kF64 ||
                                sum == ElementType::kS32;
    if (has_columnwise && outputs_ <= kMaxColumnwiseOutputs &&
        op.groups > outputs_) {
      choice_ = {gemm::Method::kColumnwise, sum};
    }
    kernels_ = gemm::SelectMicrokernels(choice_.method, choice_.rhs_type);
  }

  PlanOrError Plan(const PrepareParams& params) {
    RETURN_IF_ERROR(SplitWindow());
    std::optional<Staging> staging;
    const std::vector<Staging::Dimension> dimensions = InputDimensions();
    InputView view;
    for (const Staging::Dimension& dimension : dimensions) {
      view.strides.push_back(dimension.stride);
      view.first.push_back(0);
    }
    const bool readable = IsReadable(dimensions);
    sums_along_window_ = !readable && PrefersLines(params);
    if (!readable) {
      Dims order = Sequence(std::ssize(dimensions));
      if (sums_along_window_)
        std::rotate(order.begin() + 1, order.end() - 2, order.end());
      std::vector<Staging::Dimension> ordered;
      for (const int64_t d : order) ordered.push_back(dimensions[d]);
      ASSIGN_OR_RETURN(
          staging,
          Staging::Create(product_.settings(), input_.shape.type,
                          kernels_.lhs_type, ordered, params.num_threads()));
      view.strides = Pick(staging->strides(), InversePermutation(order));
      for (int d = 1; d <= spatial_; ++d) view.first[d] = dimensions[d].first;
    }
    view.group_stride = view.strides[spatial_ + (kernels_.columnwise ? 2 : 1)];
    view.channel_stride =
        view.strides[spatial_ + (kernels_.columnwise ? 1 : 2)];

    Dims counts;
    for (const auto& phases : phases_) counts.push_back(std::ssize(phases));
    std::vector<Contraction> contractions;
    Dims which(spatial_);
    do {
      contractions.push_back(Contract(view, which));
    } while (NextIndex(counts, absl::MakeSpan(which)));
    return PlanBlocked(product_, contractions, choice_, std::move(staging),
                       params);
  }

 private:
  absl::Status SplitWindow() {
    int64_t count = 1;
    for (int d = 0; d < spatial_; ++d) {
      const int64_t outputs = product_.shape.dims[1 + d];
      count *= CountPhases(op_.window[d], outputs);
      if (count > kMaxPhases) {
        return Unimplemented("the base dilations multiply to over ",
                             kMaxPhases);
      }
      phases_.push_back(SplitIntoPhases(op_.window[d], outputs));
    }
    return absl::OkStatus();
  }

  // The part of the padded input that is read, in the order that the kernels
  // want it: batch, space, and then either group and channel, or channel, group
  // and a repeat for each of the group's outputs.
  std::vector<Staging::Dimension> InputDimensions() const {
    const Dims strides = ByteStrides(input_, spatial_ + 2);
    std::vector<Staging::Dimension> dimensions = {
        {input_.shape.dims[0], strides[0]}};
    for (int d = 1; d <= spatial_; ++d) {
      std::optional<int64_t> first, last;
      for (const WindowPhase& phase : phases_[d - 1]) {
        if (phase.taps == 0) continue;
        first = std::min(first.value_or(phase.first_input), phase.first_input);
        last = std::max(last.value_or(phase.last_input()), phase.last_input());
      }
      dimensions.push_back({input_.shape.dims[d], strides[d], first.value_or(0),
                            last.value_or(-1) + 1 - first.value_or(0)});
    }
    const Staging::Dimension groups{op_.groups, channels_ * strides.back()};
    Staging::Dimension channels{channels_, strides.back()};
    channels.PadTo(kernels_.step_depth);
    if (kernels_.columnwise) {
      dimensions.insert(dimensions.end(), {channels, groups, {outputs_, 0}});
    } else {
      dimensions.insert(dimensions.end(), {groups, channels});
    }
    return dimensions;
  }

  bool IsReadable(const std::vector<Staging::Dimension>& dimensions) const {
    for (const Staging::Dimension& d : dimensions) {
      if (d.first < 0 || d.first + d.count > d.size || d.gap > 0) return false;
    }
    if (input_.shape.type != kernels_.lhs_type) return false;
    const int64_t width = ByteWidth(kernels_.lhs_type);
    if (kernels_.columnwise) {
      return outputs_ == 1 && dimensions[spatial_ + 2].stride == width &&
             op_.groups % kernels_.panel_columns == 0;
    }
    return channels_ == 1 || dimensions.back().stride == width;
  }

  // In the gradient of weights, the "channels" are a batch of images, and lie
  // far apart in the kernel. The lines of its huge window are then summed
  // first.
  bool PrefersLines(const PrepareParams& params) const {
    const Operand& kernel = product_.operand(1);
    if (spatial_ == 0 || kernels_.columnwise || kernels_.step_depth != 1 ||
        params.IsConstant(kernel))
      return false;
    const WindowPhase& line = phases_.back()[0];
    const Dims strides = ByteStrides(kernel, spatial_ + 2);
    return line.taps >= kMinLineTaps && line.input_per_tap == 1 &&
           std::abs(strides[spatial_]) > std::abs(strides[spatial_ - 1]);
  }

  // The outputs in phase `which` of each spatial dimension.
  Contraction Contract(const InputView& view, DimsView which) const {
    const Dims kernel = ByteStrides(product_.operand(1), spatial_ + 2);
    const Axes result = product_.ResultAxes();
    const auto axis = [&](int64_t size, int64_t lhs, int64_t rhs) {
      Axis made{size, Dims(product_.num_operands())};
      made.strides[0] = lhs;
      made.strides[1] = rhs;
      return made;
    };
    Contraction contraction;
    Dims& origin = contraction.origin;
    origin.resize(product_.num_operands());
    contraction.rows = {result[0]};
    contraction.rows[0].strides[0] = view.strides[0];
    for (int d = 1; d <= spatial_; ++d) {
      const WindowPhase& phase = phases_[d - 1][which[d - 1]];
      Axis pixels = axis(
          phase.outputs,
          phase.taps == 0 ? 0 : phase.input_per_output * view.strides[d], 0);
      for (int i = product_.first_extra(); i < product_.num_operands(); ++i) {
        origin[i] += phase.first_output * result[d].strides[i];
        pixels.strides[i] = phase.output_step * result[d].strides[i];
      }
      contraction.rows.push_back(pixels);
      contraction.depth.push_back(axis(phase.taps,
                                       phase.input_per_tap * view.strides[d],
                                       phase.tap_step * kernel[d - 1]));
      if (phase.taps == 0) continue;
      origin[0] += (phase.first_input - view.first[d]) * view.strides[d];
      origin[1] += phase.first_tap * kernel[d - 1];
    }
    contraction.depth.insert(
        sums_along_window_ ? contraction.depth.begin()
                           : contraction.depth.end(),
        axis(channels_, view.channel_stride, kernel[spatial_]));

    Axis& columns = contraction.columns;
    columns = result.back();
    columns.strides[1] = kernel.back();
    if (kernels_.columnwise) {
      columns.strides[0] = ByteWidth(kernels_.lhs_type);
    } else {
      Axis groups{op_.groups, columns.strides};
      for (int64_t& stride : groups.strides) stride *= outputs_;
      groups.strides[0] = view.group_stride;
      contraction.batch = {groups};
      columns.size = outputs_;
    }
    return contraction;
  }

  const ProductSpec& product_;
  const op::Convolution& op_;
  const Operand& input_;
  const int spatial_;
  const int64_t channels_;  // These two are for each group.
  const int64_t outputs_;
  KernelChoice choice_;
  bool sums_along_window_ = false;  // Rather than along the channels.
  gemm::Microkernels kernels_;
  std::vector<std::vector<WindowPhase>> phases_;  // By spatial dimension.
};

}  // namespace

PlanOrError PlanConvolution(const ProductSpec& product,
                            const PrepareParams& params) {
  ASSIGN_OR_RETURN(auto direct,
                   Planner(product, *product.convolution, params).Plan(params));
  return WithWinograd(product, std::move(direct), params);
}

}  // namespace thunkrt
