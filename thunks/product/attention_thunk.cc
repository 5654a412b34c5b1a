// Attention, a few rows of q at a time, so that the scores never leave cache.

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "backends/highway/gemm/block_product.h"
#include "backends/highway/gemm/panel_packer.h"
#include "backends/highway/gemm/softmax.h"
#include "backends/highway/product/blocking.h"
#include "backends/highway/tile_program.h"
#include "backends/product.h"
#include "base/status.h"
#include "base/tensor.h"
#include "program/widening.h"
#include "runtime/create_thunk.h"
#include "runtime/scratch_layout.h"

namespace thunkrt {
namespace {

constexpr ElementType kF32 = ElementType::kF32;
constexpr int64_t kFloatBytes = sizeof(float);
constexpr int kQ = 0, kK = 1, kV = 2, kFirstExtra = 3;

// A block of scores stays in L1 with a panel; but long rows still come in
// enough of them to repay fetching each panel from further away.
constexpr int64_t kMinBlockRows = 24;
constexpr int64_t kMaxBlockRows = 48;
// So few rows do not repay packing k and v.
constexpr int64_t kMaxUnpackedRows = 4;

// One of the two products: rows of floats times k^T, or times v.
class Factor {
 public:
  // Sizes and strides in bytes are the right operand's.
  static absl::StatusOr<Factor> Create(const ThunkSettings& settings,
                                       int64_t rows, int64_t depth,
                                       int64_t depth_stride, int64_t columns,
                                       int64_t column_stride) {
    Factor factor;
    factor.multiplier_ = {*settings.target, gemm::Method::kOuterProducts, kF32};
    const int64_t width = factor.multiplier_.kernels().panel_columns;
    const int64_t step_bytes = factor.multiplier_.kernels().step_bytes;
    factor.depth_ = depth;
    factor.chunk_ = std::min(depth, kMaxSerialTerms);
    factor.columns_ = columns;
    const bool few = rows <= kMaxUnpackedRows && depth > 0;
    if (few && column_stride == kFloatBytes && columns % width == 0) {
      factor.step_stride_ = depth_stride;
      factor.panel_stride_ = step_bytes;
    } else if (few && depth_stride == kFloatBytes) {
      factor.multiplier_ = {*settings.target, gemm::Method::kDotProducts, kF32};
      factor.chunk_ = depth;  // They sum in blocks of their own.
      factor.step_stride_ = column_stride;
      factor.panel_stride_ = width * column_stride;
    } else {
      factor.step_stride_ = step_bytes;
      factor.panel_stride_ = depth * step_bytes;
      factor.packed_bytes_ =
          RoundUp(CeilDiv(columns, width) * factor.panel_stride_, kAlignment);
      ASSIGN_OR_RETURN(factor.packer_,
                       gemm::PanelPacker::Create(
                           settings, factor.multiplier_.kernels(), kF32, kF32,
                           {{depth, {depth_stride}}}, column_stride));
    }
    if (factor.chunk_ < depth)
      factor.partial_stride_ = RoundUp(columns, width) * kFloatBytes;
    return factor;
  }

  int64_t packed_bytes() const { return packed_bytes_; }
  int64_t partial_stride() const { return partial_stride_; }
  const gemm::Microkernels& kernels() const { return multiplier_.kernels(); }

  // Returns where Multiply finds the operand at `source`.
  const std::byte* Pack(const std::byte* source, std::byte* packed) const {
    if (packed_bytes_ == 0) return source;
    packer_.Pack(source, 0, depth_, columns_, packed, nullptr);
    return packed;
  }

  // `partial` has room for the sums of the chunks so far.
  void Multiply(const std::byte* lhs, int64_t lhs_stride, int64_t rows,
                const std::byte* rhs, const gemm::Finish& finish,
                std::byte* partial) const {
    int64_t offsets[kMaxBlockRows];
    for (int64_t row = 0; row < rows; ++row) offsets[row] = row * lhs_stride;
    gemm::Block block = {};
    block.panel.lhs = lhs;
    block.panel.step_stride = step_stride_;
    block.panel.panel_stride = panel_stride_;
    block.panel.columns = columns_;
    block.row_offsets = offsets;
    block.rows = rows;
    block.panel.addends[0] = {partial, partial_stride_};
    gemm::Finish unfinished;
    unfinished.out = partial;
    unfinished.out_stride = partial_stride_;
    int64_t done = 0;
    do {
      const int64_t end = std::min(done + chunk_, depth_);
      const gemm::Segment segment{done * kFloatBytes, end * kFloatBytes};
      block.panel.segments = {&segment, end == 0 ? 0U : 1U};
      block.panel.rhs = rhs + done * step_stride_;
      multiplier_.Run(block, end == depth_ ? finish : unfinished);
      block.panel.num_addends = 1;
      done = end;
    } while (done < depth_);
  }

 private:
  gemm::BlockProduct multiplier_;
  gemm::PanelPacker packer_;
  int64_t depth_ = 0;
  int64_t chunk_ = 0;  // The terms that are summed in turn.
  int64_t partial_stride_ = 0;
  int64_t columns_ = 0;
  int64_t step_stride_ = 0;
  int64_t panel_stride_ = 0;
  int64_t packed_bytes_ = 0;
};

class AttentionThunk final : public Thunk {
 public:
  AttentionThunk(ThunkSetup info, const op::Attention& op)
      : Thunk(std::move(info)),
        scores_(op.scores),
        output_(static_cast<int>(inputs().size())) {
    const int rank = outputs()[0].shape.rank();
    const Dims& q = inputs()[kQ].shape.dims;
    num_queries_ = q[rank - 2];
    depth_ = q[rank - 1];
    num_keys_ = inputs()[kV].shape.dims[rank - 2];
    num_values_ = inputs()[kV].shape.dims[rank - 1];
    Axes axes(rank);
    for (int i = 0; i <= output_; ++i) {
      const Dims strides =
          ByteStrides(i < output_ ? inputs()[i] : outputs()[0], rank);
      for (int d = 0; d < rank; ++d) {
        axes[d].size = q[d];
        axes[d].strides.push_back(strides[d]);
      }
    }
    row_strides_ = axes[rank - 2].strides;
    column_strides_ = axes[rank - 1].strides;
    axes.resize(rank - 2);
    heads_ = Collapse(axes, Sequence(output_ + 1));
  }

  ThunkCost cost() const override {
    const double scores = 1.0 * Count(heads_) * num_queries_ * num_keys_;
    ThunkCost cost = Thunk::cost();
    cost.flops = 2 * scores * (depth_ + num_values_);
    const double arithmetic =
        MultiplyAddNanoseconds(target(), cost.flops / 2, kF32) +
        scores * costs().serial_element;
    return WorkSplit::Cost(
        target().product_grain, cost, outputs()[0].shape.num_elements(),
        std::max(arithmetic, cost.bytes * costs().copied_byte));
  }

  absl::Status Prepare(const PrepareParams& params) override;
  absl::Status Execute(const ExecuteParams& params) const override;

 private:
  // Offsets in a task's scratch.
  struct Scratch {
    int64_t table = 0;
    int64_t keys = 0;
    int64_t values = 0;
    int64_t rows = 0;  // Of q or of the output, if theirs are not contiguous.
    int64_t sums = 0;
    int64_t scores = 0;
    int64_t partial = 0;
    int64_t program = 0;
  };

  absl::Status CompileScores();
  void LayOutScratch();
  void RunBlocks(int64_t first, int64_t end, std::byte* const* data,
                 std::byte* scratch) const;
  void RunRows(std::byte** table, const std::byte* keys,
               const std::byte* values, int64_t rows, std::byte* scratch) const;

  const Expression scores_;
  const int output_;  // Operands are numbered through the inputs to this.
  int64_t num_queries_ = 0;
  int64_t num_keys_ = 0;
  int64_t depth_ = 0;
  int64_t num_values_ = 0;
  Axes heads_;
  Dims row_strides_;
  Dims column_strides_;

  Partition blocks_;  // Of each head's queries.
  WorkSplit split_;   // Of all heads' blocks.
  int64_t scores_stride_ = 0;
  Factor keys_;
  Factor values_;
  std::optional<BlockCopy> gather_queries_;
  std::optional<BlockCopy> scatter_output_;
  std::optional<TileProgram> program_;
  gemm::SoftmaxKernel softmax_ = nullptr;
  Scratch scratch_;
};

absl::Status AttentionThunk::CompileScores() {
  if (scores_.empty() || num_keys_ == 0) return absl::OkStatus();
  const BlockAccess scores{kF32, scores_stride_ / kFloatBytes, 1};
  std::vector<BlockAccess> accesses = {scores};
  for (int i = kFirstExtra; i < output_; ++i) {
    const ElementType type = inputs()[i].shape.type;
    accesses.push_back({type, row_strides_[i] / ByteWidth(type),
                        column_strides_[i] / ByteWidth(type)});
  }
  ASSIGN_OR_RETURN(program_, TileProgram::Compile(settings(), scores_, accesses,
                                                  {scores}, num_keys_));
  return absl::OkStatus();
}

absl::Status AttentionThunk::Prepare(const PrepareParams& params) {
  if (outputs()[0].shape.num_elements() == 0) {
    set_implementation("empty");
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(
      keys_, Factor::Create(settings(), num_queries_, depth_,
                            column_strides_[kK], num_keys_, row_strides_[kK]));
  ASSIGN_OR_RETURN(values_, Factor::Create(settings(), num_queries_, num_keys_,
                                           row_strides_[kV], num_values_,
                                           column_strides_[kV]));
  softmax_ = gemm::SelectSoftmaxKernel();
  scores_stride_ =
      RoundUp(std::max<int64_t>(num_keys_, 1) * kFloatBytes, kAlignment);
  RETURN_IF_ERROR(CompileScores());
  if (depth_ > 1 && column_strides_[kQ] != kFloatBytes) {
    gather_queries_.emplace(kFloatBytes,
                            BlockStrides{row_strides_[kQ], column_strides_[kQ],
                                         depth_ * kFloatBytes, kFloatBytes});
  }
  if (num_values_ > 1 && column_strides_[output_] != kFloatBytes) {
    scatter_output_.emplace(
        kFloatBytes,
        BlockStrides{num_values_ * kFloatBytes, kFloatBytes,
                     row_strides_[output_], column_strides_[output_]});
  }

  const int64_t most_rows = std::clamp(target().l1_bytes / 2 / scores_stride_,
                                       kMinBlockRows, kMaxBlockRows);
  blocks_ = {num_queries_, gemm::kMaxTileRows};
  blocks_.parts = CeilDiv(blocks_.units(), most_rows / blocks_.unit);
  // Each task packs k and v anew, so heads are cut only to occupy every thread.
  const int64_t heads = Count(heads_);
  const int64_t threads = params.num_threads();
  int64_t tasks =
      std::min({WorkSplit::Tasks(target().product_grain, cost().nanoseconds,
                                 params.num_threads()),
                RoundUp(heads, threads), heads * blocks_.parts});
  if (tasks > threads && heads < 2 * tasks && heads % threads == 0) {
    tasks = heads;
  }
  split_ = WorkSplit(heads * blocks_.parts, tasks);

  LayOutScratch();
  set_implementation(absl::StrCat(
      "highway:attention:", absl::AsciiStrToLower(keys_.kernels().target)));
  return absl::OkStatus();
}

void AttentionThunk::LayOutScratch() {
  const int64_t rows = std::min(num_queries_, blocks_.max_size());
  const int64_t table_bytes = (output_ + 1) * sizeof(std::byte*);
  ScratchLayout layout;
  const auto take = [&layout](int64_t bytes) {
    return layout.Add(bytes).offset;
  };
  scratch_ = {
      take(table_bytes),
      take(keys_.packed_bytes()),
      take(values_.packed_bytes()),
      take(rows * std::max(depth_, num_values_) * kFloatBytes),
      take(rows * kFloatBytes),
      take(rows * scores_stride_),
      take(rows * std::max(keys_.partial_stride(), values_.partial_stride())),
      take(program_ ? program_->scratch_bytes() : 0)};
  set_task_scratch_bytes(layout.bytes());
  set_scratch_bytes(table_bytes);
}

absl::Status AttentionThunk::Execute(const ExecuteParams& params) const {
  if (split_.tasks() == 0) return absl::OkStatus();
  std::byte* const* data = LocateOperands(*this, params);
  split_.Run(params,
             [this, data](int64_t begin, int64_t end, std::byte* scratch) {
               RunBlocks(begin, end, data, scratch);
             });
  return absl::OkStatus();
}

void AttentionThunk::RunBlocks(int64_t first, int64_t end,
                               std::byte* const* data,
                               std::byte* scratch) const {
  auto** table = reinterpret_cast<std::byte**>(scratch + scratch_.table);
  const std::byte* keys = nullptr;
  const std::byte* values = nullptr;
  for (int64_t block = first; block < end; ++block) {
    const int64_t head = block / blocks_.parts;
    const int64_t part = block % blocks_.parts;
    const int64_t row = blocks_.Begin(part);
    for (int i = 0; i <= output_; ++i) {
      std::byte* start = data[i] + OffsetOf(heads_, head, i);
      // Blocks of one head share k and v, and so may neighbouring heads.
      const bool changed = block == first || start != table[i];
      if (i == kK && changed) keys = keys_.Pack(start, scratch + scratch_.keys);
      if (i == kV && changed) {
        values = values_.Pack(start, scratch + scratch_.values);
      }
      table[i] = i == kK || i == kV ? start : start + row * row_strides_[i];
    }
    RunRows(table, keys, values, blocks_.Begin(part + 1) - row, scratch);
  }
}

void AttentionThunk::RunRows(std::byte** table, const std::byte* keys,
                             const std::byte* values, int64_t rows,
                             std::byte* scratch) const {
  std::byte* scores = scratch + scratch_.scores;
  std::byte* dense_rows = scratch + scratch_.rows;
  std::byte* sums = scratch + scratch_.sums;
  std::byte* partial = scratch + scratch_.partial;
  gemm::Finish finish;
  finish.out = scores;
  finish.out_stride = scores_stride_;
  if (gather_queries_) {
    gather_queries_->Run(table[kQ], dense_rows, rows, depth_);
    keys_.Multiply(dense_rows, depth_ * kFloatBytes, rows, keys, finish,
                   partial);
  } else {
    keys_.Multiply(table[kQ], row_strides_[kQ], rows, keys, finish, partial);
  }
  if (program_) {
    // The scores take v's place, just before the extras.
    std::byte* v = std::exchange(table[kV], scores);
    program_->Run(table + kV, &scores, rows, num_keys_,
                  scratch + scratch_.program);
    table[kV] = v;
  }
  softmax_(reinterpret_cast<float*>(scores), scores_stride_ / kFloatBytes, rows,
           num_keys_, reinterpret_cast<float*>(sums));

  finish.out = scatter_output_ ? dense_rows : table[output_];
  finish.out_stride =
      scatter_output_ ? num_values_ * kFloatBytes : row_strides_[output_];
  finish.num_steps = num_keys_ == 0 ? 0 : 1;
  finish.steps[0] = {gemm::FinishStep::Op::kDivide, sums, kFloatBytes, 0};
  values_.Multiply(scores, scores_stride_, rows, values, finish, partial);
  if (scatter_output_) {
    scatter_output_->Run(dense_rows, table[output_], rows, num_values_);
  }
}

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::Attention& op) {
  return std::make_unique<AttentionThunk>(std::move(info), op);
}

}  // namespace thunkrt
