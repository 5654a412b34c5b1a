#include "backends/highway/product/depthwise_plan.h"

#include <algorithm>

#include "backends/highway/gemm/depthwise.h"
#include "backends/highway/gemm/quad_depthwise.h"
#include "backends/highway/gemm/sliding_depthwise.h"
#include "backends/highway/product/blocking.h"
#include "backends/highway/product/epilogue.h"
#include "backends/highway/strided_copy.h"
#include "base/status.h"
#include "base/tensor.h"
#include "program/widening.h"

namespace thunkrt {
namespace {

constexpr ElementType kF32 = ElementType::kF32;
// The pixels that the general kernel takes together.
constexpr int64_t kPieceUnit = 3;
// Most multiply-adds load an operand of their own.
constexpr double kSlowdown = 3;

// Has the line's kernel do the whole finish, if it can.
bool AbsorbFinish(const gemm::Finish& finish, gemm::DepthwiseLine& line) {
  using Op = gemm::FinishStep::Op;
  const gemm::FinishStep* next = finish.steps.data();
  const gemm::FinishStep* end = next + finish.num_steps;
  const auto take = [&](Op op, int64_t column_stride) {
    return next != end && next->op == op && next->row_stride == 0 &&
                   next->column_stride == column_stride
               ? next++->operand
               : nullptr;
  };
  const std::byte* bias = take(Op::kAdd, ByteWidth(kF32));
  const std::byte* lower_bound = take(Op::kAtLeast, 0);
  const std::byte* upper_bound = take(Op::kAtMost, 0);
  // An overlapping vector would read a bias that has been written over.
  if (next != end || bias == finish.out) return false;
  line.bias = bias;
  line.lower_bound = lower_bound;
  line.upper_bound = upper_bound;
  line.sums = finish.out;
  line.sums_stride = finish.out_stride;
  return true;
}

struct DepthwisePlan final : ThunkPlan {
  absl::Status Run(const Thunk& thunk,
                   const ExecuteParams& params) const override {
    std::byte* const* data = LocateOperands(thunk, params);
    const std::byte* weights = packed ? packed.Data(params) : data[1];
    split.Run(params, [this, data, weights](int64_t begin, int64_t end,
                                            std::byte* scratch) {
      for (int64_t i = begin; i < end; ++i) {
        RunPiece(data, weights, i / pieces.parts, i % pieces.parts, scratch);
      }
    });
    return absl::OkStatus();
  }

  void RunPiece(std::byte* const* data, const std::byte* weights,
                int64_t line_number, int64_t piece, std::byte* sums) const {
    const gemm::TapRange taps =
        gemm::TapsInside(down, input_lines, line_number % output_lines);
    gemm::DepthwiseLine line = common;
    line.lines = taps.end - taps.begin;
    line.first_line = taps.begin;
    line.input =
        data[0] + input_width * (line_number / output_lines * image_stride +
                                 taps.first_input * line_stride +
                                 taps.begin * line.input_line_stride);
    line.weights = reinterpret_cast<const float*>(weights) +
                   taps.begin * line.weights_line_stride;
    line.first_pixel = pieces.Begin(piece);
    line.pixels = pieces.Begin(piece + 1) - line.first_pixel;
    line.sums = sums;
    const BlockPlace place{line_number * pieces.size + line.first_pixel,
                           line.pixels, 0, line.channels};
    gemm::Finish finish;
    epilogue.Begin(data, place.row, 0, sums, finish);
    const bool absorbed = absorbs && AbsorbFinish(finish, line);
    sum_line(line);
    if (!absorbed)
      apply(finish, {sums, line.sums_stride, 0, 0, place.rows, place.columns});
    epilogue.Complete(data, place, sums, sums + sums_bytes);
  }

  PackedConstant packed;  // A dense f32 copy of the weights.
  int64_t input_width = 0;
  WindowDimension down;
  int64_t input_lines = 1;
  int64_t output_lines = 1;
  int64_t image_stride = 0;
  int64_t line_stride = 0;
  gemm::DepthwiseLine common = {};
  Partition pieces;  // Of each line.
  WorkSplit split;   // Of all the pieces.
  int64_t sums_bytes = 0;
  gemm::DepthwiseKernel sum_line = nullptr;
  bool absorbs = false;  // Whether that kernel can do some finishes.
  gemm::FinishKernel apply = gemm::SelectFinishKernel(ByteWidth(kF32));
  Epilogue epilogue;
};

// Packs `weights`, which are f32, s8 or u8, as f32, and gives them the copy's
// strides. It has all the taps of `width` channels, and then of the next.
absl::StatusOr<PackedConstant> PackFloats(const Target& target, int64_t width,
                                          Operand& weights,
                                          const PrepareParams& params) {
  const Operand constant = weights;
  const Shape& shape = constant.shape;
  const int64_t count = shape.num_elements();
  Dims dims = shape.dims, strides = constant.strides;
  dims.back() = width;
  weights.strides = RowMajorStrides(dims);
  dims.insert(dims.begin(), shape.dims.back() / width);
  strides.insert(strides.begin(), width * strides.back());
  const auto pack = [&](const std::byte* source, std::byte* copy) {
    StridedCopy(target, ByteWidth(shape.type), dims, strides,
                RowMajorStrides(dims))
        .Run(source, copy);
    // Backwards, so that no float overwrites a byte that is yet to be read.
    for (int64_t i = count; shape.type != kF32 && i-- > 0;) {
      reinterpret_cast<float*>(copy)[i] =
          shape.type == ElementType::kU8
              ? static_cast<float>(static_cast<uint8_t>(copy[i]))
              : static_cast<float>(static_cast<int8_t>(copy[i]));
    }
    return absl::OkStatus();
  };
  return params.PackConstant(constant, absl::StrCat("f32 by ", width),
                             count * ByteWidth(kF32), pack, /*unpack=*/nullptr);
}

// For the kernel of quad_depthwise.h.
absl::StatusOr<PackedConstant> PackQuads(const Target& target,
                                         const Operand& weights,
                                         const PrepareParams& params) {
  constexpr int64_t kQuad = 4;
  const int64_t channels = weights.shape.dims.back();
  const auto pack = [&](const std::byte* source, std::byte* copy) {
    StridedCopy(target, 1, weights.shape.dims, weights.strides,
                Dims{1, channels * kQuad, 0, kQuad})
        .Run(source, copy);
    return absl::OkStatus();
  };
  return params.PackConstant(weights, "quads of lines",
                             gemm::kQuadWindow * channels * kQuad, pack,
                             /*unpack=*/nullptr);
}

gemm::DepthwiseKernel QuadKernelFor(const ProductSpec& product) {
  const Window& window = product.convolution->window;
  const bool suits = product.target().has_vnni && window.size() == 2 &&
                     product.type(0) == ElementType::kU8 &&
                     product.type(1) == ElementType::kS8 &&
                     window[0].size == gemm::kQuadWindow &&
                     window[1].size == gemm::kQuadWindow;
  return suits ? gemm::SelectQuadDepthwiseKernel(window[1].stride) : nullptr;
}

gemm::SlidingKernel SlidingKernelFor(const ProductSpec& product) {
  const int64_t channels = product.shape.dims.back();
  return gemm::SelectSlidingKernel(product.type(0), channels,
                                   channels / product.groups(),
                                   product.convolution->window.back());
}

// Whether no position that the window reaches, times a stride, can overflow.
bool IsModest(const WindowDimension& w) {
  constexpr int64_t kMost = 64;
  return std::max({w.stride, w.window_dilation, std::abs(w.padding_low),
                   std::abs(w.padding_high)}) <= kMost;
}

}  // namespace

bool HasSlidingKernel(const ProductSpec& product) {
  return SlidingKernelFor(product).sum != nullptr;
}

bool IsPlainDepthwise(const ProductSpec& product, const PrepareParams& params) {
  const op::Convolution& op = *product.convolution;
  const Operand& input = product.operand(0);
  const Operand& kernel = product.operand(1);
  if (input.shape.num_elements() == 0 || kernel.shape.num_elements() == 0)
    return false;
  const int64_t channels = input.shape.dims.back();
  const int64_t group_size = channels / op.groups;
  const bool constant = params.IsConstant(kernel);
  const bool has_weights =
      IsByte(input.shape.type)
          ? product.SumType() == ElementType::kS32 && constant &&
                IsByte(kernel.shape.type) &&
                kernel.shape.num_elements() / channels <= gemm::kMaxByteTaps
          : product.SumType() == kF32 && kernel.shape.type == kF32 &&
                (constant || kernel.strides.back() == 1);
  return op.groups > 1 && has_weights &&
         kernel.shape.num_elements() / channels <= kMaxSerialTerms &&
         kernel.shape.dims.back() == channels &&
         (op.window.size() == 1 || op.window.size() == 2) &&
         input.strides.back() == 1 &&
         (HasSlidingKernel(product) ||
          ((group_size == 1 || channels % gemm::kGroupedChannels == 0) &&
           gemm::SelectDepthwiseKernel(input.shape.type, group_size) !=
               nullptr)) &&
         std::ranges::all_of(op.window, [](const WindowDimension& w) {
           return w.base_dilation == 1 && IsModest(w);
         });
}

PlanOrError PlanDepthwise(const ProductSpec& product,
                          const PrepareParams& params) {
  const op::Convolution& op = *product.convolution;
  const Target& target = product.target();
  const int along = static_cast<int>(op.window.size());
  const Dims& input = product.operand(0).shape.dims;
  auto plan = std::make_unique<DepthwisePlan>();
  Operand kernel = product.operand(1);
  gemm::DepthwiseLine& line = plan->common;
  line.channels = input.back();
  line.weights_channel_stride = 1;
  const int64_t group_size = line.channels / op.groups;
  const gemm::SlidingKernel sliding = SlidingKernelFor(product);
  const bool slides = sliding.sum != nullptr;
  const gemm::DepthwiseKernel by_quads =
      slides ? QuadKernelFor(product) : nullptr;
  plan->sum_line =
      slides ? sliding.sum
             : gemm::SelectDepthwiseKernel(product.type(0), group_size);
  plan->absorbs = slides && product.type(0) == kF32;
  if (by_quads != nullptr) {
    plan->sum_line = by_quads;
    ASSIGN_OR_RETURN(plan->packed, PackQuads(target, kernel, params));
    kernel.strides = Dims(kernel.shape.rank());
  } else if (slides && group_size > 1 && line.channels % sliding.lanes == 0 &&
             params.IsConstant(kernel)) {
    // The weights of groups are too many for L1, so they are read in order.
    line.weights_channel_stride = product.depth();
    ASSIGN_OR_RETURN(plan->packed,
                     PackFloats(target, sliding.lanes, kernel, params));
  } else if (kernel.strides.back() != 1 || kernel.shape.type != kF32) {
    ASSIGN_OR_RETURN(plan->packed,
                     PackFloats(target, line.channels, kernel, params));
  }
  const auto stride = [&](int number, int dimension) {
    const Operand& operand = number == 0 ? product.operand(0) : kernel;
    return ByteStrides(operand, along + 2)[dimension] /
           ByteWidth(operand.shape.type);
  };
  plan->input_width = ByteWidth(product.type(0));
  plan->image_stride = stride(0, 0);
  if (along == 2) {
    plan->down = op.window[0];
    plan->input_lines = input[1];
    plan->output_lines = product.shape.dims[1];
    plan->line_stride = stride(0, 1);
    line.input_line_stride = plan->line_stride * plan->down.window_dilation;
    line.weights_line_stride = stride(1, 0);
  }
  line.input_pixel_stride = stride(0, along);
  line.weights_tap_stride = stride(1, along - 1);
  line.window = op.window.back();
  line.input_pixels = input[along];
  line.weights_member_stride = stride(1, along);

  const int64_t pixel_bytes = line.channels * ByteWidth(kF32);
  line.sums_stride = pixel_bytes;
  const int64_t pixels = product.shape.dims[along];
  plan->pieces = {pixels, slides ? gemm::kSlidingPixels : kPieceUnit};
  // The sums of a piece of a line wait in L1 for the epilogue.
  const int64_t piece_bytes = target.l1_bytes / 2;
  plan->pieces.parts = CeilDiv(
      plan->pieces.units(),
      std::max<int64_t>(1, piece_bytes / (plan->pieces.unit * pixel_bytes)));
  const double multiply_adds = 1.0 * product.shape.num_elements() *
                               plan->down.size * line.window.size * group_size;
  plan->split = WorkSplit(
      target.product_grain, input[0] * plan->output_lines * plan->pieces.parts,
      kSlowdown * MultiplyAddNanoseconds(target, multiply_adds, kF32),
      params.num_threads());
  plan->sums_bytes = RoundUp(plan->pieces.max_size() * pixel_bytes, kAlignment);
  ASSIGN_OR_RETURN(plan->epilogue,
                   Epilogue::Create(product, ResultRows(product),
                                    {product.SumType(), line.channels,
                                     pixel_bytes, pixels}));
  plan->task_scratch_bytes = plan->sums_bytes + plan->epilogue.scratch_bytes();
  plan->implementation =
      absl::StrCat("highway:depthwise_", ElementTypeName(product.type(0)),
                   by_quads != nullptr ? "_sliding_quads"
                   : slides            ? "_sliding"
                                       : "");
  return plan;
}

}  // namespace thunkrt
