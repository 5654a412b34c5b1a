#ifndef THUNKRT_TESTS_TESTING_RUN_THUNK_H_
#define THUNKRT_TESTS_TESTING_RUN_THUNK_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "machine/target.h"
#include "program/program_def.h"

// Runs programs in tests the way that a host does: from serialized bytes.

namespace thunkrt {
class RunObserver;
}

namespace thunkrt::testing {

struct RunOptions {
  int num_threads = 2;
  bool sequential = false;
  // If set, receives each top-level thunk's implementation.
  std::vector<std::string>* implementations = nullptr;
  const Target* target = &Target::Host();
  RunObserver* observer = nullptr;  // Of one more run, the context's first.
};

// Runs the first entry twice in one context, and returns the second results.
// Tensors hold the host buffers' raw bytes. Free sizes are those of the inputs.
absl::StatusOr<std::vector<Tensor>> RunProgram(
    const ProgramDef& program, const std::vector<Tensor>& inputs,
    const RunOptions& options = {});

ThunkDef MakeThunk(ThunkSpec spec, std::vector<Operand> inputs,
                   std::vector<Operand> outputs);

// Builds a program of one entry by hand. Each method returns a dense operand
// over a new allocation, which a test may then restride.
class TestProgram {
 public:
  TestProgram();
  Operand Parameter(Tensor value);
  Operand Constant(Tensor value);
  Operand Temporary(Shape shape);
  Operand Result(Shape shape);
  void Add(ThunkSpec spec, std::vector<Operand> inputs,
           std::vector<Operand> outputs);

  ProgramDef& def() { return def_; }
  absl::StatusOr<std::vector<Tensor>> Run(const RunOptions& options = {}) const;

 private:
  ProgramDef def_;
  std::vector<Tensor> inputs_;
};

}  // namespace thunkrt::testing

#endif  // THUNKRT_TESTS_TESTING_RUN_THUNK_H_
