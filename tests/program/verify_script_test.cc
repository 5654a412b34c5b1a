#include "program/verify_script.h"

#include <string>
#include <utility>

#include "program/verify.h"
#include "tests/testing/status_matchers.h"

namespace thunkrt {
namespace {

using enum Statement::Kind;
using testing::FailsWith;

SymbolicPort Vector(const std::string& name, int32_t number, Size length) {
  const Layout layout = Layout::RowMajor(1);
  return {name, number, {ElementType::kF32, {length}}, layout, layout};
}

// (x, p) -> y, with a stage that takes one array and gives none.
EntryDef EntryWith(Script script) {
  return {.signature = {"main",
                        {Vector("x", 0, 2), Vector("p", 1, 1)},
                        {Vector("y", 0, kFreeDimension)}},
          .stages = {{{"stage", {Vector("a", 0, 2)}},
                      {{Allocation::Kind::kParameter, 0, 8}}}},
          .script = std::move(script)};
}

const Statement kGiveResult{kMove, {"x"}, {"y"}};

// With the list "all" before it, and the result after.
absl::Status VerifyOne(Statement statement) {
  return VerifyScript(
      EntryWith({{kList, {}, {"all"}}, std::move(statement), kGiveResult}), {});
}

Statement If(Script body, Script otherwise) {
  return {.kind = kIf,
          .inputs = {"p"},
          .body = std::move(body),
          .otherwise = std::move(otherwise)};
}

Statement While(Script body) {
  return {.kind = kWhile, .inputs = {"p"}, .body = std::move(body)};
}

TEST(VerifyScriptTest, EachKindTakesSoManyVariables) {
  struct Form {
    Statement::Kind kind;
    bool takes_list;
    size_t least, most, outputs;
  };
  for (const Form& form : {Form{kRun, false, 1, 1, 0},
                           {kIf, false, 1, 1, 0},
                           {kWhile, false, 1, 1, 0},
                           {kList, false, 0, 4, 1},
                           {kInsert, true, 2, 3, 1},
                           {kErase, true, 1, 2, 1},
                           {kAt, true, 2, 2, 1},
                           {kLength, true, 1, 1, 1},
                           {kJoin, true, 1, 2, 1},
                           {kStack, true, 1, 2, 1}}) {
    for (size_t inputs = 0; inputs <= 4; ++inputs) {
      for (size_t outputs = 0; outputs <= 2; ++outputs) {
        Statement statement{form.kind};
        statement.inputs.assign(inputs, "x");
        statement.outputs.assign(outputs, "z");
        if (form.takes_list && inputs > 0) statement.inputs[0] = "all";
        SCOPED_TRACE(absl::StrCat(EnumName(form.kind), inputs, outputs));
        if (inputs >= form.least && inputs <= form.most &&
            outputs == form.outputs) {
          EXPECT_OK(VerifyOne(statement));
        } else {
          EXPECT_THAT(VerifyOne(statement), FailsWith("it cannot have"));
        }
      }
    }
  }
  EXPECT_OK(VerifyOne({kMove, {"all", "x"}, {"a", "b"}}));
  EXPECT_THAT(VerifyOne({kMove, {"all", "x"}, {"a"}}),
              FailsWith("2 inputs and 1 outputs"));
}

TEST(VerifyScriptTest, KindsAndStagesMustExist) {
  EXPECT_THAT(VerifyOne({static_cast<Statement::Kind>(99)}),
              FailsWith("no known kind"));
  for (const int32_t stage : {-1, 1}) {
    EXPECT_THAT(
        VerifyOne({.inputs = {"x"}, .stage = stage, .source = "Loop_3"}),
        FailsWith(absl::StrCat("the run statement Loop_3: stage ", stage,
                               " does not exist")));
  }
}

TEST(VerifyScriptTest, AVariableIsAlwaysAnArrayOrAlwaysAList) {
  EXPECT_THAT(VerifyOne({kLength, {"x"}, {"n"}}),
              FailsWith("'x' is not a list"));
  for (const Statement& statement : Script{{kRun, {"all"}},
                                           {kIf, {"all"}},
                                           {kList, {"all"}, {"nested"}},
                                           {kInsert, {"all", "all"}, {"all"}},
                                           {kLength, {"all"}, {"all"}},
                                           {kMove, {"x"}, {"all"}}}) {
    EXPECT_THAT(VerifyOne(statement), FailsWith("'all' is not an array"));
  }
  EXPECT_THAT(VerifyOne(If({{kMove, {"x"}, {"z"}}}, {{kMove, {"all"}, {"z"}}})),
              FailsWith("'z' is not a list"));
  EXPECT_THAT(VerifyScript(EntryWith({{kList, {}, {"y"}}}), {}),
              FailsWith("'y' is not an array"));
}

TEST(VerifyScriptTest, AVariableIsAssignedOnEveryPathToItsReading) {
  const auto verify = [](Script script) {
    return VerifyScript(EntryWith(std::move(script)), {});
  };
  EXPECT_OK(verify({If({kGiveResult}, {kGiveResult})}));
  for (const Script& script :
       {Script(),
        {If({kGiveResult}, {})},
        {If({}, {kGiveResult})},
        {While({kGiveResult})},
        {If({kGiveResult}, {{kMove, {"y"}, {"y"}}})},
        {While({{kRun, {"y"}}, kGiveResult}), kGiveResult}}) {
    EXPECT_THAT(verify(script),
                FailsWith("'y' may be read before it is assigned"));
  }
}

TEST(VerifyScriptTest, OnlyBranchesAndLoopsHoldStatements) {
  for (const Statement& statement :
       Script{{.inputs = {"x"}, .body = {kGiveResult}},
              {.kind = kWhile, .inputs = {"p"}, .otherwise = {kGiveResult}}}) {
    EXPECT_THAT(VerifyOne(statement), FailsWith("cannot hold those"));
  }
}

TEST(VerifyScriptTest, NestingIsLimited) {
  const EntryDef entry =
      EntryWith({While({If({}, {While({kGiveResult})})}), kGiveResult});
  EXPECT_OK(VerifyScript(entry, {.max_nesting = 3}));
  EXPECT_THAT(VerifyScript(entry, {.max_nesting = 2}),
              FailsWith("max_nesting"));
}

TEST(VerifyScriptTest, ParametersHaveDistinctNames) {
  EntryDef entry = EntryWith({kGiveResult});
  entry.signature.parameters[1].name = "x";
  EXPECT_THAT(VerifyScript(entry, {}), FailsWith("two parameters are called"));
}

TEST(VerifyScriptTest, AStagedEntryHasOnlyStagesAndRowMajorPorts) {
  const auto verify = [](auto change) {
    EntryDef entry = EntryWith({kGiveResult});
    change(entry);
    return VerifyEntry(entry, {}, {});
  };
  EXPECT_OK(verify([](EntryDef&) {}));
  EXPECT_THAT(verify([](EntryDef& entry) { entry.thunks.resize(1); }),
              FailsWith("both a script and thunks"));
  EXPECT_THAT(
      verify([](EntryDef& entry) { entry.stages[0].script = {kGiveResult}; }),
      FailsWith("stage 0: it cannot have stages"));
  EXPECT_THAT(
      verify([](EntryDef& entry) { entry.signature.aliases = {{0, 0}}; }),
      FailsWith("no alias"));
  EXPECT_THAT(verify([](EntryDef& entry) {
                SymbolicPort& port = entry.signature.parameters[0];
                port.shape.dims = {2, 2};
                port.host_layout = port.device_layout = {{0, 1}};
              }),
              FailsWith("'x' must be row-major"));
}

}  // namespace
}  // namespace thunkrt
