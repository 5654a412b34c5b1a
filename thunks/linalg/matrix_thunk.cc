#include "thunks/linalg/matrix_thunk.h"

#include <algorithm>
#include <utility>

#include "thunks/widened_thunk.h"

namespace thunkrt {
namespace {

// A matrix that is worth fewer tasks has few steps long enough to share.
constexpr double kMinTasksToShare = 10;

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

ThunkPtr MatrixThunk::Create(ThunkSetup info, const Job& job) {
  return CreateWidened(std::move(info), Widening(ElementType::kF32),
                       [&](ThunkSetup wide) {
                         return ThunkPtr(new MatrixThunk(std::move(wide), job));
                       });
}

MatrixThunk::MatrixThunk(ThunkSetup info, const Job& job)
    : Thunk(std::move(info)), job_(job) {
  const Shape& matrix = inputs()[0].shape;
  const auto is_empty = [](const Operand& output) {
    return output.shape.num_elements() == 0;
  };
  if (!std::ranges::all_of(outputs(), is_empty)) {
    batch_ = Product(DimsView(matrix.dims).first(matrix.rank() - 2));
  }
  routine_ = job.routine_for(matrix.type);
}

ThunkCost MatrixThunk::cost() const {
  const ElementType type = inputs()[0].shape.type;
  const double flops = job_.flops * (IsComplex(type) ? 4 : 1);
  const double each = costs().slow_call +
                      costs().cycle * job_.element_cycles * job_.problem.rows *
                          job_.problem.columns +
                      costs().flop_byte * flops * ByteWidth(RealType(type));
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
  for (const Operand& input : inputs())
    input_bytes_.push_back(input.shape.num_bytes() / batch_);
  for (const Operand& output : outputs())
    output_bytes_.push_back(output.shape.num_bytes() / batch_);
  linalg::Workspace measure;
  routine_(job_.problem, {}, measure);

  const double nanoseconds = cost().nanoseconds;
  if (batch_ < params.num_threads() &&
      nanoseconds >=
          batch_ * kMinTasksToShare * target().grain.least_nanoseconds) {
    threads_per_matrix_ = params.num_threads();
  }
  split_ = WorkSplit(target().grain, batch_, nanoseconds,
                     threads_per_matrix_ > 1 ? 1 : params.num_threads());
  if (split_.tasks() > 1) {
    set_task_scratch_bytes(measure.bytes());
  } else {
    set_scratch_bytes(measure.bytes());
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
    for (size_t i = 0; i < input_bytes_.size(); ++i)
      arrays.inputs[i] += steps * input_bytes_[i];
    for (size_t i = 0; i < output_bytes_.size(); ++i)
      arrays.outputs[i] += steps * output_bytes_[i];
    linalg::Workspace workspace(scratch, sharer);
    routine_(job_.problem, arrays, workspace);
  }
}

}  // namespace thunkrt
