#include "backends/highway/product/plans.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "backends/highway/gemm/tiny_product.h"
#include "backends/highway/product/sparse_product.h"
#include "backends/highway/product/split_depth.h"
#include "base/status.h"
#include "base/tensor.h"

namespace thunkrt {
namespace {

// Beyond this, two vectors of sums for each row repay the blocked product's
// greater fixed cost.
constexpr int64_t kMaxTinyMultiplyAdds = 4096;
// Tiny matrices go through the epilogue in groups of about so many sums.
constexpr int64_t kTinyGroupElements = 1024;
constexpr double kTinyCycles = 30;   // For each matrix, besides arithmetic.
constexpr double kTinySlowdown = 3;  // Of its arithmetic.

struct BlockedPlan final : ThunkPlan {
  absl::Status Run(const Thunk& thunk,
                   const ExecuteParams& params) const override {
    std::byte* const* data = LocateOperands(thunk, params);
    std::byte* left = data[lhs];
    if (staging) {
      left = params.scratch + table_bytes;
      staging->Run(params, data[lhs], left);
    }
    for (const DenseOrSparse& part : parts) part.Run(params, left, data);
    return absl::OkStatus();
  }

  int lhs = 0;
  int64_t table_bytes = 0;
  std::optional<Staging> staging;
  std::vector<DenseOrSparse> parts;
};

struct TinyPlan final : ThunkPlan {
  absl::Status Run(const Thunk& thunk,
                   const ExecuteParams& params) const override {
    std::byte* const* data = LocateOperands(thunk, params);
    split.Run(params,
              [this, data](int64_t begin, int64_t end, std::byte* scratch) {
                for (int64_t first = begin; first < end; first += group) {
                  RunGroup(data, first, std::min(group, end - first), scratch);
                }
              });
    return absl::OkStatus();
  }

  void RunGroup(std::byte* const* data, int64_t first, int64_t count,
                std::byte* sums) const {
    const BlockPlace place{first * shape.rows, count * shape.rows, 0,
                           shape.columns};
    gemm::Finish finish;
    epilogue.Begin(data, place.row, 0, sums, finish);
    const bool direct = finish.num_steps == 0;
    std::byte* out = direct ? finish.out : sums;
    const int64_t stride = direct ? finish.out_stride : sums_stride;
    for (int64_t i = 0; i < count; ++i) {
      multiply(shape, data[lhs] + OffsetOf(batch, first + i, 0),
               data[1 - lhs] + OffsetOf(batch, first + i, 1),
               out + i * shape.rows * stride, stride);
    }
    if (!direct) {
      apply(finish, {sums, sums_stride, 0, 0, place.rows, place.columns});
    }
    epilogue.Complete(data, place, sums, sums + sums_bytes);
  }

  int lhs = 0;
  Axes batch;
  int64_t group = 1;
  WorkSplit split;  // Of the batch.
  gemm::TinyShape shape;
  gemm::TinyKernel multiply = nullptr;
  gemm::FinishKernel apply = nullptr;
  Epilogue epilogue;
  int64_t sums_stride = 0;
  int64_t sums_bytes = 0;
};

}  // namespace

PlanOrError PlanBlocked(const ProductSpec& product,
                        absl::Span<const Contraction> contractions,
                        KernelChoice choice, std::optional<Staging> staging,
                        const PrepareParams& params) {
  if (contractions.size() == 1) {
    const int64_t parts =
        ChooseDepthParts(product, contractions[0], choice, params);
    if (parts > 1) {
      return PlanSplitDepth(product, contractions[0], parts, choice,
                            std::move(staging), params);
    }
  }
  auto plan = std::make_unique<BlockedPlan>();
  plan->lhs = contractions[0].lhs;
  plan->table_bytes = product.table_bytes();
  if (staging) {
    plan->scratch_bytes = staging->bytes();
    plan->task_scratch_bytes = staging->task_scratch_bytes();
  }
  plan->staging = std::move(staging);
  for (const Contraction& contraction : contractions) {
    ASSIGN_OR_RETURN(
        DenseOrSparse part,
        DenseOrSparse::Create(product, contraction, choice,
                              /*alone=*/contractions.size() == 1, params));
    plan->task_scratch_bytes =
        std::max(plan->task_scratch_bytes, part.task_scratch_bytes());
    plan->parts.push_back(std::move(part));
  }
  plan->implementation = plan->parts[0].implementation();
  return plan;
}

bool IsTiny(const ProductSpec& product, const Contraction& contraction) {
  const ElementType type = product.SumType();
  if ((type != ElementType::kF32 && type != ElementType::kF64) ||
      product.type(0) != type || product.type(1) != type ||
      Collapse(contraction.rows, {contraction.lhs}).size() > 1) {
    return false;
  }
  const int64_t weights =
      std::max<int64_t>(Count(contraction.depth), 1) * contraction.columns.size;
  return weights <= gemm::kMaxTinyRhsElements &&
         Count(contraction.rows) <= kMaxTinyMultiplyAdds / weights;
}

PlanOrError PlanTiny(const ProductSpec& product, const Contraction& contraction,
                     int num_threads) {
  const ElementType type = product.SumType();
  const int64_t width = ByteWidth(type);
  const int lhs = contraction.lhs;
  const int rhs = contraction.rhs;
  const Axis rows = Collapse(contraction.rows, {lhs})[0];
  const Axis& depth = contraction.depth[0];
  const Axis& columns = contraction.columns;

  auto plan = std::make_unique<TinyPlan>();
  plan->lhs = lhs;
  plan->batch = Collapse(contraction.batch, {lhs, rhs});
  const int64_t batches = Count(plan->batch);
  plan->shape = {rows.size,
                 depth.size,
                 columns.size,
                 rows.strides[0] / width,
                 depth.strides[lhs] / width,
                 depth.strides[rhs] / width,
                 columns.strides[rhs] / width};
  const int64_t elements = rows.size * columns.size;
  plan->group = std::clamp<int64_t>(kTinyGroupElements / elements, 1, batches);
  const Target& target = product.target();
  const double each = kTinyCycles * target.costs.cycle +
                      kTinySlowdown * MultiplyAddNanoseconds(
                                          target, elements * depth.size, type);
  plan->split =
      WorkSplit(target.product_grain, batches, each * batches, num_threads);
  plan->multiply = gemm::SelectTinyKernel(type);
  plan->apply = gemm::SelectFinishKernel(width);
  plan->sums_stride = columns.size * width;
  plan->sums_bytes = RoundUp(plan->group * elements * width, kAlignment);
  ASSIGN_OR_RETURN(plan->epilogue,
                   Epilogue::Create(product, contraction,
                                    {type, columns.size, plan->sums_stride,
                                     batches * rows.size}));
  plan->task_scratch_bytes = plan->sums_bytes + plan->epilogue.scratch_bytes();
  plan->implementation = absl::StrCat("highway:tiny_", ElementTypeName(type));
  return plan;
}

}  // namespace thunkrt
