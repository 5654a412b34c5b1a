#include <algorithm>
#include <array>
#include <bitset>
#include <memory>
#include <utility>
#include <vector>

#include "backends/highway/combine.h"
#include "backends/highway/indexed_copy.h"
#include "backends/highway/tile_program.h"
#include "base/status.h"
#include "runtime/create_thunk.h"
#include "runtime/scratch_layout.h"
#include "runtime/work_split.h"
#include "thunks/indexing/index_walk.h"

namespace thunkrt {
namespace {

// Threads divide the operand, and each reads every index. That pays only if a
// run costs much more than its index.
constexpr int64_t kMinSplitRunBytes = 512;

// Runs this long are worth a call of the tile program each. Shorter ones are
// gathered, so that one call combines many.
constexpr int64_t kMinDirectRunLength = 32;

// Whether the combiner is (old, new) -> new.
bool Overwrites(const Expression& combiner) {
  if (combiner.results.size() != 1) return false;
  const Term& result = combiner.terms[combiner.results[0]];
  return result.op == ScalarOp::kInput && result.index == 1;
}

// How many of the first `offsets` are surely distinct, and not negative.
int64_t CountDistinct(absl::Span<const int64_t> offsets) {
  constexpr int kHashBits = 13;
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  std::bitset<1 << kHashBits> seen;
  int64_t count = 0;
  for (int64_t offset : offsets) {
    const uint64_t hash = offset * kGoldenRatio >> (64 - kHashBits);
    if (offset < 0 || seen[hash]) break;
    seen[hash] = true;
    ++count;
  }
  return count;
}

class ScatterThunk final : public Thunk {
 public:
  ScatterThunk(ThunkSetup info, const op::Scatter& op)
      : Thunk(std::move(info)),
        combiner_(op.combiner),
        count_(outputs().size()),
        walk_(op, outputs()[0].shape, inputs()[count_].shape,
              inputs().back().shape) {}

  ThunkCost cost() const override {
    double bytes = 0;
    for (size_t i = 0; i < count_; ++i) {
      bytes += inputs()[count_ + 1 + i].shape.num_bytes();
    }
    return WorkSplit::Cost(
        target().grain,
        {.flops = 1.0 * inputs().back().shape.num_elements(),
         .bytes = 3 * bytes + inputs()[count_].shape.num_bytes()},
        MaxTasks(),
        costs().slow_call + walk_.num_runs() * costs().scalar_element +
            bytes * costs().copied_byte);
  }

  absl::Status Prepare(const PrepareParams& params) override {
    const int64_t shares = std::min<int64_t>(MaxTasks(), params.num_threads());
    split_ = WorkSplit(target().grain, shares, cost().nanoseconds,
                       params.num_threads());
    share_ = CeilDiv(outputs()[0].shape.num_elements(),
                     std::max<int64_t>(shares, 1));
    ScratchLayout shared;
    OperandAddresses::Reserve(*this, shared);
    set_scratch_bytes(shared.bytes());
    kernel_ = Overwrites(combiner_) ? ScatterRuns
                                    : FindCombineKernels(combiner_).scatter;
    set_implementation(kernel_ ? "scatter:direct" : "scatter:tile-program");
    return kernel_ ? absl::OkStatus() : PrepareProgram();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const OperandAddresses data(*this, params);
    split_.Run(params, [&](int64_t begin, int64_t end, std::byte* scratch) {
      const auto update = [&](absl::Span<int64_t> offsets, int64_t first) {
        if (split_.tasks() > 1) {
          for (int64_t& offset : offsets) {
            if (offset < begin * share_ || offset >= end * share_) offset = -1;
          }
        }
        if (kernel_ == nullptr)
          return RunProgram(data, offsets, first, scratch);
        kernel_(RunsOf(0, offsets), Updates(data, 0, first), data.outputs[0]);
      };
      walk_.Visit(data.inputs[count_], 0, walk_.num_runs(), update);
    });
    return absl::OkStatus();
  }

 private:
  int64_t Width(size_t array) const {
    return ByteWidth(outputs()[array].shape.type);
  }

  int64_t MaxTasks() const {
    const bool divisible = walk_.runs_are_aligned() &&
                           walk_.run_length() * Width(0) >= kMinSplitRunBytes;
    return std::min(walk_.num_runs(), divisible ? kMaxBytes : 1);
  }

  bool GathersRuns() const {
    return walk_.runs_are_aligned() && walk_.run_length() < kMinDirectRunLength;
  }

  Runs RunsOf(size_t array, absl::Span<const int64_t> offsets) const {
    return {offsets.data(), std::ssize(offsets), Width(array),
            walk_.run_length() * Width(array)};
  }

  const std::byte* Updates(const OperandAddresses& data, size_t array,
                           int64_t first) const {
    return data.inputs[count_ + 1 + array] + first * Width(array);
  }

  absl::Status PrepareProgram() {
    const int64_t columns =
        walk_.run_length() * (GathersRuns() ? IndexWalk::kMaxRuns : 1);
    ScratchLayout layout;
    std::vector<BlockAccess> results;
    for (size_t i = 0; i < count_; ++i) {
      results.push_back({outputs()[i].shape.type});
      if (GathersRuns()) gathered_.push_back(layout.Add(columns * Width(i)));
    }
    std::vector<BlockAccess> arguments = results;
    arguments.insert(arguments.end(), results.begin(), results.end());
    ASSIGN_OR_RETURN(program_,
                     TileProgram::Compile(settings(), combiner_, arguments,
                                          results, columns));
    arguments_ = layout.Add<const std::byte*>(2 * count_);
    results_ = layout.Add<std::byte*>(count_);
    program_scratch_ = layout.Add(program_.scratch_bytes());
    set_task_scratch_bytes(layout.bytes());
    return absl::OkStatus();
  }

  void RunProgram(const OperandAddresses& data,
                  absl::Span<const int64_t> offsets, int64_t first,
                  std::byte* scratch) const {
    while (!offsets.empty()) {
      int64_t taken = 1;
      if (offsets[0] >= 0) {
        if (GathersRuns()) taken = CountDistinct(offsets);
        CombineDistinct(data, offsets.first(taken), first, scratch);
      }
      offsets.remove_prefix(taken);
      first += taken * walk_.run_length();
    }
  }

  void CombineDistinct(const OperandAddresses& data,
                       absl::Span<const int64_t> offsets, int64_t first,
                       std::byte* scratch) const {
    const std::byte** arguments = arguments_.In(scratch);
    std::byte** results = results_.In(scratch);
    const bool gathers = offsets.size() > 1;
    for (size_t i = 0; i < count_; ++i) {
      results[i] = gathers ? gathered_[i].In(scratch)
                           : data.outputs[i] + offsets[0] * Width(i);
      if (gathers) GatherRuns(RunsOf(i, offsets), data.outputs[i], results[i]);
      arguments[i] = results[i];
      arguments[count_ + i] = Updates(data, i, first);
    }
    program_.Run(arguments, results, 1, offsets.size() * walk_.run_length(),
                 program_scratch_.In(scratch));
    for (size_t i = 0; gathers && i < count_; ++i) {
      ScatterRuns(RunsOf(i, offsets), results[i], data.outputs[i]);
    }
  }

  const Expression combiner_;
  const size_t count_;  // Of operands.
  const IndexWalk walk_;
  WorkSplit split_;
  int64_t share_ = 0;  // The elements of the operand in each item of the split.
  decltype(CombineKernels::scatter) kernel_ = nullptr;

  // Without a kernel.
  TileProgram program_;
  std::vector<ScratchArray<std::byte>> gathered_;
  ScratchArray<const std::byte*> arguments_;
  ScratchArray<std::byte*> results_;
  ScratchArray<std::byte> program_scratch_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::Scatter& op) {
  return std::make_unique<ScatterThunk>(std::move(info), op);
}

}  // namespace thunkrt
