// Gives a model an operation that the host implements.

#include <algorithm>
#include <iostream>
#include <thunkrt/thunkrt.hpp>
#include <vector>

namespace {

void RowMedian(const thunkrt::Call& call) {
  const std::span<const float> rows = call.input<float>(0);
  const std::span<float> medians = call.output<float>(0);
  const std::span<const int64_t> dims = call.input_dims(0);
  // The shapes are the model's to choose, so check them.
  if (dims.size() != 2 || dims[0] != std::ssize(medians) || dims[1] == 0) {
    throw std::invalid_argument("row_median takes f32[m,n] and gives f32[m]");
  }
  std::vector<float> row(dims[1]);
  for (size_t i = 0; i < medians.size(); ++i) {
    std::ranges::copy(rows.subspan(i * row.size(), row.size()), row.begin());
    std::ranges::nth_element(row, row.begin() + dims[1] / 2);
    medians[i] = row[dims[1] / 2];
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const thunkrt::Runtime runtime;
  runtime.RegisterCustomCall("row_median", RowMedian);
  thunkrt::Context context(
      thunkrt::Program::Load(runtime, argc > 1 ? argv[1] : "custom_call.thunk")
          .Prepare());

  const std::vector<float> rows = {9, 1, 3, 20, 30, 10};
  std::vector<float> doubled(2);
  context.Run({rows}, {doubled});
  std::cout << "medians, doubled: " << doubled[0] << ' ' << doubled[1] << '\n';
} catch (const thunkrt::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
