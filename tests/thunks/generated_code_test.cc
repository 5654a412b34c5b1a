// Generated code must give the tile machine's bits, but for those of a NaN.
//
// THUNKRT_PROGRAMS sets how many random programs each test runs.

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "backends/generated/code.h"
#include "runtime/bind/prepared_entry.h"
#include "runtime/execute/context.h"
#include "runtime/load/program.h"
#include "serialization/writer.h"
#include "tests/backends/targets.h"
#include "tests/testing/free_program.h"
#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"
#include "tests/thunks/product_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using enum ScalarOp;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

uint32_t NumPrograms(uint32_t usual) {
  const char* wanted = std::getenv("THUNKRT_PROGRAMS");
  return wanted == nullptr ? usual : std::strtoul(wanted, nullptr, 10);
}

bool CanGenerate() { return generated::IsEnabled({}); }

class RandomProgram {
 public:
  explicit RandomProgram(uint32_t seed) : random_(seed) {
    SymbolicSignature& signature = program_.def().entries[0].signature;
    signature.rounding = OneIn(3) ? Rounding::kSeparate : Rounding::kMayFuse;
    signature.denormals = OneIn(2) ? Denormals::kFlush : Denormals::kKeep;
    // Few types make long runs of operations on one.
    for (int i = 1 + Below(3); i > 0; --i) {
      types_.push_back(OneIn(3) ? static_cast<ElementType>(Below(17))
                                : Choose({kF32, kF32, kF64, kS32, kU32, kS64}));
    }
  }

  void AddFusion() {
    Dims dims = {Choose({1, 1, 2, 5, 37}), Choose({1, 7, 16, 64, 83, 200})};
    if (OneIn(12)) dims = {2, 4500};
    const auto any = [&](const Shape& shape) {
      return Strided(program_.Parameter(Values(shape)));
    };
    const auto output = [&](const Shape& shape) {
      return Strided(program_.Result(shape));
    };
    Append(Fusion(dims, 2 + Below(OneIn(4) ? 150 : 20), any, output));
  }

  // Its thunks read and write anywhere in a few arrays of state.
  void AddLoop() {
    // Keeps each thunk's inputs apart from its outputs.
    for (std::vector<Operand>& side : state_) {
      for (const ElementType type : {types_[0], types_.back(), kS32, kPred}) {
        const Shape shape{type, {kStateElements}};
        const Tensor first = Values(shape);
        side.push_back(program_.Result(shape));
        Append(
            MakeThunk(spec::Copy{}, {program_.Constant(first)}, {side.back()}));
      }
    }
    Append(Loop(/*depth=*/0));
  }

  // Returns whether it had generated code.
  bool Check(const char* backend) {
    std::vector<Tensor> results[2];
    std::vector<std::string> implementations;
    for (const int i : {0, 1}) {
      const ScopedBackend choice(i == 0 ? "highway" : backend);
      auto run =
          program_.Run({.num_threads = 1, .implementations = &implementations});
      EXPECT_OK(run.status());
      if (!run.ok()) return false;
      results[i] = *std::move(run);
      if (i == 0)
        EXPECT_THAT(implementations.back(), Not(HasSubstr("generated")));
    }
    for (size_t r = 0; r < results[0].size(); ++r) {
      if (results[0][r] == results[1][r]) continue;
      for (int64_t i = 0; i < results[0][r].shape().num_elements(); ++i) {
        const Scalar want = results[0][r].Get(i), got = results[1][r].Get(i);
        if (got == want ||
            (std::isnan(got.AsDouble()) && std::isnan(want.AsDouble()))) {
          continue;
        }
        ADD_FAILURE() << "element " << i << " of result " << r << " is "
                      << got.ToString() << ", not " << want.ToString() << "\n"
                      << description_;
        return false;
      }
    }
    return implementations.back().starts_with("generated");
  }

 private:
  static constexpr int64_t kStateElements = 48;

  int Below(int limit) { return static_cast<int>(random_() % limit); }
  bool OneIn(int odds) { return Below(odds) == 0; }
  template <typename T, size_t kCount>
  T Choose(const T (&choices)[kCount]) {
    return choices[Below(kCount)];
  }
  ElementType AnyType() { return types_[Below(types_.size())]; }

  void Append(ThunkDef thunk) {
    program_.def().entries[0].thunks.push_back(std::move(thunk));
  }

  Scalar Number(ElementType type, int odds_of_edge) {
    if (!IsFloat(type)) {
      if (OneIn(8))
        return OneIn(2) ? Scalar::Lowest(type) : Scalar::Highest(type);
      return Scalar::FromInt(type, OneIn(odds_of_edge + 1)
                                       ? random_() * int64_t{2654435761}
                                       : Below(40) - 6);
    }
    if (!OneIn(odds_of_edge))
      return Scalar::FromDouble(type,
                                std::normal_distribution(0.5, 2.0)(random_));
    return Scalar::FromDouble(
        type, Choose({0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 255.0, 1e-40,
                      -1e-310, 1e6, 2147483648.0, -3e9, 1e19, kInfinity,
                      -kInfinity, std::nan("")}));
  }

  Tensor Values(const Shape& shape) {
    Tensor tensor = Tensor::Zeros(shape).value();
    const int odds = Choose({3, 30, 1000});
    for (int64_t i = 0; i < shape.num_elements(); ++i)
      tensor.Set(i, Number(shape.type, odds));
    return tensor;
  }

  Operand Strided(Operand operand) {
    if (OneIn(6)) operand.strides = {1, operand.shape.dims[0]};
    return operand;
  }

  int32_t TermOf(Expression& e, ElementType type) {
    if (OneIn(5)) return e.AddConstant(Number(type, 2));
    const int count = e.terms.size();
    int32_t term = count - 1 - Below(OneIn(3) ? count : std::min(count, 2));
    for (int i = 0; i < 3 && e.terms[term].type != type; ++i)
      term = Below(count);
    return e.terms[term].type == type ? term : e.AddOp(kConvert, type, {term});
  }

  void AddOperation(Expression& e, bool may_reduce) {
    const ElementType type = AnyType();
    ScalarOp op = static_cast<ScalarOp>(
        static_cast<int>(kAbs) +
        Below(static_cast<int>(kSelect) - static_cast<int>(kAbs)));
    if (OneIn(2))
      op = Choose({kAdd, kAdd, kSubtract, kMultiply, kMultiply, kDivide});
    if (may_reduce && OneIn(6))
      op = Choose({kRowSum, kRowSum, kRowSum, kRowProduct, kRowMaximum,
                   kRowMinimum, kRowAnd, kRowOr});
    if (OneIn(8)) op = kSelect;
    std::vector<ElementType> types(Arity(op), type);
    if (op == kSelect) types[0] = kPred;
    const absl::StatusOr<ElementType> result = InferScalarType(op, types, type);
    if (!result.ok() || IsComplex(*result)) return;
    std::vector<int32_t> arguments;
    for (const ElementType each : types) {
      const ElementType compared = AnyType();
      arguments.push_back(
          each == kPred && OneIn(2)
              ? e.AddOp(Choose({kLess, kEqual, kNotEqual, kGreaterEqual}),
                        kPred, {TermOf(e, compared), TermOf(e, compared)})
              : TermOf(e, each));
    }
    e.AddOp(op, *result, arguments);
  }

  using OperandMaker = absl::FunctionRef<Operand(const Shape&)>;

  // Adds inputs, operations and outputs. An output's type may differ from what
  // was asked for.
  void Grow(Expression& e, const Dims& dims, int operations, bool may_reduce,
            OperandMaker input, OperandMaker output, ThunkInfo& info) {
    const size_t hidden = info.inputs.size() - e.terms.size();
    for (int i = 1 + Below(OneIn(5) ? 10 : 3); i > 0; --i) {
      Shape shape{AnyType(), dims};
      for (int64_t& size : shape.dims) size = OneIn(5) ? 1 : size;
      info.inputs.push_back(input(shape));
      e.AddInput(info.inputs.size() - 1 - hidden,
                 info.inputs.back().shape.type);
    }
    if (hidden == 0 && OneIn(5))
      e.Add({.op = kIota, .type = kS32, .index = Below(2)});
    while (operations-- > 0) AddOperation(e, may_reduce);
    for (int i = 2 + Below(2); i > 0; --i) {
      int32_t result =
          e.results.empty() ? e.terms.size() - 1 : Below(e.terms.size());
      Shape shape{e.terms[result].type, dims};
      if (IsRowReduction(e.terms[result].op) && !OneIn(4)) shape.dims[1] = 1;
      info.outputs.push_back(output(shape));
      const ElementType type = info.outputs.back().shape.type;
      if (type != shape.type) result = e.AddOp(kConvert, type, {result});
      e.results.push_back(result);
    }
    absl::StrAppend(&description_, DimsToString(dims), ": ", e.ToString(),
                    "\n");
  }

  ThunkDef Fusion(const Dims& dims, int operations, OperandMaker input,
                  OperandMaker output) {
    spec::Fusion fusion{{dims[0], dims[1]}, OneIn(2) ? 1 : 0};
    ThunkInfo info;
    Grow(fusion.expression, dims, operations, fusion.row_rank > 0, input,
         output, info);
    return MakeThunk(std::move(fusion), info.inputs, info.outputs);
  }

  // Part of an array, which a wild index may move.
  Operand Window(const Operand& array, const Dims& dims) {
    const int64_t room = kStateElements - Product(dims);
    const int64_t first = Below(std::min<int64_t>(room + 1, 4));
    Operand window = Strided(Operand::Dense(array.allocation,
                                            first * ByteWidth(array.shape.type),
                                            {array.shape.type, dims}));
    if (OneIn(4)) {
      const int64_t stride = 1 + Below(3);
      Operand index = Element(state_[Below(2)][2]);
      if (!counters_.empty() && OneIn(2)) index = counters_.back();
      window.dynamic_offsets = {{index.allocation, index.offset,
                                 OneIn(4) ? kU32 : kS32,
                                 (room - first) / stride, stride}};
    }
    return window;
  }

  Operand Element(const Operand& array) {
    return Operand::Dense(array.allocation,
                          Below(4) * ByteWidth(array.shape.type),
                          {array.shape.type, {}});
  }

  ThunkDef SmallThunk() {
    const int side = Below(2);
    const Dims dims =
        OneIn(2) ? Dims{1, 1}
                 : Dims{1 + Below(2), Choose({1, 2, 3, 4, 8, 10, 13, 19})};
    const auto input = [&](const Shape& shape) {
      if (OneIn(6)) return program_.Constant(Values(shape));
      return Window(state_[side][Below(4)], shape.dims);
    };
    int next = Below(4);
    const auto output = [&](const Shape& shape) {
      return Window(state_[1 - side][next++ % 4], shape.dims);
    };
    if (OneIn(5)) {
      return MakeThunk(spec::Copy{}, {Window(state_[side][next], dims)},
                       {Window(state_[1 - side][next], dims)});
    }
    if ((types_[0] != kF32 && types_[0] != kF64) || !OneIn(4))
      return Fusion(dims, Below(12), input, output);
    const int64_t depth = 1 + Below(dims[1] > 3 ? 2 : 9);
    ThunkInfo info{.inputs = {Window(state_[side][0], {dims[0], depth}),
                              Window(state_[side][0], {depth, dims[1]})}};
    spec::Matmul matmul{{types_[0]}};
    matmul.epilogue.AddInput(0, types_[0]);
    Grow(matmul.epilogue, dims, Below(5), false, input, output, info);
    return MakeThunk(std::move(matmul), info.inputs, info.outputs);
  }

  SequenceDef Sequence(int depth) {
    SequenceDef sequence;
    for (int i = Below(4) + (depth == 1 ? 1 : 0); i > 0; --i) {
      if (depth > 2 || !OneIn(4)) {
        sequence.push_back(SmallThunk());
      } else if (OneIn(2)) {
        sequence.push_back(Loop(depth));
      } else {
        const bool is_pred = OneIn(2);
        spec::Conditional conditional;
        for (int b = is_pred ? 2 : 1 + Below(3); b > 0; --b)
          conditional.branches.push_back(Sequence(depth + 1));
        sequence.push_back(MakeThunk(
            std::move(conditional), {Element(state_[0][is_pred ? 3 : 2])}, {}));
      }
    }
    return sequence;
  }

  ThunkDef Loop(int depth) {
    const Operand counter = program_.Temporary({kS32, {}});
    // Few trips would not repay the outermost loop's code.
    const int trips = depth == 0 ? Choose({12, 18}) : Choose({0, 1, 2, 3, 18});
    counters_.push_back(counter);
    SequenceDef body = Sequence(depth + 1);
    counters_.pop_back();
    if (depth == 0 || OneIn(2))
      return MakeThunk(spec::While{.trip_count = trips, .body = body}, {},
                       {counter});
    const auto number = [&](int value) {
      const Tensor tensor = Tensor::FromScalar(Scalar::FromInt(kS32, value));
      return OneIn(4) ? program_.Parameter(tensor) : program_.Constant(tensor);
    };
    const Operand goes_on = program_.Temporary({kPred, {}});
    body.push_back(
        MakeThunk(spec::Eltwise{kAdd}, {counter, number(1)}, {counter}));
    const spec::While loop{
        .condition = {MakeThunk(spec::Eltwise{kLess}, {counter, number(trips)},
                                {goes_on})},
        .body = body};
    return MakeThunk(
        spec::Call{{MakeThunk(spec::Copy{}, {number(0)}, {counter}),
                    MakeThunk(loop, {goes_on}, {})}},
        {}, {});
  }

  std::mt19937 random_;
  TestProgram program_;
  std::vector<ElementType> types_;
  std::vector<Operand> state_[2];
  std::vector<Operand> counters_;
  std::string description_;
};

// Most of the programs must really have had code.
void CheckRandomPrograms(void (RandomProgram::*add)(), const char* backend,
                         uint32_t count) {
  ForEachTarget([&] {
    if (!CanGenerate()) return;
    uint32_t generated = 0;
    for (uint32_t seed = 0; seed < count && !::testing::Test::HasFailure();
         ++seed) {
      SCOPED_TRACE(seed);
      RandomProgram program(seed);
      (program.*add)();
      generated += program.Check(backend) ? 1 : 0;
    }
    EXPECT_GT(generated, count / 2);
  });
}

TEST(GeneratedCodeTest, RandomFusionsHaveTheTileMachinesBits) {
  CheckRandomPrograms(&RandomProgram::AddFusion, "onednn", NumPrograms(250));
}

TEST(GeneratedCodeTest, RandomLoopsHaveTheTileMachinesBits) {
  CheckRandomPrograms(&RandomProgram::AddLoop, "auto", NumPrograms(400));
}

// A loop of one number, which ends only when it is stopped.
std::shared_ptr<const Executable> EndlessLoop() {
  TestProgram program;
  const Operand value = program.Result({kS32, {}});
  const Operand goes_on = program.Temporary({kPred, {}});
  program.Add(
      spec::While{.condition = {MakeThunk(spec::Eltwise{kEqual}, {value, value},
                                          {goes_on})},
                  .body = {MakeThunk(spec::Eltwise{kNot}, {value}, {value})}},
      {goes_on}, {});
  const Program loaded =
      Program::FromBytes(SerializeProgram(program.def()).value()).value();
  return loaded
      .PrepareEntry(Runtime::Create({.num_threads = 1}).value(), 0,
                    {.backend = Backend::kAuto})
      .value()
      ->fixed();
}

TEST(GeneratedCodeTest, ADeadlineOrACancellationStopsALoop) {
  if (!CanGenerate()) GTEST_SKIP();
  const std::shared_ptr<const Executable> executable = EndlessLoop();
  ASSERT_EQ(executable->thunks()[0]->implementation(), "generated:loop");
  ASSERT_OK_AND_ASSIGN(const auto context, Context::Create(executable));
  int32_t value = 0;
  const std::vector<void*> results = {&value};
  constexpr std::chrono::milliseconds kWhile(20);
  EXPECT_EQ(context
                ->Run({}, results,
                      {.deadline = std::chrono::steady_clock::now() + kWhile})
                .code(),
            absl::StatusCode::kDeadlineExceeded);

  std::atomic<bool> cancel = false;
  std::thread canceller([&] {
    std::this_thread::sleep_for(kWhile);
    cancel = true;
  });
  EXPECT_EQ(context->Run({}, results, {.cancel = &cancel}).code(),
            absl::StatusCode::kCancelled);
  canceller.join();
}

std::vector<std::string> LinesOf(const std::string& path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

std::string PerfMap() { return absl::StrCat("/tmp/perf-", getpid(), ".map"); }

TEST(GeneratedCodeTest, NewSizesShareTheCodeOfTheFirst) {
  if (!CanGenerate()) GTEST_SKIP();
  FreeProgram program;
  const SymbolicShape shape{
      kF32, {program.Dimension("rows"), program.Dimension("columns")}};
  Expression e;
  const int32_t x = e.AddInput(0, kF32);
  e.results = {e.AddOp(kDivide, kF32, {x, e.AddOp(kTanh, kF32, {x})})};
  program.Add(spec::Fusion{shape.dims, 0, e}, {program.Parameter("x", shape)},
              {program.Result("y", shape)});
  const Program loaded =
      Program::FromBytes(SerializeProgram(program.def()).value()).value();

  std::remove(PerfMap().c_str());
  const ScopedVariable wanted("THUNKRT_PERF_MAP", "1");
  ASSERT_OK_AND_ASSIGN(
      const auto entry,
      loaded.PrepareEntry(Runtime::Create({.num_threads = 1}).value(), 0,
                          {.backend = Backend::kAuto}));
  for (int64_t size = 3; size < 400; ++size) {
    const Dims dims = {size, 1 + size % 97};
    ASSERT_OK_AND_ASSIGN(const auto bound, entry->Bind({{dims, nullptr}}));
    EXPECT_EQ(bound->thunks()[0]->implementation(), "generated:tiles") << size;
  }
  EXPECT_EQ(LinesOf(PerfMap()).size(), 1);
  std::remove(PerfMap().c_str());
}

TEST(GeneratedCodeTest, ProfilersCanNameCodeThatNothingCanWrite) {
  if (!CanGenerate()) GTEST_SKIP();
  const std::string map = PerfMap();
  std::remove(map.c_str());
  EndlessLoop();
  EXPECT_TRUE(LinesOf(map).empty());

  const ScopedVariable wanted("THUNKRT_PERF_MAP", "1");
  const std::shared_ptr<const Executable> executable = EndlessLoop();
  const std::vector<std::string> named = LinesOf(map);
  std::remove(map.c_str());
  ASSERT_EQ(named.size(), 1);
  EXPECT_THAT(named[0], HasSubstr(" thunkrt:loop:thunk0"));

  const uint64_t address = std::stoull(named[0], nullptr, 16);
  std::vector<std::string> rights;
  for (const std::string& line : LinesOf("/proc/self/maps")) {
    if (std::stoull(line, nullptr, 16) <= address &&
        address < std::stoull(line.substr(line.find('-') + 1), nullptr, 16)) {
      rights.push_back(line.substr(line.find(' ') + 1, 4));
    }
  }
  EXPECT_THAT(rights, ::testing::ElementsAre("r-xp"));
}

}  // namespace
}  // namespace thunkrt::testing
