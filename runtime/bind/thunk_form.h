#ifndef THUNKRT_RUNTIME_BIND_THUNK_FORM_H_
#define THUNKRT_RUNTIME_BIND_THUNK_FORM_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "program/sizes/size_space.h"
#include "program/thunk_def.h"
#include "runtime/bind/form_constants.h"
#include "runtime/plan_memo.h"
#include "runtime/thunk.h"

// A form is a thunk apart from its name and from where its operands are: each
// address that it uses is the start of a region, which is an allocation of the
// form's own. The thunks of repeated layers have one form, so it is verified
// and planned once for all of them, and only when its own sizes change.

namespace thunkrt {

// A thunk that has more is not given a form.
inline constexpr int kMaxRegions = 16;

struct SplitThunk {
  ThunkDef form;
  std::vector<SymbolicPlace> places;  // Of its regions.
};

// Nothing for a thunk that has nested sequences, or too many regions.
std::optional<SplitThunk> SplitIntoForm(
    const ThunkDef& thunk, absl::Span<const SymbolicAllocation> allocations);

// A verified form at some sizes.
struct BoundForm {
  struct Region {
    int64_t size = 0;
    int64_t alignment = 1;
    bool is_written = false;
  };
  std::vector<Region> regions;
  std::vector<MemoryUse> uses;  // Of the regions.
  ThunkCost cost;
  // The plans, each with the threads that it was prepared for.
  std::vector<std::pair<int, ThunkPtr>> prepared;
  ThunkPtr unprepared;
};

// It serves one binding at a time.
class ThunkForm {
 public:
  // `store` must outlive it.
  ThunkForm(ThunkDef form, size_t num_regions, const ThunkSettings& settings,
            ConstantStore& store,
            absl::Span<const SymbolicAllocation> allocations);
  ThunkForm(const ThunkForm&) = delete;
  ThunkForm& operator=(const ThunkForm&) = delete;

  // These two are for before it is first bound. The thunks of a form must agree
  // in which regions are constants. Add returns the thunk's instance.
  bool Is(const ThunkDef& form) const { return def_ == form; }
  int32_t Add(std::vector<SymbolicPlace> places);

  absl::Span<const SymbolicPlace> places(int32_t instance) const {
    return constants_.places(instance);
  }
  const ThunkSettings& settings() const { return settings_; }

  // Moves on to other sizes. Afterwards bound() is null if the form is not
  // valid for them, though its thunks may be.
  void Bind(SizeBinding& value_of);
  const std::shared_ptr<BoundForm>& bound() const { return bound_; }

  // The plan of bound(), which owns it. `params` are those of any one thunk.
  absl::StatusOr<const Thunk*> Prepare(const PrepareParams& params);

 private:
  absl::StatusOr<ThunkPtr> CreateVerified() const;

  ThunkDef def_;  // With the latest sizes in place of its formulas.
  std::vector<std::pair<Size*, Size>> formulas_;
  std::vector<Allocation> regions_;
  PlanMemo memo_;
  ThunkSettings settings_;
  FormConstants constants_;
  std::shared_ptr<BoundForm> bound_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_BIND_THUNK_FORM_H_
