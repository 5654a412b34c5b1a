#include <algorithm>
#include <memory>
#include <utility>

#include "backends/highway/detection_kernels.h"
#include "runtime/create_thunk.h"
#include "runtime/scratch_layout.h"
#include "runtime/work_split.h"

namespace thunkrt {
namespace {

// Its items are the rows of bins of all the boxes.
template <typename T>
class RoiPoolThunk final : public Thunk {
 public:
  RoiPoolThunk(ThunkSetup info, const op::RoiPool& op)
      : Thunk(std::move(info)), op_(op), dims_(inputs()[0].shape.dims) {
    const Shape& result = outputs()[0].shape;
    if (result.num_elements() != 0) items_ = result.dims[0] * op.rows;
    set_implementation("roi-pool:taps");
  }

  ThunkCost cost() const override {
    const double terms = op_.Work({inputs()[0].shape}, {outputs()[0].shape});
    return WorkSplit::Cost(
        target().grain, {.flops = 2 * terms, .bytes = Thunk::cost().bytes},
        items_, items_ * costs().call + terms * costs().fused_term);
  }

  absl::Status Prepare(const PrepareParams& params) override {
    if (items_ == 0) return absl::OkStatus();
    ScratchLayout layout;
    row_taps_ = layout.Add<op::Tap<T>>(Side::MaxTaps(op_, dims_[1]));
    column_taps_ =
        layout.Add<op::Tap<T>>(op_.columns * Side::MaxTaps(op_, dims_[2]));
    columns_ = layout.Add<op::BinTaps<T>>(op_.columns);
    set_task_scratch_bytes(layout.bytes());
    split_ = WorkSplit(target().grain, items_, cost().nanoseconds,
                       params.num_threads());
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const Arrays arrays = {
        params.Data<T>(inputs()[0]), params.Data<T>(inputs()[1]),
        params.Data<int64_t>(inputs()[2]), params.Data<T>(outputs()[0])};
    split_.Run(params, [&](int64_t begin, int64_t end, std::byte* scratch) {
      for (int64_t box = begin / op_.rows; box * op_.rows < end; ++box) {
        const int64_t first = box * op_.rows;
        PoolBox(arrays, box, std::max<int64_t>(begin - first, 0),
                std::min(end - first, op_.rows), scratch);
      }
    });
    return absl::OkStatus();
  }

 private:
  using Side = op::BoxSide<T>;
  struct Arrays {
    const T* images;
    const T* boxes;
    const int64_t* image_numbers;
    T* result;
  };

  void PoolBox(const Arrays& arrays, int64_t number, int64_t first_row,
               int64_t end_row, std::byte* scratch) const {
    const T* box = arrays.boxes + 4 * number;
    const int64_t image = arrays.image_numbers[number];
    const int64_t row_size = op_.columns * dims_[3];
    T* result = arrays.result + number * op_.rows * row_size;
    if (!op::IsPoolable(box, image, dims_[0])) {
      std::fill(result + first_row * row_size, result + end_row * row_size, 0);
      return;
    }
    const Side across(op_, box[0], box[2], op_.columns, dims_[2]);
    op::BinTaps<T>* columns = columns_.In(scratch);
    op::Tap<T>* taps = column_taps_.In(scratch);
    for (int64_t column = 0; column < op_.columns; ++column) {
      columns[column] = across.Find(column, taps);
      taps += columns[column].count;
    }
    const Side down(op_, box[1], box[3], op_.rows, dims_[1]);
    for (int64_t row = first_row; row < end_row; ++row) {
      PoolBins(BinRow<T>{.image = arrays.images +
                                  image * dims_[1] * dims_[2] * dims_[3],
                         .width = dims_[2],
                         .channels = dims_[3],
                         .vertical = down.Find(row, row_taps_.In(scratch)),
                         .horizontal = columns,
                         .bins = op_.columns,
                         .sums = op_.kind == op::RoiPool::Kind::kMeanOfSamples},
               result + row * row_size);
    }
  }

  const op::RoiPool op_;
  const Dims dims_;  // Of the images.
  int64_t items_ = 0;
  WorkSplit split_;
  ScratchArray<op::Tap<T>> row_taps_;
  ScratchArray<op::Tap<T>> column_taps_;
  ScratchArray<op::BinTaps<T>> columns_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::RoiPool& op) {
  if (info.inputs[0].shape.type == ElementType::kF64)
    return std::make_unique<RoiPoolThunk<double>>(std::move(info), op);
  return std::make_unique<RoiPoolThunk<float>>(std::move(info), op);
}

}  // namespace thunkrt
