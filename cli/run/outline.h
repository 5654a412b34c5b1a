#ifndef THUNKRT_CLI_RUN_OUTLINE_H_
#define THUNKRT_CLI_RUN_OUTLINE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "program/program_def.h"

namespace thunkrt::cli {

// A thunk's place among the nested sequences of an entry point.
struct OutlineItem {
  const ThunkDef* def = nullptr;
  int32_t parent = -1;   // The control-flow thunk that holds it.
  int32_t sequence = 0;  // Which of the parent's sequences does.
  int32_t depth = 0;
  int32_t end = 0;  // One past the id of the last thunk inside it.
};

// Every thunk, at the position of its id.
using Outline = std::vector<OutlineItem>;
Outline MakeOutline(const SequenceDef& thunks);

// `entry`, its stages, and the special cases of either.
std::vector<const EntryDef*> PartsOf(const EntryDef& entry);

// The names of the source values that any of those has in memory.
std::vector<std::string> ValueNamesOf(const EntryDef& entry);

// An output in the shape that the source gives its elements, if it names them.
// Elementwise thunks often see them with dimensions merged.
Operand AsInSource(const ThunkInfo& thunk, const Operand& output);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_RUN_OUTLINE_H_
