#include "backends/highway/product/sparse_product.h"

#include <algorithm>
#include <utility>

#include "backends/highway/gemm/weight_ranges.h"
#include "base/status.h"
#include "runtime/scratch_layout.h"

namespace thunkrt {
namespace {

using gemm::kCacheLine;
using gemm::kPreferredSlicePanels;
using gemm::kSparseStepBytes;

constexpr int64_t kSumBytes = 4;
// For sharing out work, this way is taken to be so many times as fast.
constexpr double kTypicalSpeedUp = 2;
// Wide blocks share each row's mask among more slices. Tall ones share each
// slice's trip to L1 among more rows, which matters more if it must be packed.
constexpr int64_t kMaxBlockRows = 96;
constexpr double kPreferredAspect = 0.75;
constexpr double kPreferredPackingAspect = 4;
// Smaller blocks spend their time on fetching slices, and on finding masks.
constexpr int64_t kLeastBlockRows = 48;
constexpr int64_t kLeastBlockPanels = 6;
// The last slice's sums are finished so many rows at a time, while in L1.
constexpr int64_t kFinishedRows = 12;

// The number of panels that blocks are a multiple of.
int64_t PanelsPerSlice(int64_t panels, int64_t most) {
  if (panels <= most) return panels;
  for (int64_t count = std::min(kPreferredSlicePanels, most); count <= most;
       ++count) {
    if (panels % count == 0) return count;
  }
  // Narrow slices of either width are as good, and pairs share out evenly.
  if (most < kPreferredSlicePanels && panels % 2 == 0) return 2;
  return CeilDiv(panels, CeilDiv(panels, most));
}

// Zero times any other weight is NaN, and so cannot be skipped.
bool AreFinite(gemm::SlicePanels panels, int64_t count) {
  return gemm::AreFinite(reinterpret_cast<const float*>(panels.data),
                         count * panels.stride / kSumBytes);
}

}  // namespace

absl::StatusOr<std::optional<SparseProduct>> SparseProduct::Create(
    const ProductSpec& product, const Contraction& contraction,
    const BlockedProduct& dense, int num_threads) {
  std::optional<SparsityTest> test =
      SparsityTest::Create(product.settings(), dense, contraction);
  if (!test) return std::nullopt;
  const gemm::Microkernels& kernels = dense.kernels();
  const int64_t batches = Count(contraction.batch);
  const int64_t rows = Count(contraction.rows);
  const int64_t columns = contraction.columns.size;
  const int64_t panels = CeilDiv(columns, kernels.panel_columns);

  SparseProduct self;
  self.prepacked_ = dense.prepacked();
  self.panel_stride_ = dense.depth().steps * kernels.step_bytes;
  if (kernels.lhs_type == ElementType::kF32 && dense.prepacked() &&
      !dense.HasFiniteFloats()) {
    return std::nullopt;
  }
  self.test_ = *std::move(test);
  self.kernels_ = gemm::SelectSparseKernels(kernels.lhs_type);
  self.finish_ = gemm::SelectFinishKernel(kSumBytes);
  self.safe_sum_ = SafeSumFor(dense.choice());
  self.panel_columns_ = kernels.panel_columns;
  self.step_bytes_ = kernels.step_bytes;
  if (kernels.lhs_type == ElementType::kS16)
    self.widen_ = gemm::SelectWidenKernel(dense.choice().rhs_type);
  self.packer_ = dense.packer();
  self.rhs_ = contraction.rhs;
  self.lhs_origin_ = contraction.origin[contraction.lhs];
  self.rhs_origin_ = contraction.origin[contraction.rhs];
  self.rhs_column_stride_ = contraction.columns.strides[contraction.rhs];
  self.batch_ = Collapse(contraction.batch, {contraction.lhs, contraction.rhs});
  self.lhs_rows_ = Collapse(contraction.rows, {contraction.lhs});
  self.CutDepth(dense.depth().segments);
  self.blocking_ = ChooseBlocking(
      product.target(), self.ShapeOfBlocks(panels), batches, rows, columns,
      dense.nanoseconds() / kTypicalSpeedUp, num_threads);
  const int64_t block_columns = self.blocking_.columns.max_size();
  self.sums_stride_ = block_columns * kSumBytes;
  ASSIGN_OR_RETURN(
      self.epilogue_,
      Epilogue::Create(product, contraction,
                       {kernels.sum_type, std::min(columns, block_columns),
                        self.sums_stride_, rows}));
  self.LayOutScratch();
  return self;
}

void SparseProduct::CutDepth(const std::vector<gemm::Segment>& segments) {
  int64_t first_step = 0;
  for (size_t i = 0; i < segments.size();) {
    // Segments that only the end of a chunk parts are joined again.
    gemm::Segment run = segments[i++];
    while (i < segments.size() && segments[i].begin == run.end)
      run.end = segments[i++].end;
    const int64_t steps = (run.end - run.begin) / kSparseStepBytes;
    const Partition cut{steps, kCacheLine / kSparseStepBytes,
                        CeilDiv(steps, gemm::kMaxSliceSteps)};
    for (int64_t part = 0; part < cut.parts; ++part) {
      const int64_t begin = cut.Begin(part);
      stretches_.push_back({run.begin + begin * kSparseStepBytes,
                            first_step + begin, cut.Begin(part + 1) - begin});
    }
    first_step += steps;
  }
}

BlockShape SparseProduct::ShapeOfBlocks(int64_t panels) const {
  const bool packs = !prepacked_;
  return {.column_unit =
              panel_columns_ * PanelsPerSlice(panels, kernels_.max_panels),
          .sum_bytes = kSumBytes,
          .max_rows = packs ? kMaxPackingBlockRows : kMaxBlockRows,
          .aspect = packs ? kPreferredPackingAspect : kPreferredAspect,
          .least_rows = packs ? kMaxPackingBlockRows : kLeastBlockRows,
          .least_columns = kLeastBlockPanels * panel_columns_};
}

void SparseProduct::LayOutScratch() {
  const int64_t rows = blocking_.rows.max_size();
  const bool copies = !prepacked_ || widen_ != nullptr;
  ScratchLayout layout;
  layout.Add<int64_t>(rows);
  masks_offset_ = layout.Add<gemm::RowMasks>(rows + 1).offset;
  sums_offset_ = layout.Add(rows * sums_stride_).offset;
  slice_offset_ = layout.Add(copies ? gemm::kMaxSliceBytes : 0).offset;
  rest_offset_ =
      layout.Add(std::max(epilogue_.scratch_bytes(), packer_.scratch_bytes()))
          .offset;
  task_scratch_bytes_ = layout.bytes();
}

// One block: each stretch of the depth in turn, and all its slices.
class SparseProduct::Walk {
 public:
  Walk(const SparseProduct& product, int64_t block, const std::byte* lhs,
       const std::byte* packed, std::byte* const* data, std::byte* scratch)
      : product_(product),
        packed_(packed),
        data_(data),
        scratch_(scratch),
        sums_(scratch + product.sums_offset_),
        place_(product.blocking_.Place(block)),
        batch_(place_.row / product.blocking_.rows.size),
        panels_(CeilDiv(place_.columns, product.panel_columns_)),
        lhs_(lhs + product.lhs_origin_ + OffsetOf(product.batch_, batch_, 0)) {
    auto* offsets = reinterpret_cast<int64_t*>(scratch);
    OffsetsOf(product.lhs_rows_, place_.row % product.blocking_.rows.size,
              place_.rows, offsets);
    slice_.rows = {lhs_, offsets, place_.rows};
    slice_.safe_sum = product.safe_sum_;
    slice_.masks =
        reinterpret_cast<gemm::RowMasks*>(scratch + product.masks_offset_);
    slice_.sums_stride = product.sums_stride_;
  }

  void Run() {
    product_.epilogue_.Begin(data_, place_.row, place_.column, sums_, finish_);
    const int64_t slices = CeilDiv(panels_, product_.kernels_.max_panels);
    for (const Stretch& stretch : product_.stretches_) {
      slice_.rows.lhs = lhs_ + stretch.lhs_offset;
      slice_.steps = stretch.steps;
      slice_.first = stretch.first_step == 0;
      slice_.finds_masks = true;
      for (int64_t i = 0; i < slices; ++i) {
        RunSlice(stretch, PartBegin(panels_, slices, i),
                 PartBegin(panels_, slices, i + 1));
        slice_.finds_masks = false;
      }
    }
    product_.epilogue_.Complete(data_, place_, sums_,
                                scratch_ + product_.rest_offset_);
  }

 private:
  // Over the block's panels [begin, end).
  void RunSlice(const Stretch& stretch, int64_t begin, int64_t end) {
    const int64_t column = begin * product_.panel_columns_;
    const int64_t columns =
        std::min(end * product_.panel_columns_, place_.columns) - column;
    const bool last = &stretch == &product_.stretches_.back();
    if (packed_ == nullptr) {
      Pack(stretch, column, columns, end - begin);
    } else {
      slice_.panels = Prepacked(begin, stretch.first_step);
      slice_.ahead = end < panels_ ? Prepacked(end, stretch.first_step)
                     : last ? Prepacked(end, 0)
                            : Prepacked(0, stretch.first_step + stretch.steps);
      slice_.lines_per_row = CeilDiv(stretch.steps * product_.step_bytes_,
                                     kCacheLine * place_.rows);
      if (product_.widen_ != nullptr) Widen(end - begin);
    }
    slice_.sums = sums_ + column * kSumBytes;
    const auto multiply = product_.kernels_.multiply[end - begin];
    if (!last) return multiply(slice_, 0, place_.rows);
    for (int64_t row = 0; row < place_.rows; row += kFinishedRows) {
      const int64_t rows = std::min(kFinishedRows, place_.rows - row);
      gemm::PrefetchUpcoming(finish_, row, rows, column, columns);
      multiply(slice_, row, row + rows);
      product_.finish_(
          finish_, {slice_.sums + row * slice_.sums_stride, slice_.sums_stride,
                    row, column, rows, columns});
    }
  }

  gemm::SlicePanels Prepacked(int64_t panel, int64_t step) const {
    const int64_t width = product_.panel_columns_;
    const int64_t stride = product_.panel_stride_;
    panel += batch_ * CeilDiv(product_.blocking_.columns.size, width) +
             place_.column / width;
    return {packed_ + panel * stride + step * product_.step_bytes_, stride};
  }

  // Bytes are widened once for all the rows.
  void Widen(int64_t panels) {
    std::byte* words = scratch_ + product_.slice_offset_;
    const int64_t count = slice_.steps * product_.step_bytes_;
    product_.widen_(slice_.panels.data, words,
                    {slice_.panels.stride, 1, 2 * count, 2}, panels, count);
    slice_.panels = {words, 2 * count};
  }

  void Pack(const Stretch& stretch, int64_t column, int64_t columns,
            int64_t panels) {
    std::byte* target = scratch_ + product_.slice_offset_;
    product_.packer_.Pack(
        data_[product_.rhs_] + product_.rhs_origin_ +
            OffsetOf(product_.batch_, batch_, 1) +
            (place_.column + column) * product_.rhs_column_stride_,
        stretch.first_step, stretch.steps, columns, target,
        scratch_ + product_.rest_offset_);
    slice_.ahead =
        slice_.panels = {target, stretch.steps * product_.step_bytes_};
    if (AreFinite(slice_.panels, panels)) return;
    std::fill_n(slice_.masks, place_.rows,
                gemm::RowMasks{gemm::AllSteps(stretch.steps)});
    slice_.finds_masks = false;
  }

  const SparseProduct& product_;
  const std::byte* const packed_;
  std::byte* const* const data_;
  std::byte* const scratch_;
  std::byte* const sums_;
  const BlockPlace place_;
  const int64_t batch_;
  const int64_t panels_;
  const std::byte* const lhs_;
  gemm::Slice slice_ = {};
  gemm::Finish finish_;
};

void SparseProduct::Run(const ExecuteParams& params, const std::byte* lhs,
                        std::byte* const* data) const {
  blocking_.Run(params, [this, lhs, packed = prepacked_.Data(params), data](
                            int64_t block, std::byte* scratch) {
    Walk(*this, block, lhs, packed, data, scratch).Run();
  });
}

absl::StatusOr<DenseOrSparse> DenseOrSparse::Create(
    const ProductSpec& product, const Contraction& contraction,
    KernelChoice choice, bool alone, const PrepareParams& params) {
  DenseOrSparse self;
  ASSIGN_OR_RETURN(self.dense_, BlockedProduct::Create(product, contraction,
                                                       choice, alone, params));
  ASSIGN_OR_RETURN(self.sparse_,
                   SparseProduct::Create(product, contraction, self.dense_,
                                         params.num_threads()));
  return self;
}

std::string DenseOrSparse::implementation() const {
  return dense_.implementation() + (sparse_ ? "+sparse" : "");
}

int64_t DenseOrSparse::task_scratch_bytes() const {
  return std::max(dense_.task_scratch_bytes(),
                  sparse_ ? sparse_->task_scratch_bytes() : 0);
}

void DenseOrSparse::Run(const ExecuteParams& params, const std::byte* lhs,
                        std::byte* const* data) const {
  if (sparse_ && sparse_->IsFasterFor(lhs)) {
    sparse_->Run(params, lhs, data);
  } else {
    dense_.Run(params, lhs, data);
  }
}

}  // namespace thunkrt
