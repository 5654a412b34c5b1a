#include "tests/compiler/compiled.h"

#include "compiler/ir/evaluator.h"
#include "compiler/lowering/lower.h"
#include "compiler/passes/rewriter.h"
#include "tests/testing/run_thunk.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

constexpr double kTolerance = 1e-4;

std::vector<SymbolicPort> PortsFor(const Values& values,
                                   const std::string& prefix) {
  std::vector<SymbolicPort> ports;
  for (const Value value : values) {
    const Layout layout = Layout::RowMajor(value->rank());
    const auto number = static_cast<int32_t>(ports.size());
    ports.push_back({prefix + std::to_string(number), number, value->shape(),
                     layout, layout});
  }
  return ports;
}

}  // namespace

GraphPtr MakeGraph(GraphMaker make) {
  Builder builder;
  return builder.Build(make(builder)).value();
}

EntryDef CompileAndCheck(GraphMaker make, std::vector<Alias> aliases) {
  const GraphPtr graph = MakeGraph(make);
  const SymbolicSignature signature{
      "test", PortsFor(graph->parameters(), "arg"),
      PortsFor(graph->results(), "out"), std::move(aliases)};
  const ProgramDef program = Lower({{signature, graph}}).value();
  std::vector<Tensor> inputs;
  for (const Value parameter : graph->parameters())
    inputs.push_back(RandomTensor(Fixed(parameter->shape()), parameter->id));
  const std::vector<Tensor> want = Evaluate(*graph, inputs).value();
  const std::vector<Tensor> got = RunProgram(program, inputs).value();
  for (size_t i = 0; i < want.size(); ++i)
    EXPECT_TRUE(TensorsNear(got[i], want[i], kTolerance, kTolerance))
        << "result " << i;
  return program.entries[0];
}

std::vector<std::string> KindsOf(const SequenceDef& sequence) {
  std::vector<std::string> kinds;
  for (const ThunkDef& thunk : sequence) kinds.emplace_back(thunk.kind());
  return kinds;
}

Shape F32(Dims dims) { return {ElementType::kF32, std::move(dims)}; }

Value Weights(Builder& b, Dims dims) {
  return b.Constant(RandomTensor(F32(std::move(dims)), 100 + b.num_nodes()));
}

Value Softmax(Builder& b, Value x) {
  const Dims last = {x->rank() - 1};
  const Value e = b.Unary(
      ScalarOp::kExp, b.Binary(ScalarOp::kSubtract, x,
                               b.Reduce(ScalarOp::kMaximum, x, last, true)));
  return b.Binary(ScalarOp::kDivide, e,
                  b.Reduce(ScalarOp::kAdd, e, last, true));
}

Values ForLoop(Builder& b, int64_t trips, Values state,
               absl::FunctionRef<Values(Builder&, Value, const Values&)> body) {
  state.push_back(b.Constant(ElementType::kS32, 0));
  op::While loop;
  loop.condition = MakeGraph([&](Builder& inner) {
    return Values{inner.Binary(ScalarOp::kLess,
                               ParametersLike(state, inner).back(), trips)};
  });
  loop.body = MakeGraph([&](Builder& inner) {
    Values now = ParametersLike(state, inner);
    const Value trip = now.back();
    now.pop_back();
    Values next = body(inner, trip, now);
    next.push_back(inner.Binary(ScalarOp::kAdd, trip, 1));
    return next;
  });
  Values results = b.AddMulti(loop, state);
  results.pop_back();
  return results;
}

}  // namespace thunkrt::testing
