#ifndef THUNKRT_COMPILER_LOWERING_EMITTER_H_
#define THUNKRT_COMPILER_LOWERING_EMITTER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"
#include "compiler/ir/uses.h"
#include "compiler/lowering/buffers.h"
#include "compiler/lowering/draft.h"
#include "compiler/lowering/lower.h"

namespace thunkrt {

// What the emitters of one entry point's graphs share.
struct Emission {
  const LowerOptions& options;
  Buffers buffers;
  const Graph* entry_graph = nullptr;
  // The strides with which thunks hold a parameter's or result's buffer, where
  // a reorder stands between them and it.
  absl::flat_hash_map<int32_t, Sizes> device_strides;
  // The results' buffers that start with a smaller parameter, and its bytes,
  // until something is appended to it.
  absl::flat_hash_map<int32_t, Size> growable;
};

// Turns one graph into a sequence of thunks.
//
// Each value becomes an operand. A transpose, slice, broadcast, reversal or
// reshape is a view of its operand's, so a result inherits its input's layout,
// and data moves only where a thunk cannot take the strides that it is given.
class Emitter {
 public:
  // Emits `graph`, whose parameters are in `parameters` and whose results are
  // to end up in `results`. A result may have a parameter's buffer. `loop`
  // is the innermost that the graph is in, if any.
  static SequenceDef Emit(Emission& emission, const Graph& graph,
                          absl::Span<const SymbolicOperand> parameters,
                          absl::Span<const SymbolicOperand> results,
                          const op::While* loop);

 private:
  using Terms = absl::flat_hash_map<Value, int32_t>;

  Emitter(Emission& emission, const Graph& graph,
          absl::Span<const SymbolicOperand> parameters, const op::While* loop);

  // emitter.cc: values, drafts and results.
  void EmitNode(const Node& node);
  void EmitResults(absl::Span<const SymbolicOperand> results);
  SequenceDef Optimize() &&;
  void Bind(const Node& node, SymbolicOperand operand) {
    operands_[node.id] = {std::move(operand)};
  }
  void Record(Value value);
  bool IsKept(const Node& node) const;
  void AddThunk(const Node& node, ThunkSpec spec,
                std::vector<SymbolicOperand> inputs,
                std::vector<SymbolicOperand> outputs);
  void AddDraft(const Node& node, Draft draft);
  int32_t AddTerm(Value value, Draft& draft, Terms& terms);
  Draft DraftFor(Value value, int32_t& term);
  // An elementwise value with one user is left for that user's draft.
  bool IsPending(Value value) const { return operands_[value->id].empty(); }
  void Compute(Value value, const SymbolicOperand& destination);
  void Move(const Node& node, const SymbolicOperand& from,
            const SymbolicOperand& to);

  // The value as a view that may be an iota; in memory; dense and row-major;
  // and in a new buffer, free to be overwritten.
  SymbolicOperand View(Value value);
  SymbolicOperand InMemory(Value value);
  SymbolicOperand Dense(Value value);
  SymbolicOperand Owned(Value value, const Layout& layout);
  SymbolicOperand Owned(Value value) {
    return Owned(value, Layout::RowMajor(value->rank()));
  }
  void FillOwned(Value value, const SymbolicOperand& copy);
  SymbolicOperand Reordered(Value value, const Layout& layout);

  // emit_data_movement.cc.
  void Emit(const Node& node, const op::Parameter& op);
  void Emit(const Node& node, const op::Constant& op);
  void Emit(const Node& node, const op::Result& op);
  void Emit(const Node& node, const op::Iota& op);
  void Emit(const Node& node, const op::Broadcast& op);
  void Emit(const Node& node, const op::Reshape& op);
  void Emit(const Node& node, const op::Transpose& op);
  void Emit(const Node& node, const op::Slice& op);
  void Emit(const Node& node, const op::Reverse& op);
  void Emit(const Node& node, const op::Reinterpret& op);
  void Emit(const Node& node, const op::DynamicSlice& op);
  void Emit(const Node& node, const op::DynamicUpdateSlice& op);
  void Emit(const Node& node, const op::Concatenate& op);
  void Emit(const Node& node, const op::Pad& op);
  // `look` at the value, which is first put in memory if it is an iota whose
  // elements would then not be constants.
  SymbolicOperand ViewThrough(
      Value value, absl::FunctionRef<SymbolicOperand(SymbolicOperand)> look);
  void BindSlice(const Node& node, SymbolicOperand slice);
  SymbolicOperand DynamicWindow(SymbolicOperand array, SizesView sizes,
                                absl::Span<const Value> starts);
  Layout InheritedLayout(Value value);
  std::optional<SymbolicOperand> GrowInPlace(Value start, const Node& whole);

  // emit_computation.cc.
  void Emit(const Node& node, const op::Elementwise& op);
  void Emit(const Node& node, const op::Reduce& op);
  void Emit(const Node& node, const op::Matmul& op);
  void Emit(const Node& node, const op::Convolution& op);
  void Emit(const Node& node, const op::Attention& op);
  void Emit(const Node& node, const op::ReduceWindow& op);
  void Emit(const Node& node, const op::Scatter& op);
  // Any operation whose thunk takes dense operands.
  void Emit(const Node& node, const ThunkSpec& spec);
  void EmitRowReduction(const Node& node, const op::Reduce& op,
                        ScalarOp combiner);
  void AddProducer(const Node& node, ThunkSpec spec,
                   std::vector<SymbolicOperand> inputs);
  SymbolicOperand Matrix(Value value);

  // emit_control_flow.cc.
  void Emit(const Node& node, const op::While& op);
  void Emit(const Node& node, const op::Conditional& op);
  void Emit(const Node& node, const op::Call& op);

  Emission& emission_;
  Buffers& buffers_;
  const Graph& graph_;
  const absl::Span<const SymbolicOperand> parameters_;
  const op::While* const loop_;
  const Scope scope_;
  const Uses uses_;
  std::vector<std::vector<SymbolicOperand>> operands_;  // Each node's results.
  std::vector<int> pending_size_;  // The operations that a pending value holds.
  absl::flat_hash_map<Value, SymbolicOperand> dense_copies_;
  absl::flat_hash_map<int32_t, size_t> last_writer_;  // Of each buffer.
  SequenceDef sequence_;
};

// The layout of the input that best stands for a draft's elements.
Layout LayoutOfInputs(const Draft& draft);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_LOWERING_EMITTER_H_
