#include "runtime/bind/prepared_entry.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "runtime/execute/context.h"
#include "runtime/load/program.h"
#include "serialization/writer.h"
#include "tests/testing/free_program.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using Tensors = std::vector<Tensor>;

// A prepared entry, and one context that moves between its sizes.
class Host {
 public:
  explicit Host(const FreeProgram& source,
                const ExecutableOptions& options = {})
      : program_(
            Program::FromBytes(SerializeProgram(source.def()).value()).value()),
        entry_(program_
                   .PrepareEntry(Runtime::Create({.num_threads = 2}).value(), 0,
                                 options)
                   .value()),
        context_(Context::Create(entry_).value()) {}

  const Program& program() const { return program_; }
  const Executable& executable() const { return context_->executable(); }

  absl::StatusOr<Tensors> Run(const Tensors& inputs) {
    std::vector<Argument> arguments;
    std::vector<const void*> parameters;
    for (const Tensor& input : inputs) {
      arguments.push_back({input.shape().dims, input.data()});
      parameters.push_back(input.data());
    }
    RETURN_IF_ERROR(context_->Bind(arguments));
    Tensors results;
    std::vector<void*> buffers;
    for (const Port& port : executable().signature().results) {
      buffers.push_back(
          results.emplace_back(RandomTensor(port.shape, 0)).mutable_data());
    }
    RETURN_IF_ERROR(context_->Run(parameters, buffers));
    return results;
  }

 private:
  Program program_;
  std::shared_ptr<const PreparedEntry> entry_;
  std::unique_ptr<Context> context_;
};

// tanh(x @ weights), in plain loops.
Tensor Layer(const Tensor& x, const Tensor& weights) {
  const int64_t rows = x.shape().dims[0], depth = x.shape().dims[1];
  const int64_t columns = weights.shape().dims[1];
  const auto a = x.elements<float>(), b = weights.elements<float>();
  std::vector<double> sums(rows * columns);
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    for (int64_t k = 0; k < depth; ++k)
      sums[i] +=
          1.0 * a[i / columns * depth + k] * b[k * columns + i % columns];
    sums[i] = std::tanh(sums[i]);
  }
  return MakeTensor({kF32, {rows, columns}}, sums);
}

constexpr int64_t kWidth = 128;
const Shape kWeights{kF32, {kWidth, kWidth}};

// Three such layers on one input, each with its own weights and result.
FreeProgram Layers() {
  FreeProgram program;
  const SymbolicShape shape{kF32, {program.Dimension("rows"), kWidth}};
  const SymbolicOperand x = program.Parameter("x", shape);
  spec::Matmul layer;
  layer.epilogue.results = {layer.epilogue.AddOp(
      ScalarOp::kTanh, kF32, {layer.epilogue.AddInput(0, kF32)})};
  for (int i = 0; i < 3; ++i) {
    const SymbolicOperand weights = program.Constant(RandomTensor(kWeights, i));
    program.Add(layer, {x, weights},
                {program.Result(absl::StrCat("y", i), shape)});
  }
  return program;
}

TEST(PreparedEntryTest, ThunksThatShareAPlanKeepTheirOwnWeights) {
  const ExecutableOptions choices[] = {{},
                                       {.scheduling = Scheduling::kTaskGraph},
                                       {.backend = Backend::kOneDnn},
                                       {.skip_zeros = SkipZeros::kAlways}};
  for (const ExecutableOptions& options : choices) {
    Host host(Layers(), options);
    for (const int64_t rows : {5, 0, 1, 19, 5}) {
      const Tensor x = RandomTensor({kF32, {rows, kWidth}}, 9);
      ASSERT_OK_AND_ASSIGN(const Tensors got, host.Run({x}));
      for (int i = 0; i < 3; ++i) {
        EXPECT_EQ(host.executable().thunks()[i]->instance(), i);
        EXPECT_TRUE(
            TensorsNear(got[i], Layer(x, RandomTensor(kWeights, i)), 0, 1e-3))
            << rows;
      }
    }
  }
}

// Whether the page in the middle of a constant is in memory.
bool IsResident(const Tensor& constant) {
  const uintptr_t page = sysconf(_SC_PAGESIZE);
  auto* middle = const_cast<std::byte*>(constant.data()) +
                 constant.shape().num_bytes() / 2;
  unsigned char state = 0;
  EXPECT_EQ(mincore(middle - reinterpret_cast<uintptr_t>(middle) % page, page,
                    &state),
            0);
  return (state & 1) != 0;
}

// An original is given back once it is packed. To pack or scan it again, it
// would have to be unpacked, and to read it in place, for good.
TEST(PreparedEntryTest, WeightsArePackedWhenPreparingAndServeEverySize) {
  Host host(Layers(), {.backend = Backend::kAuto});
  const Tensors& constants = host.program().outline().constants;
  EXPECT_TRUE(std::ranges::none_of(constants, IsResident));
  for (const int64_t rows : {1, 0, 2, 16, 700}) {
    ASSERT_OK(host.Run({Tensor::Zeros({kF32, {rows, kWidth}}).value()}));
    EXPECT_TRUE(std::ranges::none_of(constants, IsResident)) << rows;
  }
}

TEST(PreparedEntryTest, AWeightThatSizesCutIsNotPackedForEach) {
  FreeProgram program;
  const Size depth = program.Dimension("depth");
  const Tensor table = RandomTensor(kWeights, 1);
  SymbolicOperand weights = program.Constant(table);
  weights.shape.dims[0] = depth;
  program.Add(spec::Matmul{},
              {program.Parameter("x", {kF32, {20, depth}}), weights},
              {program.Result("y", {kF32, {20, kWidth}})});
  Host host(program);
  for (const int64_t size : {100, 7}) {
    // Its first row picks the last row of the weights.
    Tensor x = Tensor::Zeros({kF32, {20, size}}).value();
    x.Set(size - 1, Scalar::FromInt(kF32, 1));
    ASSERT_OK_AND_ASSIGN(const Tensors got, host.Run({x}));
    EXPECT_EQ(got[0].elements<float>().first(kWidth),
              table.elements<float>().subspan((size - 1) * kWidth, kWidth));
    EXPECT_THAT(host.executable().thunks()[0]->implementation(),
                ::testing::Not(::testing::HasSubstr("prepacked")));
  }
}

TEST(PreparedEntryTest, ThunksDescribeTheirOwnOperands) {
  Host host(Layers());
  ASSERT_OK(host.Run({RandomTensor({kF32, {3, kWidth}}, 0)}));
  const Thunk& last = *host.executable().thunks().back();
  EXPECT_EQ(last.info().name, "thunk2");
  EXPECT_EQ(last.inputs()[1], Operand::Dense(5, 0, kWeights));
  EXPECT_EQ(last.outputs()[0], Operand::Dense(6, 0, {kF32, {3, kWidth}}));
}

// Sizes with equal tiles share a fusion's steps, which must suit each.
TEST(PreparedEntryTest, AFusionIsRightAtEachOfManySizes) {
  FreeProgram program;
  const SymbolicShape shape{
      kF32, {program.Dimension("rows"), program.Dimension("columns")}};
  Expression e;
  const int32_t x = e.AddInput(0, kF32);
  const int32_t total = e.AddOp(ScalarOp::kRowSum, kF32, {x});
  e.results = {e.AddOp(ScalarOp::kAdd, kF32,
                       {e.AddOp(ScalarOp::kSubtract, kF32, {x, total}),
                        e.AddConstant(Scalar::FromInt(kF32, 3))})};
  program.Add(spec::Fusion{shape.dims, 1, e}, {program.Parameter("x", shape)},
              {program.Result("y", shape)});
  Host host(program);
  for (const int64_t columns : {384, 1, 37, 384}) {
    for (const int64_t rows : {40, 1, 2, 5, 6, 41, 0, 70}) {
      std::vector<double> input(rows * columns), sums(rows);
      for (size_t i = 0; i < input.size(); ++i)
        sums[i / columns] += input[i] = i % 11;
      std::vector<double> want = input;
      for (size_t i = 0; i < want.size(); ++i) want[i] += 3 - sums[i / columns];
      const Shape bound{kF32, {rows, columns}};
      ASSERT_OK_AND_ASSIGN(const Tensors got,
                           host.Run({MakeTensor(bound, input)}));
      EXPECT_EQ(got[0], MakeTensor(bound, want)) << bound.ToString();
    }
  }
}

// Copies two elements of x: f32[n] to a result of 8, and then on within that.
// `forge` may change the operands of the second copy.
FreeProgram Copies(
    absl::FunctionRef<void(Size n, SymbolicOperand& from, SymbolicOperand& to)>
        forge) {
  FreeProgram program;
  const Size n = program.Dimension("n");
  SymbolicOperand x = program.Parameter("x", {kF32, {n}});
  SymbolicOperand from = program.Result("y", {kF32, {8}});
  x.shape.dims = from.shape.dims = {2};
  program.Add(spec::Copy{}, {x}, {from});
  SymbolicOperand to = from;
  forge(n, from, to);
  program.Add(spec::Copy{}, {from}, {to});
  return program;
}

absl::StatusOr<Tensors> RunAt(Host& host, int64_t n) {
  std::vector<double> x(n, 2);
  x[0] = 1;
  return host.Run({MakeTensor({kF32, {n}}, x)});
}

TEST(PreparedEntryTest, EachBindingChecksWhereItsThunksAre) {
  Host host(Copies([](Size n, auto&, auto& to) { to.offset = 2 * n - 8; }));
  ASSERT_OK_AND_ASSIGN(const Tensors got, RunAt(host, 16));
  EXPECT_EQ(got[0], MakeTensor({kF32, {8}}, {1, 2, 0, 0, 0, 0, 1, 2}));
  EXPECT_THAT(RunAt(host, 1), FailsWith("'thunk0'"));
  EXPECT_THAT(RunAt(host, 2), FailsWith("reaches outside"));
  EXPECT_THAT(RunAt(host, 4), FailsWith("may overlap"));
  EXPECT_THAT(RunAt(host, 6), FailsWith("may overlap"));
  EXPECT_THAT(RunAt(host, 9), FailsWith("not aligned"));
  EXPECT_THAT(RunAt(host, 18), FailsWith("n = 18 (dimension 0 of 'x')"));
  EXPECT_OK(RunAt(host, 8));
}

TEST(PreparedEntryTest, EachBindingChecksItsStrides) {
  Host host(Copies([](Size n, auto&, auto& to) {
    to.offset = 16;
    to.strides = {n - 4};
  }));
  ASSERT_OK_AND_ASSIGN(const Tensors backwards, RunAt(host, 3));
  EXPECT_EQ(backwards[0], MakeTensor({kF32, {8}}, {1, 2, 0, 2, 1, 0, 0, 0}));
  EXPECT_THAT(RunAt(host, 4), FailsWith("elements that overlap"));
  EXPECT_OK(RunAt(host, 7));
  EXPECT_THAT(RunAt(host, 8), FailsWith("reaches outside"));
}

TEST(PreparedEntryTest, AnOffsetThatOverflowsIsRefused) {
  Host host(Copies([](Size n, auto&, auto& to) {
    to.offset = 8 + (n - 2) * (int64_t{1} << 62);
  }));
  EXPECT_OK(RunAt(host, 2));
  EXPECT_THAT(RunAt(host, 6), FailsWith("overflows"));
}

TEST(PreparedEntryTest, LoopsAreBoundWithTheirBodies) {
  FreeProgram program;
  const Size n = program.Dimension("n");
  const SymbolicOperand x = program.Updated("x", {kF32, {n}});
  const SequenceDef body = {
      {{.inputs = {x, x}, .outputs = {x}}, spec::Eltwise{ScalarOp::kAdd}}};
  program.Add(spec::While{.trip_count = n, .body = body}, {}, {});
  Host host(program);
  for (const int64_t size : {3, 0, 1, 9}) {
    const auto full = [size](double value) {
      return MakeTensor({kF32, {size}}, std::vector(size, value));
    };
    ASSERT_OK_AND_ASSIGN(const Tensors got, host.Run({full(1)}));
    EXPECT_EQ(got[0], full(1 << size));
  }
}

TEST(PreparedEntryTest, AMissingCustomCallIsReportedWhenPreparing) {
  FreeProgram program;
  const SymbolicShape shape{kF32, {program.Dimension("n")}};
  program.Add(op::CustomCall{"host", "", false, {shape}},
              {program.Parameter("x", shape)}, {program.Result("y", shape)});
  ASSERT_OK_AND_ASSIGN(
      const Program loaded,
      Program::FromBytes(SerializeProgram(program.def()).value()));
  EXPECT_THAT(loaded.PrepareEntry(Runtime::Create().value(), 0),
              FailsWith("'host' is not registered"));
}

}  // namespace
}  // namespace thunkrt::testing
