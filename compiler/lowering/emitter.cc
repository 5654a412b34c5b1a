#include "compiler/lowering/emitter.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/ir/interruption.h"
#include "compiler/ir/term_of.h"
#include "compiler/lowering/fuse.h"
#include "compiler/lowering/in_place.h"
#include "compiler/lowering/views.h"
#include "compiler/passes/patterns.h"
#include "program/operations/elements.h"

namespace thunkrt {
namespace {

// How many users on a thunk's name is looked for.
constexpr int kMaxNameDistance = 3;

bool IsOneElement(const SymbolicOperand& operand) {
  return operand.slice().size == ByteWidth(operand.shape.type);
}

// True if the two order their elements alike, and are both whole buffers.
bool AreWholeAndAlike(const Buffers& buffers, SymbolicOperand a,
                      const SymbolicOperand& b) {
  if (!buffers.IsWhole(a) || !buffers.IsWhole(b)) return false;
  a.allocation = b.allocation;
  return a.SameElementsAs(b);
}

// The strides that `array`'s dimensions have in `copy` of its `view`, if that
// view only transposes it.
std::optional<Sizes> StridesAfterCopy(const SymbolicOperand& array,
                                      const SymbolicOperand& view,
                                      const SymbolicOperand& copy) {
  if (Squeezed(array.shape.dims).size() != Squeezed(view.shape.dims).size())
    return std::nullopt;
  Sizes strides(array.shape.rank(), 0);
  for (int d = 0; d < array.shape.rank(); ++d) {
    for (int v = 0; v < view.shape.rank(); ++v) {
      if (view.shape.dims[v] == array.shape.dims[d] &&
          view.strides[v] == array.strides[d])
        strides[d] = copy.strides[v];
    }
    if (strides[d] == 0 && HasSteps(array.shape.dims[d])) return std::nullopt;
  }
  return strides;
}

}  // namespace

Layout LayoutOfInputs(const Draft& draft) {
  // A permuted layout is there because some thunk wanted it, so it wins.
  const Layout row_major =
      Layout::RowMajor(static_cast<int>(draft.dims.size()));
  for (const SymbolicOperand& input : draft.inputs) {
    if (!IsUnbroadcast(input)) continue;
    if (Layout layout = LayoutOf(input); layout != row_major) return layout;
  }
  return row_major;
}

SequenceDef Emitter::Emit(Emission& emission, const Graph& graph,
                          absl::Span<const SymbolicOperand> parameters,
                          absl::Span<const SymbolicOperand> results,
                          const op::While* loop) {
  Emitter emitter(emission, graph, parameters, loop);
  for (const Node& node : graph.nodes()) {
    InterruptionPoint();
    if (emitter.uses_.IsLive(&node)) emitter.EmitNode(node);
  }
  emitter.EmitResults(results);
  return std::move(emitter).Optimize();
}

Emitter::Emitter(Emission& emission, const Graph& graph,
                 absl::Span<const SymbolicOperand> parameters,
                 const op::While* loop)
    : emission_(emission),
      buffers_(emission.buffers),
      graph_(graph),
      parameters_(parameters),
      loop_(loop),
      scope_{emission.buffers, emission.buffers.size(), loop != nullptr},
      uses_(graph, emission.options.keep),
      operands_(graph.nodes().size()),
      pending_size_(graph.nodes().size()) {}

void Emitter::EmitNode(const Node& node) {
  if (!node.HasSideEffect() &&
      std::ranges::all_of(node.shapes, [](const SymbolicShape& shape) {
        return shape.num_elements() == 0;
      })) {
    for (const SymbolicShape& shape : node.shapes)
      operands_[node.id].push_back(buffers_.NewTemporary(shape));
    return;
  }
  std::visit([&](const auto& op) { Emit(node, op); }, node.operation);
  if (node.shapes.size() != 1) return;
  if (IsKept(node)) {
    Bind(node, Owned(&node));
    buffers_.Keep(operands_[node.id][0].allocation);
  }
  Record(&node);
}

bool Emitter::IsKept(const Node& node) const {
  const std::vector<std::string>& keep = emission_.options.keep;
  return std::ranges::find(keep, node.origin.name) != keep.end();
}

void Emitter::Record(Value value) {
  if (IsPending(value) || value->origin.name.empty()) return;
  const SymbolicOperand& operand = operands_[value->id][0];
  const auto writer = last_writer_.find(operand.allocation);
  if (writer == last_writer_.end() || !operand.dynamic_offsets.empty()) return;
  sequence_[writer->second].info.values.push_back(
      {value->origin.name, operand});
}

void Emitter::EmitResults(absl::Span<const SymbolicOperand> results) {
  // A result may overwrite a parameter that another is still to be made from,
  // so all are staged before any is written.
  absl::flat_hash_set<int32_t> destinations;
  for (const SymbolicOperand& result : results)
    destinations.insert(result.allocation);
  std::vector<std::optional<SymbolicOperand>> staged(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const Value value = graph_.results()[i];
    const SymbolicOperand& result = results[i];
    if (result.shape.num_elements() == 0) continue;
    if (!IsPending(value)) {
      const SymbolicOperand& current = operands_[value->id][0];
      if (current == result) continue;
      if (AreWholeAndAlike(buffers_, current, result) &&
          !destinations.contains(current.allocation)) {
        staged[i] = current;
        continue;
      }
    }
    if (&graph_ == emission_.entry_graph) {
      emission_.device_strides[result.allocation] =
          StridesOf(InheritedLayout(value), value->dims());
    }
    // With the very same strides, so that the copy can be elided.
    staged[i] = result;
    staged[i]->allocation = buffers_.NewTemporary(result.shape).allocation;
    FillOwned(value, *staged[i]);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (staged[i]) Move(*graph_.results()[i], *staged[i], results[i]);
  }
}

SequenceDef Emitter::Optimize() && {
  SequenceDef sequence = ElideCopies(std::move(sequence_), scope_);
  if (!emission_.options.optimize) return sequence;
  sequence = Fuse(std::move(sequence), scope_, FusionRound::kFirst);
  sequence = ElideCopies(std::move(sequence), scope_);
  sequence = Fuse(std::move(sequence), scope_, FusionRound::kLast);
  sequence = RemoveDeadStores(std::move(sequence), scope_);
  return OverwriteDeadInputs(std::move(sequence), scope_);
}

void Emitter::AddThunk(const Node& node, ThunkSpec spec,
                       std::vector<SymbolicOperand> inputs,
                       std::vector<SymbolicOperand> outputs) {
  for (const SymbolicOperand& output : outputs)
    last_writer_[output.allocation] = sequence_.size();
  // Passes may leave the source's name on a view or a result of the node.
  Value named = &node;
  for (int i = 0; i < kMaxNameDistance && named->origin.name.empty() &&
                  !uses_.UsersOf(named).empty();
       ++i) {
    named = uses_.UsersOf(named).back();
  }
  std::string name = named->origin.name.empty()
                         ? absl::StrCat(node.kind(), "#", node.id)
                         : named->origin.name;
  sequence_.emplace_back(
      SymbolicThunkInfo{std::move(name), node.origin.source, std::move(inputs),
                        std::move(outputs)},
      std::move(spec));
}

void Emitter::AddDraft(const Node& node, Draft draft) {
  if (Product(draft.dims) == 0) return;
  draft.Prune();
  draft.Collapse();
  AddThunk(
      node,
      spec::Fusion{draft.dims, draft.row_rank, std::move(draft.expression)},
      std::move(draft.inputs), std::move(draft.outputs));
}

int32_t Emitter::AddTerm(Value value, Draft& draft, Terms& terms) {
  if (const auto known = terms.find(value); known != terms.end())
    return known->second;
  int32_t number = 0;
  if (IsPending(value)) {
    number = draft.expression.Add(TermOf(
        *value, [&](Value operand) { return AddTerm(operand, draft, terms); }));
  } else {
    const SymbolicOperand& operand = operands_[value->id][0];
    const std::byte* constant =
        IsOneElement(operand) ? buffers_.ConstantData(operand) : nullptr;
    number = constant != nullptr ? draft.expression.AddConstant(
                                       Scalar::Load(value->type(), constant))
                                 : draft.Load(operand);
  }
  terms[value] = number;
  return number;
}

Draft Emitter::DraftFor(Value value, int32_t& term) {
  Draft draft{.dims = value->dims()};
  Terms terms;
  term = AddTerm(value, draft, terms);
  return draft;
}

void Emitter::Compute(Value value, const SymbolicOperand& destination) {
  if (!IsPending(value) &&
      AreWholeAndAlike(buffers_, operands_[value->id][0], destination)) {
    return Move(*value, operands_[value->id][0], destination);
  }
  int32_t term = 0;
  Draft draft = DraftFor(value, term);
  draft.Store(term, destination);
  AddDraft(*value, std::move(draft));
}

void Emitter::Move(const Node& node, const SymbolicOperand& from,
                   const SymbolicOperand& to) {
  if (to.shape.num_elements() != 0) AddThunk(node, spec::Copy{}, {from}, {to});
}

SymbolicOperand Emitter::View(Value value) {
  if (IsPending(value)) Bind(*value, Owned(value, InheritedLayout(value)));
  return operands_[value->id][0];
}

SymbolicOperand Emitter::InMemory(Value value) {
  SymbolicOperand view = View(value);
  return view.allocation == kIotaBuffer ? Dense(value) : view;
}

SymbolicOperand Emitter::Dense(Value value) {
  if (IsPending(value) &&
      InheritedLayout(value) != Layout::RowMajor(value->rank())) {
    return Reordered(value, Layout::RowMajor(value->rank()));
  }
  SymbolicOperand view = View(value);
  if (view.allocation != kIotaBuffer && view.IsDense()) return view;
  if (!dense_copies_.contains(value)) {
    SymbolicOperand copy = Reordered(value, Layout::RowMajor(value->rank()));
    dense_copies_[value] = std::move(copy);
  }
  return dense_copies_[value];
}

SymbolicOperand Emitter::Owned(Value value, const Layout& layout) {
  SymbolicOperand copy = buffers_.NewTemporary(value->shape(), layout);
  FillOwned(value, copy);
  return copy;
}

void Emitter::FillOwned(Value value, const SymbolicOperand& copy) {
  const bool was_pending = IsPending(value);
  Compute(value, copy);
  if (was_pending && !value->origin.name.empty() &&
      copy.shape.num_elements() != 0 && !IsKept(*value)) {
    sequence_.back().info.values.push_back({value->origin.name, copy});
  }
}

SymbolicOperand Emitter::Reordered(Value value, const Layout& layout) {
  if (IsPending(value)) return Owned(value, layout);
  const SymbolicOperand view = View(value);
  if (const std::byte* data = buffers_.ConstantData(view);
      data != nullptr && view.shape.is_fixed() && HasFixedAddresses(view) &&
      HasDistinctElements(Fixed(view))) {
    const Operand fixed = Fixed(view);
    if (absl::StatusOr<Tensor> dense = Tensor::Zeros(fixed.shape); dense.ok()) {
      const Tensor unowned(fixed.shape, {std::shared_ptr<void>(), data});
      op::CopyElements(fixed.shape.dims, unowned, {0, fixed.strides}, *dense,
                       op::DenseView(*dense));
      return buffers_.AddConstant(*dense);
    }
  }
  SymbolicOperand copy = Owned(value, layout);
  const Value source = SkipViews(value);
  if (source->Is<op::Parameter>() && &graph_ == emission_.entry_graph) {
    if (std::optional<Sizes> strides =
            StridesAfterCopy(View(source), view, copy)) {
      emission_.device_strides[view.allocation] = *std::move(strides);
    }
  }
  return copy;
}

}  // namespace thunkrt
