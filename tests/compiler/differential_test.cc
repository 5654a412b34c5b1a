// Random programs must give the evaluator's results, optimised or not. One
// with free sizes must do so at many sizes, as when it is compiled for each.
//
// THUNKRT_PROGRAMS sets how many run, and THUNKRT_FIRST_SEED from which seed.

#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/evaluator.h"
#include "compiler/ir/node_copies.h"
#include "compiler/lowering/lower.h"
#include "compiler/passes/rewriter.h"
#include "program/for_each_size.h"
#include "tests/compiler/random_scope.h"
#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

constexpr int64_t kQuickPrograms = 300;
constexpr int kMaxSteps = 14;
constexpr int kMaxReports = 5;
constexpr int kBindings = 6;
constexpr int64_t kLargestFreeSize = 9;

// Each step has its own seed, so that the others survive when one is left out.
struct Recipe {
  uint64_t seed = 0;
  Dims steps;
  bool has_free_sizes = false;
  bool plain_ports = false;      // Without host layouts and aliases.
  uint64_t dropped_results = 0;  // A bit for each.
};

struct RandomProgram {
  Module module;
  std::vector<bool> arguments_with_nan;
  std::vector<double> tolerances;
};

// Whatever no node uses, a few values that are used, and successors for some
// parameters.
std::vector<Known> ChooseResults(RandomScope& scope, const Graph& draft) {
  absl::flat_hash_set<int32_t> used;
  for (const Node& node : draft.nodes()) {
    for (const Value operand : node.operands) used.insert(operand->id);
  }
  std::vector<Known> results;
  for (const Known& known : scope.pool) {
    if (!used.contains(known->id) || scope.dice.OneIn(10))
      results.push_back(known);
  }
  if (results.empty() || scope.dice.OneIn(8)) results.push_back(scope.Any());
  for (const Value parameter : draft.parameters()) {
    if (scope.dice.OneIn(6)) results.push_back(scope.Like(parameter->shape()));
  }
  return results;
}

std::vector<SymbolicPort> MakePorts(const Values& values,
                                    std::string_view prefix, Dice* dice) {
  std::vector<SymbolicPort> ports;
  for (const Value value : values) {
    const Layout layout = dice != nullptr && dice->OneIn(5)
                              ? Layout{dice->Permutation(value->rank())}
                              : Layout::RowMajor(value->rank());
    const auto number = static_cast<int32_t>(ports.size());
    ports.push_back(
        {absl::StrCat(prefix, number), number, value->shape(), layout, layout});
  }
  return ports;
}

void AddAliases(Dice& dice, SymbolicSignature& signature) {
  std::vector<bool> taken(signature.parameters.size());
  for (const SymbolicPort& result : signature.results) {
    for (const int64_t i : dice.Permutation(std::ssize(taken))) {
      if (taken[i] ||
          signature.parameters[i].shape.num_bytes() !=
              result.shape.num_bytes() ||
          dice.OneIn(3)) {
        continue;
      }
      taken[i] = true;
      signature.aliases.push_back({static_cast<int32_t>(i), result.number});
      break;
    }
  }
}

void AddSteps(const Recipe& recipe, RandomScope& scope) {
  if (recipe.has_free_sizes) {
    scope.pool.push_back(
        {scope.b.Parameter({ElementType::kF32, scope.free_sizes}), 3});
    scope.arguments_with_nan.push_back(false);
  }
  for (const int64_t step : recipe.steps) {
    scope.dice.Seed(recipe.seed * (kMaxSteps + 1) + step + 1);
    AddRandomStep(scope);
  }
  scope.dice.Seed(recipe.seed * (kMaxSteps + 1));
}

absl::StatusOr<RandomProgram> Generate(const Recipe& recipe) {
  // A builder shows its nodes only when it is done, so the steps run twice.
  Dice dice;
  const bool large = recipe.seed % 8 == 7;
  RandomProgram program;
  Sizes free_sizes;
  if (recipe.has_free_sizes) {
    program.module.sizes = std::make_shared<SizeSpace>();
    for (const char* name : {"a", "b", "c"}) {
      free_sizes.push_back(program.module.sizes->Declare(
          {.name = name, .least = *name == 'c', .typical = kLargestFreeSize}));
    }
  }
  RandomScope draft(dice, large, free_sizes);
  AddSteps(recipe, draft);
  ASSIGN_OR_RETURN(const GraphPtr drafted, draft.b.Build({}));
  RandomScope scope(dice, large, free_sizes);
  AddSteps(recipe, scope);
  Values results;
  uint64_t dropped = recipe.dropped_results;
  for (const Known& known : ChooseResults(scope, *drafted)) {
    if (std::exchange(dropped, dropped / 2) % 2 == 1) continue;
    results.push_back(known.value);
    program.tolerances.push_back(known.error);
  }
  ASSIGN_OR_RETURN(program.module.graph, scope.b.Build(results));
  program.arguments_with_nan = scope.arguments_with_nan;
  Dice* port_dice = recipe.plain_ports ? nullptr : &dice;
  SymbolicSignature& signature = program.module.signature;
  signature = {.name = "random",
               .parameters = MakePorts(program.module.graph->parameters(),
                                       "arg", port_dice),
               .results = MakePorts(results, "out", port_dice)};
  if (!recipe.plain_ports) AddAliases(dice, signature);
  return program;
}

// The bytes that a host's buffer of this layout holds, under the logical shape.
Tensor InLayout(const Tensor& logical, const Layout& layout) {
  const Shape& shape = logical.shape();
  Tensor stored = Tensor::Zeros(shape).value();
  const Dims strides = layout.Strides(shape.dims);
  Dims index(shape.rank());
  for (int64_t i = 0, count = shape.num_elements(); i < count; ++i) {
    stored.Set(std::inner_product(index.begin(), index.end(), strides.begin(),
                                  int64_t{0}),
               logical.Get(i));
    NextIndex(shape.dims, absl::MakeSpan(index));
  }
  return stored;
}

// The graph with numbers in place of its formulas.
absl::StatusOr<GraphPtr> Specialized(const Graph& graph,
                                     SizeBinding& value_of) {
  const auto bind = [&](Size& size) { size = value_of(size).value(); };
  Builder builder;
  NodeCopies copies(graph);
  for (const Value parameter : graph.parameters()) {
    SymbolicShape shape = parameter->shape();
    ForEachSize(shape, bind);
    copies.Set(parameter, builder.Parameter(shape));
  }
  for (const Node& node : graph.nodes()) {
    Operation operation = node.operation;
    ForEachSize(operation, bind);
    for (GraphPtr* nested : GraphsOf(operation)) {
      ASSIGN_OR_RETURN(*nested, Specialized(**nested, value_of));
    }
    copies.Copy(node, [&](const Node&, const Values& operands) {
      return builder.AddMulti(operation, operands);
    });
    RETURN_IF_ERROR(builder.status());
  }
  return builder.Build(copies.Results(builder));
}

// One call of a random program, and what it must give.
struct Call {
  Module specialized;
  std::vector<Tensor> inputs;
  std::vector<Tensor> expected;
};

absl::StatusOr<Call> MakeCall(const RandomProgram& program, const Dims& sizes,
                              Dice& dice) {
  SizeBinding value_of(sizes);
  Call call{{.signature = program.module.signature}};
  SymbolicSignature& signature = call.specialized.signature;
  ForEachSize(signature, [&](Size& size) { size = value_of(size).value(); });
  ASSIGN_OR_RETURN(call.specialized.graph,
                   Specialized(*program.module.graph, value_of));
  std::vector<Tensor> arguments;
  for (const SymbolicPort& port : signature.parameters) {
    arguments.push_back(RandomElements(
        dice, Fixed(port.shape), program.arguments_with_nan[port.number]));
    call.inputs.push_back(InLayout(arguments.back(), port.host_layout));
  }
  ASSIGN_OR_RETURN(call.expected, Evaluate(*call.specialized.graph, arguments));
  for (const SymbolicPort& port : signature.results)
    call.expected[port.number] =
        InLayout(call.expected[port.number], port.host_layout);
  return call;
}

absl::Status Compare(const RandomProgram& program, const ProgramDef& lowered,
                     const Call& call) {
  ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                   RunProgram(lowered, call.inputs));
  for (const SymbolicPort& port : program.module.signature.results) {
    const auto near =
        TensorsNear(results[port.number], call.expected[port.number],
                    /*rtol=*/0, program.tolerances[port.number]);
    if (!near)
      return absl::InternalError(absl::StrCat(port.name, ": ", near.message()));
  }
  return absl::OkStatus();
}

absl::Status Check(const Recipe& recipe, bool optimize) {
  ASSIGN_OR_RETURN(const RandomProgram program, Generate(recipe));
  ASSIGN_OR_RETURN(const ProgramDef lowered,
                   Lower({program.module}, {.optimize = optimize}));
  Dice dice;
  dice.Seed(recipe.seed);
  for (int i = 0; i < (recipe.has_free_sizes ? kBindings : 1); ++i) {
    Dims sizes(3);
    for (int64_t& size : sizes)
      size = dice.OneOf<int64_t>({0, 1, 1, 2, 3, 4, 7, kLargestFreeSize});
    sizes.back() = std::max<int64_t>(sizes.back(), 1);
    const std::string place =
        recipe.has_free_sizes ? "at " + DimsToString(sizes) : "fixed";
    ASSIGN_OR_RETURN(const Call call, MakeCall(program, sizes, dice));
    RETURN_IF_ERROR(Annotate(Compare(program, lowered, call), place));
    if (!recipe.has_free_sizes || !optimize) continue;
    ASSIGN_OR_RETURN(const ProgramDef fixed, Lower({call.specialized}));
    RETURN_IF_ERROR(
        Annotate(Compare(program, fixed, call), "compiled " + place));
  }
  return absl::OkStatus();
}

absl::Status Check(const Recipe& recipe) {
  RETURN_IF_ERROR(Annotate(Check(recipe, /*optimize=*/false), "at -O0"));
  return Annotate(Check(recipe, /*optimize=*/true), "optimised");
}

// Leaves out whatever the recipe still fails without.
Recipe Shrink(Recipe recipe) {
  for (bool shrunk = true; shrunk;) {
    shrunk = false;
    for (int64_t i = std::ssize(recipe.steps) - 1; i >= 0; --i) {
      Recipe smaller = recipe;
      smaller.steps.erase(smaller.steps.begin() + i);
      if (Check(smaller).ok()) continue;
      recipe = smaller;
      shrunk = true;
    }
  }
  recipe.plain_ports = true;
  recipe.plain_ports = !Check(recipe).ok();
  for (uint64_t bit = 1; bit != 0; bit <<= 1) {
    recipe.dropped_results |= bit;
    if (Check(recipe).ok()) recipe.dropped_results &= ~bit;
  }
  return recipe;
}

std::string Describe(const Recipe& recipe) {
  std::string text =
      absl::StrCat("seed ", recipe.seed, ": ", Check(recipe).message(), "\n");
  const absl::StatusOr<RandomProgram> program = Generate(recipe);
  if (!program.ok()) return text;
  const SymbolicSignature& signature = program->module.signature;
  for (const std::vector<SymbolicPort>& ports :
       {signature.parameters, signature.results}) {
    for (const SymbolicPort& port : ports) {
      if (port.host_layout == Layout::RowMajor(port.shape.rank())) continue;
      absl::StrAppend(&text, port.name, " has the layout ",
                      port.host_layout.ToString(), "\n");
    }
  }
  for (const Alias& alias : signature.aliases) {
    absl::StrAppend(&text, "out", alias.result, " aliases arg", alias.parameter,
                    "\n");
  }
  const auto keep = [](const Site&) { return std::optional<Values>(); };
  return text + Rewrite(*program->module.graph, keep)
                    .value()
                    ->ToString();  // Its live nodes.
}

int64_t FromEnvironment(const char* name, int64_t fallback) {
  const char* text = std::getenv(name);
  int64_t value = 0;
  return text != nullptr && absl::SimpleAtoi(text, &value) ? value : fallback;
}

void CheckRandomPrograms(bool has_free_sizes) {
  const int64_t first = FromEnvironment("THUNKRT_FIRST_SEED", 0);
  const int64_t count = FromEnvironment("THUNKRT_PROGRAMS", kQuickPrograms);
  int reports = 0;
  for (int64_t seed = first; seed < first + count && reports < kMaxReports;
       ++seed) {
    std::cerr << "seed " << seed << '\r';  // A crash leaves it on the screen.
    const Recipe recipe{static_cast<uint64_t>(seed),
                        Sequence(2 + seed % (kMaxSteps - 1)), has_free_sizes};
    if (Check(recipe).ok()) continue;
    ADD_FAILURE() << Describe(Shrink(recipe));
    ++reports;
  }
}

TEST(DifferentialTest, RandomProgramsMatchTheEvaluator) {
  CheckRandomPrograms(/*has_free_sizes=*/false);
}

TEST(DifferentialTest, FreeSizesMatchProgramsCompiledForEach) {
  CheckRandomPrograms(/*has_free_sizes=*/true);
}

}  // namespace
}  // namespace thunkrt::testing
