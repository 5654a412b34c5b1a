#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>

#include "runtime/create_thunk.h"
#include "runtime/scratch_layout.h"

namespace thunkrt {
namespace {

class GroupRowsThunk final : public Thunk {
 public:
  GroupRowsThunk(ThunkSetup info, bool sorted)
      : Thunk(std::move(info)),
        sorted_(sorted),
        rows_(inputs()[0].shape.dims[0]),
        width_(inputs()[0].shape.dims[1]) {
    ScratchLayout layout;
    order_ = layout.Add<int64_t>(rows_);
    set_scratch_bytes(layout.bytes());
    set_implementation("runtime");
  }

  ThunkCost cost() const override {
    ThunkCost cost = Thunk::cost();
    cost.nanoseconds += rows_ * std::log2(rows_ + 1.0) * costs().scalar_element;
    return cost;
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const int64_t* keys = params.Data<int64_t>(inputs()[0]);
    int64_t* firsts = params.Data<int64_t>(outputs()[0]);
    int64_t* groups = params.Data<int64_t>(outputs()[1]);
    int64_t* sizes = params.Data<int64_t>(outputs()[2]);
    int64_t* total = params.Data<int64_t>(outputs()[3]);
    const auto compare = [&](int64_t a, int64_t b) {
      return std::lexicographical_compare_three_way(
          keys + a * width_, keys + (a + 1) * width_, keys + b * width_,
          keys + (b + 1) * width_);
    };
    int64_t* order = order_.In(params.scratch);
    std::iota(order, order + rows_, 0);
    std::sort(order, order + rows_, [&](int64_t a, int64_t b) {
      const auto relation = compare(a, b);
      return relation == 0 ? a < b : relation < 0;
    });
    // Until it is numbered, a group is known by its first row.
    for (int64_t i = 0; i < rows_; ++i) {
      const bool repeats = i > 0 && compare(order[i - 1], order[i]) == 0;
      groups[order[i]] = repeats ? groups[order[i - 1]] : order[i];
    }
    std::fill_n(firsts, rows_, 0);
    std::fill_n(sizes, rows_, 0);
    int64_t count = 0;
    for (int64_t i = 0; i < rows_; ++i) {
      const int64_t row = sorted_ ? order[i] : i;
      const int64_t first = groups[row];
      if (first == row) firsts[count++] = row;
      groups[row] = first == row ? count - 1 : groups[first];
      ++sizes[groups[row]];
    }
    *total = count;
    return absl::OkStatus();
  }

 private:
  const bool sorted_;
  const int64_t rows_;
  const int64_t width_;
  ScratchArray<int64_t> order_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::GroupRows& op) {
  return std::make_unique<GroupRowsThunk>(std::move(info), op.sorted);
}

}  // namespace thunkrt
