#include "backends/highway/product/winograd_plan.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "backends/highway/product/winograd_product.h"
#include "base/status.h"
#include "program/widening.h"

namespace thunkrt {
namespace {

constexpr ElementType kF32 = ElementType::kF32;
constexpr int64_t kTaps = 9;

// Smaller convolutions would not repay measuring their inputs.
constexpr double kMinMultiplyAdds = 1 << 21;
// It must save so much, since its weights take more memory and time to pack.
constexpr double kMaxShareOfDirect = 0.7;
// Fetching a weight takes as long as multiplying so many rows by it.
constexpr double kRowsPerFetch = 12;
// Transforming a point of one channel takes as long as so many multiply-adds.
constexpr double kTransformCost = 6;
// The share of inputs that are not zero at which skipping the rest takes as
// long as the direct way without it.
constexpr double kSparseBreakEven = 0.55;

// Exponents within so much of 1's can neither overflow nor vanish on the way.
constexpr int64_t kExponentOfOne = 127;
constexpr int64_t kMaxExponentDistance = 40;
// An input that is 2^12 times the usual one puts an error of about 2^-12 times
// that one's term into sums of hundreds of terms.
constexpr int64_t kMaxExponentAboveMean = 12;
// Magnitudes are measured for at most so many elements at a time.
constexpr int64_t kMaxMeasuredElements = 1 << 22;

bool IsModerate(const gemm::Magnitudes& magnitudes) {
  return std::abs(magnitudes.largest - kExponentOfOne) <= kMaxExponentDistance;
}

struct WinogradPlan final : ThunkPlan {
  absl::Status Run(const Thunk& thunk,
                   const ExecuteParams& params) const override {
    std::byte* const* data = LocateOperands(thunk, params);
    const gemm::Magnitudes input = Measure(params, data[0]);
    if (!IsModerate(input) || input.count < least_nonzeros ||
        input.largest > input.sum / input.count + kMaxExponentAboveMean) {
      return direct->Run(thunk, params);
    }
    product.Run(params, data);
    return absl::OkStatus();
  }

  gemm::Magnitudes Measure(const ExecuteParams& params,
                           const std::byte* input) const {
    auto* parts =
        reinterpret_cast<gemm::Magnitudes*>(params.scratch + table_bytes);
    params.ParallelFor(tasks, [&](int64_t task, std::byte*) {
      gemm::Magnitudes part;
      const int64_t end = PartBegin(Count(lines), tasks, task + 1);
      for (int64_t i = PartBegin(Count(lines), tasks, task); i < end; ++i) {
        product.kernels().measure(input + OffsetOf(lines, i, 0), pixels.size,
                                  pixels.strides[0], channels, part);
      }
      parts[task] = part;
    });
    gemm::Magnitudes all;
    for (int64_t task = 0; task < tasks; ++task) {
      all.largest = std::max(all.largest, parts[task].largest);
      all.sum += parts[task].sum;
      all.count += parts[task].count;
    }
    return all;
  }

  std::unique_ptr<ThunkPlan> direct;
  WinogradProduct product;
  // With fewer, the direct plan is faster for skipping zeros.
  double least_nonzeros = 0;
  int64_t table_bytes = 0;
  Axes lines;  // These three are the input's.
  Axis pixels;
  int64_t channels = 0;
  int64_t tasks = 1;
};

bool Applies(const ProductSpec& product, const PrepareParams& params) {
  const op::Convolution& op = *product.convolution;
  const Operand& input = product.operand(0);
  const int64_t channels = input.shape.dims.back();
  return op.window.size() == 2 && op.groups == 1 && product.type(0) == kF32 &&
         product.type(1) == kF32 && product.SumType() == kF32 &&
         std::ranges::all_of(op.window,
                             [](const WindowDimension& w) {
                               return w.size == 3 && w.stride == 1 &&
                                      w.base_dilation == 1 &&
                                      w.window_dilation == 1;
                             }) &&
         channels >= gemm::kMinWinogradChannels &&
         channels <= kMaxSerialTerms && input.strides.back() == 1 &&
         input.shape.num_elements() > 0 &&
         input.shape.dims[2] <= kMaxMeasuredElements / channels &&
         1.0 * product.shape.num_elements() * product.depth() >=
             kMinMultiplyAdds &&
         params.IsConstant(product.operand(1));
}

// Its time with tiles of `side`, as a share of the direct way's.
double ShareOfDirect(const ProductSpec& product, int side) {
  const Dims& dims = product.shape.dims;
  const double inputs = product.operand(0).shape.dims.back();
  const double outputs = RoundUp(dims[3], product.target().f32_lanes);
  const double tiles =
      1.0 * dims[0] * CeilDiv(dims[1], side) * CeilDiv(dims[2], side);
  const double transforms = kTransformCost * (1 / inputs + 1 / outputs);
  return (side + 2) * (side + 2) * (tiles * (1 + transforms) + kRowsPerFetch) /
         (kTaps * (1.0 * dims[0] * dims[1] * dims[2] + kRowsPerFetch));
}

// What lies between the weights is measured too.
bool HasModerateWeights(const Operand& weights, const PrepareParams& params) {
  return params.ConstantPasses(
      weights, "is moderate", [&](const std::byte* first) {
        const Slice slice = weights.slice();
        const std::byte* data = first + (slice.offset - weights.offset);
        const int64_t count = slice.size / ByteWidth(kF32);
        const auto measure = gemm::SelectWinogradKernels(2).measure;
        gemm::Magnitudes magnitudes;
        for (int64_t i = 0; i < count; i += kMaxMeasuredElements) {
          measure(data + i * ByteWidth(kF32), 1, 0,
                  std::min(kMaxMeasuredElements, count - i), magnitudes);
        }
        return IsModerate(magnitudes);
      });
}

}  // namespace

PlanOrError WithWinograd(const ProductSpec& product,
                         std::unique_ptr<ThunkPlan> direct,
                         const PrepareParams& params) {
  if (!Applies(product, params)) return direct;
  const int side =
      ShareOfDirect(product, 4) < ShareOfDirect(product, 2) ? 4 : 2;
  const double share = ShareOfDirect(product, side);
  if (share > kMaxShareOfDirect ||
      !HasModerateWeights(product.operand(1), params)) {
    return direct;
  }
  auto plan = std::make_unique<WinogradPlan>();
  ASSIGN_OR_RETURN(plan->product,
                   WinogradProduct::Create(product, side, params));
  const Shape& input = product.operand(0).shape;
  const Dims strides = ByteStrides(product.operand(0), input.rank());
  plan->lines = {{input.dims[0], {strides[0]}}, {input.dims[1], {strides[1]}}};
  plan->pixels = {input.dims[2], {strides[2]}};
  plan->channels = input.dims[3];
  if (strides[2] == plan->channels * ByteWidth(kF32))
    plan->channels *= std::exchange(plan->pixels.size, 1);
  const Target& target = product.target();
  plan->tasks = std::min<int64_t>(
      params.num_threads(),
      WorkSplit::Tasks(target.product_grain,
                       input.num_bytes() * target.costs.streamed_byte,
                       params.num_threads()));
  if (absl::EndsWith(direct->implementation, "+sparse"))
    plan->least_nonzeros = share * kSparseBreakEven * input.num_elements();
  plan->table_bytes = product.table_bytes();
  plan->scratch_bytes = std::max<int64_t>(
      direct->scratch_bytes, plan->tasks * sizeof(gemm::Magnitudes));
  plan->task_scratch_bytes =
      std::max(direct->task_scratch_bytes, plan->product.task_scratch_bytes());
  plan->implementation = plan->product.implementation();
  if (plan->least_nonzeros > 0) plan->implementation += "+sparse";
  plan->direct = std::move(direct);
  return plan;
}

}  // namespace thunkrt
