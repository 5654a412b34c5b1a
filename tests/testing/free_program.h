#ifndef THUNKRT_TESTS_TESTING_FREE_PROGRAM_H_
#define THUNKRT_TESTS_TESTING_FREE_PROGRAM_H_

#include <string>
#include <vector>

#include "base/tensor.h"
#include "program/program_def.h"

namespace thunkrt::testing {

// Builds by hand a program of one entry with free sizes. Operands are dense,
// over new allocations.
class FreeProgram {
 public:
  FreeProgram();

  Size Dimension(const std::string& name) { return Declare({.name = name}); }
  Size Declare(const SizeVariable& variable) {
    return entry().sizes->Declare(variable);
  }

  SymbolicOperand Parameter(const std::string& name,
                            const SymbolicShape& shape);
  SymbolicOperand Result(const std::string& name, const SymbolicShape& shape);
  // A parameter and the result that is aliased to it.
  SymbolicOperand Updated(const std::string& name, const SymbolicShape& shape);
  SymbolicOperand Constant(Tensor value);
  SymbolicOperand Temporary(const SymbolicShape& shape);
  void Add(ThunkSpec spec, std::vector<SymbolicOperand> inputs,
           std::vector<SymbolicOperand> outputs);

  EntryDef& entry() { return def_.entries.front(); }
  const ProgramDef& def() const { return def_; }

 private:
  SymbolicOperand Allocate(Allocation::Kind kind, size_t index,
                           const SymbolicShape& shape);

  ProgramDef def_;
};

}  // namespace thunkrt::testing

#endif  // THUNKRT_TESTS_TESTING_FREE_PROGRAM_H_
