#include "program/verify.h"

#include "runtime/load/program.h"
#include "serialization/writer.h"
#include "tests/serialization/sample_program.h"
#include "tests/testing/status_matchers.h"

namespace thunkrt {
namespace {

using Kind = Allocation::Kind;
using testing::FailsWith;

class VerifyTest : public ::testing::Test {
 protected:
  // Expects the edited program to be refused, in memory and as a file, and
  // starts afresh.
  void ExpectRefused(const std::string& cause, const Limits& limits = {}) {
    EXPECT_THAT(VerifyProgram(def_, limits), FailsWith(cause));
    EXPECT_THAT(Program::FromBytes(*SerializeProgram(def_), {limits}),
                FailsWith(cause));
    def_ = testing::SampleProgram();
  }

  EntryDef& entry() { return def_.entries[0]; }
  SymbolicSignature& signature() { return entry().signature; }

  ProgramDef def_ = testing::SampleProgram();
};

TEST_F(VerifyTest, Entries) {
  EXPECT_OK(VerifyProgram(def_));
  def_.entries.push_back(entry());
  ExpectRefused("two entries");
  def_.entries.clear();
  ExpectRefused("no entry");
}

TEST_F(VerifyTest, Ports) {
  signature().parameters[0].shape.dims = {-4};
  ExpectRefused("negative size");
  signature().results[0].host_layout = {{1}};
  ExpectRefused("{1} is not a layout of f32[4]");
  signature().results[0].device_layout = {};
  ExpectRefused("{} is not a layout");
  signature().results.push_back(signature().results[0]);
  ExpectRefused("has no allocation");
}

TEST_F(VerifyTest, Allocations) {
  const std::pair<SymbolicAllocation, std::string> extras[] = {
      {{Kind::kParameter, 0, 16}, "already has an allocation"},
      {{Kind::kResult, 1, 16}, "result 1 does not exist"},
      {{Kind::kConstant, -1, 16}, "constant -1 does not exist"},
      {{Kind::kConstant, 0, 20}, "has 16 bytes, not 20"},
      {{Kind::kTemporary, 0, -1}, "cannot have -1 bytes"},
      {{Kind::kTemporary, 0, INT64_MAX}, "cannot have"},
      {{Kind::kTemporary, 0, int64_t{1} << 40}, "max_context_bytes"},
  };
  for (const auto& [allocation, cause] : extras) {
    entry().allocations.push_back(allocation);
    ExpectRefused(cause);
  }
  entry().allocations[2].size = 64;
  ExpectRefused("of 16 bytes, not 64");
}

TEST_F(VerifyTest, Aliases) {
  signature().aliases = {{0, 1}};
  ExpectRefused("result 1 does not exist");
  signature().aliases = {{1, 0}};
  ExpectRefused("parameter 1 does not exist");
  signature().aliases = {{0, 0}};
  ExpectRefused("already has an allocation or an alias");
  signature().aliases = {{0, 0}};
  signature().parameters[0].shape.dims = {5};
  ExpectRefused("of 20 bytes, not 16");
}

TEST_F(VerifyTest, OperandsAndNamedValues) {
  entry().thunks[0].info.inputs[1].offset = 4;
  ExpectRefused("reaches outside");
  entry().thunks[0].info.values = {{"v", SymbolicOperand::Dense(7, 0, {})}};
  ExpectRefused("allocation 7 does not exist");
}

TEST_F(VerifyTest, NestingAndThunkCounts) {
  const auto nest = [this](int depth) {
    for (int i = 0; i < depth; ++i) {
      entry().thunks = {ThunkDef({}, spec::Call{entry().thunks})};
    }
  };
  nest(3);
  EXPECT_OK(Program::FromBytes(*SerializeProgram(def_),
                               {{.max_nesting = 3, .max_thunks = 4}}));
  ExpectRefused("max_nesting", {.max_nesting = 2});
  nest(3);
  ExpectRefused("max_thunks", {.max_thunks = 3});
}

}  // namespace
}  // namespace thunkrt
