// A few queries take as long as their keys and values take to arrive. So tasks
// share out the keys, each reads its own in the order that they lie in, and
// their weighted sums are joined at the end.

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "backends/highway/attention/attention_spec.h"
#include "backends/highway/attention/kernels.h"
#include "backends/product.h"
#include "base/status.h"
#include "program/widening.h"
#include "runtime/scratch_layout.h"
#include "runtime/work_split.h"

namespace thunkrt::attention {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
// More queries repay packing the keys and values.
constexpr int64_t kMaxQueries = 8;
// With so many bands for each thread, an odd one out no longer matters.
constexpr int64_t kPlentyOfBands = 8;
// A band's scores and sums then still fit in L2.
constexpr int64_t kMaxBandHeads = 64;
// How far ahead rows are fetched: memory's latency times its bandwidth.
constexpr int64_t kPrefetchBytes = 8192;
// A part's rows of scores have room for a multiple of so many keys, so that the
// program for them is seldom compiled again as a cache grows.
constexpr int64_t kKeysGranule = 512;

// A band is the heads whose keys are interleaved, or else one head. Its keys
// are cut into parts.
class StreamingPlan final : public ThunkPlan {
 public:
  explicit StreamingPlan(const AttentionSpec& spec) : spec_(spec) {}

  absl::Status Prepare(int num_threads);
  absl::Status Run(const Thunk& thunk,
                   const ExecuteParams& params) const override;

 private:
  struct Call {
    std::byte* const* data;
    std::byte* shared;
    bool skips_hidden;
  };

  // The first key and value of a band that a task takes, and how many.
  struct Part {
    const std::byte* k;
    const std::byte* v;
    int64_t keys;
    const std::byte* first(int operand) const { return operand == kK ? k : v; }
  };

  std::byte* Locate(const Call& call, int operand, int64_t head) const {
    return call.data[operand] + OffsetOf(spec_.heads, head, operand);
  }
  template <typename Visit>
  void Stream(const Part& part, int operand, const Visit& visit) const;
  Rows RowsToFetch(const Part& part, int operand, int64_t key,
                   int64_t head) const;
  void RunPart(const Call& call, int64_t item, std::byte* scratch) const;
  void Weigh(const Call& call, int64_t head, int64_t first_key, int64_t keys,
             float* scores, RowTotal* totals, std::byte* scratch) const;
  bool Join(const Call& call, int64_t band, std::byte* scratch) const;

  const AttentionSpec& spec_;
  const Kernels kernels_ = SelectKernels();
  int64_t band_heads_ = 1;
  int64_t parts_ = 1;
  int64_t scores_stride_ = 0;  // In floats.
  int64_t keys_ahead_ = 0;
  WorkSplit split_;  // Of all bands' parts.
  std::optional<TileProgram> program_;
  // In the thunk's scratch, by band, part, head and query.
  ScratchArray<float> sums_;
  ScratchArray<RowTotal> totals_;
  ScratchArray<int64_t> keys_used_;  // By band.
  // In a task's.
  ScratchArray<const std::byte*> table_;
  ScratchArray<float> scores_;
  ScratchArray<std::byte> program_scratch_;
};

absl::Status StreamingPlan::Prepare(int num_threads) {
  const Axis& inner = spec_.heads.back();
  if (std::abs(inner.strides[kK]) < std::abs(spec_.row_strides[kK]) &&
      inner.size <= kMaxBandHeads &&
      (spec_.mask.operand() == 0 || inner.strides[spec_.mask.operand()] == 0)) {
    band_heads_ = inner.size;
  }
  const int64_t bands = Count(spec_.heads) / band_heads_;
  const int64_t sharers = std::min<int64_t>(
      num_threads, WorkSplit::Tasks(spec_.target().product_grain,
                                    spec_.nanoseconds(), num_threads));
  if (bands % sharers != 0 && bands < kPlentyOfBands * sharers)
    parts_ = sharers / std::gcd(bands, sharers);
  // No part's sums have too many terms.
  parts_ *= CeilDiv(spec_.keys, parts_ * kMaxSerialTerms);
  split_ = WorkSplit(bands * parts_, sharers);
  scores_stride_ = RoundUp(CeilDiv(spec_.keys, parts_), kKeysGranule);
  ASSIGN_OR_RETURN(program_, spec_.CompileScores(
                                 (scores_stride_ + kKeysAtOnce) * kFloatBytes,
                                 scores_stride_));
  scores_stride_ += kKeysAtOnce;  // Or the rows would share sets of L1.
  keys_ahead_ =
      RoundUp(CeilDiv(kPrefetchBytes, band_heads_ * spec_.depth * kFloatBytes),
              kKeysAtOnce);

  const double rows = 1.0 * Count(spec_.heads) * spec_.queries * parts_;
  ScratchLayout shared;
  shared.Add(spec_.table_bytes());
  sums_ = shared.Add<float>(std::min<double>(rows * spec_.values, kMaxBytes));
  totals_ = shared.Add<RowTotal>(std::min<double>(rows, kMaxBytes));
  keys_used_ = shared.Add<int64_t>(bands);
  scratch_bytes = shared.bytes();
  ScratchLayout own;
  table_ = own.Add<const std::byte*>(spec_.output);
  scores_ = own.Add<float>(
      std::max(band_heads_ * spec_.queries * scores_stride_, parts_));
  program_scratch_ = own.Add(program_ ? program_->scratch_bytes() : 0);
  task_scratch_bytes = own.bytes();
  implementation = absl::StrCat("highway:attention_streaming:",
                                absl::AsciiStrToLower(kernels_.target));
  return absl::OkStatus();
}

absl::Status StreamingPlan::Run(const Thunk& thunk,
                                const ExecuteParams& params) const {
  Call call{LocateOperands(thunk, params), params.scratch, true};
  const auto attend = [&] {
    split_.Run(params,
               [this, &call](int64_t begin, int64_t end, std::byte* scratch) {
                 for (int64_t i = begin; i < end; ++i)
                   RunPart(call, i, scratch);
               });
    for (int64_t band = 0; band < Count(spec_.heads) / band_heads_; ++band) {
      if (!Join(call, band, params.task_scratch)) return false;
    }
    return true;
  };
  if (!attend()) {
    call.skips_hidden = false;
    attend();
  }
  return absl::OkStatus();
}

// The share of a head in fetching the rows from `key` on. The values follow the
// keys. Memory is fastest in one stream, so heads that fill their rows fetch a
// stretch each.
Rows StreamingPlan::RowsToFetch(const Part& part, int operand, int64_t key,
                                int64_t head) const {
  if (key >= part.keys && operand == kK && spec_.depth == spec_.values) {
    key -= RoundUp(part.keys, kKeysAtOnce);
    operand = kV;
  }
  const int64_t stride = spec_.row_strides[operand];
  const int64_t head_stride = spec_.heads.back().strides[operand];
  const int64_t count = std::min(kKeysAtOnce, part.keys - key);
  if (count <= 0) return {};
  const std::byte* rows = part.first(operand) + key * stride;
  if (head_stride * band_heads_ == stride)
    return {rows + head * count * head_stride, head_stride, count};
  return {rows + head * head_stride, stride, count};
}

// Calls `visit(head of the band, key, rows, ahead)` in the order of memory.
template <typename Visit>
void StreamingPlan::Stream(const Part& part, int operand,
                           const Visit& visit) const {
  const int64_t stride = spec_.row_strides[operand];
  const int64_t head_stride = spec_.heads.back().strides[operand];
  for (int64_t key = 0; key < part.keys; key += kKeysAtOnce) {
    for (int64_t head = 0; head < band_heads_; ++head) {
      visit(head, key,
            Rows{part.first(operand) + key * stride + head * head_stride,
                 stride, std::min(kKeysAtOnce, part.keys - key)},
            RowsToFetch(part, operand, key + keys_ahead_, head));
    }
  }
}

void StreamingPlan::RunPart(const Call& call, int64_t item,
                            std::byte* scratch) const {
  const int64_t band = item / parts_;
  const int64_t part = item % parts_;
  const int64_t head = band * band_heads_;
  const int64_t queries = spec_.queries;
  const int64_t used =
      call.skips_hidden
          ? spec_.mask.KeysInUse(Locate(call, spec_.mask.operand(), head),
                                 queries, spec_.keys)
          : spec_.keys;
  if (part == 0) keys_used_.In(call.shared)[band] = used;
  const int64_t first = PartBegin(used, parts_, part);
  const int64_t keys = PartBegin(used, parts_, part + 1) - first;

  const Part own{Locate(call, kK, head) + first * spec_.row_strides[kK],
                 Locate(call, kV, head) + first * spec_.row_strides[kV], keys};
  for (int64_t key = 0; key < keys_ahead_; key += kKeysAtOnce) {
    for (int64_t h = 0; h < band_heads_; ++h)
      kernels_.fetch(RowsToFetch(own, kK, key, h), spec_.depth);
  }
  float* scores = scores_.In(scratch);
  const int64_t head_scores = queries * scores_stride_;
  const std::byte* q = Locate(call, kQ, head);
  Stream(own, kK, [&](int64_t h, int64_t key, Rows rows, Rows ahead) {
    kernels_.score({q + h * spec_.heads.back().strides[kQ],
                    spec_.row_strides[kQ], queries},
                   rows, spec_.depth, ahead, scores + h * head_scores + key,
                   scores_stride_);
  });
  const int64_t first_row = item * band_heads_ * queries;
  for (int64_t h = 0; h < band_heads_; ++h) {
    Weigh(call, head + h, first, keys, scores + h * head_scores,
          totals_.In(call.shared) + first_row + h * queries, scratch);
  }
  float* sums = sums_.In(call.shared) + first_row * spec_.values;
  std::fill_n(sums, band_heads_ * queries * spec_.values, 0);
  Stream(own, kV, [&](int64_t h, int64_t key, Rows rows, Rows ahead) {
    kernels_.mix(scores + h * head_scores + key, scores_stride_, queries, rows,
                 spec_.values, ahead, sums + h * queries * spec_.values);
  });
}

void StreamingPlan::Weigh(const Call& call, int64_t head, int64_t first_key,
                          int64_t keys, float* scores, RowTotal* totals,
                          std::byte* scratch) const {
  if (program_ && keys > 0) {
    auto* bytes = reinterpret_cast<std::byte*>(scores);
    const std::byte** table = table_.In(scratch);
    table[0] = bytes;
    for (int i = kFirstExtra; i < spec_.output; ++i) {
      table[1 + i - kFirstExtra] =
          Locate(call, i, head) + first_key * spec_.column_strides[i];
    }
    program_->Run(table, &bytes, spec_.queries, keys,
                  program_scratch_.In(scratch));
  }
  kernels_.softmax(scores, scores_stride_, spec_.queries, keys, totals);
  for (int64_t row = 0; spec_.op.clears_nan && row < spec_.queries; ++row) {
    if (std::isnan(totals[row].sum))
      std::fill_n(scores + row * scores_stride_, keys, 0);
  }
}

// False if keys were left out that have some weight.
bool StreamingPlan::Join(const Call& call, int64_t band,
                         std::byte* scratch) const {
  const int64_t rows = band_heads_ * spec_.queries;
  const int64_t width = spec_.values;
  const bool is_cut = keys_used_.In(call.shared)[band] < spec_.keys;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first = band * parts_ * rows + row;
    const RowTotal* totals = totals_.In(call.shared) + first;
    float greatest = totals->greatest;
    for (int64_t part = 1; part < parts_; ++part)
      greatest = std::max(greatest, totals[part * rows].greatest);
    if (is_cut && !spec_.mask.IsOutweighedBy(greatest)) return false;
    float* factors = scores_.In(scratch);
    double sum = 0;
    for (int64_t part = 0; part < parts_; ++part) {
      const RowTotal& total = totals[part * rows];
      factors[part] =
          total.greatest == greatest ? 1 : std::exp(total.greatest - greatest);
      sum += factors[part] * total.sum;
    }
    const bool is_cleared = spec_.op.clears_nan && !(sum > 0);
    for (float& factor : absl::MakeSpan(factors, parts_))
      factor = is_cleared ? 0 : static_cast<float>(factor / sum);
    const auto* sums =
        reinterpret_cast<std::byte*>(sums_.In(call.shared) + first * width);
    auto* out = reinterpret_cast<float*>(
        Locate(call, spec_.output, band * band_heads_ + row / spec_.queries) +
        row % spec_.queries * spec_.row_strides[spec_.output]);
    std::fill_n(out, width, 0);
    kernels_.mix(factors, 0, 1, {sums, rows * width * kFloatBytes, parts_},
                 width, {}, out);
  }
  return true;
}

}  // namespace

bool SuitsStreaming(const AttentionSpec& spec) {
  return spec.queries <= kMaxQueries && spec.keys > 0 &&
         std::ranges::all_of(Dims{kQ, kK, kV, spec.output}, [&](int64_t i) {
           return spec.column_strides[i] == kFloatBytes;
         });
}

PlanOrError PlanStreaming(const AttentionSpec& spec, int num_threads) {
  auto plan = std::make_unique<StreamingPlan>(spec);
  RETURN_IF_ERROR(plan->Prepare(num_threads));
  return plan;
}

}  // namespace thunkrt::attention
