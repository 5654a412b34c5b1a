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
#include "thunks/widened_thunk.h"

namespace thunkrt {
namespace {

// Threads divide the operand, and each reads every index. That pays only if a
// run costs much more than its index.
constexpr int64_t kMinSplitRunBytes = 512;

// Runs this long are worth a call of the tile program each. Shorter ones are
// gathered, so that one call combines many.
constexpr int64_t kMinDirectRunLength = 32;

// Updates are widened about so many at a time, which stay in L1.
constexpr int64_t kWidenedPiece = 1024;
// Converting a run on its own costs as much as so many elements in a row.
constexpr int64_t kElementsPerCall = 64;

uint64_t HashOf(int64_t offset, int bits) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  return offset * kGoldenRatio >> (64 - bits);
}

// Whether some run may be updated more than kMaxSerialTerms times, judging by a
// sample of the indices, from irregular places.
bool HasCrowdedRun(const IndexWalk& walk, const std::byte* indices) {
  constexpr int kSampleBits = 4;
  constexpr int kPeriodBits = 9;
  constexpr int kHashBits = 10;
  // Half of what such a run is expected to show.
  constexpr int64_t kMostHits =
      kMaxSerialTerms >> (kPeriodBits - kSampleBits + 1);
  std::array<uint16_t, 1 << kHashBits> hits{};
  bool crowded = !walk.runs_are_aligned();
  for (int64_t i = 0; !crowded && i << kPeriodBits < walk.num_runs(); ++i) {
    const int64_t first = (i << kPeriodBits) + HashOf(i, kPeriodBits);
    walk.Visit(indices, first,
               std::min(first + (1 << kSampleBits), walk.num_runs()),
               [&](absl::Span<int64_t> offsets, int64_t) {
                 for (const int64_t offset : offsets)
                   crowded |= offset >= 0 &&
                              ++hits[HashOf(offset, kHashBits)] > kMostHits;
               });
  }
  return crowded;
}

// Whether the combiner is (old, new) -> new.
bool Overwrites(const Expression& combiner) {
  if (combiner.results.size() != 1) return false;
  const Term& result = combiner.terms[combiner.results[0]];
  return result.op == ScalarOp::kInput && result.index == 1;
}

// How many of the first `offsets` are surely distinct, and not negative.
int64_t CountDistinct(absl::Span<const int64_t> offsets) {
  constexpr int kHashBits = 13;
  std::bitset<1 << kHashBits> seen;
  int64_t count = 0;
  for (int64_t offset : offsets) {
    const uint64_t hash = HashOf(offset, kHashBits);
    if (offset < 0 || seen[hash]) break;
    seen[hash] = true;
    ++count;
  }
  return count;
}

// If one operand needs wider totals, only the elements that are updated are
// converted.
class ScatterThunk final : public Thunk {
 public:
  ScatterThunk(ThunkSetup info, const op::Scatter& op)
      : Thunk(std::move(info)),
        count_(outputs().size()),
        walk_(op, outputs()[0].shape, inputs()[count_].shape,
              inputs().back().shape),
        combiner_(op.combiner) {
    const Widening widening = Widening::For(op, 1 + walk_.num_runs());
    if (count_ > 1 || !widening) return;
    plain_kernel_ = FindCombineKernels(combiner_).scatter;
    combiner_ = widening(op).combiner;
  }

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
    types_ = combiner_.ResultTypes();
    kernel_ = Overwrites(combiner_) ? ScatterRuns
                                    : FindCombineKernels(combiner_).scatter;
    set_implementation(kernel_ ? "scatter:direct" : "scatter:tile-program");
    ScratchLayout own;
    if (kernel_ == nullptr) RETURN_IF_ERROR(PrepareProgram(own));
    if (Widens()) RETURN_IF_ERROR(PrepareWidening(shared, own));
    program_scratch_ = own.Add(program_bytes_);
    set_scratch_bytes(shared.bytes());
    set_task_scratch_bytes(own.bytes());
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const OperandAddresses data(*this, params);
    const bool is_plain =
        plain_kernel_ != nullptr && !HasCrowdedRun(walk_, data.inputs[1]);
    split_.Run(params, [&](int64_t begin, int64_t end, std::byte* scratch) {
      const Share share{data.inputs[count_], begin * share_, end * share_};
      if (Widens() && !is_plain)
        return RunWidened(data, share, totals_.In(params.scratch), scratch);
      Visit(share, [&](absl::Span<int64_t> offsets, int64_t first) {
        if (!is_plain) return Combine(data, offsets, first, scratch);
        const int64_t width = ByteWidth(outputs()[0].shape.type);
        plain_kernel_(RunsOf(width, offsets), data.inputs[2] + first * width,
                      data.outputs[0]);
      });
    });
    return absl::OkStatus();
  }

 private:
  // The runs that start in [begin, end) of the operand, which one task updates.
  struct Share {
    const std::byte* indices;
    int64_t begin;
    int64_t end;
  };

  int64_t Width(size_t array) const { return ByteWidth(types_[array]); }
  bool Widens() const { return types_[0] != outputs()[0].shape.type; }

  int64_t MaxTasks() const {
    const bool divisible =
        walk_.runs_are_aligned() &&
        walk_.run_length() * ByteWidth(outputs()[0].shape.type) >=
            kMinSplitRunBytes;
    return std::min(walk_.num_runs(), divisible ? kMaxBytes : 1);
  }

  bool GathersRuns() const {
    return walk_.runs_are_aligned() && walk_.run_length() < kMinDirectRunLength;
  }

  Runs RunsOf(int64_t width, absl::Span<const int64_t> offsets) const {
    return {offsets.data(), std::ssize(offsets), width,
            walk_.run_length() * width};
  }

  const std::byte* Updates(const OperandAddresses& data, size_t array,
                           int64_t first) const {
    return data.inputs[count_ + 1 + array] + first * Width(array);
  }

  absl::Status PrepareProgram(ScratchLayout& layout) {
    const int64_t columns =
        walk_.run_length() * (GathersRuns() ? IndexWalk::kMaxRuns : 1);
    std::vector<BlockAccess> results;
    for (size_t i = 0; i < count_; ++i) {
      results.push_back({types_[i]});
      if (GathersRuns()) gathered_.push_back(layout.Add(columns * Width(i)));
    }
    std::vector<BlockAccess> arguments = results;
    arguments.insert(arguments.end(), results.begin(), results.end());
    ASSIGN_OR_RETURN(program_,
                     TileProgram::Compile(settings(), combiner_, arguments,
                                          results, columns));
    arguments_ = layout.Add<const std::byte*>(2 * count_);
    results_ = layout.Add<std::byte*>(count_);
    program_bytes_ = program_.scratch_bytes();
    return absl::OkStatus();
  }

  absl::Status PrepareWidening(ScratchLayout& shared, ScratchLayout& own) {
    const Shape& shape = outputs()[0].shape;
    const int64_t piece = std::max(kWidenedPiece, walk_.run_length());
    const int64_t most = std::max(piece, shape.num_elements());
    ASSIGN_OR_RETURN(
        widen_, CompileConversion(settings(), shape.type, types_[0], most));
    ASSIGN_OR_RETURN(
        narrow_, CompileConversion(settings(), types_[0], shape.type, most));
    program_bytes_ = std::max(
        {program_bytes_, widen_.scratch_bytes(), narrow_.scratch_bytes()});
    totals_ = shared.Add(shape.num_elements() * Width(0));
    wide_updates_ = own.Add(piece * Width(0));
    return absl::OkStatus();
  }

  // Gives the runs of other shares negative offsets.
  void Visit(const Share& share, IndexWalk::Visitor visit) const {
    if (split_.tasks() == 1)
      return walk_.Visit(share.indices, 0, walk_.num_runs(), visit);
    walk_.Visit(share.indices, 0, walk_.num_runs(),
                [&](absl::Span<int64_t> offsets, int64_t first) {
                  for (int64_t& offset : offsets) {
                    if (offset < share.begin || offset >= share.end)
                      offset = -1;
                  }
                  visit(offsets, first);
                });
  }

  // Calls `visit` on spans of the operand that cover the share's runs.
  void Cover(
      const Share& share,
      absl::FunctionRef<void(int64_t first, int64_t count)> visit) const {
    const int64_t elements = outputs()[0].shape.num_elements();
    if (split_.tasks() == 1 &&
        elements / std::max(walk_.run_length(), kElementsPerCall) <
            walk_.num_runs())
      return visit(0, elements);
    Visit(share, [&](absl::Span<int64_t> offsets, int64_t) {
      for (const int64_t offset : offsets) {
        if (offset >= 0) visit(offset, walk_.run_length());
      }
    });
  }

  void RunWidened(const OperandAddresses& data, const Share& share,
                  std::byte* totals, std::byte* scratch) const {
    const int64_t width = ByteWidth(outputs()[0].shape.type);
    const int64_t length = walk_.run_length();
    const auto convert = [&](const TileProgram& program, const std::byte* from,
                             std::byte* to, int64_t count) {
      if (count > 0)
        program.Run(&from, &to, 1, count, program_scratch_.In(scratch));
    };
    Cover(share, [&](int64_t first, int64_t count) {
      convert(widen_, data.outputs[0] + first * width,
              totals + first * Width(0), count);
    });
    std::byte* const updates = wide_updates_.In(scratch);
    const std::byte* const wide_inputs[] = {totals, share.indices, updates};
    OperandAddresses wide = data;
    wide.inputs = wide_inputs;
    wide.outputs = &totals;
    const int64_t runs = std::max<int64_t>(kWidenedPiece / length, 1);
    Visit(share, [&](absl::Span<int64_t> offsets, int64_t first) {
      for (size_t i = 0; i < offsets.size(); i += runs) {
        const absl::Span<int64_t> piece = offsets.subspan(i, runs);
        if (std::ranges::max(piece) < 0) continue;
        convert(widen_, data.inputs[2] + (first + i * length) * width, updates,
                piece.size() * length);
        Combine(wide, piece, 0, scratch);
      }
    });
    Cover(share, [&](int64_t first, int64_t count) {
      convert(narrow_, totals + first * Width(0),
              data.outputs[0] + first * width, count);
    });
  }

  void Combine(const OperandAddresses& data, absl::Span<const int64_t> offsets,
               int64_t first, std::byte* scratch) const {
    if (kernel_ != nullptr)
      return kernel_(RunsOf(Width(0), offsets), Updates(data, 0, first),
                     data.outputs[0]);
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
      if (gathers)
        GatherRuns(RunsOf(Width(i), offsets), data.outputs[i], results[i]);
      arguments[i] = results[i];
      arguments[count_ + i] = Updates(data, i, first);
    }
    program_.Run(arguments, results, 1, offsets.size() * walk_.run_length(),
                 program_scratch_.In(scratch));
    for (size_t i = 0; gathers && i < count_; ++i) {
      ScatterRuns(RunsOf(Width(i), offsets), results[i], data.outputs[i]);
    }
  }

  const size_t count_;  // Of operands.
  const IndexWalk walk_;
  Expression combiner_;
  std::vector<ElementType> types_;  // That it works in.
  WorkSplit split_;
  int64_t share_ = 0;  // The elements of the operand in each item of the split.
  decltype(CombineKernels::scatter) kernel_ = nullptr;

  // If it widens.
  decltype(CombineKernels::scatter) plain_kernel_ =
      nullptr;  // If none is crowded.
  TileProgram widen_;
  TileProgram narrow_;
  ScratchArray<std::byte> totals_;
  ScratchArray<std::byte> wide_updates_;

  // Without a kernel.
  TileProgram program_;
  std::vector<ScratchArray<std::byte>> gathered_;
  ScratchArray<const std::byte*> arguments_;
  ScratchArray<std::byte*> results_;

  int64_t program_bytes_ = 0;
  ScratchArray<std::byte> program_scratch_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::Scatter& op) {
  if (info.outputs.size() == 1)
    return std::make_unique<ScatterThunk>(std::move(info), op);
  const double terms =
      1 + info.inputs[info.outputs.size()].shape.num_elements();
  return CreateAccumulating<ScatterThunk>(std::move(info), op, terms);
}

}  // namespace thunkrt
