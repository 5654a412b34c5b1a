#ifndef THUNKRT_RUNTIME_BIND_CASE_BINDER_H_
#define THUNKRT_RUNTIME_BIND_CASE_BINDER_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "program/program_def.h"
#include "runtime/bind/placed_thunk.h"
#include "runtime/bind/prepared_entry.h"
#include "runtime/bind/thunk_form.h"
#include "runtime/load/executable.h"
#include "runtime/load/shared_by_bindings.h"

namespace thunkrt {

// An executable, and what it takes to move it to other sizes.
struct BoundCase {
  std::shared_ptr<Executable> executable;
  std::shared_ptr<BoundSizes> sizes;
  std::vector<std::optional<int64_t>>
      watched;                    // The value of each formula in a thunk.
  std::vector<Thunk*> replanned;  // By the last move.
};

// Makes the executables of one case of an entry, one at a time. What does not
// depend on sizes is worked out once.
class CaseBinder {
 public:
  // `setup` must outlive it, and `entry` is part of its program.
  CaseBinder(const EntrySetup& setup, const EntryDef& entry,
             const ThunkSettings& settings);

  // `values` are those of the entry's variables. Whatever they are, an
  // executable is as safe as that of a verified entry of fixed sizes.
  absl::StatusOr<BoundCase> Bind(std::vector<int64_t> values);

  // The same in place, for one that nobody else has, at a fraction of the cost:
  // a step of decoding changes few thunks. It declines if a result without an
  // alias is affected, or the sizes are bad, and `bound` is then only fit to be
  // destroyed.
  bool TryToMove(BoundCase& bound, const std::vector<int64_t>& values);

 private:
  // How a top-level thunk is made. One without a form is bound on its own.
  struct Member {
    ThunkForm* form = nullptr;
    int32_t instance = 0;
    bool uses_own_result = false;  // One without an alias.
    size_t watches_end = 0;        // In watches_.
  };

  void SurveyConstants(const SequenceDef& sequence);
  void FindForms();
  absl::StatusOr<BoundCase> Create(std::vector<int64_t> values);
  absl::StatusOr<ThunkPtr> CreateThunk(
      size_t index, const std::shared_ptr<const BoundSizes>& sizes,
      SizeBinding& value_of);

  // case_moves.cc
  void FindWatches();
  bool MovePorts(BoundCase& bound, SizeBinding& value_of,
                 bool& has_shrunk) const;
  bool MoveMember(BoundCase& bound, size_t index, SizeBinding& value_of);
  absl::StatusOr<ThunkSequence> CreateSequence(
      const std::shared_ptr<const BoundSizes>& sizes);

  const EntrySetup& setup_;
  const EntryDef& entry_;
  ThunkSettings settings_;
  EntryDef outline_;  // The entry without its thunks and constants.
  std::deque<ThunkForm> forms_;
  std::vector<Member> members_;
  std::vector<int32_t> num_uses_;  // By allocation.
  std::vector<bool> has_alias_;    // By result.
  std::vector<Size> formulas_;     // Those in the thunks, each once.
  std::vector<int32_t> watches_;   // Each member's positions in that.
  SharedByBindings shared_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_BIND_CASE_BINDER_H_
