#include "backends/highway/quantized/plan.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "backends/highway/gemm/block_product.h"
#include "backends/highway/product/epilogue.h"
#include "backends/highway/product/staging.h"
#include "backends/highway/quantized/weights.h"
#include "base/status.h"
#include "runtime/scratch_layout.h"

namespace thunkrt {
namespace quantized {
namespace {

constexpr ElementType kF32 = ElementType::kF32;

// More rows would reuse each panel more, but fall out of L2 between panels.
constexpr int64_t kMaxBlockRows = 128;
// Up to so many rows of floats, weights are decoded in registers for each tile.
// More repay writing them out as f32.
constexpr int64_t kMaxDecodingRows = 12;
// So many steps of f32 are written out at a time, within L1.
constexpr int64_t kDequantizedSteps = 256;
static_assert(kDequantizedSteps >= kMaxPiece);
// What a product of bytes costs, beside one of floats.
constexpr double kRoundedCost = 0.35;

class QuantizedPlan final : public ThunkPlan {
 public:
  absl::Status Prepare(const ProductSpec& product, const PrepareParams& params);
  absl::Status Run(const Thunk& thunk,
                   const ExecuteParams& params) const override;

 private:
  enum class Method : uint8_t { kRounded, kDecoding, kDequantized };
  struct Call {
    std::byte* const* data;
    Weights::Located weights;
    const std::byte* rows;
    int64_t row_stride;
  };

  absl::Status StageRows(const ProductSpec& product, int num_threads);
  void Round(const ExecuteParams& params, Call& call) const;
  void RunBlock(const Call& call, int64_t block, std::byte* scratch) const;
  void MultiplyDequantized(const Panel& panel, const std::byte* rows,
                           int64_t num_rows, std::byte* sums,
                           std::byte* scratch) const;

  Method method_ = Method::kDequantized;
  Kernels kernels_;
  Weights weights_;
  std::optional<Staging> staging_;
  int64_t row_stride_ = 0;  // Of the f32 rows, staged or not.
  WorkSplit rounding_;      // Of the rows.
  Blocking blocking_;
  gemm::BlockProduct floats_;
  Epilogue epilogue_;
  gemm::FinishKernel finish_ = nullptr;
  int64_t sums_stride_ = 0;
  ScratchArray<std::byte> staged_, rounded_;  // In the thunk's scratch,
  ScratchArray<std::byte> sums_, packed_, epilogue_scratch_;  // and a task's.
  ScratchArray<float> steps_;
};

absl::Status QuantizedPlan::StageRows(const ProductSpec& product,
                                      int num_threads) {
  const Shape& shape = product.operand(0).shape;
  const Dims strides = ByteStrides(product.operand(0), shape.rank());
  Axes rows;
  std::vector<Staging::Dimension> dimensions;
  for (int d = 0; d < shape.rank(); ++d) {
    if (d + 1 < shape.rank()) rows.push_back({shape.dims[d], {strides[d]}});
    dimensions.push_back({shape.dims[d], strides[d]});
  }
  rows = Collapse(rows, {0});
  row_stride_ = rows[0].strides[0];
  const int64_t depth = product.depth();
  if (depth == 0 || (shape.type == kF32 && rows.size() == 1 &&
                     (depth == 1 || strides.back() == sizeof(float)))) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(staging_, Staging::Create(product.settings(), shape.type,
                                             kF32, dimensions, num_threads));
  row_stride_ = depth * sizeof(float);
  return absl::OkStatus();
}

absl::Status QuantizedPlan::Prepare(const ProductSpec& product,
                                    const PrepareParams& params) {
  const Target& target = product.target();
  const ElementType type = product.paired ? ElementType::kU4 : product.type(1);
  kernels_ = SelectKernels(
      StorageOf(type),
      target.has_vnni || target.instruction_set == InstructionSet::kNeon);
  const int64_t width = kernels_.panel_columns;
  ASSIGN_OR_RETURN(weights_, Weights::Create(product, width, params));
  RETURN_IF_ERROR(StageRows(product, params.num_threads()));

  const Pieces& pieces = weights_.pieces();
  const int64_t columns = product.shape.dims.back();
  const int64_t rows = product.shape.num_elements() / columns;
  double arithmetic = MultiplyAddNanoseconds(
      target, 1.0 * rows * pieces.depth() * RoundUp(columns, width), kF32);
  std::string name = "dequantizing";
  int64_t row_unit = gemm::kMaxTileRows;
  if (product.rounds_lhs) {
    method_ = Method::kRounded;
    name = absl::StrCat("rounding_", kernels_.rounded_name);
    row_unit = kernels_.rounded_tiles.max_rows;
    arithmetic *= kRoundedCost;
    rounding_ = WorkSplit(target.product_grain, rows,
                          target.costs.tile_term * rows * pieces.depth(),
                          params.num_threads());
  } else if (rows <= kMaxDecodingRows && pieces.are_full() &&
             kernels_.float_tiles.max_rows > 0) {
    method_ = Method::kDecoding;
    name = "decoding";
    row_unit = rows;
  } else {
    floats_ = gemm::BlockProduct(target, gemm::Method::kOuterProducts, kF32);
  }
  implementation = absl::StrCat("highway:", name, "_", ElementTypeName(type),
                                weights_.is_prepacked() ? "_prepacked:" : ":",
                                absl::AsciiStrToLower(kernels_.target));
  blocking_ = ChooseBlocking(
      target, {row_unit, width, sizeof(float), kMaxBlockRows}, 1, rows, columns,
      std::max(arithmetic, weights_.bytes() * target.costs.streamed_byte),
      params.num_threads());

  const int64_t block_columns = blocking_.columns.max_size();
  sums_stride_ = block_columns * sizeof(float);
  finish_ = gemm::SelectFinishKernel(sizeof(float));
  ASSIGN_OR_RETURN(epilogue_,
                   Epilogue::Create(product, ResultRows(product),
                                    {kF32, std::min(columns, block_columns),
                                     sums_stride_, rows}));

  ScratchLayout shared;
  shared.Add(product.table_bytes());
  staged_ = shared.Add(staging_ ? staging_->bytes() : 0);
  const double rounded_bytes =
      product.rounds_lhs ? 1.0 * rows * RoundedRowBytes(pieces) : 0;
  rounded_ = shared.Add(std::min<double>(rounded_bytes, kMaxBytes));
  scratch_bytes = shared.bytes() - product.table_bytes();
  ScratchLayout own;
  sums_ = own.Add(blocking_.rows.max_size() * sums_stride_);
  packed_ = own.Add(weights_.scratch_bytes());
  steps_ = own.Add<float>(
      method_ == Method::kDequantized ? kDequantizedSteps * width : 0);
  epilogue_scratch_ = own.Add(epilogue_.scratch_bytes());
  task_scratch_bytes =
      std::max(own.bytes(), staging_ ? staging_->task_scratch_bytes() : 0);
  return absl::OkStatus();
}

absl::Status QuantizedPlan::Run(const Thunk& thunk,
                                const ExecuteParams& params) const {
  std::byte* const* data = LocateOperands(thunk, params);
  Call call{data, weights_.Locate(params, data), data[0], row_stride_};
  if (staging_) {
    call.rows = staged_.In(params.scratch);
    staging_->Run(params, data[0], staged_.In(params.scratch));
  }
  if (method_ == Method::kRounded) Round(params, call);
  blocking_.Run(params, [this, &call](int64_t block, std::byte* scratch) {
    RunBlock(call, block, scratch);
  });
  return absl::OkStatus();
}

void QuantizedPlan::Round(const ExecuteParams& params, Call& call) const {
  std::byte* rounded = rounded_.In(params.scratch);
  const int64_t stride = RoundedRowBytes(weights_.pieces());
  const int32_t sum_factor = kernels_.SumFactor(call.weights.form);
  rounding_.Run(params, [&](int64_t begin, int64_t end, std::byte*) {
    for (int64_t row = begin; row < end; ++row) {
      kernels_.round(
          weights_.pieces(),
          reinterpret_cast<const float*>(call.rows + row * row_stride_),
          sum_factor, rounded + row * stride);
    }
  });
  call.rows = rounded;
  call.row_stride = stride;
}

void QuantizedPlan::RunBlock(const Call& call, int64_t block,
                             std::byte* scratch) const {
  const BlockPlace place = blocking_.Place(block);
  const std::byte* rows = call.rows + place.row * call.row_stride;
  const Tiles& tiles = method_ == Method::kRounded ? kernels_.rounded_tiles
                                                   : kernels_.float_tiles;
  const int64_t width = kernels_.panel_columns;
  int64_t next = place.column / width;
  for (int64_t column = 0; column < place.columns; column += width) {
    const Panel panel =
        weights_.PanelAt(call.weights, next++, packed_.In(scratch));
    std::byte* sums = sums_.In(scratch) + column * sizeof(float);
    if (method_ == Method::kDequantized) {
      MultiplyDequantized(panel, rows, place.rows, sums, scratch);
      continue;
    }
    for (int64_t row = 0; row < place.rows; row += tiles.max_rows) {
      tiles.by_rows[std::min<int64_t>(tiles.max_rows, place.rows - row)](
          panel, rows + row * call.row_stride, call.row_stride,
          sums + row * sums_stride_, sums_stride_);
    }
  }
  std::byte* sums = sums_.In(scratch);
  gemm::Finish finish;
  epilogue_.Begin(call.data, place.row, place.column, sums, finish);
  if (finish.num_steps > 0 || finish.out != sums)
    finish_(finish, {sums, sums_stride_, 0, 0, place.rows, place.columns});
  epilogue_.Complete(call.data, place, sums, epilogue_scratch_.In(scratch));
}

void QuantizedPlan::MultiplyDequantized(const Panel& panel,
                                        const std::byte* rows, int64_t num_rows,
                                        std::byte* sums,
                                        std::byte* scratch) const {
  int64_t
      offsets[kMaxBlockRows + gemm::kMaxTileRows];  // Blocks have whole tiles.
  for (int64_t row = 0; row < num_rows; ++row) offsets[row] = row * row_stride_;
  gemm::Block block = {.row_offsets = offsets, .rows = num_rows};
  block.panel.lhs = rows;
  block.panel.rhs = reinterpret_cast<const std::byte*>(steps_.In(scratch));
  block.panel.step_stride = floats_.kernels().step_bytes;
  block.panel.columns = kernels_.panel_columns;
  block.panel.addends[0] = {sums, sums_stride_};
  gemm::Finish finish;
  finish.out = sums;
  finish.out_stride = sums_stride_;
  const Pieces& pieces = weights_.pieces();
  if (pieces.count() == 0) return floats_.Run(block, finish);
  const int64_t together = kDequantizedSteps / pieces.size();
  for (int64_t first = 0; first < pieces.count(); first += together) {
    const int64_t end = std::min(first + together, pieces.count());
    kernels_.dequantize(panel, first, end, steps_.In(scratch));
    const gemm::Segment segment{pieces.Begin(first) * ByteWidth(kF32),
                                pieces.End(end - 1) * ByteWidth(kF32)};
    block.panel.segments = {&segment, 1};
    floats_.Run(block, finish);
    block.panel.num_addends = 1;
  }
}

}  // namespace
}  // namespace quantized

PlanOrError PlanQuantized(const ProductSpec& product,
                          const PrepareParams& params) {
  auto plan = std::make_unique<quantized::QuantizedPlan>();
  RETURN_IF_ERROR(plan->Prepare(product, params));
  return plan;
}

}  // namespace thunkrt
