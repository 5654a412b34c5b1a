#include "backends/highway/product/split_depth.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "backends/highway/product/sparse_product.h"
#include "base/status.h"
#include "runtime/scratch_layout.h"

namespace thunkrt {
namespace {

// One thread adds the parts up, at a cost for each that is like so many terms'
// for every thread. So a part is much deeper.
constexpr int64_t kMinPartDepthPerThread = 512;
// Larger results have blocks enough, of this size for each thread.
constexpr int64_t kMaxElementsPerThread = 96 * 96;
// More parts than threads let one that is held up be helped.
constexpr int64_t kMaxPartsPerThread = 4;
// Parts of a single axis begin at whole steps and cache lines.
constexpr int64_t kPartUnit = 64;

// Adds the other parts to the first, as Totals.
template <typename T, typename Total>
void AddParts(std::byte* data, int64_t parts, int64_t part_bytes) {
  auto* sums = reinterpret_cast<T*>(data);
  const int64_t count = part_bytes / sizeof(T);
  constexpr int64_t kTogether = kAlignment / sizeof(T);
  for (int64_t i = 0; i < count; i += kTogether) {
    Total totals[kTogether] = {};
    for (int64_t part = 0; part < parts; ++part) {
      for (int64_t j = 0; j < kTogether; ++j)
        totals[j] += sums[part * count + i + j];
    }
    std::copy_n(totals, kTogether, sums + i);
  }
}

auto SelectAddParts(ElementType type) {
  using enum ElementType;
  if (RealType(type) == kF32) return AddParts<float, double>;
  if (RealType(type) == kF64) return AddParts<double, double>;
  return type == kS32 ? AddParts<uint32_t, uint32_t>
                      : AddParts<uint64_t, uint64_t>;
}

struct SplitDepthPlan final : ThunkPlan {
  absl::Status Run(const Thunk& thunk,
                   const ExecuteParams& params) const override {
    std::byte* const* data = LocateOperands(thunk, params);
    std::byte* left = data[lhs];
    if (staging) {
      left = params.scratch + staged_offset;
      staging->Run(params, data[lhs], left);
    }
    std::byte* sums = params.scratch + sums_offset;
    for (int64_t part = 1; part <= parts;
         ++part)  // What pads each is added too.
      std::fill_n(sums + part * part_bytes - kAlignment, kAlignment,
                  std::byte{});
    const std::array<std::byte*, 3> table = {data[0], data[1], sums};
    for (const DenseOrSparse& product : products)
      product.Run(params, left, table.data());
    add_parts(sums, parts, part_bytes);
    for (int64_t row = 0; row < all_rows; row += block.rows) {
      std::byte* first = sums + row * sums_stride;
      gemm::Finish finish;
      epilogue.Begin(data, row, 0, first, finish);
      apply(finish, {first, sums_stride, 0, 0, block.rows, block.columns});
      epilogue.Complete(data, {row, block.rows, 0, block.columns}, first,
                        params.task_scratch);
    }
    return absl::OkStatus();
  }

  int lhs = 0;
  std::optional<Staging> staging;
  std::vector<DenseOrSparse> products;  // The equal parts, and any rest.
  int64_t parts = 0;
  int64_t part_bytes = 0;
  int64_t staged_offset = 0;
  int64_t sums_offset = 0;
  int64_t sums_stride = 0;
  int64_t all_rows = 0;
  BlockPlace block;  // One batch.
  void (*add_parts)(std::byte*, int64_t, int64_t) = nullptr;
  gemm::FinishKernel apply = nullptr;
  Epilogue epilogue;
};

// The same loops, without the axes of depth that have one step, but for the
// last. The epilogue's operands give way to one dense array of sums.
Contraction IntoSums(Contraction contraction, int64_t sum_bytes) {
  int64_t stride = sum_bytes;
  const auto make_dense = [&](Axis& axis) {
    axis.strides = {axis.strides[0], axis.strides[1], stride};
    stride *= axis.size;
  };
  make_dense(contraction.columns);
  std::for_each(contraction.rows.rbegin(), contraction.rows.rend(), make_dense);
  std::for_each(contraction.batch.rbegin(), contraction.batch.rend(),
                make_dense);
  Axes& depth = contraction.depth;
  while (depth.size() > 1 && depth[0].size == 1) depth.erase(depth.begin());
  for (Axis& axis : depth) axis.strides = {axis.strides[0], axis.strides[1], 0};
  contraction.origin = {contraction.origin[0], contraction.origin[1], 0};
  return contraction;
}

int64_t CountSums(const Contraction& contraction) {
  return Count(contraction.batch) * Count(contraction.rows) *
         contraction.columns.size;
}

}  // namespace

int64_t ChooseDepthParts(const ProductSpec& product,
                         const Contraction& contraction, KernelChoice choice,
                         const PrepareParams& params) {
  const int64_t threads = params.num_threads();
  const int64_t depth = Count(contraction.depth);
  const int64_t most = depth / (kMinPartDepthPerThread * threads);
  if (threads == 1 || most < 2 || product.first_extra() != 2 ||
      CountSums(contraction) > kMaxElementsPerThread * threads ||
      Count(contraction.batch) >= threads) {
    return 1;
  }
  const gemm::Microkernels kernels =
      gemm::SelectMicrokernels(choice.method, choice.rhs_type);
  const int64_t panels =
      CeilDiv(contraction.columns.size, kernels.panel_columns);
  // Packed weights are shared out by panels, and have one format at all sizes.
  if (params.IsConstant(product.operand(contraction.rhs)) &&
      (panels >= threads || product.settings().sizes_vary)) {
    return 1;
  }
  const double multiply_adds = 1.0 * depth * Count(contraction.batch) *
                               Count(contraction.rows) * panels *
                               kernels.panel_columns;
  const int64_t tasks = WorkSplit::Tasks(
      product.target().product_grain,
      MultiplyAddNanoseconds(product.target(), multiply_adds, kernels.sum_type),
      params.num_threads());
  const int64_t parts = std::min({most, tasks, kMaxPartsPerThread * threads,
                                  IntoSums(contraction, 1).depth[0].size});
  return parts < threads ? parts : parts / threads * threads;
}

PlanOrError PlanSplitDepth(const ProductSpec& product,
                           const Contraction& contraction, int64_t parts,
                           KernelChoice choice, std::optional<Staging> staging,
                           const PrepareParams& params) {
  const ElementType type = product.SumType();
  auto plan = std::make_unique<SplitDepthPlan>();
  plan->lhs = contraction.lhs;
  plan->block = {0, Count(contraction.rows), 0, contraction.columns.size};
  plan->all_rows = Count(contraction.batch) * plan->block.rows;
  plan->sums_stride = plan->block.columns * ByteWidth(type);
  plan->part_bytes = RoundUp(plan->all_rows * plan->sums_stride, kAlignment);
  plan->add_parts = SelectAddParts(type);
  plan->apply = gemm::SelectFinishKernel(ByteWidth(type));
  ASSIGN_OR_RETURN(plan->epilogue,
                   Epilogue::Create(product, contraction,
                                    {type, plan->block.columns,
                                     plan->sums_stride, plan->block.rows}));
  plan->task_scratch_bytes =
      std::max(plan->epilogue.scratch_bytes(),
               staging ? staging->task_scratch_bytes() : 0);

  ThunkSetup bare;
  bare.settings = product.settings();
  bare.inputs = {product.operand(0), product.operand(1)};
  bare.outputs = {Operand::Dense(0, 0, {type, product.shape.dims})};
  const ProductSpec sums{.info = &bare,
                         .shape = bare.outputs[0].shape,
                         .convolution = product.convolution};
  Contraction equal = IntoSums(contraction, ByteWidth(type));
  Contraction rest = equal;
  const Axis outer = equal.depth[0];
  const int64_t unit = equal.depth.size() == 1 ? kPartUnit : 1;
  const int64_t each = outer.size / parts / unit * unit;
  const Axis across{
      parts,
      {each * outer.strides[0], each * outer.strides[1], plan->part_bytes}};
  equal.batch.insert(equal.batch.begin(), across);
  equal.depth[0].size = each;
  rest.depth[0].size -= parts * each;
  for (int i = 0; i < 3; ++i) rest.origin[i] += parts * across.strides[i];
  const bool has_rest = rest.depth[0].size > 0;
  plan->parts = parts + (has_rest ? 1 : 0);
  for (const Contraction* part : {&equal, &rest}) {
    if (part->depth[0].size == 0) continue;
    ASSIGN_OR_RETURN(DenseOrSparse made,
                     DenseOrSparse::Create(sums, *part, choice,
                                           /*alone=*/!has_rest, params));
    plan->task_scratch_bytes =
        std::max(plan->task_scratch_bytes, made.task_scratch_bytes());
    plan->products.push_back(std::move(made));
  }

  ScratchLayout layout;
  layout.Add(product.table_bytes());
  plan->staged_offset = layout.Add(staging ? staging->bytes() : 0).offset;
  plan->sums_offset = layout.Add(plan->parts * plan->part_bytes).offset;
  plan->scratch_bytes = layout.bytes() - product.table_bytes();
  plan->staging = std::move(staging);
  plan->implementation = plan->products[0].implementation() + "+split";
  return plan;
}

}  // namespace thunkrt
