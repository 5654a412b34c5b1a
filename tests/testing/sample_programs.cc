#include "tests/testing/sample_programs.h"

#include <span>

#include "runtime/load/program.h"
#include "runtime/stages/script_runner.h"
#include "serialization/writer.h"
#include "tests/testing/free_program.h"
#include "tests/testing/run_thunk.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

Shape F32(Dims dims) { return {ElementType::kF32, std::move(dims)}; }

FileImage ImageOf(const ProgramDef& program) {
  const std::string text = SerializeProgram(program).value();
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

EntryDef AccumulatorEntry(int64_t size) {
  const Shape shape = F32({2, size});
  const auto port = [&](const char* name, int32_t number) {
    return SymbolicPort{name, number, shape, Layout::RowMajor(2),
                        Layout::RowMajor(2)};
  };
  const Operand sum = Operand::Dense(0, 0, shape);
  const Operand x = Operand::Dense(1, 0, shape);
  const Operand product = Operand::Dense(2, 0, shape);
  return {{absl::StrCat("add_", size),
           {port("state", 0), port("inputs['x']", 1)},
           {port("sum", 0), port("product", 1)},
           {{0, 0}}},
          {{Allocation::Kind::kResult, 0, shape.num_bytes()},
           {Allocation::Kind::kParameter, 1, shape.num_bytes()},
           {Allocation::Kind::kResult, 1, shape.num_bytes()}},
          {MakeThunk(spec::Eltwise{ScalarOp::kMultiply}, {sum, x}, {product}),
           MakeThunk(spec::Eltwise{ScalarOp::kAdd}, {sum, x}, {sum})}};
}

// tanh(input @ random weights).
Operand AddLayer(TestProgram& program, const Operand& input, int64_t width) {
  const Tensor weights = RandomTensor(F32({input.shape.dims[1], width}),
                                      program.def().constants.size());
  spec::Matmul matmul;
  matmul.epilogue.results = {
      matmul.epilogue.AddOp(ScalarOp::kTanh, ElementType::kF32,
                            {matmul.epilogue.AddInput(0, ElementType::kF32)})};
  const Operand output = program.Temporary(F32({input.shape.dims[0], width}));
  program.Add(matmul, {input, program.Constant(weights)}, {output});
  return output;
}

ProgramDef PrefixProgram() {
  FreeProgram program;
  const Size n = program.Dimension("n");
  SymbolicOperand x = program.Parameter("x", {ElementType::kF32, {n}});
  program.Parameter("count", {ElementType::kS64});
  const Size count = program.Declare({.name = "count", .parameter = 1});
  Require(count <= n, "the prefix must fit").IgnoreError();
  x.shape.dims = {count};
  program.Add(spec::Copy{}, {x}, {program.Result("prefix", x.shape)});
  return program.def();
}

}  // namespace

FileImage AccumulatorProgram() {
  return ImageOf({.entries = {AccumulatorEntry(8), AccumulatorEntry(4),
                              AccumulatorEntry(16)},
                  .metadata = {{"author", "tests"}}});
}

FileImage FreeAccumulatorProgram() {
  FreeProgram program;
  const SymbolicShape shape{
      ElementType::kF32,
      {program.Dimension("batch"), program.Dimension("length")}};
  const SymbolicOperand state = program.Updated("state", shape);
  const SymbolicOperand x = program.Parameter("x", shape);
  const SymbolicOperand twice = program.Temporary(shape);
  const spec::Eltwise add{ScalarOp::kAdd};
  program.Add(add, {x, x}, {twice});
  program.Add(add, {twice, state}, {program.Result("y", shape)});
  program.Add(add, {state, x}, {state});
  return ImageOf(program.def());
}

FileImage GrowingProgram() {
  constexpr ElementType kF32 = ElementType::kF32;
  FreeProgram program;
  const Size added = program.Dimension("n");
  const Size length = program.Dimension("length");
  const SymbolicOperand x = program.Parameter("x", {kF32, {added}});
  const int32_t cache =
      program.Updated("cache", {kF32, {length + added}}).allocation;
  program.entry().signature.parameters.back().shape.dims = {length};
  const int32_t one =
      program.Constant(Tensor::FromScalar(Scalar::FromDouble(kF32, 1)))
          .allocation;
  const SymbolicOperand sum = program.Temporary({kF32, {1, 1}});
  program.Add(spec::Copy{}, {x},
              {SymbolicOperand::Dense(cache, 4 * length, x.shape)});
  program.Add(spec::Matmul{},
              {SymbolicOperand::Dense(cache, 0, {kF32, {1, length + added}}),
               {one, 0, {kF32, {length + added, 1}}, {0, 0}}},
              {sum});
  program.Add(spec::Copy{}, {sum}, {program.Result("total", sum.shape)});
  return ImageOf(program.def());
}

FileImage FreePrefixProgram() { return ImageOf(PrefixProgram()); }

FileImage StagedPrefixProgram() {
  using enum Statement::Kind;
  FreeProgram program;
  program.Parameter("x", {ElementType::kF32, {program.Dimension("n")}});
  program.Parameter("count", {ElementType::kS64});
  program.Parameter("again", {ElementType::kPred});
  EntryDef& entry = program.entry();
  const Layout layout = Layout::RowMajor(1);
  const SymbolicShape any{ElementType::kF32, {kFreeDimension}};
  entry.signature.results = {{"prefix", 0, any, layout, layout},
                             {"x", 1, any, layout, layout}};
  entry.allocations.clear();
  entry.stages = PrefixProgram().entries;
  entry.script = {
      {.kind = kWhile,
       .inputs = {"again"},
       .body = {{kList, {"x", "x"}, {"pair"}}, {kJoin, {"pair"}, {"x"}}}},
      {.inputs = {"x", "count"}, .outputs = {"prefix"}, .source = "the slice"}};
  return ImageOf(program.def());
}

bool ReplaysItsCall(const std::string& path) {
  const Program program = Program::Load(path).value();
  const RecordedCall& call = *program.recorded_call();
  const auto entry = program.PrepareEntry(
      Runtime::Create({}).value(), program.FindEntry(call.entry).value());
  std::vector<Argument> arguments;
  for (const Tensor& input : call.inputs)
    arguments.push_back({input.shape().dims, input.data()});
  const auto results = ScriptRunner::Create(*entry).value()->Call(
      arguments, {.seed = call.seed});
  return results.value_or(std::vector<Tensor>()) == call.results;
}

bool ReplaysAtBatch(const std::string& path, int64_t batch) {
  const Program program = Program::Load(path).value();
  const RecordedCall& call = *program.recorded_call();
  return !program.def().entries[0].is_fixed() &&
         call.inputs[0].shape().dims[0] == batch &&
         RunProgram(program.def(), call.inputs).value() == call.results;
}

FileImage RandomKeysProgram() {
  TestProgram program;
  for (int i = 0; i < 2; ++i)
    program.Add(op::RandomKey{}, {}, {program.Result({ElementType::kU64})});
  program.def().entries[0].signature.results[1].labels = {"ash", "", "fir"};
  return ImageOf(program.def());
}

FileImage EndlessProgram() {
  TestProgram program;
  program.Add(spec::While{},
              {program.Constant(MakeTensor({ElementType::kPred, {}}, {1}))},
              {});
  return ImageOf(program.def());
}

FileImage CustomCallProgram() {
  TestProgram program;
  program.Add(op::CustomCall{"host", "cfg", false, {F32({3})}},
              {program.Parameter(RandomTensor(F32({2, 3}), 0))},
              {program.Result(F32({3}))});
  return ImageOf(program.def());
}

FileImage PrintingProgram() {
  TestProgram program;
  const Operand x = program.Parameter(RandomTensor(F32({2}), 0));
  program.Add(op::Log{"x = {}"}, {x}, {});
  program.Add(op::Log{"done"}, {}, {});
  return ImageOf(program.def());
}

FileImage UpdatingCallProgram() {
  TestProgram program;
  program.Add(
      op::CustomCall{.target = "host", .results = {F32({3})}, .starts_as = {0}},
      {program.Parameter(RandomTensor(F32({3}), 0))},
      {program.Result(F32({3}))});
  return ImageOf(program.def());
}

FileImage NetworkProgram(int branches, int width) {
  constexpr int64_t kFeatures = 64;
  const Shape shape = F32({16, kFeatures});
  TestProgram program;
  const Operand input = program.Parameter(RandomTensor(shape, 0));
  const Operand state = program.Result(shape);
  std::vector<Operand> ends;
  for (int branch = 0; branch < branches; ++branch) {
    ends.push_back(AddLayer(program, AddLayer(program, state, 96), kFeatures));
  }
  for (const Operand& end : ends) {
    program.Add(spec::Eltwise{ScalarOp::kAdd}, {state, end}, {state});
  }
  program.Add(spec::Copy{},
              {AddLayer(program, AddLayer(program, state, width), kFeatures)},
              {state});

  const SequenceDef body = std::exchange(program.def().entries[0].thunks, {});
  program.Add(spec::Copy{}, {input}, {state});
  program.Add(spec::While{.trip_count = 2, .body = body}, {}, {});
  return ImageOf(program.def());
}

FileImage SharedWeightsProgram(int64_t n, float first) {
  std::vector<double> values;
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < n; ++j) values.push_back(first + i - 2 * j);
  }
  ProgramDef all = {.constants = {MakeTensor(F32({n, n}), values)}};
  for (const std::string name : {"product", "transposed", "copy"}) {
    TestProgram program;
    const Operand x = program.Parameter(RandomTensor(F32({2, n}), 0));
    Operand w = program.Constant(all.constants[0]);
    if (name == "transposed") w.strides = {1, n};
    if (name == "copy") {
      program.Add(spec::Copy{}, {w}, {program.Result(w.shape)});
    } else {
      program.Add(spec::Matmul{}, {x, w}, {program.Result(x.shape)});
    }
    all.entries.emplace_back(program.def().entries[0]).signature.name = name;
  }
  return ImageOf(all);
}

bool RecordsAccumulation(const std::string& path, float state, float sum) {
  const absl::StatusOr<Program> program = Program::Load(path);
  const RecordedCall* call = program.ok() ? program->recorded_call() : nullptr;
  return call != nullptr && call->entry == "add_4" &&
         call->inputs.at(0).elements<float>()[0] == state &&
         call->results.at(0).elements<float>()[0] == sum;
}

}  // namespace thunkrt::testing
