#include "tests/thunks/operation_testing.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/ir/builder.h"
#include "compiler/ir/evaluator.h"
#include "tests/testing/run_thunk.h"

namespace thunkrt::testing {

using enum ElementType;

absl::StatusOr<Tensors> RunThunk(const ThunkSpec& spec, const Tensors& inputs,
                                 const op::Inferred& shapes,
                                 std::string* implementation) {
  RETURN_IF_ERROR(shapes.status());
  TestProgram program;
  std::vector<Operand> operands;
  std::vector<Operand> results;
  for (const Tensor& input : inputs)
    operands.push_back(program.Parameter(input));
  for (const SymbolicShape& shape : *shapes)
    results.push_back(program.Result(Fixed(shape)));
  if (std::holds_alternative<op::Scatter>(spec)) {
    for (size_t i = 0; i < results.size(); ++i) {
      program.Add(spec::Copy{}, {std::exchange(operands[i], results[i])},
                  {results[i]});
    }
  }
  program.Add(spec, operands, results);
  std::vector<std::string> implementations;
  ASSIGN_OR_RETURN(Tensors tensors,
                   program.Run({.implementations = &implementations}));
  if (implementation != nullptr) *implementation = implementations.back();
  return tensors;
}

absl::StatusOr<Tensors> EvaluateOperation(const Operation& operation,
                                          const Tensors& inputs) {
  Builder builder;
  Values parameters;
  for (const Tensor& input : inputs)
    parameters.push_back(builder.Parameter(input.shape()));
  ASSIGN_OR_RETURN(const GraphPtr graph,
                   builder.Build(builder.AddMulti(operation, parameters)));
  return Evaluate(*graph, inputs);
}

::testing::AssertionResult SameAsEvaluator(const ThunkSpec& spec,
                                           const Operation& operation,
                                           const Tensors& inputs,
                                           const op::Inferred& shapes,
                                           const std::string& implementation) {
  std::string used;
  const absl::StatusOr<Tensors> got = RunThunk(spec, inputs, shapes, &used);
  if (!got.ok()) return ::testing::AssertionFailure() << got.status();
  if (!implementation.empty() && used != implementation) {
    return ::testing::AssertionFailure() << "ran as " << used;
  }
  const Tensors want = EvaluateOperation(operation, inputs).value();
  for (size_t i = 0; i < want.size(); ++i) {
    if (::testing::AssertionResult near = TensorsNear((*got)[i], want[i]);
        !near) {
      return near << " in result " << i << " of " << used << " on "
                  << inputs[0].shape().ToString();
    }
  }
  return ::testing::AssertionSuccess();
}

std::vector<SymbolicShape> ShapesOfTensors(const Tensors& tensors) {
  std::vector<SymbolicShape> shapes;
  for (const Tensor& tensor : tensors) shapes.emplace_back(tensor.shape());
  return shapes;
}

ElementType AnyType(Chooser& chooser) {
  return static_cast<ElementType>(chooser.Between(0, kNumElementTypes - 1));
}

ElementType AnyOrderedType(Chooser& chooser) {
  return static_cast<ElementType>(chooser.Between(0, static_cast<int>(kF64)));
}

Dims AnyDims(Chooser& chooser, int64_t rank, int64_t largest) {
  Dims dims(rank);
  for (int64_t& size : dims)
    size = chooser.OneIn(40) ? 0 : chooser.Between(1, largest);
  return dims;
}

Dims Shuffled(Chooser& chooser, Dims values) {
  for (int64_t i = 1; i < values.size(); ++i)
    std::swap(values[i], values[chooser.Between(0, i)]);
  return values;
}

Window AnyWindow(Chooser& chooser, int rank, bool dilated) {
  Window window(rank);
  for (WindowDimension& w : window) {
    if (chooser.OneIn(3)) continue;
    w.size = chooser.Between(1, 3);
    w.stride = chooser.Between(1, 3);
    w.padding_low = chooser.Between(-1, 3);
    w.padding_high = chooser.Between(-1, 3);
    if (dilated && chooser.OneIn(3)) w.window_dilation = chooser.Between(2, 3);
    if (dilated && chooser.OneIn(6)) w.base_dilation = chooser.Between(2, 4);
  }
  return window;
}

Tensor WholeNumbers(Chooser& chooser, const Shape& shape, int64_t least,
                    int64_t most) {
  Tensor tensor = Tensor::Zeros(shape).value();
  const int64_t count = shape.num_elements();
  for (int64_t i = 0; i < count; ++i) {
    tensor.Set(i, Scalar::FromInt(shape.type, chooser.Between(least, most)));
  }
  return tensor;
}

Tensor AwkwardNumbers(Chooser& chooser, const Shape& shape) {
  Tensor tensor = WholeNumbers(chooser, shape, -3, 3);
  const int64_t count = IsFloat(shape.type) ? shape.num_elements() : 0;
  for (int64_t i = chooser.Between(0, 40); i < count;
       i += chooser.Between(1, 40)) {
    const double value =
        chooser.Among<double>({NAN, -NAN, INFINITY, -INFINITY, -0.0});
    tensor.Set(i, Scalar::FromDouble(shape.type, value));
  }
  return tensor;
}

Tensor ScalarTensor(ElementType type, double value) {
  return Tensor::FromScalar(Scalar::FromDouble(type, value));
}

Expression LastNonzero(ElementType type) {
  Expression e;
  const int32_t a = e.AddInput(0, type);
  const int32_t b = e.AddInput(1, type);
  const int32_t zero = e.AddConstant(Scalar::FromInt(type, 0));
  e.results = {e.AddOp(ScalarOp::kSelect, type,
                       {e.AddOp(ScalarOp::kEqual, kPred, {b, zero}), a, b})};
  return e;
}

Expression FirstMaximum(ElementType type) {
  Expression e;
  const int32_t a = e.AddInput(0, type);
  const int32_t i = e.AddInput(1, kS32);
  const int32_t b = e.AddInput(2, type);
  const int32_t j = e.AddInput(3, kS32);
  const int32_t later = e.AddOp(ScalarOp::kLess, kPred, {a, b});
  e.results = {e.AddOp(ScalarOp::kSelect, type, {later, b, a}),
               e.AddOp(ScalarOp::kSelect, kS32, {later, j, i})};
  return e;
}

IndexingCase AnyIndexing(Chooser& chooser) {
  op::Gather op;
  Shape operand{AnyType(chooser), Dims(chooser.Between(0, 4))};
  for (int64_t& size : operand.dims) size = chooser.Between(1, 5);
  Dims batch = AnyDims(chooser, chooser.Between(0, 3), 4);
  Dims free_batch = Shuffled(chooser, Sequence(batch.size()));
  int64_t spanned = 0;
  for (int64_t d = 0; d < operand.rank(); ++d) {
    op.slice_sizes.push_back(1);
    if (!free_batch.empty() && chooser.OneIn(4)) {
      op.operand_batching_dims.push_back(d);
      op.indices_batching_dims.push_back(free_batch.back());
      batch[free_batch.back()] = operand.dims[d];
      free_batch.pop_back();
      continue;
    }
    if (!chooser.OneIn(3)) op.start_index_map.push_back(d);
    if (chooser.OneIn(3)) {
      op.collapsed_slice_dims.push_back(d);
    } else {
      op.slice_sizes[d] = chooser.OneIn(2)
                              ? operand.dims[d]
                              : chooser.Between(1, operand.dims[d]);
      ++spanned;
    }
  }
  op.start_index_map = Shuffled(chooser, op.start_index_map);
  op.offset_dims = Shuffled(chooser, Sequence(batch.size() + spanned));
  op.offset_dims.resize(spanned);
  std::ranges::sort(op.offset_dims);
  op.index_vector_dim = chooser.Between(0, batch.size());
  for (int64_t& d : op.indices_batching_dims)
    d += d >= op.index_vector_dim ? 1 : 0;
  if (op.index_vector_dim < batch.size() || op.start_index_map.size() != 1 ||
      chooser.OneIn(2)) {
    batch.insert(batch.begin() + op.index_vector_dim,
                 op.start_index_map.size());
  }
  const Shape indices{static_cast<ElementType>(chooser.Between(
                          static_cast<int>(kS4), static_cast<int>(kU64))),
                      batch};
  return {op, operand,
          chooser.OneIn(8)
              ? RandomTensor(indices, chooser.Between(0, 1000))
              : WholeNumbers(chooser, indices, chooser.OneIn(2) ? 0 : -1,
                             chooser.Between(1, 5))};
}

}  // namespace thunkrt::testing
