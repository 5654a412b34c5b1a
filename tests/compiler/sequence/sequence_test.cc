#include "compiler/sequence/sequence.h"

#include <filesystem>

#include "base/file.h"
#include "runtime/execute/context.h"
#include "runtime/load/program.h"
#include "serialization/writer.h"
#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/temporary_folder.h"
#include "tests/testing/tensors.h"

namespace thunkrt {
namespace {

using enum ElementType;
using ::testing::ElementsAre;
using testing::FailsWith;
using testing::MakeTensor;

absl::StatusOr<ProgramDef> Parse(const std::string& text) {
  return ParseSequence(text, "test.json");
}

// A sequence with x: f32[2,2], the result y, and `thunks`.
std::string WithThunks(const std::string& thunks) {
  return R"({"parameters": ["x: f32[2,2]"], "results": ["y"], "thunks": [)" +
         thunks + "]}";
}

std::string WithConstant(const std::string& constant) {
  return R"({"thunks": [], "constants": {"c": )" + constant + "}}";
}

// JSON to .thunk to JSON changes neither the program nor the text.
void ExpectRoundTrip(const ProgramDef& program) {
  const testing::TemporaryFolder folder;
  const std::string path = folder / "program.json";
  ASSERT_OK(WriteSequence(program, path));
  const std::string first(ReadFile(path)->view());
  ASSERT_OK_AND_ASSIGN(const ProgramDef reread, ReadSequence(path));
  EXPECT_TRUE(reread == program) << first;
  ASSERT_OK_AND_ASSIGN(const Program loaded,
                       Program::FromBytes(*SerializeProgram(reread)));
  ASSERT_OK(WriteSequence(loaded.def(), path));
  EXPECT_EQ(ReadFile(path)->view(), first);
}

TEST(SequenceTest, RunsWhatWasWrittenByHand) {
  ASSERT_OK_AND_ASSIGN(const ProgramDef program, Parse(R"json({
    // Comments are allowed.
    "parameters": ["x: f32[2,2]"],
    "results": ["h", "total"],
    "constants": {"w": {"shape": "f32[2,2]", "values": [[1, 2], [3, -4]]},
                  "b": {"shape": "f32[2]", "fill": 1}},
    "thunks": [
      {"thunk": "matmul", "inputs": ["x", "w"], "bias": "b",
       "activation": "relu", "outputs": ["h"]},
      {"thunk": "fusion", "inputs": ["h", "x+8: f32[2]"],
       "expression": "row_sum(h * x) + 1", "outputs": ["total"]}]})json"));
  ASSERT_OK_AND_ASSIGN(
      const std::vector<Tensor> results,
      testing::RunProgram(program, {MakeTensor({kF32, {2, 2}}, {1, 2, 5, 1})}));
  EXPECT_TRUE(results[0] == MakeTensor({kF32, {2, 2}}, {8, 0, 9, 7}));
  EXPECT_TRUE(results[1] == MakeTensor({kF32, {2, 1}}, {41, 53}));
}

TEST(SequenceTest, EveryExampleSurvivesARoundTrip) {
  std::vector<std::string> paths = {"tests/compatibility/every_thunk.json",
                                    "tests/compatibility/free_sizes.json",
                                    "tests/compatibility/stages.json"};
  for (const auto& file :
       std::filesystem::directory_iterator("bench/sequences")) {
    paths.push_back(file.path());
  }
  ASSERT_GT(paths.size(), 6);
  for (const std::string& path : paths) {
    SCOPED_TRACE(path);
    ASSERT_OK_AND_ASSIGN(const ProgramDef program, ReadSequence(path));
    ExpectRoundTrip(program);
  }
}

TEST(SequenceTest, AwkwardProgramsSurviveARoundTrip) {
  testing::TestProgram builder;
  for (int type = 0; type < kNumElementTypes; ++type) {
    Tensor bits = testing::RandomTensor({kU8, {64}}, type);
    const auto element = static_cast<ElementType>(type);
    builder.Constant(
        {{element, {64 / ByteWidth(element)}}, bits.shared_data()});
  }
  builder.Constant(MakeTensor({kF32, {4}}, {-0.0, NAN, -INFINITY, 1e-45}));
  builder.Constant(MakeTensor({kF32, {0, 3}}, {}));
  const Operand counter = builder.Temporary({kS32, {}});
  for (int i = 0; i < 6; ++i)
    builder.Parameter(MakeTensor({kF32, {1, 1}}, {0}));
  builder.Add(
      op::CustomCall{"f", std::string("\xFF\0\"", 3), true, {{kS32, {}}}}, {},
      {counter});
  ProgramDef& program = builder.def();
  EntryDef& entry = program.entries[0];
  entry.allocations.push_back(entry.allocations[0]);
  entry.signature.denormals = Denormals::kFlush;
  std::vector<SymbolicPort>& ports = entry.signature.parameters;
  const char* const names[] = {"", "input:0", "c1", "t0", "t0", "é\x1B\xC3"};
  for (int i = 0; i < 6; ++i) ports[i].name = names[i];
  ports[0].number = 9;
  ports[1].host_layout = ports[2].device_layout = {{0, 1}};
  program.entries.push_back(entry);
  program.entries[1].signature.name = "";
  program.timing_only = true;
  program.metadata = {{"tool", "a\nb"}};
  ExpectRoundTrip(program);
}

TEST(SequenceTest, RandomConstantsAreSeededAndInRange) {
  const auto draw = [](const std::string& rest) {
    return Parse(WithConstant(R"({"shape": "s8[1000]", )" + rest))
        ->constants[0];
  };
  const Tensor tensor = draw(R"("random": 1, "range": [-2, 1]})");
  EXPECT_TRUE(tensor == draw(R"("range": [-2, 1], "random": 1})"));
  EXPECT_FALSE(tensor == draw(R"("random": 2, "range": [-2, 1]})"));
  const auto values = tensor.elements<int8_t>();
  EXPECT_THAT(std::set<int>(values.begin(), values.end()),
              ElementsAre(-2, -1, 0));
}

TEST(SequenceTest, NoticesASideFileThatChanged) {
  const testing::TemporaryFolder folder;
  const std::string path = folder / "a.json";
  ASSERT_OK(WriteSequence(
      *Parse(WithConstant(R"({"shape": "u8[100]", "fill": 7})")), path));
  EXPECT_THAT(folder.Names(), ElementsAre("a.json", "a.json.bin"));
  ASSERT_OK(WriteFile(path + ".bin", std::string(100, 8)));
  EXPECT_THAT(ReadSequence(path), FailsWith("has changed"));
  ASSERT_OK(WriteFile(path + ".bin", "short"));
  EXPECT_THAT(ReadSequence(path), FailsWith("does not fit in the 5 bytes"));
}

TEST(SequenceTest, ErrorsGiveThePlaceAndTheCause) {
  const std::string copy = R"({"thunk": "copy", "outputs": ["y"], "inputs": )";
  const std::pair<std::string, std::string> cases[] = {
      {"{\n  \"thunks\": [,", "test.json:2:14: not JSON"},
      {"{\n  \"thunk\": []}",
       "test.json:2:12: unknown key \"thunk\"; did you "
       "mean 'thunks'?"},
      {R"({"thunks": [], "thunks": []})", "repeated"},
      {R"({"thunks": {}})", "must be a list, not an object"},
      {R"({"version": 99, "new": 1})", "needs format version 99"},
      {R"({"entries": []})", "no entry"},
      {"[]", "must be an object"},
      {std::string(100'000, '['), "max_nesting"},
      {R"({"parameters": ["x"], "thunks": []})", "needs a shape"},
      {R"({"parameters": ["x: f32[2]{1}"], "thunks": []})", "not a layout"},
      {R"({"parameters": ["x: float[2]"], "thunks": []})", "element type"},
      {R"({"results": ["y", "y"], "thunks": []})", "already taken"},
      {WithThunks(""), "no thunk writes this result"},
      {WithThunks(R"({"thunk": "matmull"})"), "did you mean 'matmul'"},
      {WithThunks("\n" + copy + R"(["z"]})"), ":2:48: there is no buffer 'z'"},
      {WithThunks(copy + R"(["x+4"]})"), "'x': operand f32[2,2]: it reaches"},
      {WithThunks(copy + R"(["y"]})"), "has no shape yet"},
      {WithThunks(R"({"thunk": "copy", "inputs": ["x"], "outputs": ["x"]})"),
       "read-only"},
      {WithThunks(R"({"thunk": "topk", "k": 1.5})"), "not a value of type s64"},
      {WithThunks(R"({"thunk": "eltwise", "inputs": ["x", "x: f32[3]"],
                      "outputs": ["y"]})"),
       "[2,2]"},
      {WithConstant(
           R"({"shape": "f32[3,2]", "values": [[1, 2, 3], [4, 5, 6]]})"),
       "has 2 items, not 3"},
      {WithConstant(R"({"shape": "f32[2]"})"), "a constant needs"},
      {WithConstant(R"({"shape": "f32[2]", "fill": 1, "random": 1})"),
       "unknown key \"random\""},
      {WithConstant(R"({"shape": "u8[1]", "file": "a/../../b"})"),
       "must lie in the sequence's folder"},
      {WithConstant(R"({"shape": "f32[1000000,1000000]", "fill": 0})"),
       "max_file_bytes"},
  };
  for (const auto& [text, error] : cases) {
    EXPECT_THAT(Parse(text), FailsWith(error)) << text.substr(0, 200);
  }
}

TEST(SequenceTest, NoProgramShowsWhatAResultBufferHeld) {
  ASSERT_OK_AND_ASSIGN(const ProgramDef def, Parse(R"({
    "results": ["never: s8[2]", "half: s8[2]", "early: s8[2]", "copied: s8[2]",
                "skipped: s8[2]", "pieced: s8[2]"],
    "thunks": [
      {"thunk": "copy", "inputs": ["early"], "outputs": ["copied"]},
      {"thunk": "fusion", "dims": [1], "expression": "one = s8(1); one, one, one",
       "outputs": ["half: s8[1]", "pieced+1: s8[1]", "pieced: s8[1]"]},
      {"thunk": "copy", "inputs": ["pieced"], "outputs": ["early"]},
      {"thunk": "while", "trip_count": 0, "body": [
        {"thunk": "copy", "inputs": ["pieced"], "outputs": ["skipped"]}]}]})"));
  ASSERT_OK_AND_ASSIGN(const Program program,
                       Program::FromBytes(*SerializeProgram(def)));
  ASSERT_OK_AND_ASSIGN(const auto executable,
                       program.Prepare(*Runtime::Create(), 0));
  EXPECT_THAT(executable->unwritten_results(), ElementsAre(0, 1, 2, 4));
  std::vector<int8_t> memory(12, 99);
  std::vector<void*> results;
  for (int i = 0; i < 6; ++i) results.push_back(&memory[2 * i]);
  ASSERT_OK((*Context::Create(executable))->Run({}, results));
  EXPECT_THAT(memory, ElementsAre(0, 0, 1, 0, 1, 1, 0, 0, 0, 0, 1, 1));
}

}  // namespace
}  // namespace thunkrt
