#include "runtime/bind/prepared_entry.h"

#include <algorithm>
#include <climits>
#include <utility>
#include <vector>

#include "base/catch_exceptions.h"
#include "base/status.h"
#include "machine/float_mode.h"
#include "runtime/bind/case_binder.h"
#include "runtime/create_thunk.h"
#include "runtime/execute/binding.h"

namespace thunkrt {
namespace {

// So many bindings are kept, which is one for each length of a sentence. Each
// thunk in one takes about a kilobyte, so a large entry keeps fewer, though
// never less than the least.
constexpr size_t kMostBindings = 256;
constexpr size_t kMostThunks = 48'000;
constexpr size_t kLeastBindings = 8;

size_t CountThunks(const Binding& binding) {
  return binding.executable()->thunks().size();
}

bool Grows(const EntryDef& entry) {
  const SymbolicSignature& signature = entry.signature;
  return !entry.is_fixed() &&
         std::ranges::any_of(signature.aliases, [&](const Alias& alias) {
           return signature.parameters[alias.parameter].shape.num_bytes() !=
                  signature.results[alias.result].shape.num_bytes();
         });
}

std::vector<int64_t> TypicalValues(const EntryDef& entry) {
  std::vector<int64_t> values;
  if (entry.sizes == nullptr) return values;
  for (const SizeVariable& variable : entry.sizes->variables())
    values.push_back(variable.typical);
  return values;
}

}  // namespace

PreparedEntry::PreparedEntry(EntrySetup setup, const EntryDef& entry,
                             const ThunkSettings& settings)
    : setup_(std::move(setup)),
      entry_(entry),
      settings_(settings),
      keys_(entry),
      grows_(Grows(entry)) {}

PreparedEntry::~PreparedEntry() = default;

absl::StatusOr<std::shared_ptr<const PreparedEntry>> PreparedEntry::Create(
    EntrySetup setup, const EntryDef& entry) {
  return CatchExceptions(
      [&]() -> absl::StatusOr<std::shared_ptr<const PreparedEntry>> {
        if (setup.options.num_threads < 0) {
          return InvalidArgument("the number of threads cannot be ",
                                 setup.options.num_threads);
        }
        // A moved binding keeps its schedule, and bits must not depend on the
        // sizes that came before.
        if (Grows(entry) && setup.options.scheduling == Scheduling::kAuto)
          setup.options.scheduling = Scheduling::kInOrder;
        ASSIGN_OR_RETURN(const ThunkSettings settings,
                         SettingsFor(setup.options, entry.signature.rounding));
        const std::shared_ptr<PreparedEntry> self(
            new PreparedEntry(std::move(setup), entry, settings));
        for (const EntryDef& stage : entry.stages) {
          ASSIGN_OR_RETURN(self->stages_.emplace_back(),
                           Create(self->setup_, stage));
        }
        if (entry.is_staged()) return self;
        RETURN_IF_ERROR(entry.is_fixed() ? self->CreateFixed()
                                         : self->PackWeights());
        return self;
      });
}

int PreparedEntry::num_threads() const {
  const int cap = setup_.options.num_threads;
  return std::min(cap == 0 ? INT_MAX : cap, runtime().num_threads());
}

absl::Status PreparedEntry::CreateFixed() {
  ASSIGN_OR_RETURN(ThunkSequence thunks,
                   CreateThunks(entry_.thunks, settings_));
  ASSIGN_OR_RETURN(
      fixed_, Executable::Create(setup_.runtime, Fixed(entry_.signature),
                                 Fixed(entry_.allocations), std::move(thunks),
                                 setup_.constants, setup_.options));
  return absl::OkStatus();
}

// The first case that calls try is the likeliest. A missing custom call is the
// only failure that other sizes cannot mend.
absl::Status PreparedEntry::PackWeights() {
  const ScopedFloatMode mode(Denormals::kKeep);
  const std::vector<EntryDef>& specials = entry_.special_cases;
  for (size_t i = 0; i <= specials.size(); ++i) {
    const EntryDef& one_case = i < specials.size() ? specials[i] : entry_;
    absl::Status status =
        BinderOf(one_case).Bind(TypicalValues(one_case)).status();
    if (status.ok() || absl::IsNotFound(status)) return status;
  }
  return absl::OkStatus();
}

CaseBinder& PreparedEntry::BinderOf(const EntryDef& one_case) const {
  std::unique_ptr<CaseBinder>& binder = binders_[&one_case];
  if (binder == nullptr)
    binder = std::make_unique<CaseBinder>(setup_, one_case, settings_);
  return *binder;
}

absl::StatusOr<std::shared_ptr<const Executable>> PreparedEntry::Bind(
    absl::Span<const Argument> arguments) const {
  return CatchExceptions(
      [&]() -> absl::StatusOr<std::shared_ptr<const Executable>> {
        if (fixed_ != nullptr) {
          RETURN_IF_ERROR(SolveSizes(entry_, arguments).status());
          return fixed_;
        }
        Dims key;
        ASSIGN_OR_RETURN(
            const auto binding,
            FindBinding(arguments,
                        keys_.Write(arguments, key) ? &key : nullptr));
        return binding->executable();
      });
}

absl::StatusOr<std::shared_ptr<Binding>> PreparedEntry::FindBinding(
    absl::Span<const Argument> arguments, const Dims* key) const {
  if (entry_.is_staged()) {
    return InvalidArgument("the sizes in entry '", entry_.signature.name,
                           "' depend on data, so it cannot be bound: call it, "
                           "and it makes its results");
  }
  if (key != nullptr) {
    if (auto kept = FindKept(*key)) return kept;
  }
  // Formulas may compute with floats.
  const ScopedFloatMode mode(Denormals::kKeep);
  ASSIGN_OR_RETURN(SolvedSizes sizes, SolveSizes(entry_, arguments));
  if (key == nullptr) {
    return InvalidArgument(
        "the arguments that decide shapes need their ports' shapes and their "
        "elements");
  }
  const std::lock_guard lock(binding_mutex_);
  if (auto kept = FindKept(*key)) return kept;  // Another caller has made it.
  ASSIGN_OR_RETURN(BoundCase bound,
                   BinderOf(*sizes.entry).Bind(std::move(sizes.values)));
  auto binding = std::make_shared<Binding>(std::move(bound.executable));
  Keep(*key, binding);
  return binding;
}

absl::StatusOr<bool> PreparedEntry::BindOwn(
    absl::Span<const Argument> arguments, BoundCase& own) const {
  BoundCase bound = std::exchange(own, {});
  const ScopedFloatMode mode(Denormals::kKeep);
  ASSIGN_OR_RETURN(SolvedSizes sizes, SolveSizes(entry_, arguments));
  const std::lock_guard lock(binding_mutex_);
  CaseBinder& binder = BinderOf(*sizes.entry);
  if (bound.executable != nullptr && binder.TryToMove(bound, sizes.values)) {
    own = std::move(bound);
    return true;
  }
  ASSIGN_OR_RETURN(own, binder.Bind(std::move(sizes.values)));
  return false;
}

std::shared_ptr<Binding> PreparedEntry::FindKept(const Dims& key) const {
  const std::lock_guard lock(cache_mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  kept_.splice(kept_.begin(), kept_, found->second);
  return found->second->binding;
}

void PreparedEntry::Keep(const Dims& key,
                         std::shared_ptr<Binding> binding) const {
  std::list<Kept> added;
  added.push_back({key, std::move(binding)});
  std::list<Kept> evicted;  // Destroyed once the lock is released.
  const std::lock_guard lock(cache_mutex_);
  by_key_.emplace(added.front().key, added.begin());
  kept_thunks_ += CountThunks(*added.front().binding);
  kept_.splice(kept_.begin(), added);
  while (kept_.size() > kMostBindings ||
         (kept_.size() > kLeastBindings && kept_thunks_ > kMostThunks)) {
    by_key_.erase(kept_.back().key);
    kept_thunks_ -= CountThunks(*kept_.back().binding);
    evicted.splice(evicted.end(), kept_, std::prev(kept_.end()));
  }
}

}  // namespace thunkrt
