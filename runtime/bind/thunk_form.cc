#include "runtime/bind/thunk_form.h"

#include <algorithm>

#include "base/status.h"
#include "program/bind.h"
#include "program/for_each_size.h"
#include "program/verify.h"
#include "runtime/create_thunk.h"

namespace thunkrt {
namespace {

bool HasEmptyOperand(const SymbolicThunkInfo& info) {
  const auto is_empty = [](const SymbolicOperand& operand) {
    return std::ranges::count(operand.shape.dims, 0, &Size::fixed) > 0;
  };
  return std::ranges::any_of(info.inputs, is_empty) ||
         std::ranges::any_of(info.outputs, is_empty);
}

std::shared_ptr<BoundForm> Measure(ThunkPtr thunk, size_t num_regions) {
  auto bound = std::make_shared<BoundForm>();
  bound->regions.resize(num_regions);
  bound->uses.reserve(thunk->inputs().size() + thunk->outputs().size());
  thunk->ForEachUse([&](const MemoryUse& use) {
    BoundForm::Region& region = bound->regions[use.slice.allocation];
    region.size = std::max(region.size, use.slice.end());
    region.alignment = std::max(region.alignment, use.alignment);
    region.is_written |= use.kind != MemoryUse::Kind::kRead;
    bound->uses.push_back(use);
  });
  bound->cost = thunk->cost();
  bound->unprepared = std::move(thunk);
  return bound;
}

}  // namespace

std::optional<SplitThunk> SplitIntoForm(
    const ThunkDef& thunk, absl::Span<const SymbolicAllocation> allocations) {
  if (!thunk.sequences().empty()) return std::nullopt;
  SplitThunk split{
      {{.inputs = thunk.info.inputs, .outputs = thunk.info.outputs},
       thunk.spec}};
  std::vector<SymbolicPlace>& places = split.places;
  // Operands at one address share a region, so that work in place stays so.
  // Constants do not, since each may be packed in its own way.
  const auto move = [&](int32_t& allocation, Size& offset) {
    if (places.size() > kMaxRegions) return;
    const SymbolicPlace place{allocation, offset};
    auto region = std::ranges::find(places, place);
    if (region == places.end() ||
        allocations[allocation].kind == Allocation::Kind::kConstant) {
      region = places.insert(places.end(), place);
    }
    allocation = static_cast<int32_t>(region - places.begin());
    offset = 0;
  };
  for (auto* operands : {&split.form.info.inputs, &split.form.info.outputs}) {
    for (SymbolicOperand& operand : *operands) {
      move(operand.allocation, operand.offset);
      for (auto& index : operand.dynamic_offsets)
        move(index.allocation, index.offset);
    }
  }
  if (places.size() > kMaxRegions) return std::nullopt;
  return split;
}

ThunkForm::ThunkForm(ThunkDef form, size_t num_regions,
                     const ThunkSettings& settings, ConstantStore& store,
                     absl::Span<const SymbolicAllocation> allocations)
    : def_(std::move(form)),
      regions_(num_regions, {.size = kMaxBytes}),
      settings_(settings),
      constants_(store, allocations) {
  ForEachSize(def_, [this](Size& size) {
    if (!size.is_fixed()) formulas_.emplace_back(&size, size);
  });
  settings_.sizes_vary = !formulas_.empty();
  if (settings_.sizes_vary) settings_.memo = &memo_;
}

int32_t ThunkForm::Add(std::vector<SymbolicPlace> places) {
  return constants_.Add(std::move(places));
}

void ThunkForm::Bind(SizeBinding& value_of) {
  for (const auto& [slot, formula] : formulas_) {
    const std::optional<int64_t> value = value_of(formula);
    if (!value || slot->known() != value) bound_ = nullptr;
    if (!value) return;
    *slot = *value;
  }
  if (bound_ != nullptr) return;
  absl::StatusOr<ThunkPtr> thunk = CreateVerified();
  if (thunk.ok()) bound_ = Measure(*std::move(thunk), regions_.size());
}

absl::StatusOr<ThunkPtr> ThunkForm::CreateVerified() const {
  const auto create = [this](const ThunkDef& def) -> absl::StatusOr<ThunkPtr> {
    RETURN_IF_ERROR(VerifyThunk(def, regions_));
    return CreateThunkOf(def, settings_);
  };
  if (!HasEmptyOperand(def_.info)) return create(def_);
  ThunkDef tidied = def_;
  MoveEmptyOperandsToStart(tidied);
  return create(tidied);
}

absl::StatusOr<const Thunk*> ThunkForm::Prepare(const PrepareParams& params) {
  for (const auto& [num_threads, thunk] : bound_->prepared) {
    if (num_threads == params.num_threads()) return thunk.get();
  }
  ThunkPtr thunk = std::move(bound_->unprepared);
  if (thunk == nullptr) {
    ASSIGN_OR_RETURN(thunk, CreateVerified());
  }
  RETURN_IF_ERROR(constants_.Prepare(*thunk, params));
  return bound_->prepared.emplace_back(params.num_threads(), std::move(thunk))
      .second.get();
}

}  // namespace thunkrt
