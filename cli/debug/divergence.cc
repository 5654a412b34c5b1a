#include "cli/debug/divergence.h"

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "absl/strings/strip.h"
#include "base/names.h"
#include "base/status.h"
#include "cli/debug/hooks.h"
#include "cli/report/describe.h"
#include "cli/run/outline.h"

namespace thunkrt::cli {
namespace {

// Once the copies take this much, later trips of loops go unchecked.
constexpr int64_t kMaxHeldBytes = int64_t{1} << 30;

// What the subject's run made of one source value.
struct History {
  std::string thunk;          // That made it.
  std::vector<Tensor> trips;  // The first few.
  int64_t count = 0;
  bool is_reshaped = false;

  Tensor Trip(int64_t trip, const Shape& like) const {
    const Tensor& value = trips[trip];
    return is_reshaped && value.shape().num_elements() == like.num_elements()
               ? value.Reshaped(like.dims)
               : value;
  }
};

std::string SourceName(std::string_view name) {
  return std::string(absl::StripSuffix(name, kReshapedSuffix));
}

std::string DescribeRunning(const Caller& caller, const Thunk& thunk) {
  const std::optional<int> stage = caller.stage();
  return DescribeThunk(thunk) +
         (stage ? absl::StrCat(" in stage ", *stage) : "");
}

// One name for each source value that exactly one thunk of a case produces:
// only those mean one thing. A reshaped one serves if there is no better.
std::set<std::string> UniqueNames(const EntryDef& entry) {
  std::set<std::string> names;
  for (const EntryDef* part : PartsOf(entry)) {
    std::map<std::string, std::set<const ThunkDef*>> producers;
    for (const OutlineItem& item : MakeOutline(part->thunks)) {
      for (const SymbolicNamedValue& value : item.def->info.values)
        producers[value.name].insert(item.def);
    }
    for (const auto& [name, thunks] : producers) {
      const bool has_better = name.ends_with(kReshapedSuffix) &&
                              producers.contains(SourceName(name));
      if (thunks.size() == 1 && !has_better) names.insert(name);
    }
  }
  return names;
}

// Compares values, and counts them.
struct Tally {
  const Tolerances& tolerances;
  TensorArguments given;  // Where the wanted values are from, if a file.
  Divergence total;

  // True if they differ. `thunk` is empty for a result.
  bool Add(std::string_view what, std::string_view thunk, const Tensor& got,
           Tensor want) {
    const ElementType type = got.shape().type;
    if (given.CanFit(want, {type, want.shape().dims})) {
      want = given.Convert(want, type).value_or(want);
    }
    const std::optional<std::string> difference =
        DescribeDifference(got, want, tolerances.ScaledTo(want));
    ++total.compared;
    if (difference && total.differing++ == 0) {
      total.first = absl::StrCat(what, " ", got.shape().ToString(),
                                 thunk.empty() ? "" : ", from ", thunk, ": ",
                                 *difference);
    }
    return difference.has_value();
  }

  absl::StatusOr<Divergence> WithResults(
      const Caller& subject, const std::map<std::string, Tensor>& wanted) {
    ASSIGN_OR_RETURN(const auto results, subject.NamedResults());
    for (const auto& [name, got] : results) {
      if (wanted.contains(name)) Add(name, "", got, wanted.at(name));
    }
    return total;
  }
};

absl::Status Watch(Caller& caller, ValueFilter wants, ValueReceiver take) {
  Hooks hooks;
  WatchValues(std::move(wants), std::move(take), hooks);
  return caller.Run({.observer = &hooks});
}

std::map<std::string, Tensor> ByName(absl::Span<const NamedTensor> tensors) {
  std::map<std::string, Tensor> named;
  for (const auto& [name, tensor] : tensors) named.emplace(name, tensor);
  return named;
}

// Runs the subject, and keeps by their source names the values among `wanted`.
absl::StatusOr<std::map<std::string, History>> RecordValues(
    Caller& subject, const std::set<std::string>& names,
    const std::set<std::string>& wanted) {
  std::map<std::string, History> histories;
  int64_t held_bytes = 0;
  RETURN_IF_ERROR(Watch(
      subject,
      [&](const std::string& name) {
        return names.contains(name) && wanted.contains(SourceName(name)) &&
               (histories[SourceName(name)].count++ == 0 ||
                held_bytes < kMaxHeldBytes);
      },
      [&](const Thunk& thunk, const NamedTensor& value) {
        History& history = histories[SourceName(value.name)];
        if (history.trips.empty())
          history.thunk = DescribeRunning(subject, thunk);
        history.is_reshaped = value.name.ends_with(kReshapedSuffix);
        history.trips.push_back(value.tensor);
        held_bytes += value.tensor.shape().num_bytes() + sizeof(Tensor);
      }));
  return histories;
}

}  // namespace

absl::StatusOr<Divergence> CompareWithProgram(Caller& subject,
                                              const EntryDef& subject_def,
                                              Caller& reference,
                                              const EntryDef& reference_def,
                                              const Tolerances& tolerances) {
  ASSIGN_OR_RETURN(const auto histories,
                   RecordValues(subject, UniqueNames(subject_def),
                                UniqueNames(reference_def)));
  Tally tally{tolerances, {}};
  std::map<std::string, int64_t> trips_seen;
  std::set<std::string> differing;
  RETURN_IF_ERROR(Watch(
      reference,
      [&](const std::string& name) {
        const auto found = histories.find(name);
        return found != histories.end() && !differing.contains(name) &&
               trips_seen[name] < found->second.trips.size();
      },
      [&](const Thunk&, const NamedTensor& want) {
        const History& history = histories.at(want.name);
        const int64_t trip = trips_seen[want.name]++;
        const std::string what =
            history.count > 1 ? absl::StrCat(want.name, " on trip ", trip)
                              : want.name;
        if (tally.Add(what, history.thunk,
                      history.Trip(trip, want.tensor.shape()), want.tensor))
          differing.insert(want.name);
      }));
  tally.total.compared = trips_seen.size();
  ASSIGN_OR_RETURN(const auto results, reference.NamedResults());
  return tally.WithResults(subject, ByName(results));
}

absl::StatusOr<Divergence> CompareWithTensors(Caller& subject,
                                              const TensorArguments& reference,
                                              const Tolerances& tolerances) {
  const std::map<std::string, Tensor> wanted = ByName(reference.tensors);
  std::vector<std::string> order;
  std::map<std::string, History> histories;
  RETURN_IF_ERROR(Watch(
      subject,
      [&](const std::string& name) {
        return wanted.contains(name) || wanted.contains(SourceName(name));
      },
      [&](const Thunk& thunk, const NamedTensor& value) {
        const std::string name =
            wanted.contains(value.name) ? value.name : SourceName(value.name);
        if (!histories.contains(name)) order.push_back(name);
        histories[name] = {DescribeRunning(subject, thunk),
                           {value.tensor},
                           1,
                           name != value.name};
      }));
  Tally tally{tolerances, reference};
  for (const std::string& name : order) {
    const History& history = histories[name];
    const Tensor& want = wanted.at(name);
    tally.Add(name, history.thunk, history.Trip(0, want.shape()), want);
  }
  return tally.WithResults(subject, wanted);
}

}  // namespace thunkrt::cli
