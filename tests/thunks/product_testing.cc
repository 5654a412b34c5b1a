#include "tests/thunks/product_testing.h"

#include <hwy/highway.h>
#include <hwy/targets.h>
#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "base/broadcast.h"
#include "compiler/ir/evaluator.h"
#include "tests/testing/run_thunk.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

// Fills gaps: as a float it is a NaN, which would spread if it were read.
constexpr std::byte kGap{0xFF};

// Where an array's elements lie in a flat buffer, in elements.
struct Placement {
  Dims strides;
  int64_t first = 0;
  int64_t size = 1;
};

Placement Place(DimsView dims, Storage storage, Chooser& chooser) {
  const int rank = static_cast<int>(dims.size());
  const bool scrambled = storage == Storage::kScrambled;
  Dims order = Sequence(rank);
  if (storage == Storage::kTransposed && rank >= 2) {
    std::swap(order[rank - 1], order[rank - 2]);
  }
  for (int d = 1; scrambled && d < rank; ++d) {
    std::swap(order[d], order[chooser.Between(0, d)]);
  }
  Placement placement{Dims(rank)};
  if (scrambled && chooser.OneIn(4)) placement.size = 2;
  for (int i = rank - 1; i >= 0; --i) {
    const int64_t d = order[i];
    const int64_t size = std::max<int64_t>(dims[d], 1);
    placement.strides[d] = placement.size;
    if (scrambled && chooser.OneIn(4)) {
      placement.first += (size - 1) * placement.size;
      placement.strides[d] = -placement.size;
    }
    placement.size *= size;
    if (i > 0 &&
        (scrambled || (storage == Storage::kPadded && i == rank - 1))) {
      placement.size += chooser.Between(1, 3);
    }
  }
  if (storage == Storage::kBroadcast && rank > 0)
    placement.strides[chooser.Between(0, rank - 1)] = 0;
  if (storage == Storage::kUniform) std::ranges::fill(placement.strides, 0);
  return placement;
}

Dims Positions(DimsView dims, DimsView strides, int64_t first) {
  Dims positions = {first};
  for (size_t d = 0; d < dims.size(); ++d) {
    Dims longer(positions.size() * dims[d]);
    int64_t* next = longer.data();
    const int64_t size = dims[d], stride = strides[d];
    for (const int64_t position : positions) {
      for (int64_t i = 0; i < size; ++i) *next++ = position + i * stride;
    }
    positions = std::move(longer);
  }
  return positions;
}

Tensor Gaps(ElementType type, int64_t size) {
  Tensor buffer = Tensor::Zeros({type, {size}}).value();
  std::memset(buffer.mutable_data(),
              static_cast<int>(type == kPred ? std::byte{1} : kGap),
              buffer.shape().num_bytes());
  return buffer;
}

Tensor Scatter(const Tensor& value, const Placement& placement) {
  const int64_t width = ByteWidth(value.shape().type);
  Tensor buffer = Gaps(value.shape().type, placement.size);
  const std::byte* from = value.data();
  std::byte* to = buffer.mutable_data();
  for (const int64_t position :
       Positions(value.shape().dims, placement.strides, placement.first)) {
    std::memcpy(to + position * width, from, width);
    from += width;
  }
  return buffer;
}

Tensor Gather(const Tensor& buffer, const Shape& shape,
              const Placement& placement) {
  Tensor value = Tensor::Zeros(shape).value();
  int64_t next = 0;
  for (const int64_t position :
       Positions(shape.dims, placement.strides, placement.first)) {
    value.Set(next++, buffer.Get(position));
  }
  return value;
}

Operand View(Operand buffer, const Shape& shape, const Placement& placement) {
  buffer.offset = placement.first * ByteWidth(shape.type);
  buffer.shape = shape;
  buffer.strides = placement.strides;
  return buffer;
}

template <typename Op>
Tensor EvaluateOp(const Op& op, absl::Span<const Tensor> values) {
  std::vector<SymbolicShape> shapes;
  for (const Tensor& value : values) shapes.emplace_back(value.shape());
  Node node;
  std::vector<Node> operands(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    operands[i].shapes = {shapes[i]};
    node.operands.push_back(&operands[i]);
  }
  node.operation = op;
  node.shapes = op.InferShapes(shapes).value();
  return EvaluateNode(node, values).value()[0];
}

template <typename Op>
std::vector<Tensor> EvaluateSpec(const spec::WithEpilogue<Op>& spec, size_t own,
                                 absl::Span<const Tensor> values) {
  const Tensor product = EvaluateOp(spec.op, values.first(own));
  if (spec.epilogue.empty()) return {product};
  const Dims& dims = product.shape().dims;
  std::vector<Tensor> results;
  for (const ElementType type : spec.epilogue.ResultTypes()) {
    results.push_back(Tensor::Zeros({type, dims}).value());
  }
  std::vector<Dims> positions;
  for (const Tensor& extra : values.subspan(own)) {
    const Dims& from = extra.shape().dims;
    positions.push_back(Positions(
        dims, BroadcastStrides(from, RowMajorStrides(from), dims).value(), 0));
  }
  std::vector<Scalar> arguments(1 + positions.size());
  for (int64_t i = 0, count = product.shape().num_elements(); i < count; ++i) {
    arguments[0] = product.Get(i);
    for (size_t e = 0; e < positions.size(); ++e) {
      arguments[1 + e] = values[own + e].Get(positions[e][i]);
    }
    const std::vector<Scalar> scalars = spec.epilogue.Evaluate(arguments);
    for (size_t r = 0; r < results.size(); ++r) results[r].Set(i, scalars[r]);
  }
  return results;
}

std::vector<Tensor> Expected(const ProductCase& test,
                             absl::Span<const Tensor> values) {
  if (const auto* matmul = std::get_if<spec::Matmul>(&test.spec)) {
    return EvaluateSpec(*matmul, matmul->op.block_size == 0 ? 2 : 4, values);
  }
  if (const auto* convolution = std::get_if<spec::Convolution>(&test.spec)) {
    return EvaluateSpec(*convolution, 2, values);
  }
  return {EvaluateOp(std::get<op::Attention>(test.spec), values)};
}

// Rounding errors grow with the sums' terms, for which the largest result
// stands in, since one sum may cancel.
::testing::AssertionResult Near(const Tensor& got, const Tensor& want) {
  const ElementType type = RealType(want.shape().type);
  double scale = 1;
  for (int64_t i = 0, count = want.shape().num_elements(); i < count; ++i) {
    const double magnitude = std::abs(want.Get(i).AsDouble());
    if (std::isfinite(magnitude)) scale = std::max(scale, magnitude);
  }
  const double last_place = type == kBF16 ? 0x1p-7 : type == kF16 ? 0x1p-10 : 0;
  return TensorsNear(got, want, last_place,
                     scale * (type == kF64 ? 1e-13 : 1e-5));
}

}  // namespace

::testing::AssertionResult MatchesEvaluator(const ProductCase& test) {
  Chooser chooser(test.inputs[0].value.shape().num_elements());
  std::vector<Tensor> values;
  TestProgram program;
  std::string description;
  std::vector<Operand> inputs, outputs;
  for (const ProductInput& input : test.inputs) {
    const Shape& shape = input.value.shape();
    const Placement placement = Place(shape.dims, input.storage, chooser);
    const Tensor buffer = Scatter(input.value, placement);
    values.push_back(input.storage == Storage::kBroadcast ||
                             input.storage == Storage::kUniform
                         ? Gather(buffer, shape, placement)
                         : input.value);
    inputs.push_back(View(
        input.constant ? program.Constant(buffer) : program.Parameter(buffer),
        shape, placement));
    description +=
        inputs.back().ToString() + (input.constant ? " constant\n" : "\n");
  }
  const std::vector<Tensor> expected = Expected(test, values);
  std::vector<Tensor> expected_buffers;
  for (const Tensor& value : expected) {
    const Placement placement =
        Place(value.shape().dims, test.output_storage, chooser);
    expected_buffers.push_back(Scatter(value, placement));
    const Operand buffer = program.Result(expected_buffers.back().shape());
    outputs.push_back(View(buffer, value.shape(), placement));
    description += "-> " + outputs.back().ToString() + "\n";
    Tensor initial = Gaps(value.shape().type, placement.size);
    if (outputs.size() == 1 && test.in_place_input >= 0) {
      initial = Scatter(test.inputs[test.in_place_input].value, placement);
      inputs[test.in_place_input] = outputs[0];
    }
    program.Add(spec::Copy{}, {program.Parameter(initial)}, {buffer});
  }
  program.Add(test.spec, inputs, outputs);
  if (test.flushes_denormals)
    program.def().entries[0].signature.denormals = Denormals::kFlush;

  std::vector<std::string> implementations;
  Target target = Target::Host();
  target.has_vnni &= test.allows_vnni;
  const auto results =
      program.Run({test.num_threads, true, &implementations, &target});
  if (!results.ok())
    return ::testing::AssertionFailure() << description << results.status();
  description += implementations.back();
  if (implementations.back().find(test.implementation) == std::string::npos) {
    return ::testing::AssertionFailure()
           << description << " is not " << test.implementation;
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    ::testing::AssertionResult near = Near((*results)[i], expected_buffers[i]);
    if (!near) return near << "\n" << description;
  }
  return ::testing::AssertionSuccess();
}

Storage Chooser::AnyStorage() {
  return Among({Storage::kDense, Storage::kDense, Storage::kTransposed,
                Storage::kPadded, Storage::kScrambled});
}

ProductInput Chooser::Dense(const Shape& shape, bool constant) {
  return {RandomTensor(shape, random_()), constant};
}

ProductInput Chooser::AnyInput(const Shape& shape) {
  return {RandomTensor(shape, random_()), OneIn(2),
          OneIn(8) ? Storage::kBroadcast : AnyStorage()};
}

Expression Chooser::AnyEpilogue(const Shape& shape,
                                std::vector<ProductInput>& inputs) {
  Expression epilogue;
  ElementType type = shape.type;
  if ((type != kF32 && type != kF64 && type != kS32) || OneIn(3))
    return epilogue;
  int32_t value = epilogue.AddInput(0, type);
  int32_t num_inputs = 1;
  for (int64_t steps = Between(1, 4); steps > 0; --steps) {
    const auto op =
        Among({ScalarOp::kAdd, ScalarOp::kSubtract, ScalarOp::kMultiply,
               ScalarOp::kMaximum, ScalarOp::kMinimum});
    // Clipping or scaling down would hide how large the sums were.
    int32_t other = 0;
    if (op == ScalarOp::kMaximum || op == ScalarOp::kMinimum || OneIn(4)) {
      other = epilogue.AddConstant(
          Scalar::FromInt(type, op == ScalarOp::kMinimum ? 6 : 1));
    } else {
      Dims dims(shape.dims.begin() + Between(0, shape.rank()),
                shape.dims.end());
      for (int64_t& size : dims) size = OneIn(4) ? 1 : size;
      inputs.push_back(AnyInput({type, dims}));
      other = epilogue.AddInput(num_inputs++, type);
    }
    value = OneIn(2) ? epilogue.AddOp(op, type, {value, other})
                     : epilogue.AddOp(op, type, {other, value});
    if (type == kS32 && OneIn(2))
      value = epilogue.AddOp(ScalarOp::kConvert, type = kF32, {value});
  }
  epilogue.results = {value};
  if (OneIn(4))
    epilogue.results.push_back(
        epilogue.AddOp(ScalarOp::kNegate, type, {value}));
  return epilogue;
}

Chooser::Types Chooser::AnyTypes() {
  if (OneIn(2)) return {kF32, kF32, kF32};
  return Among<Types>(
      {{kF64, kF64, kF64},    {kF64, kF64, kF64},         {kBF16, kBF16, kBF16},
       {kF32, kBF16, kF32},   {kF16, kF16, kF32},         {kF16, kF32, kF16},
       {kS8, kS8, kS32},      {kU8, kS8, kS32},           {kS8, kU8, kS32},
       {kU8, kU8, kU8},       {kS16, kS4, kS32},          {kS32, kS32, kS32},
       {kU16, kU16, kU16},    {kS64, kS64, kS64},         {kU32, kS8, kU64},
       {kPred, kPred, kPred}, {kC64, kC64, kC64},         {kC128, kF64, kC128},
       {kF32, kF64, kF64},    {kF8E4M3FN, kF8E5M2, kF32}, {kF32, kS4, kF32}});
}

void ForEachHighwayTarget(absl::FunctionRef<void()> body) {
  const ScopedBackend backend("highway");
  Target::Host();  // It is detected once, and would see only the first target.
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
    hwy::SetSupportedTargetsForTest(0);
  }
}

bool OneDnnHasAvx2() {
  return HWY_ARCH_X86 && (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx2) ==
                             dnnl_cpu_isa_avx2;
}

ScopedVariable::ScopedVariable(const char* name, const char* value)
    : name_(name) {
  setenv(name, value, 1);
}
ScopedVariable::~ScopedVariable() { unsetenv(name_); }

}  // namespace thunkrt::testing
