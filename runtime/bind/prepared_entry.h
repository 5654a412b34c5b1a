#ifndef THUNKRT_RUNTIME_BIND_PREPARED_ENTRY_H_
#define THUNKRT_RUNTIME_BIND_PREPARED_ENTRY_H_

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "program/bind.h"
#include "runtime/bind/size_keys.h"
#include "runtime/load/executable.h"

namespace thunkrt {

class Binding;
struct BoundCase;
class CaseBinder;

// What every executable of a prepared entry is made with.
struct EntrySetup {
  std::shared_ptr<const Runtime> runtime;
  std::shared_ptr<const ProgramDef> program;
  std::shared_ptr<ConstantStore> constants;
  ExecutableOptions options;
};

// One entry point, prepared for this CPU and any sizes that it takes. Each set
// of sizes gets an executable, and those that were used last are kept. They all
// share the packed weights, which last as long as this does. Thread-safe.
class PreparedEntry {
 public:
  // `entry` is part of the verified program. Weights are packed now, unless the
  // entry refuses its own typical sizes.
  static absl::StatusOr<std::shared_ptr<const PreparedEntry>> Create(
      EntrySetup setup, const EntryDef& entry);
  ~PreparedEntry();

  const EntryDef& def() const { return entry_; }
  const Runtime& runtime() const { return *setup_.runtime; }
  int num_threads() const;  // Of each of its executables.
  // A staged entry has no executables of its own: see ScriptRunner.
  const std::vector<std::shared_ptr<const PreparedEntry>>& stages() const {
    return stages_;
  }
  // The only executable, or null if there are free sizes.
  const std::shared_ptr<const Executable>& fixed() const { return fixed_; }

  // The executable for an argument for each parameter. It may outlive this.
  absl::StatusOr<std::shared_ptr<const Executable>> Bind(
      absl::Span<const Argument> arguments) const;

  // These two are for contexts, if there are free sizes. `key` is null if the
  // arguments have none.
  const SizeKeys& keys() const { return keys_; }
  absl::StatusOr<std::shared_ptr<Binding>> FindBinding(
      absl::Span<const Argument> arguments, const Dims* key) const;

  // Whether a result is appended to its parameter. Sizes then seldom come
  // again, so each context has a binding of its own.
  bool grows() const { return grows_; }
  // Moves `own` to the sizes of `arguments` and returns true, or else replaces
  // it. After a failure it is empty.
  absl::StatusOr<bool> BindOwn(absl::Span<const Argument> arguments,
                               BoundCase& own) const;

 private:
  struct Kept {
    Dims key;
    std::shared_ptr<Binding> binding;
  };

  PreparedEntry(EntrySetup setup, const EntryDef& entry,
                const ThunkSettings& settings);

  absl::Status CreateFixed();
  absl::Status PackWeights();
  CaseBinder& BinderOf(const EntryDef& one_case) const;
  std::shared_ptr<Binding> FindKept(const Dims& key) const;
  void Keep(const Dims& key, std::shared_ptr<Binding> binding) const;

  const EntrySetup setup_;
  const EntryDef& entry_;
  const ThunkSettings settings_;
  const SizeKeys keys_;
  const bool grows_;
  std::shared_ptr<const Executable> fixed_;
  std::vector<std::shared_ptr<const PreparedEntry>> stages_;

  // Held while binding, which calls with known sizes do not wait for.
  mutable std::mutex binding_mutex_;
  mutable std::map<const EntryDef*, std::unique_ptr<CaseBinder>> binders_;

  mutable std::mutex cache_mutex_;
  mutable std::list<Kept> kept_;  // The latest first.
  mutable std::map<DimsView, std::list<Kept>::iterator> by_key_;
  mutable size_t kept_thunks_ = 0;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_BIND_PREPARED_ENTRY_H_
