#include "tests/testing/run_thunk.h"

#include <utility>

#include "base/status.h"
#include "runtime/execute/context.h"
#include "runtime/load/program.h"
#include "serialization/writer.h"
#include "tests/testing/arena_guard.h"

namespace thunkrt::testing {
namespace {

Operand Allocate(EntryDef& entry, Allocation::Kind kind, size_t index,
                 const Shape& shape) {
  entry.allocations.push_back(
      {kind, static_cast<int32_t>(index), shape.num_bytes()});
  return Operand::Dense(static_cast<int32_t>(entry.allocations.size() - 1), 0,
                        shape);
}

// Returns its position.
size_t AddPort(std::vector<SymbolicPort>& ports, const char* prefix,
               const Shape& shape) {
  const auto number = static_cast<int32_t>(ports.size());
  const Layout layout = Layout::RowMajor(shape.rank());
  ports.push_back(
      {absl::StrCat(prefix, number), number, shape, layout, layout});
  return number;
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> RunProgram(
    const ProgramDef& program, const std::vector<Tensor>& inputs,
    const RunOptions& options) {
  ASSIGN_OR_RETURN(const std::string bytes, SerializeProgram(program));
  ASSIGN_OR_RETURN(const Program loaded, Program::FromBytes(bytes));
  ASSIGN_OR_RETURN(const auto runtime,
                   Runtime::Create({.num_threads = options.num_threads}));
  ASSIGN_OR_RETURN(const auto prepared,
                   loaded.PrepareEntry(
                       runtime, 0,
                       {.scheduling = options.sequential ? Scheduling::kInOrder
                                                         : Scheduling::kAuto,
                        .target = options.target}));
  std::shared_ptr<const Executable> executable = prepared->fixed();
  if (executable == nullptr) {
    std::vector<Argument> arguments;
    for (const Tensor& input : inputs)
      arguments.push_back({input.shape().dims, input.data()});
    ASSIGN_OR_RETURN(executable, prepared->Bind(arguments));
  }
  if (options.implementations != nullptr) {
    options.implementations->clear();
    for (const ThunkPtr& thunk : *executable->plan().thunks) {
      options.implementations->push_back(thunk->implementation());
    }
  }

  const Signature& signature = executable->signature();
  std::vector<const void*> parameters;
  for (const Tensor& input : inputs) {
    const size_t i = parameters.size();
    if (i < signature.parameters.size() &&
        input.shape().num_bytes() !=
            signature.parameters[i].shape.num_bytes()) {
      return InvalidArgument("input ", i, " is ", input.shape().ToString(),
                             ", not ",
                             signature.parameters[i].shape.ToString());
    }
    parameters.push_back(input.data());
  }
  std::vector<Tensor> results;
  std::vector<void*> buffers;
  for (const Port& port : signature.results) {
    ASSIGN_OR_RETURN(results.emplace_back(), Tensor::Zeros(port.shape));
    buffers.push_back(results.back().mutable_data());
  }
  ASSIGN_OR_RETURN(const auto context, Context::Create(executable));
  if (options.observer != nullptr) {
    RETURN_IF_ERROR(
        context->Run(parameters, buffers, {.observer = options.observer}));
  }
  RETURN_IF_ERROR(RunWithArenaGuard(*context, parameters, buffers));
  RETURN_IF_ERROR(context->Run(parameters, buffers));
  if (loaded.def().constants != program.constants) {
    return absl::InternalError("unpacking changed a constant");
  }
  return results;
}

ThunkDef MakeThunk(ThunkSpec spec, std::vector<Operand> inputs,
                   std::vector<Operand> outputs) {
  return {Symbolic(ThunkInfo{.inputs = std::move(inputs),
                             .outputs = std::move(outputs)}),
          std::move(spec)};
}

TestProgram::TestProgram() {
  def_.entries.emplace_back().signature.name = "main";
}

Operand TestProgram::Parameter(Tensor value) {
  EntryDef& entry = def_.entries.front();
  const Shape& shape = inputs_.emplace_back(std::move(value)).shape();
  return Allocate(entry, Allocation::Kind::kParameter,
                  AddPort(entry.signature.parameters, "arg", shape), shape);
}

Operand TestProgram::Constant(Tensor value) {
  const Shape& shape = def_.constants.emplace_back(std::move(value)).shape();
  return Allocate(def_.entries.front(), Allocation::Kind::kConstant,
                  def_.constants.size() - 1, shape);
}

Operand TestProgram::Temporary(Shape shape) {
  return Allocate(def_.entries.front(), Allocation::Kind::kTemporary, 0, shape);
}

Operand TestProgram::Result(Shape shape) {
  EntryDef& entry = def_.entries.front();
  return Allocate(entry, Allocation::Kind::kResult,
                  AddPort(entry.signature.results, "out", shape), shape);
}

void TestProgram::Add(ThunkSpec spec, std::vector<Operand> inputs,
                      std::vector<Operand> outputs) {
  SequenceDef& thunks = def_.entries.front().thunks;
  thunks.push_back(
      MakeThunk(std::move(spec), std::move(inputs), std::move(outputs)));
  thunks.back().info.name = absl::StrCat("thunk", thunks.size() - 1);
}

absl::StatusOr<std::vector<Tensor>> TestProgram::Run(
    const RunOptions& options) const {
  return RunProgram(def_, inputs_, options);
}

}  // namespace thunkrt::testing
