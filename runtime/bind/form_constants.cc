#include "runtime/bind/form_constants.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace thunkrt {

// Asks `outer` about each thunk's operand, in place of the plan's.
class FormConstants::Params final : public PrepareParams {
 public:
  Params(FormConstants& form, const PrepareParams& outer)
      : form_(form), outer_(outer) {}

  int num_threads() const override { return outer_.num_threads(); }
  const Runtime& runtime() const override { return outer_.runtime(); }

  bool IsConstant(const Operand& operand) const override {
    return operand.dynamic_offsets.empty() &&
           outer_.IsConstant({form_.places_[0][operand.allocation].allocation});
  }

  bool ConstantPasses(const Operand& operand, std::string_view name,
                      ConstantTest test) const override {
    if (!IsConstant(operand)) return false;
    std::vector<Verdict>& known = form_.regions_[operand.allocation].verdicts;
    const auto found = std::ranges::find(known, name, &Verdict::name);
    if (found != known.end()) return found->passes;
    const bool passes =
        std::ranges::all_of(form_.places_, [&](const auto& places) {
          return outer_.ConstantPasses(Placed(operand, places), name, test);
        });
    known.push_back({std::string(name), passes});
    return passes;
  }

  absl::StatusOr<PackedConstant> PackConstant(const Operand& operand,
                                              std::string_view format,
                                              int64_t size, Pack pack,
                                              Unpack unpack) const override {
    if (unpack) Forgo(operand);
    std::vector<Packed>& known = form_.regions_[operand.allocation].packed;
    for (const Packed& packed : known) {
      if (packed.size == size && packed.format == format) return packed.copies;
    }
    PackedConstant::Copies copies;
    for (const auto& places : form_.places_) {
      ASSIGN_OR_RETURN(const PackedConstant one,
                       outer_.PackConstant(Placed(operand, places), format,
                                           size, pack, unpack));
      copies.push_back(one.copies()[0]);
    }
    known.push_back(
        {std::string(format), size, PackedConstant(std::move(copies))});
    return known.back().copies;
  }

  void Forgo(const Operand& operand) const override {
    form_.regions_[operand.allocation].is_forgone = true;
  }

 private:
  // A constant's offset is the same at every size.
  static Operand Placed(Operand operand,
                        absl::Span<const SymbolicPlace> places) {
    const SymbolicPlace& place = places[operand.allocation];
    operand.allocation = place.allocation;
    operand.offset += place.offset.fixed();
    return operand;
  }

  FormConstants& form_;
  const PrepareParams& outer_;
};

int32_t FormConstants::Add(std::vector<SymbolicPlace> places) {
  regions_.resize(places.size());
  places_.push_back(std::move(places));
  return static_cast<int32_t>(places_.size()) - 1;
}

absl::Status FormConstants::Prepare(Thunk& plan, const PrepareParams& params) {
  for (Region& region : regions_) region.is_forgone = false;
  RETURN_IF_ERROR(plan.Prepare(Params(*this, params)));
  for (int32_t region = 0; region < regions_.size(); ++region) {
    if (!regions_[region].is_forgone && !regions_[region].is_kept) Keep(region);
  }
  return absl::OkStatus();
}

void FormConstants::Keep(int32_t region) {
  for (const auto& places : places_) {
    const SymbolicAllocation& allocation =
        allocations_[places[region].allocation];
    if (allocation.kind != Allocation::Kind::kConstant) continue;
    store_.Hold(allocation.index);
    store_.Restore(allocation.index);
  }
  regions_[region].is_kept = true;
}

}  // namespace thunkrt
