#include "tests/backends/tile_testing.h"

#include <algorithm>

#include "backends/highway/tile_program.h"

namespace thunkrt::testing {

StridedArray StridedArray::Random(const Shape& shape, std::mt19937& random) {
  constexpr int64_t kMargin = 67;
  StridedArray array{shape, Dims(shape.rank())};
  Dims order = Layout::RowMajor(shape.rank()).minor_to_major;
  if (random() % 3 == 0) std::shuffle(order.begin(), order.end(), random);
  int64_t stride = random() % 6 == 0 ? 2 + random() % 4 : 1;
  int64_t first = kMargin;
  for (const int64_t d : order) {
    const bool reversed = random() % 10 == 0;
    array.strides[d] = shape.dims[d] == 1 ? 0 : reversed ? -stride : stride;
    if (reversed) first += (shape.dims[d] - 1) * stride;
    stride *= shape.dims[d] + (random() % 8 == 0 ? 1 : 0);
  }
  array.first = first * ByteWidth(shape.type);
  array.bytes.resize((stride + 2 * kMargin) * ByteWidth(shape.type));
  std::byte* bytes = array.bytes.data();
  uint64_t state = random();
  for (size_t i = 0, size = array.bytes.size(); i < size; ++i) {
    state = state * 6364136223846793005 + 1;
    bytes[i] = static_cast<std::byte>(state >> 56);
  }
  return array;
}

std::byte* StridedArray::At(DimsView index) {
  int64_t offset = 0;
  const int64_t* stride = strides.data();
  for (const int64_t position : index) offset += position * *stride++;
  return data() + offset * ByteWidth(shape.type);
}

std::vector<Tensor> RunAsRow(const Expression& expression,
                             const std::vector<Tensor>& inputs) {
  const int64_t count = inputs[0].shape().num_elements();
  std::vector<BlockAccess> reads, writes;
  std::vector<const std::byte*> sources;
  std::vector<std::byte*> targets;
  std::vector<Tensor> outputs;
  for (const Tensor& input : inputs) {
    reads.push_back({input.shape().type});
    sources.push_back(input.data());
  }
  for (const ElementType type : expression.ResultTypes()) {
    writes.push_back({type});
    outputs.push_back(Tensor::Zeros({type, {count}}).value());
    targets.push_back(outputs.back().mutable_data());
  }
  const TileProgram program =
      TileProgram::Compile({}, expression, reads, writes, count).value();
  program.Run(sources.data(), targets.data(), 1, count,
              AllocateBytes(program.scratch_bytes())->get());
  return outputs;
}

Expression OneTerm(Term term, const std::vector<ElementType>& inputs) {
  Expression expression;
  for (size_t i = 0; i < inputs.size(); ++i)
    term.arguments[i] = expression.AddInput(i, inputs[i]);
  expression.results = {expression.Add(term)};
  return expression;
}

}  // namespace thunkrt::testing
