#include "compiler/lowering/draft.h"

#include <algorithm>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/axes.h"
#include "compiler/lowering/buffers.h"
#include "compiler/lowering/views.h"

namespace thunkrt {
namespace {

template <typename Def>
auto* EpilogueOf(Def& thunk) {
  auto* matmul = std::get_if<spec::Matmul>(&thunk.spec);
  auto* convolution = std::get_if<spec::Convolution>(&thunk.spec);
  if (matmul != nullptr) return &matmul->epilogue;
  return convolution != nullptr ? &convolution->epilogue : nullptr;
}

ElementType ProductType(const ThunkDef& thunk) {
  if (const auto* matmul = std::get_if<spec::Matmul>(&thunk.spec))
    return matmul->op.type;
  const auto* convolution = std::get_if<spec::Convolution>(&thunk.spec);
  return convolution != nullptr ? convolution->op.type : ElementType::kF32;
}

bool SameLoad(const SymbolicOperand& a, const SymbolicOperand& b) {
  return a.shape.type == b.shape.type && a.SameElementsAs(b);
}

auto KeyOf(const Term& term) {
  std::array<uint64_t, 2> bits{};
  term.constant.Store(bits.data());
  return std::tuple(term.op, term.type, term.arguments, term.index,
                    term.exponent_bits, term.mantissa_bits, bits);
}

std::vector<bool> LiveTerms(const Expression& expression) {
  std::vector<bool> live(expression.terms.size());
  for (int32_t result : expression.results) live[result] = true;
  for (size_t t = live.size(); t-- > 0;) {
    for (int32_t argument : expression.terms[t].arguments) {
      if (live[t] && argument >= 0) live[argument] = true;
    }
  }
  return live;
}

// Spells the value of an operand in kIotaBuffer with iota terms.
int32_t AddIota(const SymbolicOperand& iota, Expression& expression) {
  const ElementType type = iota.shape.type;
  auto apply = [&](ScalarOp op, int32_t term, int64_t value) {
    return expression.AddOp(
        op, type, {term, expression.AddConstant(Scalar::FromInt(type, value))});
  };
  int32_t sum = -1;
  for (int d = 0; d < iota.shape.rank(); ++d) {
    if (iota.strides[d] == 0 || iota.shape.dims[d] == 1) continue;
    int32_t term =
        expression.Add({.op = ScalarOp::kIota, .type = type, .index = d});
    if (iota.strides[d] != 1)
      term = apply(ScalarOp::kMultiply, term, iota.strides[d].fixed());
    sum = sum < 0 ? term : expression.AddOp(ScalarOp::kAdd, type, {sum, term});
  }
  const int64_t start = iota.offset.fixed() / ByteWidth(type);
  if (sum < 0) return expression.AddConstant(Scalar::FromInt(type, start));
  return start == 0 ? sum : apply(ScalarOp::kAdd, sum, start);
}

void SpellIotas(Draft& draft) {
  Expression spelt;
  std::vector<int32_t> renumbered;
  for (Term term : draft.expression.terms) {
    for (int32_t& argument : term.arguments) {
      if (argument >= 0) argument = renumbered[argument];
    }
    const bool is_iota = term.op == ScalarOp::kInput &&
                         draft.inputs[term.index].allocation == kIotaBuffer;
    renumbered.push_back(is_iota ? AddIota(draft.inputs[term.index], spelt)
                                 : spelt.Add(term));
  }
  for (int32_t result : draft.expression.results)
    spelt.results.push_back(renumbered[result]);
  draft.expression = std::move(spelt);
  draft.Prune();
}

// True if the draft is one operation on its inputs, in their order, which
// between them give the output its dimensions.
bool IsLoneOperation(const Draft& draft) {
  const std::vector<Term>& terms = draft.expression.terms;
  const Term& last = terms.back();
  const size_t arity = Arity(last.op);
  if (draft.outputs.size() != 1 || draft.row_rank != 0 ||
      !spec::Eltwise::Takes(last.op) || last.op == ScalarOp::kConvert ||
      last.op == ScalarOp::kBitcast || last.op == ScalarOp::kTotalOrderKey ||
      draft.inputs.size() != arity || terms.size() != arity + 1) {
    return false;
  }
  for (size_t i = 0; i < arity; ++i) {
    if (terms[last.arguments[i]].index != i) return false;
  }
  return std::ranges::any_of(draft.inputs, IsUnbroadcast);
}

void ShrinkBroadcasts(std::vector<SymbolicOperand>& operands) {
  for (SymbolicOperand& operand : operands) {
    for (int d = 0; d < operand.shape.rank(); ++d) {
      if (operand.strides[d] == 0) operand.shape.dims[d] = 1;
    }
  }
}

void FinishDraft(Draft draft, ThunkDef& thunk, bool use_eltwise) {
  SpellIotas(draft);
  const bool is_copy = draft.IsCopy();
  const bool is_eltwise = use_eltwise && IsLoneOperation(draft);
  const ScalarOp last_op = draft.expression.terms.back().op;
  if (!is_copy) {
    ShrinkBroadcasts(draft.inputs);
    if (draft.row_rank > 0) ShrinkBroadcasts(draft.outputs);
  }
  SetDraft(std::move(draft), thunk);
  if (Expression* epilogue = EpilogueOf(thunk); epilogue != nullptr && is_copy)
    *epilogue = {};
  if (HasEpilogue(thunk)) return;
  if (is_eltwise) thunk.spec = spec::Eltwise{last_op};
  if (is_copy) {
    const SymbolicOperand& from = thunk.info.inputs[0];
    const bool reorders = IsUnbroadcast(from) &&
                          LayoutOf(from) != LayoutOf(thunk.info.outputs[0]);
    thunk.spec =
        reorders ? ThunkSpec(spec::Reorder{}) : ThunkSpec(spec::Copy{});
  }
}

}  // namespace

Draft Draft::Copy(const SymbolicOperand& from, const SymbolicOperand& to) {
  Draft draft{.dims = to.shape.dims};
  draft.Store(draft.Load(from), to);
  return draft;
}

bool Draft::IsCopy() const {
  return row_rank == 0 && outputs.size() == 1 && expression.terms.size() == 1 &&
         inputs.size() == 1 && inputs[0].allocation != kIotaBuffer;
}

int32_t Draft::Load(const SymbolicOperand& operand) {
  inputs.push_back(operand);
  return expression.AddInput(static_cast<int32_t>(inputs.size()) - 1,
                             operand.shape.type);
}

void Draft::Store(int32_t term, const SymbolicOperand& operand) {
  expression.results.push_back(term);
  outputs.push_back(operand);
}

void Draft::Prune() {
  const std::vector<bool> live = LiveTerms(expression);
  std::vector<SymbolicOperand> used;
  if (!inputs.empty() && inputs[0].allocation == kProductBuffer)
    used.push_back(inputs[0]);
  Expression pruned;
  absl::flat_hash_map<decltype(KeyOf(Term{})), int32_t> known;
  std::vector<int32_t> renumbered(live.size(), -1);
  for (size_t t = 0; t < live.size(); ++t) {
    if (!live[t]) continue;
    Term term = expression.terms[t];
    for (int32_t& argument : term.arguments) {
      if (argument >= 0) argument = renumbered[argument];
    }
    if (term.op == ScalarOp::kInput) {
      const SymbolicOperand& input = inputs[term.index];
      const auto same = std::ranges::find_if(
          used,
          [&](const SymbolicOperand& other) { return SameLoad(input, other); });
      term.index = static_cast<int32_t>(same - used.begin());
      if (same == used.end()) used.push_back(input);
    }
    const auto [entry, is_new] =
        known.try_emplace(KeyOf(term), pruned.terms.size());
    if (is_new) pruned.Add(term);
    renumbered[t] = entry->second;
  }
  for (int32_t result : expression.results)
    pruned.results.push_back(renumbered[result]);
  expression = std::move(pruned);
  inputs = std::move(used);
}

void Draft::Collapse() {
  std::vector<SymbolicOperand*> operands;
  for (SymbolicOperand& operand : outputs) operands.push_back(&operand);
  for (SymbolicOperand& operand : inputs) operands.push_back(&operand);
  const auto guide = std::ranges::find_if(
      operands, [](SymbolicOperand* o) { return IsUnbroadcast(*o); });
  Dims order =
      guide == operands.end() ? Sequence(dims.size()) : MajorToMinor(**guide);
  const int first_row = kept_rank();
  std::ranges::stable_partition(order,
                                [&](int64_t d) { return d < first_row; });

  struct Loop {
    Size size;
    Sizes strides;
    bool in_row;
  };
  std::vector<Loop> loops;
  for (int64_t d : order) {
    loops.push_back({dims[d], {}, d >= first_row});
    for (SymbolicOperand* o : operands)
      loops.back().strides.push_back(o->strides[d]);
  }
  JoinLoops(loops, LoopOrder::kKept,
            [](const Loop& a, const Loop& b) { return a.in_row == b.in_row; });
  dims.clear();
  for (const Loop& loop : loops) dims.push_back(loop.size);
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i]->shape.dims = dims;
    operands[i]->strides.clear();
    for (const Loop& loop : loops)
      operands[i]->strides.push_back(loop.strides[i]);
  }
  row_rank = static_cast<int>(std::ranges::count_if(loops, &Loop::in_row));
}

size_t NumOwnInputs(const ThunkDef& thunk) {
  if (const auto* matmul = std::get_if<spec::Matmul>(&thunk.spec)) {
    return matmul->op.block_size > 0 ? 4 : 2;
  }
  if (std::holds_alternative<spec::Convolution>(thunk.spec)) return 2;
  const bool is_draft = std::holds_alternative<spec::Fusion>(thunk.spec) ||
                        std::holds_alternative<spec::Copy>(thunk.spec);
  return is_draft ? 0 : thunk.info.inputs.size();
}

bool HasEpilogue(const ThunkDef& thunk) {
  return EpilogueOf(thunk) != nullptr ||
         std::holds_alternative<op::Attention>(thunk.spec);
}

std::optional<Draft> DraftOf(const ThunkDef& thunk) {
  const SymbolicThunkInfo& info = thunk.info;
  if (const auto* fusion = std::get_if<spec::Fusion>(&thunk.spec)) {
    return Draft{fusion->dims, fusion->row_rank, fusion->expression,
                 info.inputs, info.outputs};
  }
  if (std::holds_alternative<spec::Copy>(thunk.spec))
    return Draft::Copy(info.inputs[0], info.outputs[0]);
  if (!HasEpilogue(thunk)) return std::nullopt;
  const SymbolicShape product{ProductType(thunk), info.outputs[0].shape.dims};
  Draft draft = Draft::Copy(SymbolicOperand::Dense(kProductBuffer, 0, product),
                            info.outputs[0]);
  if (const Expression* epilogue = EpilogueOf(thunk);
      epilogue != nullptr && !epilogue->empty()) {
    draft.expression = *epilogue;
    draft.inputs.insert(draft.inputs.end(),
                        info.inputs.begin() + NumOwnInputs(thunk),
                        info.inputs.end());
    draft.outputs = info.outputs;
  }
  return draft;
}

void SetDraft(Draft draft, ThunkDef& thunk) {
  std::vector<SymbolicOperand>& inputs = thunk.info.inputs;
  thunk.info.outputs = std::move(draft.outputs);
  if (HasEpilogue(thunk)) {
    inputs.resize(NumOwnInputs(thunk));
    inputs.insert(inputs.end(), draft.inputs.begin() + 1, draft.inputs.end());
    if (Expression* epilogue = EpilogueOf(thunk))
      *epilogue = std::move(draft.expression);
  } else {
    inputs = std::move(draft.inputs);
    thunk.spec = spec::Fusion{std::move(draft.dims), draft.row_rank,
                              std::move(draft.expression)};
  }
}

void FinishDrafts(SequenceDef& sequence, bool use_eltwise) {
  SequenceDef finished;
  for (ThunkDef& thunk : sequence) {
    for (SequenceDef* nested : thunk.sequences())
      FinishDrafts(*nested, use_eltwise);
    std::optional<Draft> draft = DraftOf(thunk);
    if (draft && draft->IsCopy() &&
        SameLoad(draft->inputs[0], draft->outputs[0]))
      continue;
    if (draft) FinishDraft(*std::move(draft), thunk, use_eltwise);
    finished.push_back(std::move(thunk));
  }
  sequence = std::move(finished);
}

}  // namespace thunkrt
