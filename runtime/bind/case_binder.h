#ifndef THUNKRT_RUNTIME_BIND_CASE_BINDER_H_
#define THUNKRT_RUNTIME_BIND_CASE_BINDER_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "program/program_def.h"
#include "runtime/bind/placed_thunk.h"
#include "runtime/bind/prepared_entry.h"
#include "runtime/bind/thunk_form.h"
#include "runtime/load/executable.h"
#include "runtime/load/shared_by_bindings.h"

namespace thunkrt {

// Makes the executables of one case of an entry, one at a time. What does not
// depend on sizes is worked out once.
class CaseBinder {
 public:
  // `setup` must outlive it, and `entry` is part of its program.
  CaseBinder(const EntrySetup& setup, const EntryDef& entry,
             const ThunkSettings& settings);

  // `values` are those of the entry's variables. Whatever they are, an
  // executable is as safe as that of a verified entry of fixed sizes.
  absl::StatusOr<std::shared_ptr<const Executable>> Bind(
      std::vector<int64_t> values);

 private:
  // How a top-level thunk is made. One without a form is bound on its own.
  struct Member {
    ThunkForm* form = nullptr;
    int32_t instance = 0;
  };

  void FindCutConstants(const SequenceDef& sequence);
  void FindForms();
  absl::StatusOr<std::shared_ptr<const Executable>> Create(
      std::vector<int64_t> values);
  absl::StatusOr<ThunkSequence> CreateSequence(
      const std::shared_ptr<const BoundSizes>& sizes);

  const EntrySetup& setup_;
  const EntryDef& entry_;
  ThunkSettings settings_;
  EntryDef outline_;  // The entry without its thunks and constants.
  std::deque<ThunkForm> forms_;
  std::vector<Member> members_;
  SharedByBindings shared_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_BIND_CASE_BINDER_H_
