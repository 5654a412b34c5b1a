#include "compiler/lowering/emitter.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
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

bool IsOneElement(const Operand& operand) {
  return operand.slice().size == ByteWidth(operand.shape.type);
}

// True if the two order their elements alike, and are both whole buffers.
bool AreWholeAndAlike(const Buffers& buffers, Operand a, const Operand& b) {
  if (!buffers.IsWhole(a) || !buffers.IsWhole(b)) return false;
  a.allocation = b.allocation;
  return a.SameElementsAs(b);
}

// The strides that `array`'s dimensions have in `copy` of its `view`, if that
// view only transposes it.
std::optional<Dims> StridesAfterCopy(const Operand& array, const Operand& view,
                                     const Operand& copy) {
  if (Squeezed(array.shape.dims).size() != Squeezed(view.shape.dims).size())
    return std::nullopt;
  Dims strides(array.shape.rank(), 0);
  for (int d = 0; d < array.shape.rank(); ++d) {
    for (int v = 0; v < view.shape.rank(); ++v) {
      if (view.shape.dims[v] == array.shape.dims[d] &&
          view.strides[v] == array.strides[d])
        strides[d] = copy.strides[v];
    }
    if (strides[d] == 0 && array.shape.dims[d] > 1) return std::nullopt;
  }
  return strides;
}

}  // namespace

Layout LayoutOfInputs(const Draft& draft) {
  // A permuted layout is there because some thunk wanted it, so it wins.
  const Layout row_major =
      Layout::RowMajor(static_cast<int>(draft.dims.size()));
  for (const Operand& input : draft.inputs) {
    if (!IsUnbroadcast(input)) continue;
    if (Layout layout = LayoutOf(input); layout != row_major) return layout;
  }
  return row_major;
}

SequenceDef Emitter::Emit(Emission& emission, const Graph& graph,
                          absl::Span<const Operand> parameters,
                          absl::Span<const Operand> results,
                          const op::While* loop) {
  Emitter emitter(emission, graph, parameters, loop);
  for (const Node& node : graph.nodes()) {
    if (emitter.uses_.IsLive(&node)) emitter.EmitNode(node);
  }
  emitter.EmitResults(results);
  return std::move(emitter).Optimize();
}

Emitter::Emitter(Emission& emission, const Graph& graph,
                 absl::Span<const Operand> parameters, const op::While* loop)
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
      std::ranges::all_of(node.shapes, [](const Shape& shape) {
        return shape.num_elements() == 0;
      })) {
    for (const Shape& shape : node.shapes)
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
  const Operand& operand = operands_[value->id][0];
  const auto writer = last_writer_.find(operand.allocation);
  if (writer == last_writer_.end() || !operand.dynamic_offsets.empty()) return;
  sequence_[writer->second].info.values.push_back(
      {value->origin.name, operand});
}

void Emitter::EmitResults(absl::Span<const Operand> results) {
  // A result may overwrite a parameter that another is still to be made from,
  // so all are staged before any is written.
  absl::flat_hash_set<int32_t> destinations;
  for (const Operand& result : results) destinations.insert(result.allocation);
  std::vector<std::optional<Operand>> staged(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const Value value = graph_.results()[i];
    const Operand& result = results[i];
    if (result.shape.num_elements() == 0) continue;
    if (!IsPending(value)) {
      const Operand& current = operands_[value->id][0];
      if (current == result) continue;
      if (AreWholeAndAlike(buffers_, current, result) &&
          !destinations.contains(current.allocation)) {
        staged[i] = current;
        continue;
      }
    }
    if (&graph_ == emission_.entry_graph) {
      emission_.device_strides[result.allocation] =
          InheritedLayout(value).Strides(value->dims());
    }
    staged[i] = Owned(value, LayoutOf(result));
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
                       std::vector<Operand> inputs,
                       std::vector<Operand> outputs) {
  for (const Operand& output : outputs)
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
  sequence_.emplace_back(ThunkInfo{std::move(name), node.origin.source,
                                   std::move(inputs), std::move(outputs)},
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
    const Operand& operand = operands_[value->id][0];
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

void Emitter::Compute(Value value, const Operand& destination) {
  if (!IsPending(value) &&
      AreWholeAndAlike(buffers_, operands_[value->id][0], destination)) {
    return Move(*value, operands_[value->id][0], destination);
  }
  int32_t term = 0;
  Draft draft = DraftFor(value, term);
  draft.Store(term, destination);
  AddDraft(*value, std::move(draft));
}

void Emitter::Move(const Node& node, const Operand& from, const Operand& to) {
  if (to.shape.num_elements() > 0) AddThunk(node, spec::Copy{}, {from}, {to});
}

Operand Emitter::View(Value value) {
  if (IsPending(value)) Bind(*value, Owned(value, InheritedLayout(value)));
  return operands_[value->id][0];
}

Operand Emitter::InMemory(Value value) {
  Operand view = View(value);
  return view.allocation == kIotaBuffer ? Dense(value) : view;
}

Operand Emitter::Dense(Value value) {
  if (IsPending(value) &&
      InheritedLayout(value) != Layout::RowMajor(value->rank())) {
    return Reordered(value, Layout::RowMajor(value->rank()));
  }
  Operand view = View(value);
  if (view.allocation != kIotaBuffer && view.IsDense()) return view;
  if (!dense_copies_.contains(value)) {
    Operand copy = Reordered(value, Layout::RowMajor(value->rank()));
    dense_copies_[value] = std::move(copy);
  }
  return dense_copies_[value];
}

Operand Emitter::Owned(Value value, const Layout& layout) {
  const bool was_pending = IsPending(value);
  Operand copy = buffers_.NewTemporary(value->shape(), layout);
  Compute(value, copy);
  if (was_pending && !value->origin.name.empty() &&
      copy.shape.num_elements() > 0 && !IsKept(*value)) {
    sequence_.back().info.values.push_back({value->origin.name, copy});
  }
  return copy;
}

Operand Emitter::Reordered(Value value, const Layout& layout) {
  if (IsPending(value)) return Owned(value, layout);
  const Operand view = View(value);
  if (const std::byte* data = buffers_.ConstantData(view);
      data != nullptr && view.HasDistinctElements()) {
    if (absl::StatusOr<Tensor> dense = Tensor::Zeros(view.shape); dense.ok()) {
      const Tensor unowned(view.shape, {std::shared_ptr<void>(), data});
      op::CopyElements(view.shape.dims, unowned, {0, view.strides}, *dense,
                       op::DenseView(*dense));
      return buffers_.AddConstant(*dense);
    }
  }
  Operand copy = Owned(value, layout);
  const Value source = SkipViews(value);
  if (source->Is<op::Parameter>() && &graph_ == emission_.entry_graph) {
    if (std::optional<Dims> strides =
            StridesAfterCopy(View(source), view, copy)) {
      emission_.device_strides[view.allocation] = *std::move(strides);
    }
  }
  return copy;
}

}  // namespace thunkrt
