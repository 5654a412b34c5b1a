#ifndef THUNKRT_COMPILER_LOWERING_DRAFT_H_
#define THUNKRT_COMPILER_LOWERING_DRAFT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "program/program_def.h"

namespace thunkrt {

// A fusion or an epilogue, in the form that lowering works on: every operand
// has the draft's dimensions, so an output with one value for each row has
// stride 0 along the row, and an iota is an input in kIotaBuffer, with fixed
// addresses.
struct Draft {
  Sizes dims;
  int row_rank = 0;
  Expression expression;
  std::vector<SymbolicOperand> inputs;
  std::vector<SymbolicOperand> outputs;

  static Draft Copy(const SymbolicOperand& from, const SymbolicOperand& to);

  int kept_rank() const { return static_cast<int>(dims.size()) - row_rank; }
  Size row_size() const {
    return Product(SizesView(dims).subspan(kept_rank()));
  }
  // True if it only moves elements, from one input to one output.
  bool IsCopy() const;

  int32_t Load(const SymbolicOperand& operand);
  void Store(int32_t term, const SymbolicOperand& operand);

  // Merges equal terms and inputs, and drops those that no output needs.
  void Prune();
  // Sorts the dimensions by stride, and joins those that all operands allow.
  void Collapse();
};

// The number of inputs that come before a thunk's epilogue's; all of them if
// its kind has no epilogue, and none for a fusion or a copy.
size_t NumOwnInputs(const ThunkDef& thunk);

// A fusion's or a copy's draft, or the epilogue of a matmul, convolution or
// attention, whose input 0 is in kProductBuffer.
std::optional<Draft> DraftOf(const ThunkDef& thunk);
// The reverse. Any thunk without an epilogue becomes a fusion.
void SetDraft(Draft draft, ThunkDef& thunk);
bool HasEpilogue(const ThunkDef& thunk);

// Rewrites every draft into the form that files use, and into a plainer kind
// of thunk where one will do. A lone operation is an eltwise if `use_eltwise`.
// A copy that has come to be onto itself is dropped.
void FinishDrafts(SequenceDef& sequence, bool use_eltwise);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_LOWERING_DRAFT_H_
