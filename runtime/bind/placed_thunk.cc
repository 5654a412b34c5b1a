#include "runtime/bind/placed_thunk.h"

#include <mutex>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/status.h"
#include "program/bind.h"

namespace thunkrt {
namespace {

struct Place {
  int32_t allocation = 0;
  int64_t offset = 0;
  bool operator==(const Place&) const = default;
};
// Few thunks have more regions.
using Places = absl::InlinedVector<Place, 6>;

bool Fits(const BoundForm::Region& region, int64_t offset,
          const Allocation& allocation) {
  const bool is_writable = allocation.kind == Allocation::Kind::kResult ||
                           allocation.kind == Allocation::Kind::kTemporary;
  return offset >= 0 && offset <= allocation.size - region.size &&
         (offset & (region.alignment - 1)) == 0 &&
         (is_writable || !region.is_written);
}

bool AreApart(absl::Span<const BoundForm::Region> regions,
              const Places& places) {
  const auto slice = [&](size_t i) {
    return Slice{places[i].allocation, places[i].offset, regions[i].size};
  };
  for (size_t written = 0; written < regions.size(); ++written) {
    if (!regions[written].is_written) continue;
    for (size_t other = 0; other < regions.size(); ++other) {
      if (other != written && slice(written).Overlaps(slice(other)))
        return false;
    }
  }
  return true;
}

// False if the form is not valid, or its regions cannot be there.
bool FindPlaces(const ThunkForm& form, int32_t instance,
                const BoundSizes& sizes, SizeBinding& value_of,
                Places& places) {
  if (form.bound() == nullptr) return false;
  const std::vector<BoundForm::Region>& regions = form.bound()->regions;
  for (const auto& [allocation, formula] : form.places(instance)) {
    const BoundForm::Region& region = regions[places.size()];
    // A formula for an address means nothing where there is no element.
    const int64_t offset =
        region.size == 0 ? 0 : value_of(formula).value_or(-1);
    if (!Fits(region, offset, sizes.allocations[allocation])) return false;
    places.push_back({allocation, offset});
  }
  return true;
}

class PlacedThunk final : public Thunk {
 public:
  PlacedThunk(const ThunkDef& def, ThunkForm& form, int32_t instance,
              std::shared_ptr<const BoundSizes> sizes, Places places)
      : Thunk({{}, def.kind(), def.has_side_effect(), form.settings()},
              instance),
        places_(std::move(places)),
        def_(def),
        form_(form),
        bound_(form.bound()),
        sizes_(std::move(sizes)) {}

  ThunkCost cost() const override { return bound_->cost; }
  const std::string& implementation() const override {
    return plan_->implementation();
  }

  void ForEachUse(
      absl::FunctionRef<void(const MemoryUse&)> visit) const override {
    for (MemoryUse use : bound_->uses) {
      const Place& place = places_[use.slice.allocation];
      use.slice.allocation = place.allocation;
      use.slice.offset += place.offset;
      visit(use);
    }
  }

  absl::Status Prepare(const PrepareParams& params) override {
    ASSIGN_OR_RETURN(plan_, form_.Prepare(params));
    set_scratch_bytes(plan_->scratch_bytes());
    set_task_scratch_bytes(plan_->task_scratch_bytes());
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<ThunkState>> CreateState() const override {
    return plan_->CreateState();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    std::byte* regions[kMaxRegions];
    std::byte** next = regions;
    for (const auto& [allocation, offset] : places_) {
      *next++ = params.allocations[allocation] + offset;
    }
    ExecuteParams inner = params;
    inner.allocations = regions;
    inner.sharer = this;
    inner.instance = instance();
    return plan_->Execute(inner);
  }

  Move PlaceAgain(SizeBinding& value_of) {
    Places places;
    if (!FindPlaces(form_, instance(), *sizes_, value_of, places))
      return Move::kRefused;
    const bool has_plan = bound_ == form_.bound();
    if (has_plan && places == places_) return Move::kUnchanged;
    if (!AreApart(form_.bound()->regions, places)) return Move::kRefused;
    const bool keeps_results = std::ranges::equal(
        places, places_, [this](const Place& now, const Place& before) {
          return now == before || sizes_->allocations[now.allocation].kind !=
                                      Allocation::Kind::kResult;
        });
    places_ = std::move(places);
    if (has_plan) return keeps_results ? Move::kUnchanged : Move::kShifted;
    bound_ = form_.bound();
    return Move::kReplanned;
  }

 private:
  void Describe(ThunkInfo& info) const override {
    std::call_once(described_, [&] {
      sizes_->is_described = true;
      SizeBinding value_of(sizes_->values);
      // The sizes of its operands fit. Its named values have not been checked.
      ThunkDef def = def_;
      BindThunk(def, value_of).IgnoreError();
      info = Fixed(def.info);
      std::erase_if(info.values, [this](const NamedValue& value) {
        return !ValidateOperand(value.operand, sizes_->allocations).ok();
      });
    });
  }

  const Thunk* plan_ = nullptr;
  Places places_;
  const ThunkDef& def_;
  ThunkForm& form_;
  std::shared_ptr<const BoundForm> bound_;
  const std::shared_ptr<const BoundSizes> sizes_;
  mutable std::once_flag described_;
};

}  // namespace

ThunkPtr PlaceThunk(const ThunkDef& def, ThunkForm& form, int32_t instance,
                    const std::shared_ptr<const BoundSizes>& sizes,
                    SizeBinding& value_of) {
  Places places;
  if (!FindPlaces(form, instance, *sizes, value_of, places) ||
      !AreApart(form.bound()->regions, places))
    return nullptr;
  return std::make_unique<PlacedThunk>(def, form, instance, sizes,
                                       std::move(places));
}

Move MoveThunk(Thunk& placed, SizeBinding& value_of) {
  return static_cast<PlacedThunk&>(placed).PlaceAgain(value_of);
}

}  // namespace thunkrt
