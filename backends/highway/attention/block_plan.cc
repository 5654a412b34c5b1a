// Attention, a few rows of q at a time, so that the scores never leave cache.

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "backends/highway/attention/attention_spec.h"
#include "backends/highway/attention/kernels.h"
#include "backends/highway/gemm/block_product.h"
#include "backends/highway/gemm/panel_packer.h"
#include "backends/highway/product/blocking.h"
#include "backends/product.h"
#include "base/status.h"
#include "program/widening.h"
#include "runtime/scratch_layout.h"

namespace thunkrt::attention {
namespace {

constexpr ElementType kF32 = ElementType::kF32;
constexpr int64_t kFloatBytes = sizeof(float);

// A block of scores stays in L1 with a panel; but long rows still come in
// enough of them to repay fetching each panel from further away.
constexpr int64_t kMinBlockRows = 24;
constexpr int64_t kMaxBlockRows = 48;
// So few rows do not repay packing k and v.
constexpr int64_t kMaxUnpackedRows = 4;

// One of the two products: rows of floats times k^T, or times v.
class Factor {
 public:
  // The right operand, or its first rows and columns, as Multiply reads it.
  struct Panels {
    const std::byte* data = nullptr;
    int64_t panel_stride = 0;
  };

  // Sizes and strides in bytes are the right operand's.
  static absl::StatusOr<Factor> Create(const ThunkSettings& settings,
                                       int64_t rows, int64_t depth,
                                       int64_t depth_stride, int64_t columns,
                                       int64_t column_stride) {
    Factor factor;
    factor.multiplier_ = {*settings.target, gemm::Method::kOuterProducts, kF32};
    const int64_t width = factor.multiplier_.kernels().panel_columns;
    const int64_t step_bytes = factor.multiplier_.kernels().step_bytes;
    if (rows <= kMaxUnpackedRows && depth > 0 && column_stride == kFloatBytes &&
        columns % width == 0) {
      factor.step_stride_ = depth_stride;
    } else {
      factor.step_stride_ = step_bytes;
      factor.packed_bytes_ =
          RoundUp(CeilDiv(columns, width) * depth * step_bytes, kAlignment);
      ASSIGN_OR_RETURN(factor.packer_,
                       gemm::PanelPacker::Create(
                           settings, factor.multiplier_.kernels(), kF32, kF32,
                           {{depth, {depth_stride}}}, column_stride));
    }
    if (depth > kMaxSerialTerms)
      factor.partial_stride_ = RoundUp(columns, width) * kFloatBytes;
    return factor;
  }

  int64_t packed_bytes() const { return packed_bytes_; }
  int64_t partial_stride() const { return partial_stride_; }

  Panels Pack(const std::byte* source, int64_t depth, int64_t columns,
              std::byte* packed) const {
    const int64_t step_bytes = multiplier_.kernels().step_bytes;
    if (packed_bytes_ == 0) return {source, step_bytes};
    packer_.Pack(source, 0, depth, columns, packed, nullptr);
    return {packed, depth * step_bytes};
  }

  // `partial` has room for the sums of the chunks so far.
  void Multiply(Rows lhs, Panels rhs, int64_t depth, int64_t columns,
                const gemm::Finish& finish, std::byte* partial) const {
    int64_t offsets[kMaxBlockRows];
    for (int64_t row = 0; row < lhs.count; ++row)
      offsets[row] = row * lhs.stride;
    gemm::Block block = {};
    block.panel.lhs = lhs.data;
    block.panel.step_stride = step_stride_;
    block.panel.panel_stride = rhs.panel_stride;
    block.panel.columns = columns;
    block.row_offsets = offsets;
    block.rows = lhs.count;
    block.panel.addends[0] = {partial, partial_stride_};
    gemm::Finish unfinished;
    unfinished.out = partial;
    unfinished.out_stride = partial_stride_;
    int64_t done = 0;
    do {
      const int64_t end = std::min(done + kMaxSerialTerms, depth);
      const gemm::Segment segment{done * kFloatBytes, end * kFloatBytes};
      block.panel.segments = {&segment, end == 0 ? 0U : 1U};
      block.panel.rhs = rhs.data + done * step_stride_;
      multiplier_.Run(block, end == depth ? finish : unfinished);
      block.panel.num_addends = 1;
      done = end;
    } while (done < depth);
  }

 private:
  gemm::BlockProduct multiplier_;
  gemm::PanelPacker packer_;
  int64_t partial_stride_ = 0;
  int64_t step_stride_ = 0;
  int64_t packed_bytes_ = 0;
};

class BlockPlan final : public ThunkPlan {
 public:
  explicit BlockPlan(const AttentionSpec& spec) : spec_(spec) {}

  absl::Status Prepare(int num_threads);
  absl::Status Run(const Thunk& thunk,
                   const ExecuteParams& params) const override;

 private:
  // The keys and values that a task has packed.
  struct Packed {
    const std::byte* k = nullptr;
    const std::byte* v = nullptr;
    int64_t count = -1;
    Factor::Panels keys, values;
  };

  void LayOutScratch();
  void RunBlocks(int64_t first, int64_t end, std::byte* const* data,
                 std::byte* scratch) const;
  void Pack(std::byte* const* table, int64_t keys, Packed& packed,
            std::byte* scratch) const;
  bool RunRows(std::byte** table, const Packed& packed, int64_t rows,
               int64_t keys, std::byte* scratch) const;

  const AttentionSpec& spec_;
  const Kernels kernels_ = SelectKernels();
  Partition blocks_;  // Of each head's queries.
  WorkSplit split_;   // Of all heads' blocks.
  int64_t scores_stride_ = 0;
  Factor keys_;
  Factor values_;
  std::optional<BlockCopy> gather_queries_;
  std::optional<BlockCopy> scatter_output_;
  std::optional<TileProgram> program_;
  // In a task's scratch.
  ScratchArray<std::byte*> table_;
  ScratchArray<std::byte> packed_keys_, packed_values_;
  ScratchArray<std::byte>
      dense_rows_;  // Of q or the output, if theirs are not.
  ScratchArray<RowTotal> totals_;
  ScratchArray<std::byte> scores_, partial_, program_scratch_;
};

absl::Status BlockPlan::Prepare(int num_threads) {
  const Dims& rows = spec_.row_strides;
  const Dims& columns = spec_.column_strides;
  const int output = spec_.output;
  ASSIGN_OR_RETURN(keys_,
                   Factor::Create(spec_.settings(), spec_.queries, spec_.depth,
                                  columns[kK], spec_.keys, rows[kK]));
  ASSIGN_OR_RETURN(values_,
                   Factor::Create(spec_.settings(), spec_.queries, spec_.keys,
                                  rows[kV], spec_.values, columns[kV]));
  scores_stride_ =
      RoundUp(std::max<int64_t>(spec_.keys, 1) * kFloatBytes, kAlignment);
  ASSIGN_OR_RETURN(program_, spec_.CompileScores(scores_stride_, spec_.keys));
  if (spec_.depth > 1 && columns[kQ] != kFloatBytes) {
    gather_queries_.emplace(
        kFloatBytes, BlockStrides{rows[kQ], columns[kQ],
                                  spec_.depth * kFloatBytes, kFloatBytes});
  }
  if (spec_.values > 1 && columns[output] != kFloatBytes) {
    scatter_output_.emplace(
        kFloatBytes, BlockStrides{spec_.values * kFloatBytes, kFloatBytes,
                                  rows[output], columns[output]});
  }

  const Target& target = spec_.target();
  const int64_t most_rows = std::clamp(target.l1_bytes / 2 / scores_stride_,
                                       kMinBlockRows, kMaxBlockRows);
  blocks_ = {spec_.queries, gemm::kMaxTileRows};
  blocks_.parts = CeilDiv(blocks_.units(), most_rows / blocks_.unit);
  // Each task packs k and v anew, so heads are cut only to occupy every thread.
  const int64_t heads = Count(spec_.heads);
  int64_t tasks = std::min(
      {WorkSplit::Tasks(target.product_grain, spec_.nanoseconds(), num_threads),
       RoundUp(heads, num_threads), heads * blocks_.parts});
  if (tasks > num_threads && heads < 2 * tasks && heads % num_threads == 0) {
    tasks = heads;
  }
  split_ = WorkSplit(heads * blocks_.parts, tasks);

  LayOutScratch();
  implementation = absl::StrCat("highway:attention:",
                                absl::AsciiStrToLower(kernels_.target));
  return absl::OkStatus();
}

void BlockPlan::LayOutScratch() {
  const int64_t rows = std::min(spec_.queries, blocks_.max_size());
  ScratchLayout own;
  table_ = own.Add<std::byte*>(spec_.output + 1);
  packed_keys_ = own.Add(keys_.packed_bytes());
  packed_values_ = own.Add(values_.packed_bytes());
  dense_rows_ =
      own.Add(rows * std::max(spec_.depth, spec_.values) * kFloatBytes);
  totals_ = own.Add<RowTotal>(rows);
  scores_ = own.Add(rows * scores_stride_);
  partial_ = own.Add(
      rows * std::max(keys_.partial_stride(), values_.partial_stride()));
  program_scratch_ = own.Add(program_ ? program_->scratch_bytes() : 0);
  task_scratch_bytes = own.bytes();
  scratch_bytes = spec_.table_bytes();
}

absl::Status BlockPlan::Run(const Thunk& thunk,
                            const ExecuteParams& params) const {
  std::byte* const* data = LocateOperands(thunk, params);
  split_.Run(params,
             [this, data](int64_t begin, int64_t end, std::byte* scratch) {
               RunBlocks(begin, end, data, scratch);
             });
  return absl::OkStatus();
}

void BlockPlan::RunBlocks(int64_t first, int64_t end, std::byte* const* data,
                          std::byte* scratch) const {
  std::byte** table = table_.In(scratch);
  const KeyMask& mask = spec_.mask;
  Packed packed;
  for (int64_t block = first; block < end; ++block) {
    const int64_t head = block / blocks_.parts;
    const int64_t part = block % blocks_.parts;
    const int64_t row = blocks_.Begin(part);
    const int64_t rows = blocks_.Begin(part + 1) - row;
    for (int i = 0; i <= spec_.output; ++i) {
      table[i] = data[i] + OffsetOf(spec_.heads, head, i) +
                 (i == kK || i == kV ? 0 : row * spec_.row_strides[i]);
    }
    if (block == first || part == 0) {
      Pack(table,
           mask.KeysInUse(table[mask.operand()], spec_.queries - row,
                          spec_.keys),
           packed, scratch);
    }
    if (!RunRows(table, packed, rows,
                 mask.KeysInUse(table[mask.operand()], rows, packed.count),
                 scratch)) {
      Pack(table, spec_.keys, packed, scratch);
      RunRows(table, packed, rows, spec_.keys, scratch);
    }
  }
}

// Neighbouring heads may share what is packed.
void BlockPlan::Pack(std::byte* const* table, int64_t keys, Packed& packed,
                     std::byte* scratch) const {
  if (packed.k == table[kK] && packed.v == table[kV] && packed.count >= keys)
    return;
  packed = {
      table[kK], table[kV], keys,
      keys_.Pack(table[kK], spec_.depth, keys, packed_keys_.In(scratch)),
      values_.Pack(table[kV], keys, spec_.values, packed_values_.In(scratch))};
}

// False, with nothing written, if the keys that are left out have some weight.
bool BlockPlan::RunRows(std::byte** table, const Packed& packed, int64_t rows,
                        int64_t keys, std::byte* scratch) const {
  std::byte* scores = scores_.In(scratch);
  std::byte* dense_rows = dense_rows_.In(scratch);
  RowTotal* totals = totals_.In(scratch);
  Rows queries{table[kQ], spec_.row_strides[kQ], rows};
  if (gather_queries_) {
    gather_queries_->Run(table[kQ], dense_rows, rows, spec_.depth);
    queries = {dense_rows, spec_.depth * kFloatBytes, rows};
  }
  gemm::Finish finish;
  finish.out = scores;
  finish.out_stride = scores_stride_;
  keys_.Multiply(queries, packed.keys, spec_.depth, keys, finish,
                 partial_.In(scratch));
  if (program_) {
    // The scores take v's place, just before the extras.
    std::byte* v = std::exchange(table[kV], scores);
    program_->Run(table + kV, &scores, rows, keys,
                  program_scratch_.In(scratch));
    table[kV] = v;
  }
  kernels_.softmax(reinterpret_cast<float*>(scores),
                   scores_stride_ / kFloatBytes, rows, keys, totals);
  for (int64_t row = 0; row < rows; ++row) {
    if (keys < spec_.keys && !spec_.mask.IsOutweighedBy(totals[row].greatest))
      return false;
    if (keys == 0 || (spec_.op.clears_nan && !(totals[row].sum > 0))) {
      std::fill_n(scores + row * scores_stride_, keys * kFloatBytes,
                  std::byte{});
      totals[row].sum = 1;
    }
  }

  const int output = spec_.output;
  finish.out = scatter_output_ ? dense_rows : table[output];
  finish.out_stride =
      scatter_output_ ? spec_.values * kFloatBytes : spec_.row_strides[output];
  finish.num_steps = 1;
  finish.steps[0] = {gemm::FinishStep::Op::kDivide,
                     reinterpret_cast<std::byte*>(&totals->sum),
                     sizeof(RowTotal), 0};
  values_.Multiply({scores, scores_stride_, rows}, packed.values, keys,
                   spec_.values, finish, partial_.In(scratch));
  if (scatter_output_)
    scatter_output_->Run(dense_rows, table[output], rows, spec_.values);
  return true;
}

}  // namespace

PlanOrError PlanBlocks(const AttentionSpec& spec, int num_threads) {
  auto plan = std::make_unique<BlockPlan>(spec);
  RETURN_IF_ERROR(plan->Prepare(num_threads));
  return plan;
}

}  // namespace thunkrt::attention
