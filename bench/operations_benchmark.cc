// Times single thunks: tiny ones for their fixed cost, and large ones in their
// common forms. bench/workloads/operations.py compares them with XLA.

#include <benchmark/benchmark.h>

#include <random>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/execute/context.h"
#include "runtime/load/program.h"
#include "serialization/writer.h"

namespace thunkrt::bench {
namespace {

using enum ElementType;

// A tiny thunk is repeated this often in its program, to hide the cost of a
// run.
constexpr int kTinyCopies = 100;
constexpr int64_t kMaxTinyBytes = 256;

// Noise; indices below 1,000; and square matrices with a dominant diagonal.
Tensor MakeInput(const Shape& shape) {
  Tensor tensor = Tensor::Zeros(shape).value();
  std::mt19937 random(shape.num_elements());
  std::uniform_real_distribution<double> noise(-1, 1);
  const int64_t n =
      shape.rank() >= 2 && shape.dims.end()[-2] == shape.dims.back()
          ? shape.dims.back()
          : 0;
  for (int64_t i = 0; i < shape.num_elements(); ++i) {
    const bool diagonal = n > 0 && i % (n * n) % (n + 1) == 0;
    const double value = IsInteger(shape.type)
                             ? random() % 1000
                             : noise(random) + (diagonal ? n : 0);
    tensor.Set(i, Scalar::FromDouble(shape.type, value));
  }
  return tensor;
}

// Inputs are constants and results temporaries, so a run takes no buffers.
ProgramDef BuildProgram(const ThunkSpec& spec, const std::vector<Shape>& inputs,
                        const std::vector<SymbolicShape>& results, int copies) {
  ProgramDef program;
  EntryDef& entry = program.entries.emplace_back();
  entry.signature.name = "main";
  const auto allocate = [&](Allocation::Kind kind, size_t index,
                            const Shape& shape) {
    entry.allocations.push_back(
        {kind, static_cast<int32_t>(index), shape.num_bytes()});
    return Operand::Dense(entry.allocations.size() - 1, 0, shape);
  };
  ThunkInfo info{"operation"};
  for (const Shape& shape : inputs) {
    info.inputs.push_back(
        allocate(Allocation::Kind::kConstant, program.constants.size(), shape));
    program.constants.push_back(MakeInput(shape));
  }
  for (const SymbolicShape& shape : results) {
    info.outputs.push_back(
        allocate(Allocation::Kind::kTemporary, 0, Fixed(shape)));
  }
  if (std::holds_alternative<op::Scatter>(spec))
    info.inputs[0] = info.outputs[0];
  entry.thunks.assign(copies, {Symbolic(info), spec});
  return program;
}

absl::Status Time(benchmark::State& state, const ThunkSpec& spec,
                  const std::vector<Shape>& inputs,
                  const op::Inferred& results) {
  RETURN_IF_ERROR(results.status());
  const int copies = inputs[0].num_bytes() <= kMaxTinyBytes ? kTinyCopies : 1;
  ASSIGN_OR_RETURN(
      const std::string bytes,
      SerializeProgram(BuildProgram(spec, inputs, *results, copies)));
  ASSIGN_OR_RETURN(const Program program, Program::FromBytes(bytes));
  ASSIGN_OR_RETURN(const auto runtime,
                   Runtime::Create({static_cast<int>(state.range(0))}));
  ASSIGN_OR_RETURN(const auto executable, program.Prepare(runtime, 0));
  ASSIGN_OR_RETURN(const auto context, Context::Create(executable));
  while (state.KeepRunningBatch(copies)) RETURN_IF_ERROR(context->Run({}, {}));
  const Thunk& thunk = *executable->thunks()[0];
  state.counters["estimate_ns"] = thunk.cost().nanoseconds;
  state.SetLabel(thunk.implementation());
  return absl::OkStatus();
}

// Registers NAME/SHAPE/threads:N.
template <typename Op>
void Add(const std::string& name, const Op& op,
         const std::vector<Shape>& inputs) {
  benchmark::RegisterBenchmark(absl::StrCat(name, "/", inputs[0].ToString()),
                               [=](benchmark::State& state) {
                                 const absl::Status status = Time(
                                     state, op, inputs,
                                     op.InferShapes(std::vector<SymbolicShape>(
                                         inputs.begin(), inputs.end())));
                                 if (!status.ok())
                                   state.SkipWithError(status.ToString());
                               })
      ->ArgName("threads")
      ->DenseRange(1, 2);
}

Expression Comparison(ScalarOp op) {
  Expression e;
  e.results = {e.AddOp(op, kPred, {e.AddInput(0, kF32), e.AddInput(1, kF32)})};
  return e;
}

void AddIndexing() {
  const Expression add = Expression::Binary(ScalarOp::kAdd, kF32);
  for (const auto [rows, columns, count] : {std::array<int64_t, 3>{8, 4, 2},
                                            {1000, 1, 100'000},
                                            {1000, 256, 4096}}) {
    const Shape operand{kF32, {rows, columns}};
    const Shape indices{kS32, {count}};
    Add("gather", op::Gather{{1}, {0}, {}, {}, {0}, 1, {1, columns}},
        {operand, indices});
    Add("scatter_add", op::Scatter{{1}, {0}, {}, {}, {0}, 1, add},
        {operand, indices, {kF32, {count, columns}}});
  }
}

void AddWindows() {
  const Expression add = Expression::Binary(ScalarOp::kAdd, kF32);
  const Expression maximum = Expression::Binary(ScalarOp::kMaximum, kF32);
  const WindowDimension pool{.size = 3, .stride = 2, .padding_high = 1};
  const Shape scalar{kF32, {}};
  const Shape image{kF32, {112, 112, 64}};
  Add("max_pool", op::ReduceWindow{{pool}, maximum}, {{kF32, {8}}, scalar});
  Add("max_pool", op::ReduceWindow{{pool, pool, {}}, maximum}, {image, scalar});
  Add("max_pool", op::ReduceWindow{{{}, pool, pool}, maximum},
      {{kF32, {64, 112, 112}}, scalar});
  Add("max_pool_gradient",
      op::SelectAndScatter{
          {pool, pool, {}}, Comparison(ScalarOp::kGreaterEqual), add},
      {image, {kF32, {56, 56, 64}}, scalar});
  for (const Shape& shape : {Shape{kF32, {1, 8}}, Shape{kF32, {200, 1024}}}) {
    Add("reduce", op::Reduce{{1}, add}, {shape, scalar});
    Add("cumsum", op::Cumulative{1, false, add}, {shape});
    Add("sort", op::Sort{1, Comparison(ScalarOp::kLess)}, {shape});
    Add("topk", op::TopK{2}, {shape});
    Add("rfft", op::Fft{op::Fft::Kind::kRealForward, {shape.dims[1]}}, {shape});
  }
}

void AddLinearAlgebra() {
  using enum op::Decomposition::Kind;
  for (int64_t n : {2, 16, 128, 512}) {
    const Shape a{kF64, {n, n}};
    Add("triangular_solve", op::TriangularSolve{}, {a, a});
    Add("cholesky", op::Decomposition{kCholesky}, {a});
    Add("lu", op::Decomposition{kLu}, {a});
    Add("qr", op::Decomposition{kQr}, {a});
    Add("eigh", op::Decomposition{kEigh}, {a});
    Add("svd", op::Decomposition{kSvd}, {a});
  }
}

[[maybe_unused]] const bool kRegistered = [] {
  AddIndexing();
  AddWindows();
  AddLinearAlgebra();
  return true;
}();

}  // namespace
}  // namespace thunkrt::bench
