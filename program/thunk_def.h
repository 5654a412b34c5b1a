#ifndef THUNKRT_PROGRAM_THUNK_DEF_H_
#define THUNKRT_PROGRAM_THUNK_DEF_H_

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "program/fused.h"
#include "program/operations.h"
#include "program/thunk_info.h"

// Thunks as plain data: what a compiler emits and a file stores.

namespace thunkrt {

struct ThunkDef;
using SequenceDef = std::vector<ThunkDef>;

namespace spec {

// Runs `body` until `condition` leaves false in input 0, a scalar pred. With a
// `trip_count` there is neither condition nor input, and output 0, if there is
// one, is an integer scalar set to 0, 1, 2... before each trip.
struct While {
  static constexpr op::Traits kTraits = {.name = "while", .tag = 21};
  std::optional<Size> trip_count;
  SequenceDef condition;
  SequenceDef body;
  friend THUNKRT_FIELDS(While, trip_count, condition, body);
  bool operator==(const While&) const;

  absl::Status VerifyShapes(op::Inputs inputs, op::Inputs outputs) const;
  static absl::Status VerifyMemory(const ThunkInfo&) { return {}; }
};

// Runs the branch that input 0, an s32 scalar, names, or the last if there is
// no such branch. A pred picks branch 0 if true and branch 1 if false.
struct Conditional {
  static constexpr op::Traits kTraits = {.name = "conditional", .tag = 22};
  std::vector<SequenceDef> branches;
  friend THUNKRT_FIELDS(Conditional, branches);
  bool operator==(const Conditional&) const;

  absl::Status VerifyShapes(op::Inputs inputs, op::Inputs outputs) const;
  static absl::Status VerifyMemory(const ThunkInfo&) { return {}; }
};

struct Call {
  static constexpr op::Traits kTraits = {.name = "call", .tag = 23};
  SequenceDef body;
  friend THUNKRT_FIELDS(Call, body);
  bool operator==(const Call&) const;

  static absl::Status VerifyShapes(op::Inputs inputs, op::Inputs outputs);
  static absl::Status VerifyMemory(const ThunkInfo&) { return {}; }
};

}  // namespace spec

using ThunkSpec =
    WithSharedOperations<spec::Fusion, spec::Eltwise, spec::Reorder, spec::Copy,
                         spec::Matmul, spec::Convolution, spec::While,
                         spec::Conditional, spec::Call>;

// One of each kind, with its defaults.
absl::Span<const ThunkSpec> EveryKindOfThunk();
const op::Traits& TraitsOf(const ThunkSpec& spec);

struct ThunkDef {
  SymbolicThunkInfo info;
  ThunkSpec spec;
  friend THUNKRT_FIELDS(ThunkDef, info, spec);

  // Out of line, so that each user does not compile the variant's again.
  ThunkDef();
  ThunkDef(SymbolicThunkInfo info, ThunkSpec spec);
  ThunkDef(const ThunkDef&);
  ThunkDef(ThunkDef&&) noexcept;
  ThunkDef& operator=(const ThunkDef&);
  ThunkDef& operator=(ThunkDef&&) noexcept;
  ~ThunkDef();
  bool operator==(const ThunkDef&) const;

  // "matmul", "reduce-window" and so on.
  std::string_view kind() const { return TraitsOf(spec).name; }
  bool has_side_effect() const;  // Its own, not that of nested thunks.
  // The nested sequences, in the order of Thunk::sequences().
  std::vector<const SequenceDef*> sequences() const;
  std::vector<SequenceDef*> sequences();
};

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_THUNK_DEF_H_
