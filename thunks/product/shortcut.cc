#include "thunks/product/shortcut.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numbers>

#include "base/status.h"
#include "thunks/scratch_layout.h"

namespace thunkrt {
namespace {

// A sample takes up to a microsecond, if another core has written the operand.
constexpr double kMinNanoseconds = 20'000;
// With fewer, fetching the weights takes longer than the arithmetic.
constexpr int64_t kMinRows = 16;
// For sharing out work, a shortcut is taken to be so many times as fast.
constexpr double kTypicalSpeedUp = 2;

// "always" or "never", if THUNKRT_SHORTCUTS overrides which is thought faster.
std::string_view Wish() {
  const char* variable = std::getenv("THUNKRT_SHORTCUTS");
  return variable == nullptr ? "" : variable;
}

// The fraction of `turns`, as an index below `count`.
int64_t Spin(double turns, int64_t count) {
  return static_cast<int64_t>(std::fmod(turns, 1.0) * count) % count;
}

}  // namespace

bool Shortcut::IsWorthSampling(const Problem& problem) {
  const std::vector<gemm::Segment>& segments = problem.dense.depth().segments;
  return Wish() != "never" && problem.dense.packed() != nullptr &&
         (problem.dense.nanoseconds() >= kMinNanoseconds ||
          Wish() == "always") &&
         gemm::Count(problem.contraction.rows) >= kMinRows &&
         segments[0].end - segments[0].begin >= kSampleBytes;
}

absl::Status Shortcut::Plan(const Problem& problem, const BlockShape& shape,
                            int64_t scratch_bytes) {
  const auto& [product, contraction, dense, num_threads] = problem;
  const gemm::Microkernels& kernels = dense.kernels();
  panels_ = {dense.packed(), dense.depth().steps * kernels.step_bytes};
  panel_columns_ = kernels.panel_columns;
  lhs_origin_ = contraction.origin[contraction.lhs];
  batch_ = gemm::Collapse(contraction.batch, {contraction.lhs});
  lhs_rows_ = gemm::Collapse(contraction.rows, {contraction.lhs});
  if (Wish() != "always") ChooseSamples(dense.depth());

  const int64_t rows = gemm::Count(lhs_rows_);
  const int64_t columns = contraction.columns.size;
  blocking_ = ChooseBlocking(
      shape, gemm::Count(batch_), rows, columns,
      WantedTasks(dense.nanoseconds() / kTypicalSpeedUp, num_threads),
      num_threads);
  const int64_t block_rows = blocking_.rows.max_size();
  const int64_t block_columns = blocking_.columns.max_size();
  sums_stride_ = block_columns * kSumBytes;
  ASSIGN_OR_RETURN(
      epilogue_,
      Epilogue::Create(product, contraction,
                       {kernels.sum_type, std::min(columns, block_columns),
                        sums_stride_, rows}));
  ScratchLayout layout;
  layout.Add<int64_t>(block_rows);
  sums_offset_ = layout.Add(block_rows * sums_stride_).offset;
  rest_offset_ =
      layout.Add(std::max(scratch_bytes, epilogue_.scratch_bytes())).offset;
  task_scratch_bytes_ = layout.bytes();
  return absl::OkStatus();
}

// Irrational strides have no period to share with the data.
void Shortcut::ChooseSamples(const DepthPlan& depth) {
  const int64_t rows = gemm::Count(lhs_rows_);
  for (int64_t i = 1; i <= kSamples; ++i) {
    const int64_t row =
        Spin(i * std::numbers::sqrt2, gemm::Count(batch_) * rows);
    const gemm::Segment* segment =
        &depth
             .segments[Spin(i * std::numbers::phi, std::ssize(depth.segments))];
    if (segment->end - segment->begin < kSampleBytes)
      segment = depth.segments.data();
    const int64_t place = Spin(i * std::numbers::sqrt3,
                               (segment->end - segment->begin) / kSampleBytes);
    samples_.push_back(lhs_origin_ + gemm::OffsetOf(batch_, row / rows, 0) +
                       gemm::OffsetOf(lhs_rows_, row % rows, 0) +
                       segment->begin + place * kSampleBytes);
  }
}

void Shortcut::Run(const ExecuteParams& params, const std::byte* lhs,
                   std::byte* const* data) const {
  blocking_.Run(params, [this, lhs, data](int64_t block, std::byte* scratch) {
    RunBlock(block, lhs, data, scratch);
  });
}

void Shortcut::RunBlock(int64_t block, const std::byte* lhs,
                        std::byte* const* data, std::byte* scratch) const {
  const BlockPlace place = blocking_.Place(block);
  const int64_t batch = place.row / blocking_.rows.size;
  auto* offsets = reinterpret_cast<int64_t*>(scratch);
  gemm::OffsetsOf(lhs_rows_, place.row % blocking_.rows.size, place.rows,
                  offsets);
  const int64_t first_panel =
      batch * CeilDiv(blocking_.columns.size, panel_columns_) +
      place.column / panel_columns_;
  Work work;
  work.rows = {lhs + lhs_origin_ + gemm::OffsetOf(batch_, batch, 0), offsets,
               place.rows};
  work.panels = {panels_.data + first_panel * panels_.stride, panels_.stride};
  work.columns = place.columns;
  work.sums = scratch + sums_offset_;
  work.sums_stride = sums_stride_;
  work.scratch = scratch + rest_offset_;
  epilogue_.Begin(data, place.row, place.column, work.sums, work.finish);
  Compute(work);
  epilogue_.Complete(data, place, work.sums, work.scratch);
}

}  // namespace thunkrt
