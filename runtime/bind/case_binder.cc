#include "runtime/bind/case_binder.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "program/bind.h"
#include "program/verify.h"
#include "runtime/create_thunk.h"

namespace thunkrt {
namespace {

// A thunk is compared with the latest so many forms that have its operands, so
// that thousands of different fusions take linear time.
constexpr size_t kMaxFormsCompared = 32;

// Whether it has the same elements at every size, but for repeating them along
// its outermost dimensions.
bool HasFixedElements(const SymbolicOperand& operand) {
  const SizesView dims = operand.shape.dims;
  size_t d = 0;
  while (d < dims.size() && (dims[d] == 1 || operand.strides[d] == 0)) ++d;
  return operand.offset.is_fixed() && AreFixed(dims.subspan(d)) &&
         AreFixed(SizesView(operand.strides).subspan(d));
}

// A constant's allocation was verified on loading.
bool IsBoundAnew(const SymbolicAllocation& allocation) {
  return allocation.kind != Allocation::Kind::kConstant;
}

// `all`, with the sizes of those that were `bound`.
std::vector<Allocation> Merged(absl::Span<const SymbolicAllocation> all,
                               absl::Span<const SymbolicAllocation> bound) {
  std::vector<Allocation> merged;
  merged.reserve(all.size());
  const SymbolicAllocation* next = bound.data();
  for (const SymbolicAllocation& allocation : all) {
    const Size size =
        IsBoundAnew(allocation) ? (next++)->size : allocation.size;
    merged.push_back({allocation.kind, allocation.index, size.fixed()});
  }
  return merged;
}

}  // namespace

CaseBinder::CaseBinder(const EntrySetup& setup, const EntryDef& entry,
                       const ThunkSettings& settings)
    : setup_(setup),
      entry_(entry),
      settings_(settings),
      outline_{entry.signature, {}, {}, entry.sizes} {
  std::ranges::copy_if(entry.allocations,
                       std::back_inserter(outline_.allocations), IsBoundAnew);
  settings_.sizes_vary = entry.sizes != nullptr;
  shared_.is_cut_by_sizes.resize(entry.allocations.size());
  num_uses_.resize(entry.allocations.size());
  SurveyConstants(entry.thunks);
  FindForms();
}

void CaseBinder::SurveyConstants(const SequenceDef& sequence) {
  for (const ThunkDef& thunk : sequence) {
    for (const SymbolicOperand& input : thunk.info.inputs) {
      ++num_uses_[input.allocation];
      if (!HasFixedElements(input))
        shared_.is_cut_by_sizes[input.allocation] = true;
    }
    for (const SequenceDef* nested : thunk.sequences())
      SurveyConstants(*nested);
  }
}

void CaseBinder::FindForms() {
  std::map<std::string, std::vector<ThunkForm*>> by_operands;
  for (const ThunkDef& thunk : entry_.thunks) {
    Member& member = members_.emplace_back();
    std::optional<SplitThunk> split = SplitIntoForm(thunk, entry_.allocations);
    if (!split) continue;
    std::string key(thunk.kind());
    for (const SymbolicOperand& input : thunk.info.inputs)
      key += input.shape.ToString();
    for (const SymbolicPlace& place : split->places) {
      const bool is_constant = entry_.allocations[place.allocation].kind ==
                                   Allocation::Kind::kConstant &&
                               !shared_.is_cut_by_sizes[place.allocation];
      key += is_constant ? 'c' : 'v';
    }
    std::vector<ThunkForm*>& alike = by_operands[key];
    const auto same = std::ranges::find_if(
        alike, [&](const ThunkForm* form) { return form->Is(split->form); });
    if (same != alike.end()) {
      member.form = *same;
    } else {
      member.form = &forms_.emplace_back(std::move(split->form),
                                         split->places.size(), settings_,
                                         *setup_.constants, entry_.allocations);
      if (alike.size() == kMaxFormsCompared) alike.erase(alike.begin());
      alike.push_back(member.form);
    }
    member.instance = member.form->Add(std::move(split->places));
  }
}

absl::StatusOr<BoundCase> CaseBinder::Bind(std::vector<int64_t> values) {
  if (!shared_.is_first) return Create(std::move(values));
  // Or a constant that one form has packed would be dropped before another
  // reads it.
  const auto for_each_constant = [this](
                                     void (ConstantStore::*action)(int32_t)) {
    for (size_t i = 0; i < num_uses_.size(); ++i) {
      const SymbolicAllocation& allocation = entry_.allocations[i];
      if (allocation.kind == Allocation::Kind::kConstant && num_uses_[i] > 1) {
        (*setup_.constants.*action)(allocation.index);
      }
    }
  };
  for_each_constant(&ConstantStore::Hold);
  const absl::Cleanup release = [&] {
    for_each_constant(&ConstantStore::Release);
  };
  auto executable = Create(std::move(values));
  shared_.is_first = !executable.ok();
  return executable;
}

absl::StatusOr<BoundCase> CaseBinder::Create(std::vector<int64_t> values) {
  const SolvedSizes solved{&outline_, values};
  ASSIGN_OR_RETURN(const EntryDef bound,
                   BindEntry(solved, setup_.program->constants,
                             setup_.runtime->limits(), /*with_values=*/false));
  const auto sizes = std::make_shared<BoundSizes>();
  sizes->entry = {setup_.program, &entry_};
  sizes->values = std::move(values);
  sizes->allocations = Merged(entry_.allocations, bound.allocations);
  absl::StatusOr<ThunkSequence> thunks = CreateSequence(sizes);
  if (!thunks.ok()) return WithAllValues(thunks.status(), solved);
  auto executable = Executable::Create(
      setup_.runtime, Fixed(bound.signature), sizes->allocations,
      *std::move(thunks), setup_.constants, setup_.options, &shared_);
  if (!executable.ok()) return WithAllValues(executable.status(), solved);
  return BoundCase{*std::move(executable), sizes};
}

absl::StatusOr<ThunkSequence> CaseBinder::CreateSequence(
    const std::shared_ptr<const BoundSizes>& sizes) {
  SizeBinding value_of(sizes->values);
  for (ThunkForm& form : forms_) form.Bind(value_of);
  ThunkSequence thunks(members_.size());
  for (size_t i = 0; i < members_.size(); ++i) {
    ASSIGN_OR_RETURN(thunks[i], CreateThunk(i, sizes, value_of));
  }
  return thunks;
}

absl::StatusOr<ThunkPtr> CaseBinder::CreateThunk(
    size_t index, const std::shared_ptr<const BoundSizes>& sizes,
    SizeBinding& value_of) {
  if (const Member& member = members_[index]; member.form != nullptr) {
    ThunkPtr placed = PlaceThunk(entry_.thunks[index], *member.form,
                                 member.instance, sizes, value_of);
    if (placed != nullptr) return placed;
  }
  // This takes all that is valid, and says what is wrong with the rest.
  ThunkDef def = entry_.thunks[index];
  RETURN_IF_ERROR(BindThunk(def, value_of));
  RETURN_IF_ERROR(VerifyThunk(def, sizes->allocations));
  return CreateThunkOf(def, settings_);
}

}  // namespace thunkrt
