#ifndef THUNKRT_COMPILER_LOWERING_ASSIGN_BUFFERS_H_
#define THUNKRT_COMPILER_LOWERING_ASSIGN_BUFFERS_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "base/limits.h"
#include "compiler/lowering/buffers.h"
#include "program/program_def.h"

namespace thunkrt {

// A program's constants, with each run of bytes stored once.
class ConstantPool {
 public:
  int32_t Add(const Tensor& value);
  std::vector<Tensor> Take() && { return std::move(constants_); }

 private:
  std::vector<Tensor> constants_;
  absl::flat_hash_map<size_t, std::vector<int32_t>> by_hash_;
};

// Turns the buffers that `entry`'s thunks use into its allocations: temporaries
// get places in one arena, which they share over time if `reuse`.
absl::Status AssignBuffers(const Buffers& buffers, bool reuse,
                           const Limits& limits, ConstantPool& constants,
                           EntryDef& entry);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_LOWERING_ASSIGN_BUFFERS_H_
