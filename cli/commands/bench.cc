#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "cli/bench/profiler.h"
#include "cli/bench/stage_profiler.h"
#include "cli/bench/statistics.h"
#include "cli/bench/summary_report.h"
#include "cli/bench/timing.h"
#include "cli/commands/commands.h"
#include "cli/peer/onnx_runtime.h"
#include "cli/report/pictures.h"
#include "cli/run/call.h"
#include "cli/run/stage_request.h"
#include "cli/terminal.h"

namespace thunkrt::cli {
namespace {

// By default, of --seconds.
constexpr double kWarmupShare = 0.2;

double WarmupSeconds(const BenchFlags& flags) {
  return flags.warmup_seconds.value_or(kWarmupShare * flags.seconds);
}

// A request that is prepared for one thread count.
struct Prepared {
  const Request* request = nullptr;
  std::shared_ptr<const PreparedEntry> entry;
  double load_ms = 0;
};

// The same at one set of sizes, and warm.
struct Subject {
  Call call;
  std::vector<Caller> callers;
  std::optional<double> bind_us;  // Stages are bound as they run.
  double load_ms = 0;
  double first_run_ms = 0;
  int64_t peak_rss_bytes = 0;
};

absl::StatusOr<std::vector<Prepared>> PrepareAll(
    const std::vector<Request>& requests, int threads, const Options& options) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Runtime> runtime,
                   Runtime::Create({threads, requests[0].model.limits}));
  std::vector<Prepared> all;
  for (const Request& request : requests) {
    const Clock::time_point start = Clock::now();
    ASSIGN_OR_RETURN(auto entry, Prepare(request, runtime, options));
    all.push_back({&request, std::move(entry),
                   request.model.open_ms + MillisecondsSince(start)});
  }
  return all;
}

absl::StatusOr<Subject> MakeSubject(const Prepared& prepared,
                                    const NamedSizes& sizes,
                                    const Options& options) {
  ASSIGN_OR_RETURN(Call call, Call::Create(*prepared.request, sizes));
  Subject subject{std::move(call)};
  Clock::time_point start = Clock::now();
  if (!subject.call.def().is_staged()) {
    RETURN_IF_ERROR(subject.call.Bind(*prepared.entry).status());
    subject.bind_us = Microseconds(Clock::now() - start);
  }
  subject.load_ms = prepared.load_ms + subject.bind_us.value_or(0) / 1e3;
  ASSIGN_OR_RETURN(const std::vector<Tensor> inputs, subject.call.MakeInputs());
  for (int i = 0; i < options.bench.callers; ++i) {
    ASSIGN_OR_RETURN(Caller caller,
                     subject.call.MakeCaller(prepared.entry, inputs,
                                             Caller::Donation::kFeedBack));
    subject.callers.push_back(std::move(caller));
  }
  subject.load_ms += subject.callers[0].context_ms();

  const Progress progress("warming up");
  start = Clock::now();
  RETURN_IF_ERROR(subject.callers[0].Run());
  subject.first_run_ms = MillisecondsSince(start);
  if (const double warmup = WarmupSeconds(options.bench); warmup > 0) {
    RETURN_IF_ERROR(
        TimeCalls(absl::MakeSpan(subject.callers), {warmup}).status());
  }
  subject.peak_rss_bytes = PeakResidentBytes();
  return subject;
}

void AddTimings(const Timings& timings, Json& summary) {
  const Distribution calls(timings.call_us);
  summary.update({{"runs", timings.call_us.size()},
                  {"min_us", calls.Quantile(0)},
                  {"median_us", calls.Median()},
                  {"mean_us", calls.Mean()},
                  {"p90_us", calls.Quantile(0.9)},
                  {"p99_us", calls.Quantile(0.99)},
                  {"p999_us", calls.Quantile(0.999)},
                  {"max_us", calls.Quantile(1)},
                  {"calls_per_s", timings.call_us.size() / timings.seconds}});
}

Json Summarize(const Subject& subject, const Timings& timings,
               const BenchFlags& flags) {
  const Caller& caller = subject.callers[0];
  const Request& request = subject.call.request();
  const Model& model = request.model;
  Json summary = {{"file", model.path},
                  {"entry", request.whole().signature.name},
                  {"threads", caller.num_threads()},
                  {"callers", subject.callers.size()}};
  AddTimings(timings, summary);
  if (flags.period_us) summary["overruns"] = timings.overruns;
  if (request.stage) summary["stage"] = *request.stage;
  if (!request.def().is_fixed()) {
    summary["sizes"] = subject.call.sizes();
    summary["bind_us"] = subject.bind_us ? Json(*subject.bind_us) : Json();
  }
  summary["compile_ms"] = model.compile_ms ? Json(*model.compile_ms) : Json();
  summary["load_ms"] = subject.load_ms;
  summary["first_run_ms"] = subject.first_run_ms;
  summary["temp_bytes"] = caller.temp_bytes();
  summary["scratch_bytes"] = caller.scratch_bytes();
  summary["peak_rss_bytes"] = subject.peak_rss_bytes;
  return summary;
}

auto TimerOf(Subject& subject) {
  return
      [&](const Pace& pace) { return TimeOneCaller(subject.callers[0], pace); };
}

void AddSpeedup(const Comparison& comparison, Json& summary) {
  const Distribution ratios(comparison.ratios);
  const bool enough =
      comparison.ratios.size() >= Distribution::kMinSamplesForInterval;
  const auto [low, high] = ratios.MedianInterval();
  summary["speedup"] = ratios.Median();
  summary["speedup_low"] = enough ? Json(low) : Json();
  summary["speedup_high"] = enough ? Json(high) : Json();
}

// The subject's summary and ONNX Runtime's, in which what it does not tell is
// null.
absl::StatusOr<Json> MeasureBesideOnnxRuntime(Subject& subject,
                                              const Options& options) {
  const BenchFlags& flags = options.bench;
  ASSIGN_OR_RETURN(OnnxRuntime rival,
                   OnnxRuntime::Open(options, subject.callers[0]));
  const Progress progress("measuring");
  ASSIGN_OR_RETURN(const Timings warmup, rival.Time({WarmupSeconds(flags)}));
  ASSIGN_OR_RETURN(
      const Comparison comparison,
      CompareCalls(TimerOf(subject),
                   [&](const Pace& pace) { return rival.Time(pace); },
                   {flags.seconds, flags.runs}));
  Json ours = Summarize(subject, comparison.first, flags);
  Json theirs = ours;
  for (Json& figure : theirs) figure = nullptr;
  for (const char* key : {"threads", "callers", "sizes"}) {
    if (ours.contains(key)) theirs[key] = ours[key];
  }
  theirs["file"] = rival.name();
  theirs["load_ms"] = rival.load_ms();
  theirs["first_run_ms"] = warmup.call_us[0] / 1e3;
  AddTimings(comparison.second, theirs);
  AddSpeedup(comparison, ours);
  return Json::array({ours, theirs});
}

// A summary for each subject: one, or two that are compared.
absl::StatusOr<Json> Measure(std::vector<Subject>& subjects,
                             const Options& options) {
  const BenchFlags& flags = options.bench;
  if (IsOnnxRuntime(flags.against))
    return MeasureBesideOnnxRuntime(subjects[0], options);
  const Progress progress("measuring");
  Pace pace{flags.seconds, flags.runs, flags.period_us};
  std::optional<CacheSweeper> sweeper;
  if (flags.cold) {
    ASSIGN_OR_RETURN(
        sweeper, CacheSweeper::Create(subjects[0].callers[0].num_threads()));
    pace.sweeper = &*sweeper;
  }
  if (subjects.size() == 1) {
    ASSIGN_OR_RETURN(const Timings timings,
                     TimeCalls(absl::MakeSpan(subjects[0].callers), pace));
    return Json::array({Summarize(subjects[0], timings, flags)});
  }
  ASSIGN_OR_RETURN(
      const Comparison comparison,
      CompareCalls(TimerOf(subjects[0]), TimerOf(subjects[1]), pace));
  Json rows = {Summarize(subjects[0], comparison.first, flags),
               Summarize(subjects[1], comparison.second, flags)};
  AddSpeedup(comparison, rows[0]);
  return rows;
}

// Calls `run` for as long as the flags say, or until it gives false.
absl::Status Repeat(absl::FunctionRef<absl::StatusOr<bool>()> run,
                    const BenchFlags& flags) {
  const Progress progress("profiling");
  const Clock::time_point start = Clock::now();
  for (int64_t runs = 1;; ++runs) {
    ASSIGN_OR_RETURN(const bool wants_more, run());
    const bool is_over = flags.runs
                             ? runs >= *flags.runs
                             : MillisecondsSince(start) >= flags.seconds * 1e3;
    if (!wants_more || is_over) return absl::OkStatus();
  }
}

absl::StatusOr<Profile> ProfileCalls(Caller& caller, const BenchFlags& flags) {
  Profiler profiler(caller.executable());
  const auto run = [&]() -> absl::StatusOr<bool> {
    profiler.StartRun();
    RETURN_IF_ERROR(caller.Run({.observer = &profiler}));
    profiler.EndRun();
    return !profiler.IsFull();
  };
  RETURN_IF_ERROR(Repeat(run, flags));
  return profiler.Summarize();
}

absl::StatusOr<Json> ProfileStages(Caller& caller, const BenchFlags& flags) {
  StageProfiler profiler;
  const auto run = [&]() -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(profiler.Run(caller));
    return true;
  };
  RETURN_IF_ERROR(Repeat(run, flags));
  return profiler.Describe();
}

// Profiles the subject if anything needs that, and writes the pictures.
absl::StatusOr<Json> ProfileIfAsked(Subject& subject,
                                    const std::vector<Json>& rounds,
                                    const Options& options) {
  const BenchFlags& flags = options.bench;
  if (!flags.profile && !WantsPictures(options)) return Json();
  if (subject.call.def().is_staged())
    return ProfileStages(subject.callers[0], flags);
  ASSIGN_OR_RETURN(const Profile profile,
                   ProfileCalls(subject.callers[0], flags));
  return ReportProfile(
      subject.call, subject.callers[0].executable(), profile, options,
      flags.sweep ? ChartOfSweep(rounds, *flags.sweep) : Json());
}

absl::StatusOr<std::vector<Request>> OpenRequests(const Options& options) {
  const std::string& path = options.models[0];
  const std::string& against = options.bench.against;
  if (IsOnnxRuntime(against))
    RETURN_IF_ERROR(OnnxRuntime::CheckOptions(options));
  ASSIGN_OR_RETURN(
      const std::vector<Model> models,
      OpenModels(
          against.empty() || IsOnnxRuntime(against)
              ? std::vector{options}
              : std::vector{OptionsForOneOfTwo(options, path, against),
                            OptionsForOneOfTwo(options, against, path)}));
  std::vector<Request> requests;
  for (const Model& model : models) {
    ASSIGN_OR_RETURN(Request request,
                     MakeRequest(model, options, /*usual_seed=*/0));
    ASSIGN_OR_RETURN(request, NarrowToStage(std::move(request), options));
    requests.push_back(std::move(request));
  }
  if (WantsPictures(options))
    RETURN_IF_ERROR(ExpectOneStage(requests[0], "--html or --trace"));
  return requests;
}

// What each round adds to --dims. All are tried now, so that a bad one does not
// end a long sweep.
absl::StatusOr<std::vector<NamedSizes>> SizesToMeasure(
    const std::vector<Request>& requests, const std::optional<Sweep>& sweep) {
  if (!sweep) return std::vector<NamedSizes>(1);
  std::vector<NamedSizes> all;
  for (const int64_t value : sweep->values) {
    all.push_back({{sweep->name, value}});
    for (const Request& request : requests) {
      RETURN_IF_ERROR(Annotate(Call::Create(request, all.back()).status(),
                               "--sweep of " + request.model.path));
    }
  }
  return all;
}

}  // namespace

Outcome Bench(const Options& options) {
  ASSIGN_OR_RETURN(const std::vector<Request> requests, OpenRequests(options));
  ASSIGN_OR_RETURN(const std::vector<NamedSizes> all_sizes,
                   SizesToMeasure(requests, options.bench.sweep));
  std::vector<int> thread_counts = options.threads;
  if (thread_counts.empty()) thread_counts = {requests[0].threads};

  std::vector<Json> rounds;
  std::vector<Subject> subjects;
  for (const int threads : thread_counts) {
    subjects.clear();
    ASSIGN_OR_RETURN(const std::vector<Prepared> all,
                     PrepareAll(requests, threads, options));
    for (const NamedSizes& sizes : all_sizes) {
      subjects.clear();
      for (const Prepared& prepared : all) {
        ASSIGN_OR_RETURN(Subject subject,
                         MakeSubject(prepared, sizes, options));
        subjects.push_back(std::move(subject));
      }
      ASSIGN_OR_RETURN(rounds.emplace_back(), Measure(subjects, options));
    }
  }
  ASSIGN_OR_RETURN(const Json profile,
                   ProfileIfAsked(subjects[0], rounds, options));
  PrintRounds(rounds, profile, options);
  return kDone;
}

}  // namespace thunkrt::cli
