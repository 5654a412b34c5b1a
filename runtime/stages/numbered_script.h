#ifndef THUNKRT_RUNTIME_STAGES_NUMBERED_SCRIPT_H_
#define THUNKRT_RUNTIME_STAGES_NUMBERED_SCRIPT_H_

#include <cstdint>
#include <vector>

#include "program/program_def.h"

namespace thunkrt {

// A statement, with numbers for its variables.
struct NumberedStatement {
  struct Input {
    int32_t variable = 0;
    // Nothing reads this value again, so its memory can go.
    bool is_last = false;
  };
  const Statement* def = nullptr;
  std::vector<Input> inputs;
  std::vector<int32_t> outputs;
  std::vector<NumberedStatement> body;
  std::vector<NumberedStatement> otherwise;
};

// The script of a verified entry, which must outlive it. The parameters are
// the first variables.
struct NumberedScript {
  std::vector<NumberedStatement> statements;
  std::vector<int32_t> results;
  int32_t num_variables = 0;

  static NumberedScript Of(const EntryDef& entry);
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_STAGES_NUMBERED_SCRIPT_H_
