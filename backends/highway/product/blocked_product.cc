#include "backends/highway/product/blocked_product.h"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "absl/strings/ascii.h"
#include "backends/highway/gemm/weight_ranges.h"
#include "base/status.h"
#include "base/tensor.h"
#include "program/widening.h"

namespace thunkrt {
namespace {

using gemm::Method;

// Chunks of a panel come from L2, or from L1 if they are short. Shorter ones
// store and reload the sums more often; longer ones push the rows out of L2,
// and sooner so if the task packs them itself.
constexpr int64_t kPrepackedChunkSteps = 1024;
constexpr int64_t kTaskChunkSteps = 384;
// The f32 sums of so many chunks are moved to f64 totals, so that errors do not
// grow with the depth.
constexpr int64_t kChunksPerCarry = 256;
// A task packs so many panels at a time: enough to read whole pairs of cache
// lines from each row, and few enough to leave L2 to the left operand.
constexpr int64_t kPanelsPackedAtOnce = 4;
// Packing does not pay for so few rows, or for a few more if L1 holds it all.
constexpr int64_t kMaxInPlaceRows = 12;
constexpr int64_t kMaxCachedInPlaceRows = 48;
// Rows of a larger operand that are read in place side by side, for each row of
// the product: more are harder to prefetch, and fewer reload the sums more.
constexpr int64_t kInPlaceStepsPerRow = 8;
constexpr int64_t kMaxInPlaceSteps = 32;
// Dot products reload the right operand for each row, and end in a horizontal
// sum, which only a long constant is not worth packing to avoid.
constexpr int64_t kMaxDotRows = 4;
constexpr int64_t kMinDotDepth = 16;
constexpr int64_t kMinConstantDotDepth = 256;

// Smaller matrices of bytes have no SparseProduct.
constexpr int64_t kMinSparseSide = 32;

bool FitsInByte(ElementType type) { return ByteWidth(type) == 1; }

bool TakesOffZeroPoint(const Expression& epilogue) {
  return std::ranges::any_of(epilogue.terms, [](const Term& term) {
    return term.op == ScalarOp::kSubtract && term.type == ElementType::kS32;
  });
}

// Whether Method::kQuads is exact for constant s8 weights. What lies between
// their elements is tested too.
bool SuitsQuads(const Operand& weights, const PrepareParams& params) {
  if (weights.shape.num_elements() == 0) return false;
  return params.ConstantPasses(
      weights, "suits quads", [&](const std::byte* first) {
        const Slice slice = weights.slice();
        return gemm::AreWithin(reinterpret_cast<const int8_t*>(first) +
                                   (slice.offset - weights.offset),
                               slice.size, gemm::kLargestQuadWeight);
      });
}

// An odd depth would multiply what lies beyond it by zero.
bool SuitsBf16Pairs(const ProductSpec& product) {
  const int64_t run = product.operand(0).shape.dims.back() / product.groups();
  return product.target().has_bf16 && gemm::HasBf16Pairs() && run % 2 == 0 &&
         FlushesDenormals();
}

// What takes off the offset that Method::kSignedVnniQuads adds, for each column
// of some panels. `sums` are zeros so far.
void SumSignedQuadOffsets(const int8_t* weights, int64_t panels, int64_t steps,
                          int64_t width, uint32_t* sums) {
  for (int64_t panel = 0; panel < panels; ++panel, sums += width) {
    for (int64_t step = 0; step < steps; ++step) {
      for (int64_t c = 0; c < width; ++c, weights += 4) {
        sums[c] -= gemm::kSignedQuadOffset *
                   (weights[0] + weights[1] + weights[2] + weights[3]);
      }
    }
  }
}

}  // namespace

KernelChoice ChooseKernels(const ProductSpec& product, int rhs,
                           const PrepareParams& params) {
  using enum ElementType;
  const ElementType sum = product.SumType();
  const ElementType left = product.type(1 - rhs);
  const ElementType right = product.type(rhs);
  if (sum == kF32 && left == kBF16 && right == kBF16 &&
      SuitsBf16Pairs(product)) {
    return {Method::kBf16Pairs, kBF16};
  }
  if (sum == kF32 && (right == kBF16 || right == kF16)) {
    return {Method::kOuterProducts, right};
  }
  const Operand& weights = product.operand(rhs);
  const bool has_quads = sum == kS32 && left == kU8 && right == kS8;
  const bool has_vnni = product.target().has_vnni && gemm::HasVnni();
  if (has_quads && has_vnni) return {Method::kVnniQuads, kS8};
  if (sum == kS32 && left == kS8 && right == kS8 && has_vnni &&
      params.IsConstant(weights) && product.depth() > 0) {
    return {Method::kSignedVnniQuads, kS8};
  }
  if (has_quads && params.IsConstant(weights)) {
    if (SuitsQuads(weights, params)) return {Method::kQuads, kS8};
    // Slower than pairs, unless the input is as sparse as a relu's output.
    const DimsView matrix = DimsView(weights.shape.dims).last(2);
    if (!TakesOffZeroPoint(product.epilogue) &&
        std::ranges::min(matrix) >= kMinSparseSide) {
      return {Method::kWidenedQuads, kS8};
    }
  }
  if (sum == kS32 && FitsInByte(right) && (FitsInByte(left) || left == kS16)) {
    return {Method::kOuterProducts, right == kU8 ? kU8 : kS8};
  }
  return {Method::kOuterProducts, sum};
}

// One block, and where its operands are.
struct BlockedProduct::Work {
  std::byte* const* data;
  std::byte* scratch;
  int64_t batch;
  BlockPlace place;
  const std::byte* lhs;
  const std::byte* rhs;
  const std::byte* packed;
};

absl::StatusOr<BlockedProduct> BlockedProduct::Create(
    const ProductSpec& product, const Contraction& contraction,
    KernelChoice choice, bool alone, const PrepareParams& params) {
  const Target& target = product.target();
  BlockedProduct self;
  self.choice_ = choice;
  self.multiplier_ = gemm::BlockProduct(target, choice.method, choice.rhs_type);
  self.rhs_ = contraction.rhs;
  self.lhs_origin_ = contraction.origin[contraction.lhs];
  self.rhs_origin_ = contraction.origin[contraction.rhs];
  self.batch_ = Collapse(contraction.batch, {contraction.lhs, contraction.rhs});
  self.lhs_rows_ = Collapse(contraction.rows, {contraction.lhs});
  self.lhs_column_stride_ = contraction.columns.strides[contraction.lhs];
  self.rhs_column_stride_ = contraction.columns.strides[contraction.rhs];
  const Axes lhs_depth = LoopsOf(contraction.depth, contraction.lhs);
  self.rhs_depth_ = LoopsOf(contraction.depth, contraction.rhs);
  self.ChooseSource(product, contraction, params);

  const gemm::Microkernels& kernels = self.multiplier_.kernels();
  const int64_t batches = Count(self.batch_);
  const int64_t rows = Count(self.lhs_rows_);
  const int64_t columns = contraction.columns.size;
  const double weights = 1.0 * batches * Count(lhs_depth) *
                         RoundUp(columns, kernels.panel_columns);
  const double weight_bytes = weights * ByteWidth(choice.rhs_type);
  self.nanoseconds_ =
      std::max(MultiplyAddNanoseconds(target, weights * rows, kernels.sum_type),
               weight_bytes * target.costs.streamed_byte);
  // A small right operand is likely to be in L2 already, but a model's weights
  // push each other out. And one tile reads its panels front to back, which the
  // hardware prefetches well unless there is a single stream from afar.
  const bool prepacked = self.source_ == Source::kPrepacked;
  const int64_t cached_bytes =
      prepacked ? target.l1_bytes / 2 : target.l2_bytes / 4;
  self.streams_ = prepacked && rows == 1 && 8 * weight_bytes >= target.l2_bytes;
  self.prefetch_ =
      prepacked && rows <= kernels.max_rows
          ? rows > gemm::kMaxWideRows && weight_bytes >= 2 * target.l2_bytes
          : weight_bytes > cached_bytes;
  BlockShape shape = ShapeForTiles(kernels, rows, columns);
  // Each cut between rows would pack the right operand again.
  if (self.source_ == Source::kPackedByTask) shape.least_rows = shape.max_rows;
  self.blocking_ = ChooseBlocking(target, shape, batches, rows, columns,
                                  self.nanoseconds_, params.num_threads());
  self.blocking_.batch_inner = std::abs(self.batch_.back().strides[0]) <
                                   std::abs(self.lhs_rows_.back().strides[0]) &&
                               rows > columns;
  ASSIGN_OR_RETURN(self.depth_,
                   PlanDepth(kernels, lhs_depth, self.MaxChunkSteps()));
  ASSIGN_OR_RETURN(self.packer_, gemm::PanelPacker::Create(
                                     product.settings(), kernels,
                                     product.type(self.rhs_), choice.rhs_type,
                                     self.rhs_depth_, self.rhs_column_stride_));
  if (self.source_ == Source::kPrepacked) {
    RETURN_IF_ERROR(self.Prepack(product, contraction, alone, params));
  }
  const int64_t block_columns = self.blocking_.columns.max_size();
  self.sums_stride_ = block_columns * ByteWidth(kernels.sum_type);
  ASSIGN_OR_RETURN(
      self.epilogue_,
      Epilogue::Create(product, contraction,
                       {kernels.sum_type, std::min(columns, block_columns),
                        self.sums_stride_, rows}));
  self.LayOutScratch();
  return self;
}

void BlockedProduct::ChooseSource(const ProductSpec& product,
                                  const Contraction& contraction,
                                  const PrepareParams& params) {
  const gemm::Microkernels& kernels = multiplier_.kernels();
  const ElementType type = product.type(rhs_);
  const int64_t rows = Count(lhs_rows_);
  const int64_t depth = Count(rhs_depth_);
  const bool constant = depth > 0 && params.IsConstant(product.operand(rhs_));
  source_ = constant ? Source::kPrepacked : Source::kPackedByTask;

  const Axes both = Collapse(contraction.depth, {contraction.lhs, rhs_});
  const bool plain = choice_.method == Method::kOuterProducts &&
                     type == choice_.rhs_type && depth > 0;
  const bool has_dot = type == ElementType::kF32 || type == ElementType::kF64;
  // Weights that other sizes pack are no longer where they were.
  const bool stays = !product.settings().sizes_vary || rhs_ == 0;
  const bool dot_pays =
      constant ? stays && rows == 1 && depth >= kMinConstantDotDepth
               : rows <= kMaxDotRows && depth >= kMinDotDepth;
  if (plain && has_dot && dot_pays && both.size() == 1 &&
      both[0].strides == Dims(2, ByteWidth(type))) {
    source_ = Source::kColumns;
    choice_.method = Method::kDotProducts;
    multiplier_ = gemm::BlockProduct(product.target(), choice_.method, type);
    return;
  }
  const Axes steps = Collapse(rhs_depth_, {0});
  if (plain && !constant && kernels.step_depth == 1 && steps.size() == 1 &&
      rhs_column_stride_ == ByteWidth(type) &&
      (rows <= kMaxInPlaceRows || (rows <= kMaxCachedInPlaceRows &&
                                   depth * std::abs(steps[0].strides[0]) <=
                                       product.target().l1_bytes * 3 / 4))) {
    source_ = Source::kInPlace;
    rhs_depth_ = steps;
  }
}

int64_t BlockedProduct::MaxChunkSteps() const {
  const gemm::Microkernels& kernels = multiplier_.kernels();
  const bool one_tile = blocking_.rows.size <= kernels.max_rows;
  if (source_ == Source::kColumns) return kMaxBytes;
  if (source_ == Source::kPrepacked) {
    return one_tile && Count(rhs_depth_) <= kMaxSerialProducts
               ? kMaxBytes
               : kPrepackedChunkSteps;
  }
  if (source_ == Source::kInPlace && prefetch_ &&
      blocking_.columns.size > kPanelsPackedAtOnce * kernels.panel_columns) {
    return std::min(kMaxInPlaceSteps,
                    kInPlaceStepsPerRow * blocking_.rows.size);
  }
  return kTaskChunkSteps;
}

bool BlockedProduct::PacksEveryBit(const Operand& operand,
                                   int64_t columns) const {
  const ElementType type = operand.shape.type;
  const int64_t size = operand.slice().size;
  Axes axes = LoopsOf(batch_, 1);
  axes.insert(axes.end(), rhs_depth_.begin(), rhs_depth_.end());
  axes.push_back({columns, {rhs_column_stride_}});
  std::ranges::sort(axes, std::greater(), &Axis::strides);
  axes = Collapse(axes, {0});
  return type == choice_.rhs_type && axes.size() == 1 &&
         axes[0].strides[0] == ByteWidth(type) &&
         axes[0].size * ByteWidth(type) == size;
}

absl::Status BlockedProduct::Prepack(const ProductSpec& product,
                                     const Contraction& contraction, bool alone,
                                     const PrepareParams& params) {
  const gemm::Microkernels& kernels = multiplier_.kernels();
  const Operand& operand = product.operand(rhs_);
  const int64_t columns = contraction.columns.size;
  const int64_t batches = Count(batch_);
  const int64_t panels = CeilDiv(columns, kernels.panel_columns);
  if (1.0 * batches * panels * depth_.steps * kernels.step_bytes > kMaxBytes) {
    return absl::ResourceExhaustedError("the packed weights are too large");
  }
  const int64_t batch_bytes = panels * depth_.steps * kernels.step_bytes;
  std::string format =
      absl::StrCat("panels:", ElementTypeName(choice_.rhs_type), ":",
                   kernels.step_bytes, ":", kernels.step_depth, "@",
                   rhs_origin_, ":", columns, "*", rhs_column_stride_);
  for (const Axis& axis : rhs_depth_) {
    absl::StrAppend(&format, ",", axis.size, "*", axis.strides[0]);
  }
  for (const Axis& axis : Collapse(batch_, {1})) {
    absl::StrAppend(&format, ";", axis.size, "*", axis.strides[0]);
  }
  // After the panels may come what the sums start from. One more byte says
  // whether they are finite floats.
  starts_offset_ = batches * batch_bytes;
  const bool has_starts = choice_.method == Method::kSignedVnniQuads;
  if (has_starts) format += "+starts";
  const int64_t bytes =
      starts_offset_ + (has_starts ? batches * panels * kernels.step_bytes : 0);
  const auto pack = [&](const std::byte* first,
                        std::byte* packed) -> absl::Status {
    ASSIGN_OR_RETURN(const auto scratch,
                     AllocateBytes(packer_.scratch_bytes()));
    const std::byte* source = first + rhs_origin_;
    for (int64_t batch = 0; batch < batches; ++batch) {
      packer_.Pack(source + OffsetOf(batch_, batch, 1), 0, depth_.steps,
                   columns, packed + batch * batch_bytes, scratch.get());
    }
    if (has_starts) {
      SumSignedQuadOffsets(
          reinterpret_cast<const int8_t*>(packed), batches * panels,
          depth_.steps, kernels.panel_columns,
          reinterpret_cast<uint32_t*>(packed + starts_offset_));
    }
    packed[bytes] =
        std::byte{choice_.rhs_type == ElementType::kF32 &&
                  gemm::AreFinite(reinterpret_cast<const float*>(packed),
                                  bytes / sizeof(float))};
    return absl::OkStatus();
  };
  Unpack unpack;
  // At other sizes, a product's left operand is read where it is.
  const bool read_later = product.settings().sizes_vary && rhs_ == 0;
  if (alone && !read_later && PacksEveryBit(operand, columns)) {
    unpack = [packer = packer_, axes = batch_, batch_bytes, columns](
                 const std::byte* packed, std::byte* slice) {
      for (int64_t batch = 0; batch < Count(axes); ++batch) {
        packer.Unpack(packed + batch * batch_bytes, columns,
                      slice + OffsetOf(axes, batch, 1));
      }
    };
  }
  ASSIGN_OR_RETURN(packed_, params.PackConstant(operand, format, bytes + 1,
                                                pack, std::move(unpack)));
  packed_bytes_ = bytes;
  return absl::OkStatus();
}

bool BlockedProduct::HasFiniteFloats() const {
  return std::ranges::all_of(packed_.copies(), [this](const auto& copy) {
    return copy.get()[packed_bytes_] != std::byte{};
  });
}

void BlockedProduct::LayOutScratch() {
  const int64_t rows = blocking_.rows.max_size();
  const bool packs =
      source_ == Source::kPackedByTask || source_ == Source::kInPlace;
  const int64_t panel_bytes =
      packs ? depth_.chunks[0].steps * multiplier_.kernels().step_bytes : 0;
  sums_offset_ = RoundUp(rows * sizeof(int64_t), kAlignment);
  const int64_t sums_bytes = RoundUp(rows * sums_stride_, kAlignment);
  carries_ = RealType(multiplier_.kernels().sum_type) == ElementType::kF32 &&
             std::ssize(depth_.chunks) > kChunksPerCarry;
  totals_offset_ = sums_offset_ + sums_bytes;
  panels_offset_ = totals_offset_ + (carries_ ? 2 * sums_bytes : 0);
  rest_offset_ =
      panels_offset_ + RoundUp(kPanelsPackedAtOnce * panel_bytes, kAlignment);
  task_scratch_bytes_ = rest_offset_ + std::max(epilogue_.scratch_bytes(),
                                                packer_.scratch_bytes());
}

std::string BlockedProduct::implementation() const {
  constexpr const char* kMethods[] = {"gemm",
                                      "columnwise",
                                      "dot",
                                      "quad_gemm",
                                      "widened_quad_gemm",
                                      "vnni_gemm",
                                      "signed_vnni_gemm",
                                      "pair_gemm"};
  constexpr const char* kSources[] = {"_prepacked", "", "_in_place", ""};
  return absl::StrCat("highway:", kMethods[static_cast<int>(choice_.method)],
                      "_", ElementTypeName(choice_.rhs_type),
                      kSources[static_cast<int>(source_)], ":",
                      absl::AsciiStrToLower(multiplier_.kernels().target));
}

void BlockedProduct::Run(const ExecuteParams& params, const std::byte* lhs,
                         std::byte* const* data) const {
  blocking_.Run(params, [this, lhs, packed = packed_.Data(params), data](
                            int64_t block, std::byte* scratch) {
    RunBlock(block, lhs, packed, data, scratch);
  });
}

void BlockedProduct::RunBlock(int64_t index, const std::byte* lhs,
                              const std::byte* packed, std::byte* const* data,
                              std::byte* scratch) const {
  const BlockPlace place = blocking_.Place(index);
  const int64_t batch =
      blocking_.batches == 1 ? 0 : place.row / blocking_.rows.size;
  const Work work{data,
                  scratch,
                  batch,
                  place,
                  lhs + lhs_origin_ + OffsetOf(batch_, batch, 0) +
                      place.column * lhs_column_stride_,
                  data[rhs_] + rhs_origin_ + OffsetOf(batch_, batch, 1) +
                      place.column * rhs_column_stride_,
                  packed};
  OffsetsOf(lhs_rows_, place.row - batch * blocking_.rows.size, place.rows,
            reinterpret_cast<int64_t*>(scratch));
  for (size_t i = 0; i < depth_.chunks.size(); ++i) {
    if (carries_) Carry(work, i);
    RunChunk(work, depth_.chunks[i]);
  }
  epilogue_.Complete(data, work.place, scratch + sums_offset_,
                     scratch + rest_offset_);
}

// The last chunk gets the totals back, since it also runs the epilogue.
void BlockedProduct::Carry(const Work& work, size_t next_chunk) const {
  const bool last = next_chunk + 1 == depth_.chunks.size();
  if (!last && next_chunk % kChunksPerCarry != 0) return;
  auto* sums = reinterpret_cast<float*>(work.scratch + sums_offset_);
  auto* totals = reinterpret_cast<double*>(work.scratch + totals_offset_);
  const int64_t count = work.place.rows * sums_stride_ / sizeof(float);
  for (int64_t i = 0; i < count; ++i) {
    totals[i] = next_chunk == 0 ? 0 : totals[i] + sums[i];
    sums[i] = last ? static_cast<float>(totals[i]) : 0;
  }
}

void BlockedProduct::RunChunk(const Work& work, const Chunk& chunk) const {
  const gemm::Microkernels& kernels = multiplier_.kernels();
  const int64_t width = kernels.panel_columns;
  const int64_t columns = work.place.columns;
  gemm::Block block = {};
  gemm::Panel& panel = block.panel;
  block.prefetch_steps = prefetch_ ? chunk.steps : 0;
  block.streams = streams_;
  panel.columns = columns;
  if (source_ == Source::kPrepacked) {
    panel.step_stride = kernels.step_bytes;
    panel.panel_stride = depth_.steps * kernels.step_bytes;
    const int64_t first = work.batch * CeilDiv(blocking_.columns.size, width) +
                          work.place.column / width;
    const std::byte* panels = work.packed + first * panel.panel_stride;
    panel.rhs = panels + chunk.first_step * kernels.step_bytes;
    block.next_rhs =
        &chunk != &depth_.chunks.back()
            ? panel.rhs + chunk.steps * kernels.step_bytes
            : panels + CeilDiv(columns, width) * panel.panel_stride;
    return Multiply(work, chunk, 0, block);
  }
  if (source_ == Source::kColumns) {
    block.next_rhs = panel.rhs = work.rhs;
    panel.step_stride = rhs_column_stride_;
    panel.panel_stride = width * rhs_column_stride_;
    return Multiply(work, chunk, 0, block);
  }
  int64_t column = 0;
  if (source_ == Source::kInPlace && columns >= width) {
    panel.columns = column = columns / width * width;
    panel.step_stride = rhs_depth_[0].strides[0];
    panel.panel_stride = kernels.step_bytes;
    panel.rhs = work.rhs + chunk.first_step * panel.step_stride;
    block.next_rhs = panel.rhs + chunk.steps * panel.step_stride;
    Multiply(work, chunk, 0, block);
  }
  std::byte* panels = work.scratch + panels_offset_;
  block.prefetch_steps = 0;
  panel.rhs = panels;
  panel.step_stride = kernels.step_bytes;
  panel.panel_stride = chunk.steps * kernels.step_bytes;
  for (; column < columns; column += panel.columns) {
    panel.columns = std::min(kPanelsPackedAtOnce * width, columns - column);
    packer_.Pack(work.rhs + column * rhs_column_stride_, chunk.first_step,
                 chunk.steps, panel.columns, panels,
                 work.scratch + rest_offset_);
    Multiply(work, chunk, column, block);
  }
}

// Completes `block`, which has its right operand, from `column` of the work on.
void BlockedProduct::Multiply(const Work& work, const Chunk& chunk,
                              int64_t column, gemm::Block& block) const {
  const int64_t sum_bytes = ByteWidth(multiplier_.kernels().sum_type);
  std::byte* sums = work.scratch + sums_offset_ + column * sum_bytes;
  const int64_t product_column = work.place.column + column;
  gemm::Panel& panel = block.panel;
  panel.segments = depth_.SegmentsOf(chunk);
  panel.lhs = work.lhs + column * lhs_column_stride_;
  panel.num_addends = chunk.first_step == 0 ? 0 : 1;
  panel.addends[0] = {sums, sums_stride_};
  if (chunk.first_step == 0 && choice_.method == Method::kSignedVnniQuads) {
    const int64_t padded =
        RoundUp(blocking_.columns.size, multiplier_.kernels().panel_columns);
    panel.addends[panel.num_addends++] = {
        work.packed + starts_offset_ +
            (work.batch * padded + product_column) * sum_bytes,
        0};
  }
  block.row_offsets = reinterpret_cast<const int64_t*>(work.scratch);
  block.rows = work.place.rows;

  gemm::Finish finish;
  if (&chunk == &depth_.chunks.back()) {
    epilogue_.Begin(work.data, work.place.row, product_column, sums, finish);
  } else {
    finish.out = sums;
    finish.out_stride = sums_stride_;
  }
  multiplier_.Run(block, finish);
}

}  // namespace thunkrt
