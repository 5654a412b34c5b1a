#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "backends/highway/indexed_copy.h"
#include "backends/highway/tile_program.h"
#include "base/status.h"
#include "runtime/create_thunk.h"
#include "runtime/scratch_layout.h"
#include "runtime/work_split.h"
#include "thunks/widened_thunk.h"
#include "thunks/windows/window_walk.h"

namespace thunkrt {
namespace {

// Taps are numbered from 1, so that 0 can mean that none is selected yet.
constexpr ElementType kTapType = ElementType::kU32;

// Extends `function`, of inputs 0 and 1, with inputs 2 (the selected tap) and 3
// (this tap), and returns the terms of all four.
std::array<int32_t, 4> AddTapInputs(Expression& function, ElementType type) {
  std::array<int32_t, 4> inputs = {-1, -1, -1, -1};
  for (int32_t t = 0; t < function.terms.size(); ++t) {
    if (function.terms[t].op == ScalarOp::kInput)
      inputs[function.terms[t].index] = t;
  }
  for (int32_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] < 0)
      inputs[i] = function.AddInput(i, i < 2 ? type : kTapType);
  }
  return inputs;
}

// (best, candidate, selected tap, tap) -> (best, selected tap).
Expression SelectStep(Expression e, ElementType type) {
  const auto [best, candidate, selected, tap] = AddTapInputs(e, type);
  const int32_t none = e.AddConstant(Scalar::FromInt(kTapType, 0));
  const int32_t started =
      e.AddOp(ScalarOp::kNotEqual, ElementType::kPred, {selected, none});
  const int32_t keep =
      e.AddOp(ScalarOp::kAnd, ElementType::kPred, {started, e.results[0]});
  e.results = {e.AddOp(ScalarOp::kSelect, type, {keep, best, candidate}),
               e.AddOp(ScalarOp::kSelect, kTapType, {keep, selected, tap})};
  return e;
}

// (result, source, selected tap, tap) -> result.
Expression ScatterStep(Expression e, ElementType type) {
  const auto [result, source, selected, tap] = AddTapInputs(e, type);
  const int32_t hit =
      e.AddOp(ScalarOp::kEqual, ElementType::kPred, {selected, tap});
  e.results = {e.AddOp(ScalarOp::kSelect, type, {hit, e.results[0], result})};
  return e;
}

// For each block of windows, one pass over the taps selects an element in every
// window, and a second scatters to them. The second runs backwards, which is
// the source's order as any one element sees it.
class SelectAndScatterThunk final : public Thunk {
 public:
  SelectAndScatterThunk(ThunkSetup info, const op::SelectAndScatter& op)
      : Thunk(std::move(info)),
        op_(op),
        type_(outputs()[0].shape.type),
        walk_(CollapseWindow(op.window, inputs()[0].shape.dims,
                             inputs()[1].shape.dims)) {
    // Windows share no element across a leading axis that they leave alone.
    const std::vector<WindowAxis>& axes = walk_.axes();
    for (size_t a = 0;
         a < axes.size() && axes[a].IsTrivial() && walk_.SeparatesBlocks(a);
         ++a) {
      slices_ *= axes[a].input_size;
    }
    if (outputs()[0].shape.num_elements() == 0) slices_ = 0;
  }

  ThunkCost cost() const override {
    const double flops = walk_.taps() * inputs()[1].shape.num_elements();
    const ThunkCost memory = Thunk::cost();
    return WorkSplit::Cost(
        target().grain, {.flops = flops, .bytes = memory.bytes}, slices_,
        memory.nanoseconds + flops * costs().scalar_element +
            walk_.taps() * walk_.num_blocks() * 2 * costs().slow_call);
  }

  absl::Status Prepare(const PrepareParams& params) override {
    const BlockAccess elements = walk_.InputAccess(type_);
    const BlockAccess windows = walk_.OutputAccess(type_);
    const BlockAccess selected = walk_.OutputAccess(kTapType);
    const BlockAccess tap{kTapType, 0, 0};
    ASSIGN_OR_RETURN(select_, TileProgram::Compile(
                                  settings(), SelectStep(op_.select, type_),
                                  {windows, elements, selected, tap},
                                  {windows, selected}, walk_.max_columns()));
    ASSIGN_OR_RETURN(scatter_, TileProgram::Compile(
                                   settings(), ScatterStep(op_.scatter, type_),
                                   {elements, windows, selected, tap},
                                   {elements}, walk_.max_columns()));
    ScratchLayout layout;
    best_ = layout.Add(WindowWalk::kMaxBlockSize * ByteWidth(type_));
    selected_ = layout.Add<uint32_t>(WindowWalk::kMaxBlockSize);
    program_scratch_ =
        layout.Add(std::max(select_.scratch_bytes(), scatter_.scratch_bytes()));
    set_task_scratch_bytes(layout.bytes());
    split_ = WorkSplit(target().grain, slices_, cost().nanoseconds,
                       params.num_threads());
    set_implementation("select-and-scatter:tile-program");
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const std::byte* operand = params.Data(inputs()[0]);
    const std::byte* source = params.Data(inputs()[1]);
    const std::byte* initial = params.Data(inputs()[2]);
    std::byte* result = params.Data(outputs()[0]);
    split_.Run(params, [&](int64_t begin, int64_t end, std::byte* scratch) {
      const int64_t width = ByteWidth(type_);
      const int64_t elements = outputs()[0].shape.num_elements() / slices_;
      const int64_t blocks = walk_.num_blocks() / slices_;
      for (int64_t slice = begin; slice < end; ++slice) {
        FillElements(initial, width, elements,
                     result + slice * elements * width);
        for (int64_t b = 0; b < blocks; ++b) {
          RunBlock(walk_.BlockAt(slice * blocks + b), operand, source, result,
                   scratch);
        }
      }
    });
    return absl::OkStatus();
  }

 private:
  void RunBlock(const WindowWalk::Block& block, const std::byte* operand,
                const std::byte* source, std::byte* result,
                std::byte* scratch) const {
    const int64_t width = ByteWidth(type_);
    std::fill_n(selected_.In(scratch), block.rows * block.columns, 0);
    uint32_t number = 0;
    const auto* number_bytes = reinterpret_cast<const std::byte*>(&number);
    const auto selected = [&](const WindowWalk::Tap& tap) {
      return reinterpret_cast<std::byte*>(selected_.In(scratch) +
                                          tap.block_offset);
    };
    walk_.ForEachTap(
        block, /*backwards=*/false, [&](const WindowWalk::Tap& tap) {
          ++number;
          std::byte* const state[] = {
              best_.In(scratch) + tap.block_offset * width, selected(tap)};
          const std::byte* const arguments[] = {
              state[0], operand + tap.input_offset * width, state[1],
              number_bytes};
          select_.Run(arguments, state, tap.rows, tap.columns,
                      program_scratch_.In(scratch));
        });
    walk_.ForEachTap(
        block, /*backwards=*/true, [&](const WindowWalk::Tap& tap) {
          std::byte* const target = result + tap.input_offset * width;
          const std::byte* const arguments[] = {
              target, source + (block.offset + tap.block_offset) * width,
              selected(tap), number_bytes};
          scatter_.Run(arguments, &target, tap.rows, tap.columns,
                       program_scratch_.In(scratch));
          --number;
        });
  }

  const op::SelectAndScatter op_;
  const ElementType type_;
  const WindowWalk walk_;
  int64_t slices_ = 1;
  WorkSplit split_;
  TileProgram select_;
  TileProgram scatter_;
  ScratchArray<std::byte> best_;
  ScratchArray<uint32_t> selected_;
  ScratchArray<std::byte> program_scratch_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const op::SelectAndScatter& op) {
  double overlaps = 1;
  for (const WindowDimension& w : op.window)
    overlaps *= CeilDiv(w.size, w.stride);
  return CreateAccumulating<SelectAndScatterThunk>(std::move(info), op,
                                                   1 + overlaps);
}

}  // namespace thunkrt
