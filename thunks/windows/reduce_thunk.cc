#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "base/status.h"
#include "runtime/create_thunk.h"
#include "runtime/scratch_layout.h"
#include "runtime/work_split.h"
#include "thunks/widened_thunk.h"
#include "thunks/windows/window_reducer.h"

namespace thunkrt {
namespace {

// Vectors run across outputs. With fewer outputs than this, or along the
// innermost dimension, a long reduction is first shortened by stages.
constexpr int64_t kMinOutputs = 128;
// Reductions up to this length always go strictly in order.
constexpr int64_t kMaxOrderedLength = 64;
// Each stage combines this many neighbours. More would save scratch memory, but
// spread a vector's elements over more cache lines.
constexpr int64_t kStageFactor = 8;

// The input's dimensions, with neighbours of one kind merged.
struct Extents {
  Dims sizes;
  std::vector<bool> reduced;

  Extents(DimsView dims, DimsView dimensions) {
    for (int64_t d = 0; d < dims.size(); ++d) {
      if (dims[d] == 1) continue;
      const bool is_reduced = std::ranges::count(dimensions, d) > 0;
      if (sizes.empty() || reduced.back() != is_reduced) {
        sizes.push_back(1);
        reduced.push_back(is_reduced);
      }
      sizes.back() *= dims[d];
    }
  }

  int64_t Count(bool of_reduced) const {
    int64_t count = 1;
    for (size_t d = 0; d < sizes.size(); ++d) {
      if (reduced[d] == of_reduced) count *= sizes[d];
    }
    return count;
  }

  // The innermost dimension that is left to reduce, if it should be shortened.
  std::optional<size_t> NextToShorten() const {
    if (Count(true) <= kMaxOrderedLength || Count(false) == 0)
      return std::nullopt;
    size_t d = sizes.size() - 1;
    while (!reduced[d] || sizes[d] == 1) --d;
    const bool innermost = d + 1 == sizes.size();
    if (Count(false) >= kMinOutputs && !innermost &&
        Count(true) <= kMaxSerialTerms)
      return std::nullopt;
    return d;
  }

  // The axes of windows of `lengths` that tile the input, which becomes their
  // output.
  std::vector<WindowAxis> Tile(DimsView lengths) {
    const Dims before = sizes;
    Window window;
    for (size_t d = 0; d < sizes.size(); ++d) {
      const int64_t stride = std::max<int64_t>(lengths[d], 1);
      window.push_back({.size = lengths[d], .stride = stride});
      sizes[d] = lengths[d] == 0 ? 1 : CeilDiv(sizes[d], stride);
    }
    return CollapseWindow(window, before, sizes);
  }
};

// Any combiner, over any number of arrays. Operands keep their order, so the
// combiner need not commute, and the initial value enters once.
class ReduceThunk final : public Thunk {
 public:
  ReduceThunk(ThunkSetup info, const op::Reduce& op) : Thunk(std::move(info)) {
    Extents extents(inputs()[0].shape.dims, op.dimensions);
    while (const std::optional<size_t> d = extents.NextToShorten()) {
      Dims lengths(extents.sizes.size(), 1);
      lengths[*d] = std::min(kStageFactor, extents.sizes[*d]);
      stages_.push_back({WindowReducer(extents.Tile(lengths), op.combiner,
                                       WindowReducer::Start::kFirstElement)});
      stages_.back().elements = Product(extents.sizes);
    }
    Dims lengths = extents.sizes;
    for (size_t d = 0; d < lengths.size(); ++d) {
      if (!extents.reduced[d]) lengths[d] = 1;
    }
    stages_.push_back({WindowReducer(extents.Tile(lengths), op.combiner,
                                     WindowReducer::Start::kInitialValue)});
  }

  ThunkCost cost() const override {
    double nanoseconds = 0;
    for (const Stage& stage : stages_)
      nanoseconds += stage.reducer.nanoseconds(costs());
    return WorkSplit::Cost(target().grain,
                           {.flops = 1.0 * inputs()[0].shape.num_elements(),
                            .bytes = Thunk::cost().bytes},
                           stages_[0].reducer.num_blocks(), nanoseconds);
  }

  absl::Status Prepare(const PrepareParams& params) override {
    ScratchLayout shared;
    OperandAddresses::Reserve(*this, shared);
    int64_t task_bytes = 0;
    for (Stage& stage : stages_) {
      RETURN_IF_ERROR(stage.reducer.Prepare(settings()));
      stage.split =
          WorkSplit(target().grain, stage.reducer.num_blocks(),
                    stage.reducer.nanoseconds(costs()), params.num_threads());
      task_bytes = std::max(task_bytes, stage.reducer.scratch_bytes());
      stage.addresses = shared.Add<std::byte*>(outputs().size());
      for (const Operand& output : outputs()) {
        stage.partials.push_back(
            shared.Add(stage.elements * ByteWidth(output.shape.type)));
      }
    }
    set_scratch_bytes(shared.bytes());
    set_task_scratch_bytes(task_bytes);
    set_implementation("reduce:tile-program");
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const OperandAddresses data(*this, params);
    const size_t count = outputs().size();
    const std::byte* const* arrays = data.inputs;
    for (const Stage& stage : stages_) {
      std::byte** results = stage.addresses.In(params.scratch);
      for (size_t i = 0; i < count; ++i) {
        results[i] = &stage == &stages_.back()
                         ? data.outputs[i]
                         : stage.partials[i].In(params.scratch);
      }
      stage.split.Run(params,
                      [&](int64_t begin, int64_t end, std::byte* scratch) {
                        stage.reducer.Run(arrays, data.inputs + count, results,
                                          begin, end, scratch);
                      });
      arrays = results;
    }
    return absl::OkStatus();
  }

 private:
  struct Stage {
    WindowReducer reducer;
    int64_t elements = 0;  // Of each partial result; the last stage has none.
    WorkSplit split;
    ScratchArray<std::byte*> addresses;
    std::vector<ScratchArray<std::byte>> partials;
  };
  std::vector<Stage> stages_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::Reduce& op) {
  // Stages keep any total from taking more terms.
  const int64_t terms =
      std::min(1 + Product(Pick(info.inputs[0].shape.dims, op.dimensions)),
               kMaxSerialTerms);
  return CreateAccumulating<ReduceThunk>(std::move(info), op, terms);
}

}  // namespace thunkrt
