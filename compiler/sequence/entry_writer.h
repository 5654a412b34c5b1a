#ifndef THUNKRT_COMPILER_SEQUENCE_ENTRY_WRITER_H_
#define THUNKRT_COMPILER_SEQUENCE_ENTRY_WRITER_H_

#include <string>

#include "absl/types/span.h"
#include "compiler/sequence/json.h"
#include "program/program_def.h"

namespace thunkrt::sequence {

// What the constant at `index` is called.
std::string ConstantName(int64_t index);

// `entry` belongs to a program that has passed VerifyProgram.
Json EntryToJson(const EntryDef& entry, absl::Span<const Tensor> constants);

}  // namespace thunkrt::sequence

#endif  // THUNKRT_COMPILER_SEQUENCE_ENTRY_WRITER_H_
