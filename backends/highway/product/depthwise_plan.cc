#include "backends/highway/product/depthwise_plan.h"

#include <algorithm>

#include "backends/highway/gemm/depthwise.h"
#include "backends/highway/product/blocking.h"
#include "backends/highway/product/epilogue.h"
#include "backends/highway/strided_copy.h"
#include "base/status.h"
#include "base/tensor.h"
#include "program/widening.h"

namespace thunkrt {
namespace {

constexpr ElementType kF32 = ElementType::kF32;
constexpr int64_t kPieceUnit = 3;  // The pixels that the kernel takes together.
// Every multiply-add loads an operand of its own.
constexpr double kSlowdown = 3;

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
    sum_line(line);
    gemm::Finish finish;
    epilogue.Begin(data, place.row, 0, sums, finish);
    apply(finish, {sums, line.channels * ByteWidth(kF32), 0, 0, place.rows,
                   place.columns});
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
  gemm::FinishKernel apply = gemm::SelectFinishKernel(ByteWidth(kF32));
  Epilogue epilogue;
};

// `constant` is f32, s8 or u8.
absl::StatusOr<PackedConstant> DenseFloats(const Target& target,
                                           const Operand& constant,
                                           const PrepareParams& params) {
  const Shape& shape = constant.shape;
  const int64_t count = shape.num_elements();
  const auto pack = [&](const std::byte* source, std::byte* copy) {
    StridedCopy(target, ByteWidth(shape.type), shape.dims, constant.strides,
                RowMajorStrides(shape.dims))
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
  return params.PackConstant(constant, "row-major f32", count * ByteWidth(kF32),
                             pack, /*unpack=*/nullptr);
}

// Whether no position that the window reaches, times a stride, can overflow.
bool IsModest(const WindowDimension& w) {
  constexpr int64_t kMost = 64;
  return std::max({w.stride, w.window_dilation, std::abs(w.padding_low),
                   std::abs(w.padding_high)}) <= kMost;
}

}  // namespace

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
         (group_size == 1 || channels % gemm::kGroupedChannels == 0) &&
         gemm::SelectDepthwiseKernel(input.shape.type, group_size) != nullptr &&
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
  if (kernel.strides.back() != 1 || kernel.shape.type != kF32) {
    ASSIGN_OR_RETURN(plan->packed, DenseFloats(target, kernel, params));
    kernel.strides = RowMajorStrides(kernel.shape.dims);
  }
  const auto stride = [&](int number, int dimension) {
    const Operand& operand = number == 0 ? product.operand(0) : kernel;
    return ByteStrides(operand, along + 2)[dimension] /
           ByteWidth(operand.shape.type);
  };
  const int64_t group_size = input.back() / op.groups;
  plan->sum_line = gemm::SelectDepthwiseKernel(product.type(0), group_size);
  plan->input_width = ByteWidth(product.type(0));
  gemm::DepthwiseLine& line = plan->common;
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
  line.channels = input.back();

  const int64_t pixel_bytes = line.channels * ByteWidth(kF32);
  const int64_t pixels = product.shape.dims[along];
  plan->pieces = {pixels, kPieceUnit};
  // The sums of a piece of a line wait in L1 for the epilogue.
  const int64_t piece_bytes = target.l1_bytes / 4;
  plan->pieces.parts =
      CeilDiv(plan->pieces.units(),
              std::max<int64_t>(1, piece_bytes / (kPieceUnit * pixel_bytes)));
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
      absl::StrCat("highway:depthwise_", ElementTypeName(product.type(0)));
  return plan;
}

}  // namespace thunkrt
