// How a CaseBinder moves an executable to other sizes. Between two steps of a
// large model nothing of it is in cache, so only the thunks whose formulas have
// changed are looked at.

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "program/for_each_size.h"
#include "runtime/bind/case_binder.h"

namespace thunkrt {

void CaseBinder::FindWatches() {
  has_alias_.resize(entry_.signature.results.size());
  for (const Alias& alias : entry_.signature.aliases)
    has_alias_[alias.result] = true;
  absl::flat_hash_map<const Formula*, int32_t> positions;
  for (size_t i = 0; i < members_.size(); ++i) {
    const SymbolicThunkInfo& info = entry_.thunks[i].info;
    ThunkDef def{{.inputs = info.inputs, .outputs = info.outputs},
                 entry_.thunks[i].spec};
    const size_t first = watches_.size();
    ForEachSize(def, [&](Size& size) {
      if (size.is_fixed()) return;
      const auto [place, is_new] =
          positions.emplace(size.formula(), formulas_.size());
      if (is_new) formulas_.push_back(size);
      watches_.push_back(place->second);
    });
    std::sort(watches_.begin() + first, watches_.end());
    watches_.erase(std::unique(watches_.begin() + first, watches_.end()),
                   watches_.end());
    members_[i].watches_end = watches_.size();
    const auto is_own_result = [&](const auto& operand) {
      const SymbolicAllocation& allocation =
          entry_.allocations[operand.allocation];
      return allocation.kind == Allocation::Kind::kResult &&
             !has_alias_[allocation.index];
    };
    for (const auto* operands : {&info.inputs, &info.outputs}) {
      for (const SymbolicOperand& operand : *operands) {
        members_[i].uses_own_result |=
            is_own_result(operand) ||
            std::ranges::any_of(operand.dynamic_offsets, is_own_result);
      }
    }
  }
}

// Makes the checks of VerifyEntry that depend on sizes.
bool CaseBinder::MovePorts(BoundCase& bound, SizeBinding& value_of,
                           bool& has_shrunk) const {
  Signature& signature = bound.executable->mutable_signature();
  const auto resize = [&](const SymbolicPort& def, Port& port,
                          bool may_change) {
    bool has_changed = false;
    for (int d = 0; d < def.shape.rank(); ++d) {
      const int64_t size = value_of(def.shape.dims[d]).value_or(-1);
      has_changed |= std::exchange(port.shape.dims[d], size) != size;
    }
    return !has_changed || (may_change && ValidateShape(port.shape).ok());
  };
  for (size_t i = 0; i < signature.parameters.size(); ++i) {
    if (!resize(entry_.signature.parameters[i], signature.parameters[i], true))
      return false;
  }
  for (size_t i = 0; i < signature.results.size(); ++i) {
    if (!resize(entry_.signature.results[i], signature.results[i],
                has_alias_[i]))
      return false;
  }
  for (size_t i = 0; i < entry_.allocations.size(); ++i) {
    if (entry_.allocations[i].kind == Allocation::Kind::kConstant) continue;
    auto& [kind, index, size] = bound.sizes->allocations[i];
    const int64_t before =
        std::exchange(size, value_of(entry_.allocations[i].size).value_or(-1));
    has_shrunk |= size < before;
    const std::vector<Port>& ports = kind == Allocation::Kind::kResult
                                         ? signature.results
                                         : signature.parameters;
    if (kind == Allocation::Kind::kTemporary
            ? size < 0 || size > kMaxBytes
            : size != ports[index].shape.num_bytes())
      return false;
  }
  return std::ranges::all_of(signature.aliases, [&](const Alias& alias) {
    return signature.parameters[alias.parameter].shape.num_bytes() <=
           signature.results[alias.result].shape.num_bytes();
  });
}

// What a run must zero of a result without an alias is not worked out again, so
// its uses must stay as they are.
bool CaseBinder::MoveMember(BoundCase& bound, size_t index,
                            SizeBinding& value_of) {
  const Member& member = members_[index];
  if (member.form == nullptr) return false;
  member.form->Bind(value_of);
  Thunk* thunk = (*bound.executable->plan().thunks)[index].get();
  const Move move =
      thunk->shares_plan() ? MoveThunk(*thunk, value_of) : Move::kRefused;
  if (move != Move::kUnchanged && member.uses_own_result) return false;
  if (move == Move::kRefused) {
    absl::StatusOr<ThunkPtr> fresh = CreateThunk(index, bound.sizes, value_of);
    if (!fresh.ok()) return false;
    thunk = bound.executable->Replace(index, *std::move(fresh));
  }
  if (move == Move::kRefused || move == Move::kReplanned)
    bound.replanned.push_back(thunk);
  return true;
}

bool CaseBinder::TryToMove(BoundCase& bound,
                           const std::vector<int64_t>& values) {
  Executable& executable = *bound.executable;
  // Nested sequences are not moved, and the dependencies in a task graph may
  // differ at other sizes.
  if (bound.sizes->entry.get() != &entry_ || bound.sizes->is_described ||
      executable.plans().size() > 1 ||
      std::ranges::any_of(executable.plan().schedule, &Stretch::overlaps)) {
    return false;
  }
  if (formulas_.empty()) FindWatches();
  if (bound.watched.empty()) {
    SizeBinding old_value_of(bound.sizes->values);
    for (const Size formula : formulas_)
      bound.watched.push_back(old_value_of(formula));
  }
  bound.sizes->values = values;
  SizeBinding value_of(values);
  bool has_shrunk = false;
  if (!MovePorts(bound, value_of, has_shrunk)) return false;
  std::vector<uint8_t> has_changed(formulas_.size());
  for (size_t i = 0; i < formulas_.size(); ++i) {
    const std::optional<int64_t> value = value_of(formulas_[i]);
    has_changed[i] = std::exchange(bound.watched[i], value) != value;
  }
  bound.replanned.clear();
  for (size_t i = 0, watch = 0; i < members_.size(); ++i) {
    bool must_move = has_shrunk;
    while (watch < members_[i].watches_end)
      must_move |= has_changed[watches_[watch++]] != 0;
    if (must_move && !MoveMember(bound, i, value_of)) return false;
  }
  return executable.Refit(bound.sizes->allocations, bound.replanned, shared_)
      .ok();
}

}  // namespace thunkrt
