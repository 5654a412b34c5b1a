#include "tests/testing/free_program.h"

#include <memory>
#include <utility>

namespace thunkrt::testing {
namespace {

// Returns its position.
int32_t AddPort(std::vector<SymbolicPort>& ports, const std::string& name,
                const SymbolicShape& shape) {
  const auto number = static_cast<int32_t>(ports.size());
  const Layout layout = Layout::RowMajor(shape.rank());
  ports.push_back({name, number, shape, layout, layout});
  return number;
}

}  // namespace

FreeProgram::FreeProgram() {
  def_.entries.emplace_back().signature.name = "main";
  entry().sizes = std::make_shared<SizeSpace>();
}

SymbolicOperand FreeProgram::Allocate(Allocation::Kind kind, size_t index,
                                      const SymbolicShape& shape) {
  entry().allocations.push_back(
      {kind, static_cast<int32_t>(index), shape.num_bytes()});
  return SymbolicOperand::Dense(
      static_cast<int32_t>(entry().allocations.size() - 1), 0, shape);
}

SymbolicOperand FreeProgram::Parameter(const std::string& name,
                                       const SymbolicShape& shape) {
  return Allocate(Allocation::Kind::kParameter,
                  AddPort(entry().signature.parameters, name, shape), shape);
}

SymbolicOperand FreeProgram::Result(const std::string& name,
                                    const SymbolicShape& shape) {
  return Allocate(Allocation::Kind::kResult,
                  AddPort(entry().signature.results, name, shape), shape);
}

SymbolicOperand FreeProgram::Updated(const std::string& name,
                                     const SymbolicShape& shape) {
  SymbolicSignature& signature = entry().signature;
  signature.aliases.push_back({AddPort(signature.parameters, name, shape),
                               static_cast<int32_t>(signature.results.size())});
  return Result("next_" + name, shape);
}

SymbolicOperand FreeProgram::Constant(Tensor value) {
  const Shape& shape = def_.constants.emplace_back(std::move(value)).shape();
  return Allocate(Allocation::Kind::kConstant, def_.constants.size() - 1,
                  shape);
}

SymbolicOperand FreeProgram::Temporary(const SymbolicShape& shape) {
  return Allocate(Allocation::Kind::kTemporary, 0, shape);
}

void FreeProgram::Add(ThunkSpec spec, std::vector<SymbolicOperand> inputs,
                      std::vector<SymbolicOperand> outputs) {
  SequenceDef& thunks = entry().thunks;
  thunks.emplace_back(
      SymbolicThunkInfo{.name = absl::StrCat("thunk", thunks.size()),
                        .inputs = std::move(inputs),
                        .outputs = std::move(outputs)},
      std::move(spec));
}

}  // namespace thunkrt::testing
