#include "thunks/linalg/matrix_thunk.h"

#include <algorithm>
#include <utility>

#include "base/scalar.h"

namespace thunkrt {
namespace {

// A matrix that is worth fewer tasks has few steps long enough to share.
constexpr double kMinTasksToShare = 10;

bool IsNarrowFloat(ElementType type) {
  return IsFloat(type) && ByteWidth(type) < sizeof(float);
}

void Convert(ElementType from_type, const std::byte* from, ElementType to_type,
             std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    Scalar::Load(from_type, from + i * ByteWidth(from_type))
        .ConvertTo(to_type)
        .Store(to + i * ByteWidth(to_type));
  }
}

class ThreadSharer final : public linalg::Sharer {
 public:
  ThreadSharer(const Target& target, const ExecuteParams& params, int size)
      : target_(target), params_(params), size_(size) {}

  void Share(int64_t items, linalg::Work work,
             absl::FunctionRef<void(int64_t, int64_t)> body) const override {
    const double nanoseconds = work.flop_bytes * target_.costs.flop_byte +
                               work.moved_bytes * target_.costs.overlapped_byte;
    WorkSplit(target_.grain, items, nanoseconds, size_)
        .Run(params_,
             [&](int64_t begin, int64_t end, std::byte*) { body(begin, end); });
  }

 private:
  const Target& target_;
  const ExecuteParams& params_;
  const int size_;
};

}  // namespace

MatrixThunk::MatrixThunk(ThunkSetup info, const Job& job)
    : Thunk(std::move(info)), job_(job) {
  const Shape& matrix = inputs()[0].shape;
  const auto is_empty = [](const Operand& output) {
    return output.shape.num_elements() == 0;
  };
  if (!std::ranges::all_of(outputs(), is_empty)) {
    batch_ = Product(DimsView(matrix.dims).first(matrix.rank() - 2));
  }
  widens_ = IsNarrowFloat(matrix.type);
  routine_ = job.routine_for(widens_ ? ElementType::kF32 : matrix.type);
}

ThunkCost MatrixThunk::cost() const {
  const ElementType type = inputs()[0].shape.type;
  const double flops = job_.flops * (IsComplex(type) ? 4 : 1);
  const double each = costs().slow_call +
                      costs().cycle * job_.element_cycles * job_.problem.rows *
                          job_.problem.columns +
                      costs().flop_byte * flops *
                          std::max<int64_t>(ByteWidth(RealType(type)), 4);
  ThunkCost cost = WorkSplit::Cost(
      target().grain, {.flops = batch_ * flops, .bytes = Thunk::cost().bytes},
      batch_, batch_ * each);
  cost.splits |=
      batch_ > 0 && each >= kMinTasksToShare * target().grain.least_nanoseconds;
  return cost;
}

absl::Status MatrixThunk::Prepare(const PrepareParams& params) {
  set_implementation(absl::StrCat(kind(), ":", job_.name));
  if (batch_ == 0) return absl::OkStatus();
  ScratchLayout layout;
  const auto part_of = [&](const Operand& operand) {
    const int64_t elements = operand.shape.num_elements() / batch_;
    return Part{operand.shape.type, elements * ByteWidth(operand.shape.type),
                layout.Add<float>(widens_ ? elements : 0)};
  };
  for (const Operand& input : inputs()) input_parts_.push_back(part_of(input));
  for (const Operand& output : outputs())
    output_parts_.push_back(part_of(output));
  linalg::Workspace measure;
  routine_(job_.problem, {}, measure);
  workspace_ = layout.Add(measure.bytes());

  const double nanoseconds = cost().nanoseconds;
  if (batch_ < params.num_threads() &&
      nanoseconds >=
          batch_ * kMinTasksToShare * target().grain.least_nanoseconds) {
    threads_per_matrix_ = params.num_threads();
  }
  split_ = WorkSplit(target().grain, batch_, nanoseconds,
                     threads_per_matrix_ > 1 ? 1 : params.num_threads());
  if (split_.tasks() > 1) {
    set_task_scratch_bytes(layout.bytes());
  } else {
    set_scratch_bytes(layout.bytes());
  }
  return absl::OkStatus();
}

absl::Status MatrixThunk::Execute(const ExecuteParams& params) const {
  linalg::Arrays arrays;
  for (size_t i = 0; i < inputs().size(); ++i)
    arrays.inputs[i] = params.Data(inputs()[i]);
  for (size_t i = 0; i < outputs().size(); ++i)
    arrays.outputs[i] = params.Data(outputs()[i]);
  if (threads_per_matrix_ > 1) {
    RunMatrices(arrays, 0, batch_, params.scratch,
                ThreadSharer(target(), params, threads_per_matrix_));
    return absl::OkStatus();
  }
  split_.Run(params, [&](int64_t begin, int64_t end, std::byte* scratch) {
    RunMatrices(arrays, begin, end,
                split_.tasks() > 1 ? scratch : params.scratch, linalg::kAlone);
  });
  return absl::OkStatus();
}

void MatrixThunk::RunMatrices(linalg::Arrays arrays, int64_t begin, int64_t end,
                              std::byte* scratch,
                              const linalg::Sharer& sharer) const {
  for (int64_t b = begin; b < end; ++b) {
    const int64_t steps = b == begin ? begin : 1;
    for (size_t i = 0; steps > 0 && i < input_parts_.size(); ++i) {
      arrays.inputs[i] += steps * input_parts_[i].bytes;
    }
    for (size_t i = 0; steps > 0 && i < output_parts_.size(); ++i) {
      arrays.outputs[i] += steps * output_parts_[i].bytes;
    }
    linalg::Workspace workspace(workspace_.In(scratch), sharer);
    if (widens_) {
      RunWidened(arrays, scratch, workspace);
    } else {
      routine_(job_.problem, arrays, workspace);
    }
  }
}

void MatrixThunk::RunWidened(const linalg::Arrays& arrays, std::byte* scratch,
                             linalg::Workspace& workspace) const {
  linalg::Arrays wide = arrays;
  for (size_t i = 0; i < input_parts_.size(); ++i) {
    const Part& part = input_parts_[i];
    auto* copy = reinterpret_cast<std::byte*>(part.widened.In(scratch));
    Convert(part.type, arrays.inputs[i], ElementType::kF32, copy,
            part.bytes / ByteWidth(part.type));
    wide.inputs[i] = copy;
  }
  for (size_t i = 0; i < output_parts_.size(); ++i) {
    if (!IsNarrowFloat(output_parts_[i].type)) continue;
    wide.outputs[i] =
        reinterpret_cast<std::byte*>(output_parts_[i].widened.In(scratch));
  }
  routine_(job_.problem, wide, workspace);
  for (size_t i = 0; i < output_parts_.size(); ++i) {
    const Part& part = output_parts_[i];
    if (!IsNarrowFloat(part.type)) continue;
    Convert(ElementType::kF32, wide.outputs[i], part.type, arrays.outputs[i],
            part.bytes / ByteWidth(part.type));
  }
}

}  // namespace thunkrt
