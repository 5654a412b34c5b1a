// Keeps the table of docs/jax.md true: it lists exactly the importer's
// operations, and each takes exactly the types of its row.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "compiler/hlo/importer.h"
#include "compiler/hlo/rules.h"
#include "compiler/ir/evaluator.h"
#include "compiler/lowering/lower.h"
#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

// $T is the type under test, $R that of its real part, $C its complex type and
// $O the operation.
constexpr std::string_view kModule = R"(
second { a = $T[] parameter(0)  ROOT b = $T[] parameter(1) }
max { a = $T[] parameter(0)  b = $T[] parameter(1)  ROOT c = $T[] maximum(a, b) }
less { a = $T[] parameter(0)  b = $T[] parameter(1)  ROOT c = pred[] compare(a, b), direction=LT }
same { ROOT a = $T[2,2] parameter(0) }
never { a = $T[2,2] parameter(0)  ROOT b = pred[] constant(false) }
ENTRY main {
  x = $T[2,2] parameter(0)  y = $T[2,2] parameter(1)  v = $T[2] parameter(2)  s = $T[] parameter(3)
  i = s32[] parameter(4)  mask = pred[2,2] parameter(5)  state = u64[2] parameter(6)
  pair = ($T[2,2], $T[]) tuple(x, s)
  ROOT root = )";

// How an operation is used, unless it is plainly elementwise.
const std::map<std::string_view, std::string_view>& Uses() {
  static const auto* const uses = new std::map<std::string_view,
                                               std::string_view>{
      {"abs", "$R[2,2] $O(x)"},
      {"real", "$R[2,2] $O(x)"},
      {"imag", "$R[2,2] $O(x)"},
      {"after-all", "token[] $O()"},
      {"partition-id", "u32[] $O()"},
      {"replica-id", "u32[] $O()"},
      {"batch-norm-grad",
       "($T[2,2], $T[2], $T[2]) $O(x, v, v, v, y), epsilon=8, feature_index=0"},
      {"batch-norm-inference",
       "$T[2,2] $O(x, v, v, v, v), epsilon=8, feature_index=0"},
      {"batch-norm-training",
       "($T[2,2], $T[2], $T[2]) $O(x, v, v), epsilon=8, feature_index=0"},
      {"broadcast", "$T[3,2] $O(v), dimensions={1}"},
      {"call", "$T[2,2] $O(x), to_apply=same"},
      {"collective-permute", "$T[2,2] $O(x), source_target_pairs={{0,0}}"},
      {"compare", "pred[2,2] $O(x, y), direction=LT"},
      {"complex", "$C[2,2] $O(x, y)"},
      {"concatenate", "$T[2,4] $O(x, y), dimensions={1}"},
      {"conditional", "$T[2,2] $O(i, x, y), branch_computations={same, same}"},
      {"constant", "$T[0] $O({})"},
      {"convert", "f32[2,2] $O(x)"},
      {"convolution", "$T[2,2] $O(x, y), dim_labels=bf_io->bf"},
      {"copy-done", "$T[2,2] $O(pair)"},
      {"copy-start", "($T[2], $T[2], u32[]) $O(v)"},
      {"custom-call", "$T[2,2] $O(x), custom_call_target=\"Sharding\""},
      {"dot",
       "$T[2,2] $O(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}"},
      {"dynamic-slice", "$T[1] $O(v, i), dynamic_slice_sizes={1}"},
      {"dynamic-update-slice", "$T[2,2] $O(x, y, i, i)"},
      {"fft", "$T[2,2] $O(x), fft_type=FFT, fft_length={2}"},
      {"fusion", "$T[2,2] $O(x), kind=kLoop, calls=same"},
      {"gather",
       "$T[] $O(v, i), collapsed_slice_dims={0}, start_index_map={0}, "
       "index_vector_dim=0, slice_sizes={1}"},
      {"get-dimension-size", "s32[] $O(x), dimensions={0}"},
      {"get-tuple-element", "$T[] $O(pair), index=1"},
      {"iota", "$T[2,2] $O(), iota_dimension=1"},
      {"is-finite", "pred[2,2] $O(x)"},
      {"map", "$T[2,2] $O(x, y), to_apply=max"},
      {"pad", "$T[5] $O(v, s), padding=1_1_1"},
      {"reduce", "$T[2] $O(x, s), dimensions={0}, to_apply=max"},
      {"reduce-precision", "$T[2,2] $O(x), exponent_bits=3, mantissa_bits=1"},
      {"reduce-window",
       "$T[2] $O(v, s), window={size=2 pad=1_0}, to_apply=max"},
      {"rng-bit-generator", "(u64[2], $T[3]) $O(state), algorithm=rng_philox"},
      {"scatter",
       "$T[2] $O(v, i, s), inserted_window_dims={0}, "
       "scatter_dims_to_operand_dims={0}, index_vector_dim=0, to_apply=second"},
      {"select", "$T[2,2] $O(mask, x, y)"},
      {"select-and-scatter",
       "$T[2] $O(v, v, s), window={size=2 pad=0_1}, select=less, scatter=max"},
      {"slice", "$T[1] $O(v), slice={[1:2]}"},
      {"sort", "$T[2,2] $O(x), dimensions={0}, to_apply=less"},
      {"topk", "($T[1], s32[1]) $O(v), k=1"},
      {"transpose", "$T[2,2] $O(x), dimensions={1,0}"},
      {"while", "$T[2,2] $O(x), condition=never, body=same"},
  };
  return *uses;
}

std::string ModuleFor(const hlo::Rule& rule, ElementType type) {
  const char* operands =
      rule.arity == 3 ? "(x, y, x)" : (rule.arity == 2 ? "(x, y)" : "(x)");
  const std::string use = Uses().contains(rule.name)
                              ? std::string(Uses().at(rule.name))
                              : absl::StrCat("$T[2,2] $O", operands);
  return absl::StrReplaceAll(
      absl::StrCat(kModule, use, "\n}"),
      {{"$T", ElementTypeName(type)},
       {"$R", ElementTypeName(RealType(type))},
       {"$C", type == ElementType::kF64 ? "c128" : "c64"},
       {"$O", rule.name}});
}

// The names in backquotes in each row's first cell, with the row's types.
std::map<std::string, std::string> ReadTable() {
  const FileBytes page = ReadFile("docs/jax.md").value();
  const std::string_view section =
      page.view().substr(page.view().find("\n## Operations"));
  std::map<std::string, std::string> table;
  for (const std::string_view line : absl::StrSplit(section, '\n')) {
    if (!line.starts_with("| `")) continue;
    const std::vector<std::string> cells = absl::StrSplit(line, '|');
    const std::vector<std::string> pieces = absl::StrSplit(cells.at(1), '`');
    for (size_t i = 1; i < pieces.size(); i += 2)
      table[pieces[i]] = cells.at(2);
  }
  return table;
}

bool Lists(std::string_view cell, ElementType type) {
  const std::set<std::string_view> words =
      absl::StrSplit(cell, absl::ByAnyChar(" ,"));
  return words.contains("all") || words.contains(ElementTypeName(type)) ||
         (words.contains("integer") && IsInteger(type)) ||
         (words.contains("float") && IsFloat(type)) ||
         (words.contains("complex") && IsComplex(type));
}

TEST(OperationTableTest, ListsExactlyWhatIsImported) {
  std::set<std::string> listed;
  for (const auto& [name, types] : ReadTable()) listed.insert(name);
  std::set<std::string> imported = {"parameter"};
  for (const hlo::Rule& rule : hlo::AllRules()) imported.emplace(rule.name);
  for (const hlo::Rule& rule : hlo::AllTargets()) {
    std::string name(rule.name);
    if (name.starts_with("lapack_"))
      name[std::string_view("lapack_").size()] = '?';
    imported.insert(name);
  }
  EXPECT_THAT(listed, ::testing::ContainerEq(imported));
}

void ExpectEvaluatorsResults(const Module& module, ElementType type) {
  std::vector<Tensor> arguments;
  for (const Port& port : Fixed(module.signature).parameters) {
    // The matrices are positive definite.
    arguments.push_back(MakeTensor(port.shape, {port.number + 1.0, 1, 1, 2}));
  }
  ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> wanted,
                       Evaluate(*module.graph, arguments));
  ASSERT_OK_AND_ASSIGN(const ProgramDef program, Lower({module}));
  ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> results,
                       RunProgram(program, arguments, {.num_threads = 1}));
  // A few roundings of the type, which a fusion may skip.
  const double tolerance =
      ByteWidth(type) == 1 ? 0.3 : (ByteWidth(type) == 2 ? 0.02 : 1e-5);
  for (size_t i = 0; i < wanted.size(); ++i) {
    EXPECT_TRUE(TensorsNear(results.at(i), wanted[i], tolerance, tolerance));
  }
}

TEST(OperationTableTest, EachOperationRunsOnExactlyItsTypes) {
  std::map<std::string, std::string> table = ReadTable();
  for (const hlo::Rule& rule : hlo::AllRules()) {
    for (int number = 0; number < kNumElementTypes; ++number) {
      const auto type = static_cast<ElementType>(number);
      SCOPED_TRACE(absl::StrCat(rule.name, " of ", ElementTypeName(type)));
      const absl::StatusOr<Module> module =
          ImportHlo(ModuleFor(rule, type), "table.hlo");
      EXPECT_EQ(module.ok(), Lists(table[std::string(rule.name)], type))
          << module.status();
      if (module.ok()) ExpectEvaluatorsResults(*module, type);
    }
  }
}

}  // namespace
}  // namespace thunkrt::testing
