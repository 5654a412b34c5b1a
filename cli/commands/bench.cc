#include <optional>
#include <vector>

#include "base/status.h"
#include "cli/bench/profiler.h"
#include "cli/bench/statistics.h"
#include "cli/bench/timing.h"
#include "cli/commands/commands.h"
#include "cli/report/pictures.h"
#include "cli/run/request.h"
#include "cli/terminal.h"

namespace thunkrt::cli {
namespace {

// By default, of --seconds.
constexpr double kWarmupShare = 0.2;

// A request that is prepared for one thread count, and warm.
struct Subject {
  const Request* request = nullptr;
  std::vector<Caller> callers;
  double load_ms = 0;
  double first_run_ms = 0;
  int64_t peak_rss_bytes = 0;

  const Executable& executable() const { return callers[0].executable(); }
};

absl::StatusOr<Subject> MakeSubject(const Request& request,
                                    const std::shared_ptr<Runtime>& runtime,
                                    const Options& options) {
  const Model& model = request.model;
  Subject subject{&request};
  Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(const std::shared_ptr<const Executable> executable,
                   PrepareEntry(model, request.entry, runtime, options));
  subject.load_ms = model.open_ms + MillisecondsSince(start);
  for (int i = 0; i < options.bench.callers; ++i) {
    ASSIGN_OR_RETURN(Caller caller,
                     Caller::Create(executable, request.inputs,
                                    Caller::Donation::kFeedBack));
    subject.callers.push_back(std::move(caller));
  }
  subject.load_ms += subject.callers[0].context_ms();

  const Progress progress("warming up");
  start = Clock::now();
  RETURN_IF_ERROR(subject.callers[0].Run());
  subject.first_run_ms = MillisecondsSince(start);
  const double warmup = options.bench.warmup_seconds.value_or(
      kWarmupShare * options.bench.seconds);
  if (warmup > 0) {
    RETURN_IF_ERROR(
        TimeCalls(absl::MakeSpan(subject.callers), {warmup}).status());
  }
  subject.peak_rss_bytes = PeakResidentBytes();
  return subject;
}

Json Summarize(const Subject& subject, const Timings& timings,
               const BenchFlags& flags) {
  const Executable& executable = subject.executable();
  const Model& model = subject.request->model;
  const Distribution calls(timings.call_us);
  Json summary = {{"file", model.path},
                  {"entry", executable.signature().name},
                  {"threads", executable.num_threads()},
                  {"callers", subject.callers.size()},
                  {"runs", timings.call_us.size()},
                  {"min_us", calls.Quantile(0)},
                  {"median_us", calls.Median()},
                  {"mean_us", calls.Mean()},
                  {"p90_us", calls.Quantile(0.9)},
                  {"p99_us", calls.Quantile(0.99)},
                  {"p999_us", calls.Quantile(0.999)},
                  {"max_us", calls.Quantile(1)},
                  {"calls_per_s", timings.call_us.size() / timings.seconds}};
  if (flags.period_us) summary["overruns"] = timings.overruns;
  summary["compile_ms"] = model.compile_ms ? Json(*model.compile_ms) : Json();
  summary["load_ms"] = subject.load_ms;
  summary["first_run_ms"] = subject.first_run_ms;
  summary["temp_bytes"] = executable.temp_bytes();
  summary["scratch_bytes"] = executable.scratch_bytes();
  summary["peak_rss_bytes"] = subject.peak_rss_bytes;
  return summary;
}

// A summary for each subject: one, or two that are compared.
absl::StatusOr<Json> Measure(std::vector<Subject>& subjects,
                             const BenchFlags& flags) {
  const Progress progress("measuring");
  Pace pace{flags.seconds, flags.runs, flags.period_us};
  std::optional<CacheSweeper> sweeper;
  if (flags.cold) {
    ASSIGN_OR_RETURN(
        sweeper, CacheSweeper::Create(subjects[0].executable().num_threads()));
    pace.sweeper = &*sweeper;
  }
  if (subjects.size() == 1) {
    ASSIGN_OR_RETURN(const Timings timings,
                     TimeCalls(absl::MakeSpan(subjects[0].callers), pace));
    return Json::array({Summarize(subjects[0], timings, flags)});
  }
  ASSIGN_OR_RETURN(
      const Comparison comparison,
      CompareCalls(subjects[0].callers[0], subjects[1].callers[0], pace));
  Json rows = {Summarize(subjects[0], comparison.first, flags),
               Summarize(subjects[1], comparison.second, flags)};
  const Distribution ratios(comparison.ratios);
  const bool enough =
      comparison.ratios.size() >= Distribution::kMinSamplesForInterval;
  const auto [low, high] = ratios.MedianInterval();
  rows[0]["speedup"] = ratios.Median();
  rows[0]["speedup_low"] = enough ? Json(low) : Json();
  rows[0]["speedup_high"] = enough ? Json(high) : Json();
  return rows;
}

absl::StatusOr<Profile> ProfileCalls(Caller& caller, const BenchFlags& flags) {
  const Progress progress("profiling");
  Profiler profiler(caller.executable());
  const Clock::time_point start = Clock::now();
  int64_t runs = 0;
  do {
    profiler.StartRun();
    RETURN_IF_ERROR(caller.Run({.observer = &profiler}));
    profiler.EndRun();
  } while (!profiler.IsFull() &&
           (flags.runs ? ++runs < *flags.runs
                       : MillisecondsSince(start) < flags.seconds * 1e3));
  return profiler.Summarize();
}

// A line for each figure, and a column for each summary.
std::string ListSummaries(const Json& summaries) {
  Json lines = Json::array();
  for (const auto& [key, first] : summaries[0].items()) {
    if (first.is_null()) continue;
    Json& line = lines.emplace_back(Json::array({key}));
    for (const Json& summary : summaries) {
      const Json figure = summary.value(key, Json());
      line.push_back(key.ends_with("_bytes") ? FormatBytes(figure)
                                             : ToText(figure));
    }
  }
  return FormatGrid(lines);
}

std::string Verdict(const Json& first, const Json& second) {
  std::string text =
      absl::StrCat("\nWith threads=", ToText(first["threads"]), ", ",
                   ToText(first["file"]), " is ", ToText(first["speedup"]),
                   " times as fast as ", ToText(second["file"]));
  if (first["speedup_low"].is_null()) return text + ".\n";
  return absl::StrCat(text, " (95% interval ", ToText(first["speedup_low"]),
                      " to ", ToText(first["speedup_high"]), ").\n");
}

// `rounds` has what Measure gave for each thread count.
void Report(const std::vector<Json>& rounds, const Json& profile,
            const Options& options) {
  Json rows = Json::array(), records = Json::array();
  std::string verdicts;
  for (const Json& round : rounds) {
    for (const Json& summary : round) rows.push_back(summary);
    records.push_back(round[0]);
    if (round.size() == 1) continue;
    records.back()["against"] = round[1];
    verdicts += Verdict(round[0], round[1]);
  }
  if (options.json) {
    Json report = records.back();
    if (records.size() > 1) report["sweep"] = records;
    if (options.bench.profile) report["profile"] = profile;
    Print(ToJson(report) + "\n");
  } else if (options.csv) {
    Print(FormatCsv(options.bench.profile ? profile["thunks"] : rows));
  } else {
    Print(ListSummaries(rows) + verdicts);
    if (options.bench.profile) Print("\n" + ListProfile(profile));
  }
}

// Profiles the subject if anything needs that, and writes the pictures.
absl::StatusOr<Json> ProfileIfAsked(Subject& subject, const Options& options) {
  if (!options.bench.profile && !WantsPictures(options)) return Json();
  ASSIGN_OR_RETURN(const Profile profile,
                   ProfileCalls(subject.callers[0], options.bench));
  return ReportProfile(*subject.request, subject.executable(), profile,
                       options);
}

}  // namespace

Outcome Bench(const Options& options) {
  const std::string& path = options.models[0];
  const std::string& against = options.bench.against;
  std::vector<Request> requests;
  for (const Options& one :
       against.empty()
           ? std::vector{options}
           : std::vector{OptionsForOneOfTwo(options, path, against),
                         OptionsForOneOfTwo(options, against, path)}) {
    ASSIGN_OR_RETURN(Request request, OpenRequest(one, /*usual_seed=*/0));
    requests.push_back(std::move(request));
  }
  std::vector<int> thread_counts = options.threads;
  if (thread_counts.empty()) thread_counts = {requests[0].threads};

  std::vector<Json> rounds;
  std::vector<Subject> subjects;
  for (const int threads : thread_counts) {
    subjects.clear();
    ASSIGN_OR_RETURN(const std::shared_ptr<Runtime> runtime,
                     Runtime::Create({threads, requests[0].model.limits}));
    for (const Request& request : requests) {
      ASSIGN_OR_RETURN(subjects.emplace_back(),
                       MakeSubject(request, runtime, options));
    }
    ASSIGN_OR_RETURN(rounds.emplace_back(), Measure(subjects, options.bench));
  }
  ASSIGN_OR_RETURN(const Json profile, ProfileIfAsked(subjects[0], options));
  Report(rounds, profile, options);
  return kDone;
}

}  // namespace thunkrt::cli
