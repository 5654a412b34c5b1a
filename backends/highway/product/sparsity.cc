#include "backends/highway/product/sparsity.h"

#include <algorithm>
#include <numbers>

#include "program/widening.h"

namespace thunkrt {
namespace {

using enum ElementType;
using gemm::Method;

// So many samples of so many steps tell a share to within about 0.03.
constexpr int64_t kSamples = 48;
constexpr int64_t kSampleSteps = 16;
constexpr int64_t kSampleBytes = kSampleSteps * gemm::kSparseStepBytes;
// If another core has written the operand, they take as long as a split does.
constexpr double kMinSplits = 20;
// With fewer, bringing a slice to L1 takes what skipping saves.
constexpr int64_t kMinRows = 16;
constexpr int64_t kMinPanels = 2;

// The share of steps that are not zero at which both ways take as long, for
// many columns. The sparse way loads each weight for every row, rather than for
// every sixth, but takes fewer instructions for a quad.
constexpr double kFloatBreakEven = 0.66;
constexpr double kPairBreakEven = 0.85;
constexpr double kQuadBreakEven = 1.2;
constexpr double kWidenedQuadBreakEven = 1.9;
// What these cost, in steps of one panel: a large quad, and each bit of a mask.
constexpr double kLargeQuadCost = 2.6;
constexpr double kMaskCost = 0.5;
// Where vectors are so wide that a slice has few panels, two more costs show,
// in steps: entering a slice for a row, and finishing the sums apart.
constexpr double kSliceCost = 7;
constexpr double kFinishCost = 12;
// Packing a step for a slice, rather than for a chunk, costs so many rows'
// steps.
constexpr double kPackingCost = 16;

// 0 if there are no sparse kernels.
double BreakEven(const BlockedProduct& dense) {
  const auto [method, type] = dense.choice();
  if (method == Method::kQuads) return kQuadBreakEven;
  if (method == Method::kWidenedQuads) return kWidenedQuadBreakEven;
  if (method != Method::kOuterProducts) return 0;
  if (type == kF32)  // They add a whole row in turn.
    return dense.depth().steps <= kMaxSerialProducts ? kFloatBreakEven : 0;
  const bool is_byte = IsByte(type);
  return is_byte && dense.prepacked() ? kPairBreakEven : 0;
}

// The fraction of `turns`, as an index below `count`.
int64_t Spin(double turns, int64_t count) {
  const double fraction = turns - static_cast<int64_t>(turns);
  return std::min(static_cast<int64_t>(fraction * count), count - 1);
}

}  // namespace

int16_t SafeSumFor(KernelChoice choice) {
  return gemm::SafeSum(
      choice.method == Method::kQuads ? gemm::kLargestQuadWeight : -INT8_MIN);
}

std::optional<SparsityTest> SparsityTest::Create(
    const ThunkSettings& settings, const BlockedProduct& dense,
    const Contraction& contraction) {
  const bool always = settings.skip_zeros == SkipZeros::kAlways;
  const std::vector<gemm::Segment>& segments = dense.depth().segments;
  const int64_t rows = Count(contraction.rows);
  const int64_t columns = contraction.columns.size;
  const int64_t width = dense.kernels().panel_columns;
  const int64_t panels = CeilDiv(columns, width);
  if (settings.skip_zeros == SkipZeros::kNever || BreakEven(dense) == 0 ||
      panels < kMinPanels || rows < kMinRows || segments.empty() ||
      segments[0].end - segments[0].begin < kSampleBytes ||
      (dense.nanoseconds() < kMinSplits * settings.target->thread_costs.split &&
       !always)) {
    return std::nullopt;
  }
  SparsityTest test;
  test.kernels_ = gemm::SelectSparseKernels(dense.kernels().lhs_type);
  test.safe_sum_ = SafeSumFor(dense.choice());
  if (!always) test.ChooseSamples(contraction, dense.depth());
  // A micro-kernel skips the empty half of a last panel.
  const double dense_panels = CeilDiv(2 * columns, width) / 2.0;
  double share = (BreakEven(dense) * dense_panels - kMaskCost) / panels;
  if (test.kernels_.max_panels < gemm::kPreferredSlicePanels) {
    const int64_t run =
        (segments[0].end - segments[0].begin) / gemm::kSparseStepBytes;
    const int64_t slice_steps = std::min(run, gemm::kMaxSliceSteps);
    share -= kSliceCost / slice_steps + kFinishCost / dense.depth().steps;
  }
  if (!dense.prepacked())
    share -= kPackingCost / std::min(rows, kMaxPackingBlockRows);
  test.most_steps_ = always ? 0 : share * kSamples * kSampleSteps;
  return test;
}

// Irrational strides have no period to share with the data.
void SparsityTest::ChooseSamples(const Contraction& contraction,
                                 const DepthPlan& depth) {
  Axes rows = contraction.batch;
  rows.insert(rows.end(), contraction.rows.begin(), contraction.rows.end());
  rows = Collapse(rows, {contraction.lhs});
  const int64_t count = Count(rows);
  samples_.reserve(kSamples);
  for (int64_t i = 1; i <= kSamples; ++i) {
    const int64_t row = Spin(i * std::numbers::sqrt2, count);
    gemm::Segment segment =
        depth.segments[Spin(i * std::numbers::phi, std::ssize(depth.segments))];
    if (segment.end - segment.begin < kSampleBytes) segment = depth.segments[0];
    const int64_t place = Spin(i * std::numbers::sqrt3,
                               (segment.end - segment.begin) / kSampleBytes);
    samples_.push_back(contraction.origin[contraction.lhs] +
                       OffsetOf(rows, row, 0) + segment.begin +
                       place * kSampleBytes);
  }
}

bool SparsityTest::Passes(const std::byte* lhs) const {
  const auto [plain, large] = kernels_.count_steps(
      {lhs, samples_.data(), std::ssize(samples_)}, kSampleSteps, safe_sum_);
  return plain + kLargeQuadCost * large <= most_steps_;
}

}  // namespace thunkrt
