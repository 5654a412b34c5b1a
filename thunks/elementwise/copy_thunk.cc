#include "thunks/elementwise/copy_thunk.h"

#include <iterator>
#include <memory>
#include <utility>

#include "base/broadcast.h"
#include "base/status.h"
#include "runtime/work_split.h"

namespace thunkrt {

CopyThunk::CopyThunk(ThunkSetup info, std::vector<Part> parts)
    : Thunk(std::move(info)), parts_(std::move(parts)) {
  for (const Part& part : parts_) nanoseconds_ += part.copy.nanoseconds();
}

ThunkCost CopyThunk::cost() const {
  return WorkSplit::Cost(target().grain, Thunk::cost(),
                         outputs()[0].shape.num_elements(), nanoseconds_);
}

absl::Status CopyThunk::Prepare(const PrepareParams& params) {
  num_tasks_ = WorkSplit(target().grain, outputs()[0].shape.num_elements(),
                         nanoseconds_, params.num_threads())
                   .tasks();
  set_implementation("highway:copy");
  set_scratch_bytes(parts_.size() * sizeof(std::byte*));
  return absl::OkStatus();
}

absl::Status CopyThunk::Execute(const ExecuteParams& params) const {
  const int64_t count = std::ssize(parts_);
  auto* sources = reinterpret_cast<const std::byte**>(params.scratch);
  for (int64_t i = 0; i < count; ++i) sources[i] = params.Data(inputs()[i]);
  std::byte* target = params.Data(outputs()[0]);
  if (num_tasks_ <= 1) {
    for (int64_t i = 0; i < count; ++i) {
      parts_[i].copy.Run(sources[i], target + parts_[i].target_offset);
    }
    return absl::OkStatus();
  }
  params.ParallelFor(num_tasks_, [&](int64_t task, std::byte*) {
    // Parts too small to share go to each task in turn.
    for (int64_t i = 0; i < count; ++i) {
      parts_[i].copy.Run(sources[i], target + parts_[i].target_offset,
                         (task + i) % num_tasks_, num_tasks_);
    }
  });
  return absl::OkStatus();
}

int64_t CopyThunk::unrolled_size() const {
  if (!generated::ScalarWriter::Takes(info())) return 0;
  int64_t size = 0;
  for (size_t i = 0; i < parts_.size(); ++i) {
    const int64_t more = generated::UnrolledSizeOfCopy(inputs()[i], DimsOf(i),
                                                       outputs()[0].strides);
    if (more == 0) return 0;
    size += more;
  }
  return size;
}

const Dims& CopyThunk::DimsOf(size_t part) const {
  return (parts_.size() == 1 ? outputs()[0] : inputs()[part]).shape.dims;
}

void CopyThunk::Unroll(generated::ScalarWriter& writer) const {
  const auto arrays = writer.LocateAll(info());
  for (size_t i = 0; i < parts_.size(); ++i) {
    generated::ScalarWriter::Array target = arrays.back();
    target.first.offset += parts_[i].target_offset;
    writer.Copy(inputs()[i], arrays[i], target, DimsOf(i),
                outputs()[0].strides);
  }
}

absl::StatusOr<ThunkPtr> CopyThunk::Create(ThunkSetup info) {
  const Operand& input = info.inputs[0];
  const Operand& output = info.outputs[0];
  ASSIGN_OR_RETURN(
      const Dims strides,
      BroadcastStrides(input.shape.dims, input.strides, output.shape.dims));
  std::vector<Part> parts = {
      {StridedCopy(*info.settings.target, ByteWidth(input.shape.type),
                   output.shape.dims, strides, output.strides)}};
  return std::make_unique<CopyThunk>(std::move(info), std::move(parts));
}

}  // namespace thunkrt
