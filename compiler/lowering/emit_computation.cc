// The operations that compute, and the operands that their thunks like.

#include <algorithm>
#include <utility>

#include "compiler/lowering/emitter.h"
#include "compiler/lowering/views.h"
#include "compiler/passes/patterns.h"

namespace thunkrt {
namespace {

// Bounds the recursion and the operands of one draft. Fusion may join more.
constexpr int kMaxPendingOperations = 32;

// A matmul reads a matrix this small with any strides.
constexpr int64_t kMaxStridedMatrixElements = 256;

// True if the operand is dense but for a gap after each pixel's channels.
bool IsChannelsLast(const SymbolicOperand& operand) {
  const SizesView dims = operand.shape.dims;
  const Size channels = dims.back();
  const std::optional<SymbolicOperand> pixels =
      ReshapeView(operand, {Product(dims.first(dims.size() - 1)), channels});
  return pixels && (channels == 1 || pixels->strides[1] == 1) &&
         (pixels->shape.dims[0] == 1 ||
          Usually(pixels->strides[0] >= channels));
}

}  // namespace

void Emitter::Emit(const Node& node, const op::Elementwise&) {
  int size = 1;
  for (Value operand : node.operands)
    size += IsPending(operand) ? pending_size_[operand->id] : 0;
  pending_size_[node.id] = size;
  // If a chain has to go through memory, it had best do so where it is narrow.
  const bool narrows =
      node.Is(ScalarOp::kConvert) &&
      ByteWidth(node.type()) < ByteWidth(node.operands[0]->type());
  if (!emission_.options.optimize || !uses_.HasOneUser(&node) || narrows ||
      size >= kMaxPendingOperations) {
    SymbolicOperand result =
        buffers_.NewTemporary(node.shape(), InheritedLayout(&node));
    Compute(&node, result);
    Bind(node, std::move(result));
  }
}

void Emitter::Emit(const Node& node, const op::Reduce& op) {
  const std::optional<ScalarOp> combiner = op.combiner.AsBinaryOp();
  if (combiner && RowReductionOf(*combiner) &&
      node.operands[0]->shape().num_elements() != 0 &&
      node.operands[0]->type() == node.type()) {
    return EmitRowReduction(node, op, *combiner);
  }
  Emit(node, ThunkSpec(op));
}

void Emitter::EmitRowReduction(const Node& node, const op::Reduce& op,
                               ScalarOp combiner) {
  const Value array = node.operands[0];
  const Value initial = node.operands[1];
  const std::optional<Scalar> known = SplatOf(initial);
  const bool is_identity =
      known && (*known == IdentityOf(combiner, node.type()) ||
                (combiner == ScalarOp::kAdd && known->AsComplex() == 0.0));
  const SymbolicOperand start = is_identity ? SymbolicOperand{} : View(initial);

  int32_t term = 0;
  Draft draft = DraftFor(array, term);
  const Dims kept = OtherDimensions(array->rank(), op.dimensions);
  Layout layout;
  for (int64_t d : LayoutOfInputs(draft).minor_to_major) {
    if (const auto place = std::ranges::find(kept, d); place != kept.end()) {
      layout.minor_to_major.push_back(place - kept.begin());
    }
  }
  Bind(node, buffers_.NewTemporary(node.shape(), layout));

  Dims order = kept;
  order.insert(order.end(), op.dimensions.begin(), op.dimensions.end());
  draft.dims = Pick(draft.dims, order);
  draft.row_rank = static_cast<int>(op.dimensions.size());
  for (SymbolicOperand& input : draft.inputs)
    input = TransposeView(input, order);
  if (draft.row_size() != 1)
    term =
        draft.expression.AddOp(*RowReductionOf(combiner), node.type(), {term});
  if (!is_identity) {
    term = draft.expression.AddOp(
        combiner, node.type(),
        {draft.Load(BroadcastView(start, draft.dims, {})), term});
  }
  draft.Store(term,
              BroadcastView(View(&node), draft.dims, Sequence(node.rank())));
  AddDraft(node, std::move(draft));
}

void Emitter::AddProducer(const Node& node, ThunkSpec spec,
                          std::vector<SymbolicOperand> inputs) {
  for (const SymbolicShape& shape : node.shapes)
    operands_[node.id].push_back(buffers_.NewTemporary(shape));
  AddThunk(node, std::move(spec), std::move(inputs), operands_[node.id]);
}

void Emitter::Emit(const Node& node, const ThunkSpec& spec) {
  std::vector<SymbolicOperand> inputs;
  inputs.reserve(node.operands.size());
  for (Value operand : node.operands) inputs.push_back(Dense(operand));
  AddProducer(node, spec, std::move(inputs));
}

SymbolicOperand Emitter::Matrix(Value value) {
  SymbolicOperand matrix = InMemory(value);
  const int rank = matrix.shape.rank();
  const SizesView sizes = SizesView(matrix.shape.dims).last(2);
  const SizesView strides = SizesView(matrix.strides).last(2);
  const auto runs_along = [&](int d) {
    return strides[d] == 1 && HasSteps(sizes[d]) &&
           (Usually(strides[1 - d] > 0) || sizes[1 - d] == 1);
  };
  const int64_t most_strided = rank == 2 ? kMaxStridedMatrixElements : 1;
  return runs_along(0) || runs_along(1) ||
                 Always(Product(sizes) <= most_strided)
             ? matrix
             : Dense(value);
}

void Emitter::Emit(const Node& node, const op::Matmul& op) {
  std::vector<SymbolicOperand> inputs;
  inputs.reserve(node.operands.size());
  for (Value operand :
       node.operands)  // Scales and zero points may have any strides.
    inputs.push_back(inputs.size() < 2 ? Matrix(operand) : InMemory(operand));
  AddProducer(node, spec::Matmul{op}, std::move(inputs));
}

void Emitter::Emit(const Node& node, const op::Convolution& op) {
  const Value image = node.operands[0];
  SymbolicOperand input = InMemory(image);
  if (input.shape.num_elements() != 0 && !IsChannelsLast(input))
    input = Dense(image);
  AddProducer(node, spec::Convolution{op},
              {std::move(input), InMemory(node.operands[1])});
}

void Emitter::Emit(const Node& node, const op::Attention& op) {
  std::vector<SymbolicOperand> inputs;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    inputs.push_back(i < 3 ? Matrix(node.operands[i])
                           : InMemory(node.operands[i]));
  }
  AddProducer(node, op, std::move(inputs));
}

void Emitter::Emit(const Node& node, const op::ReduceWindow& op) {
  if (node.shapes.size() != 1) return Emit(node, ThunkSpec(op));
  // The thunk works in the order that the operand has in memory.
  const SymbolicOperand array = InMemory(node.operands[0]);
  const Dims order = MajorToMinor(array);
  SymbolicOperand physical = TransposeView(array, order);
  if (!physical.IsDense()) return Emit(node, ThunkSpec(op));
  op::ReduceWindow permuted = op;
  for (size_t d = 0; d < order.size(); ++d)
    permuted.window[d] = op.window[order[d]];
  Bind(node, buffers_.NewTemporary(node.shape(), LayoutOf(array)));
  AddThunk(node, std::move(permuted),
           {std::move(physical), Dense(node.operands[1])},
           {TransposeView(View(&node), order)});
}

void Emitter::Emit(const Node& node, const op::Scatter& op) {
  const size_t count = node.shapes.size();
  std::vector<SymbolicOperand> inputs(node.operands.size());
  for (size_t i = count; i < inputs.size(); ++i)
    inputs[i] = Dense(node.operands[i]);
  for (size_t i = 0; i < count; ++i) inputs[i] = Owned(node.operands[i]);
  operands_[node.id].assign(inputs.begin(), inputs.begin() + count);
  AddThunk(node, op, std::move(inputs), operands_[node.id]);
}

}  // namespace thunkrt
