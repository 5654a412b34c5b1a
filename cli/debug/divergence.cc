#include "cli/debug/divergence.h"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "base/status.h"
#include "cli/debug/value_watcher.h"
#include "cli/report/describe.h"
#include "tensor_io/convert.h"

namespace thunkrt::cli {
namespace {

// Once the copies take this much, later trips of loops go unchecked.
constexpr int64_t kMaxHeldBytes = int64_t{1} << 30;

// What the subject's run made of one name.
struct History {
  const Thunk* thunk = nullptr;
  std::vector<Tensor> trips;  // The first few.
  int64_t count = 0;
};

// The names that exactly one thunk produces: only those mean one value.
std::map<std::string, const Thunk*> UniqueValues(const Executable& executable) {
  std::map<std::string, const Thunk*> producers;
  for (const Thunk* thunk : executable.thunks()) {
    for (const NamedValue& value : thunk->info().values) {
      const auto entry = producers.emplace(value.name, thunk).first;
      if (entry->second != thunk) entry->second = nullptr;
    }
  }
  std::erase_if(producers, [](const auto& entry) { return !entry.second; });
  return producers;
}

// `thunk` is null for a result.
std::optional<std::string> Difference(std::string_view what, const Thunk* thunk,
                                      const Tensor& got, Tensor want,
                                      const Tolerances& tolerances) {
  const ElementType type = got.shape().type;
  if (StandsFor(want.shape().type, type)) {
    want = ConvertTensor(want, type).value_or(want);
  }
  const std::optional<std::string> difference =
      DescribeDifference(got, want, tolerances.ScaledTo(want));
  if (!difference) return std::nullopt;
  return absl::StrCat(what, " ", got.shape().ToString(),
                      thunk ? ", from " + DescribeThunk(*thunk) : "", ": ",
                      *difference);
}

void Count(const std::optional<std::string>& difference, Divergence& total) {
  ++total.compared;
  if (difference && total.differing++ == 0) total.first = *difference;
}

absl::Status CountResults(const Caller& subject,
                          const std::map<std::string, Tensor>& reference,
                          const Tolerances& tolerances, Divergence& total) {
  const Signature& signature = subject.executable().signature();
  ASSIGN_OR_RETURN(const std::vector<NamedTensor> results,
                   NameResults(signature, subject.results()));
  for (const auto& [name, got] : results) {
    if (const auto want = reference.find(name); want != reference.end()) {
      Count(Difference(name, nullptr, got, want->second, tolerances), total);
    }
  }
  return absl::OkStatus();
}

std::map<std::string, Tensor> ByName(absl::Span<const NamedTensor> tensors) {
  std::map<std::string, Tensor> named;
  for (const auto& [name, tensor] : tensors) named.emplace(name, tensor);
  return named;
}

absl::StatusOr<std::map<std::string, History>> RecordSharedValues(
    Caller& subject, const Executable& reference) {
  std::map<std::string, History> histories;
  const auto theirs = UniqueValues(reference);
  for (const auto& [name, thunk] : UniqueValues(subject.executable())) {
    if (theirs.contains(name)) histories[name].thunk = thunk;
  }
  int64_t held_bytes = 0;
  ValueWatcher watcher(
      [&](const std::string& name) {
        const auto found = histories.find(name);
        return found != histories.end() &&
               (found->second.count++ == 0 || held_bytes < kMaxHeldBytes);
      },
      [&](const Thunk&, const NamedTensor& value) {
        histories[value.name].trips.push_back(value.tensor);
        held_bytes += value.tensor.shape().num_bytes() + sizeof(Tensor);
      });
  RETURN_IF_ERROR(subject.Run({.observer = &watcher}));
  return histories;
}

}  // namespace

absl::StatusOr<Divergence> CompareWithProgram(Caller& subject,
                                              Caller& reference,
                                              const Tolerances& tolerances) {
  ASSIGN_OR_RETURN(const auto histories,
                   RecordSharedValues(subject, reference.executable()));
  struct Tally {
    int64_t count = 0;
    bool differs = false;
  };
  std::map<std::string, Tally> tallies;
  std::vector<std::pair<std::string, std::string>> differences;
  ValueWatcher watcher(
      [&](const std::string& name) {
        const auto found = histories.find(name);
        if (found == histories.end() || found->second.count == 0) return false;
        Tally& tally = tallies[name];
        return tally.count++ < found->second.trips.size() && !tally.differs;
      },
      [&](const Thunk&, const NamedTensor& want) {
        const History& history = histories.at(want.name);
        Tally& tally = tallies[want.name];
        const int64_t trip = tally.count - 1;
        const std::string what = absl::StrCat(
            want.name,
            history.count > 1 ? absl::StrCat(" on trip ", trip) : "");
        if (auto difference =
                Difference(what, history.thunk, history.trips[trip],
                           want.tensor, tolerances)) {
          tally.differs = true;
          differences.emplace_back(want.name, *std::move(difference));
        }
      });
  RETURN_IF_ERROR(reference.Run({.observer = &watcher}));

  Divergence total{
      .compared = static_cast<int64_t>(tallies.size() - differences.size())};
  for (const auto& [name, difference] : differences) Count(difference, total);
  ASSIGN_OR_RETURN(
      const std::vector<NamedTensor> results,
      NameResults(reference.executable().signature(), reference.results()));
  RETURN_IF_ERROR(CountResults(subject, ByName(results), tolerances, total));
  return total;
}

absl::StatusOr<Divergence> CompareWithTensors(
    Caller& subject, absl::Span<const NamedTensor> reference,
    const Tolerances& tolerances) {
  const std::map<std::string, Tensor> wanted = ByName(reference);
  std::vector<std::string> order;
  std::map<std::string, History> histories;
  ValueWatcher watcher(
      [&](const std::string& name) { return wanted.contains(name); },
      [&](const Thunk& thunk, const NamedTensor& value) {
        if (!histories.contains(value.name)) order.push_back(value.name);
        histories[value.name] = {&thunk, {value.tensor}};
      });
  RETURN_IF_ERROR(subject.Run({.observer = &watcher}));
  Divergence total;
  for (const std::string& name : order) {
    const History& history = histories[name];
    Count(Difference(name, history.thunk, history.trips[0], wanted.at(name),
                     tolerances),
          total);
  }
  RETURN_IF_ERROR(CountResults(subject, wanted, tolerances, total));
  return total;
}

}  // namespace thunkrt::cli
