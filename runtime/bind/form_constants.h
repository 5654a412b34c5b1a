#ifndef THUNKRT_RUNTIME_BIND_FORM_CONSTANTS_H_
#define THUNKRT_RUNTIME_BIND_FORM_CONSTANTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "program/operand.h"
#include "runtime/load/constant_store.h"
#include "runtime/thunk.h"

namespace thunkrt {

// Where a region of a form lies, for one of its thunks.
struct SymbolicPlace {
  int32_t allocation = 0;
  Size offset;
  bool operator==(const SymbolicPlace&) const = default;
};

// Stands between a form's plan and the constants of all its thunks. What one
// size has scanned or packed, later ones get without touching the store.
class FormConstants {
 public:
  // Both must outlive it.
  FormConstants(ConstantStore& store,
                absl::Span<const SymbolicAllocation> allocations)
      : store_(store), allocations_(allocations) {}

  // Adds a thunk by the places of its regions, and returns its instance.
  int32_t Add(std::vector<SymbolicPlace> places);
  absl::Span<const SymbolicPlace> places(int32_t instance) const {
    return places_[instance];
  }

  // Prepares `plan`, whose operands are in regions, for all the thunks.
  absl::Status Prepare(Thunk& plan, const PrepareParams& params);

 private:
  class Params;

  struct Verdict {
    std::string name;
    bool passes = false;
  };
  struct Packed {
    std::string format;
    int64_t size = 0;
    PackedConstant copies;
  };
  struct Region {
    std::vector<Verdict> verdicts;
    std::vector<Packed> packed;
    bool is_forgone = false;  // By the plan that is being prepared.
    bool is_kept = false;     // Held in the store for good.
  };

  void Keep(int32_t region);

  ConstantStore& store_;
  const absl::Span<const SymbolicAllocation> allocations_;
  std::vector<std::vector<SymbolicPlace>> places_;  // By instance.
  std::vector<Region> regions_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_BIND_FORM_CONSTANTS_H_
