#include "thunks/widened_thunk.h"

#include <algorithm>
#include <vector>

#include "base/status.h"
#include "runtime/scratch_layout.h"
#include "runtime/work_split.h"

namespace thunkrt {
namespace {

// Each operand of the inner thunk is an allocation of its own.
class WidenedThunk final : public Thunk {
 public:
  WidenedThunk(ThunkSetup info, ThunkPtr inner)
      : Thunk(std::move(info)), inner_(std::move(inner)) {}

  ThunkCost cost() const override {
    ThunkCost cost = inner_->cost();
    cost.nanoseconds += cost.bytes * costs().copied_byte;
    return cost;
  }

  absl::Status Prepare(const PrepareParams& params) override {
    RETURN_IF_ERROR(inner_->Prepare(params));
    set_implementation(inner_->implementation());
    set_task_scratch_bytes(inner_->task_scratch_bytes());
    ScratchLayout layout;
    OperandAddresses::Reserve(*this, layout);
    const size_t count = inputs().size() + outputs().size();
    allocations_ = layout.Add<std::byte*>(count);
    inner_scratch_ = layout.Add(inner_->scratch_bytes());
    for (size_t i = 0; i < count; ++i) {
      const Shape& wide = OperandOf(*inner_, i).shape;
      Copy copy{i, OperandOf(*this, i).shape.type, wide.type};
      if (copy.from == copy.to) continue;
      if (i >= inputs().size()) std::swap(copy.from, copy.to);
      const auto in_place =
          std::ranges::find_if(before_, [&](const Copy& input) {
            return i >= inputs().size() &&
                   OperandOf(*this, i).SameElementsAs(inputs()[input.operand]);
          });
      copy.wide = in_place != before_.end() ? in_place->wide
                                            : layout.Add(wide.num_bytes());
      copy.split = WorkSplit(target().grain, wide.num_elements(),
                             wide.num_bytes() * costs().copied_byte,
                             cost().splits ? params.num_threads() : 1);
      ASSIGN_OR_RETURN(
          copy.program,
          CompileConversion(settings(), copy.from, copy.to,
                            std::max<int64_t>(wide.num_elements(), 1)));
      set_task_scratch_bytes(
          std::max(task_scratch_bytes(), copy.program.scratch_bytes()));
      (i < inputs().size() ? before_ : after_).push_back(std::move(copy));
    }
    set_scratch_bytes(layout.bytes());
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    std::byte* const* own =
        OperandAddresses(*this, params).outputs - inputs().size();
    std::byte** wide = allocations_.In(params.scratch);
    std::copy_n(own, inputs().size() + outputs().size(), wide);
    for (const Copy& copy : after_)
      wide[copy.operand] = copy.wide.In(params.scratch);
    for (const Copy& copy : before_) {
      wide[copy.operand] = copy.wide.In(params.scratch);
      copy.Run(params, own[copy.operand], wide[copy.operand]);
    }
    ExecuteParams inside = params;
    inside.allocations = wide;
    inside.scratch = inner_scratch_.In(params.scratch);
    RETURN_IF_ERROR(inner_->Execute(inside));
    for (const Copy& copy : after_)
      copy.Run(params, wide[copy.operand], own[copy.operand]);
    return absl::OkStatus();
  }

 private:
  struct Copy {
    size_t operand;  // Counting through the inputs, and then the outputs.
    ElementType from;
    ElementType to;
    ScratchArray<std::byte> wide;
    WorkSplit split;
    TileProgram program;

    void Run(const ExecuteParams& params, const std::byte* source,
             std::byte* target) const {
      split.Run(params, [&](int64_t begin, int64_t end, std::byte* scratch) {
        const std::byte* const input = source + begin * ByteWidth(from);
        std::byte* const output = target + begin * ByteWidth(to);
        program.Run(&input, &output, 1, end - begin, scratch);
      });
    }
  };

  static const Operand& OperandOf(const Thunk& thunk, size_t operand) {
    const size_t count = thunk.inputs().size();
    return operand < count ? thunk.inputs()[operand]
                           : thunk.outputs()[operand - count];
  }

  const ThunkPtr inner_;
  std::vector<Copy> before_;
  std::vector<Copy> after_;
  ScratchArray<std::byte*> allocations_;
  ScratchArray<std::byte> inner_scratch_;
};

}  // namespace

ThunkPtr CreateWidened(ThunkSetup info, Widening widening,
                       absl::FunctionRef<ThunkPtr(ThunkSetup)> make) {
  const auto widens = [&](const Operand& input) {
    return widening(input.shape.type) != input.shape.type;
  };
  if (std::ranges::none_of(info.inputs, widens)) return make(std::move(info));
  ThunkSetup wide = info;
  int32_t allocation = 0;
  for (std::vector<Operand>* operands : {&wide.inputs, &wide.outputs}) {
    for (Operand& operand : *operands) {
      const Shape shape{widening(operand.shape.type), operand.shape.dims};
      operand = {allocation++, 0, shape, operand.strides};
    }
  }
  return std::make_unique<WidenedThunk>(std::move(info), make(std::move(wide)));
}

absl::StatusOr<TileProgram> CompileConversion(const ThunkSettings& settings,
                                              ElementType from, ElementType to,
                                              int64_t columns) {
  Expression convert;
  int32_t value = convert.AddInput(0, from);
  if (IsNarrowFloat(to))  // Only from f32 is there a vector kernel.
    value = convert.AddOp(ScalarOp::kConvert, ElementType::kF32, {value});
  convert.results = {convert.AddOp(ScalarOp::kConvert, to, {value})};
  return TileProgram::Compile(settings, convert, {BlockAccess{from}},
                              {BlockAccess{to}}, columns);
}

}  // namespace thunkrt
