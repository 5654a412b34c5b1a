#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "base/status.h"
#include "cli/bench/profiler.h"
#include "cli/commands/commands.h"
#include "cli/debug/hooks.h"
#include "cli/overwriting.h"
#include "cli/report/describe.h"
#include "cli/report/pictures.h"
#include "cli/run/call.h"
#include "cli/run/expectation.h"
#include "cli/run/stage_request.h"
#include "cli/terminal.h"
#include "serialization/recording.h"

namespace thunkrt::cli {
namespace {

Options WithImpliedFlags(Options options) {
  if (!options.dump_to.empty() && options.dump.empty()) options.dump = {"*"};
  options.sequential |=
      options.check.finite || options.check.nan || !options.dump.empty();
  if (!options.dump.empty() && !IsThunkFile(options.models[0])) {
    for (const std::string& name : options.dump) {
      if (!absl::StrContains(name, '*')) options.compile.keep.push_back(name);
    }
  }
  return options;
}

// From --expect, else from the recording that is being replayed.
absl::StatusOr<std::optional<Expectation>> FindExpectation(
    const Request& request, const Signature& signature,
    const CheckFlags& flags) {
  if (!flags.expect.empty()) {
    return ReadExpectation(signature, flags, request.model.limits);
  }
  if (!request.is_recorded) return std::nullopt;
  const RecordedCall& recorded = *request.model.program.recorded_call();
  if (recorded.results.size() < signature.results.size()) {
    PrintNote("the recorded call failed, so there are no results to check");
    return std::nullopt;
  }
  ASSIGN_OR_RETURN(const Tolerances tolerances, Tolerances::Create(flags));
  ASSIGN_OR_RETURN(const std::vector<NamedTensor> results,
                   NameResults(signature, recorded.results));
  Expectation expectation{{}, tolerances};
  for (const NamedTensor& result : results) {
    expectation.results.emplace_back(result.tensor);
  }
  return expectation;
}

void PrintTensors(const std::vector<NamedTensor>& tensors) {
  for (const auto& [name, tensor] : tensors) {
    Print(absl::StrCat(Printable(name), " ", DescribeTensor(tensor), "\n"));
  }
}

absl::Status RunRepeatedly(Caller& caller, RunObserver* observer,
                           std::optional<Profiler>& profiler,
                           const Options& options) {
  const Progress progress("running");
  for (int64_t i = 0; i < options.repeat; ++i) {
    RunOptions run = {.observer = observer};
    if (options.shuffle_seed) run.shuffle_seed = *options.shuffle_seed + i;
    if (profiler) profiler->StartRun();
    RETURN_IF_ERROR(caller.Run(run));
    if (profiler) profiler->EndRun();
  }
  return absl::OkStatus();
}

// Runs under the debugging flags. A run that fails still gives its dump and its
// recording, since that is when they are wanted.
absl::Status RunAndWatch(const Call& call, Caller& caller,
                         const Options& options) {
  Hooks hooks;
  if (options.check.finite || options.check.nan)
    CheckFinite(/*allow_infinities=*/!options.check.finite, hooks);
  std::vector<NamedTensor> dumped;
  if (!options.dump.empty())
    RETURN_IF_ERROR(DumpValues(call.def(), options.dump, dumped, hooks));
  std::optional<Profiler> profiler;
  if (WantsPictures(options)) {
    profiler.emplace(caller.executable());
    hooks.Add(std::bind_front(&Profiler::BeforeThunk, &*profiler),
              std::bind_front(&Profiler::AfterThunk, &*profiler));
  }

  absl::Status status =
      RunRepeatedly(caller, hooks.observer(), profiler, options);
  const bool ran = status.ok();
  if (options.dump_to.empty()) {
    PrintTensors(dumped);
  } else {
    status.Update(WriteTensors(options.dump_to, dumped, options));
  }
  if (!options.record.empty()) {
    const RecordedCall recorded = {
        call.request().def().signature.name, caller.inputs(),
        ran ? caller.results() : std::vector<Tensor>(), caller.num_threads(),
        caller.seed()};
    status.Update(WriteRecording(call.request().model.program.def(), recorded,
                                 options.record));
  }
  if (!ran || !profiler) return status;
  status.Update(
      ReportProfile(call, caller.executable(), profiler->Summarize(), options)
          .status());
  return status;
}

}  // namespace

Outcome Replay(const Options& given) {
  const Options options = WithImpliedFlags(given);
  ASSIGN_OR_RETURN(Request whole, OpenRequest(options));
  ASSIGN_OR_RETURN(const Request request,
                   NarrowToStage(std::move(whole), options));
  if (WantsPictures(options))
    RETURN_IF_ERROR(ExpectOneStage(request, "--html or --trace"));
  ASSIGN_OR_RETURN(const Call call, Call::Create(request));
  // It is read as soon as the results' shapes are known.
  std::optional<Expectation> expectation;
  const bool has_stages = call.def().is_staged();
  if (!has_stages) {
    ASSIGN_OR_RETURN(
        expectation,
        FindExpectation(request, Fixed(call.def().signature), options.check));
  }
  if (request.model.program.outline().timing_only) PrintNote(kTimingOnlyNote);
  ASSIGN_OR_RETURN(Caller caller, call.MakeCaller(options));
  RETURN_IF_ERROR(RunAndWatch(call, caller, options));
  if (has_stages) {
    ASSIGN_OR_RETURN(expectation, FindExpectation(request, caller.signature(),
                                                  options.check));
  }

  ASSIGN_OR_RETURN(const auto results, caller.NamedResults());
  if (!options.output.empty()) {
    RETURN_IF_ERROR(WriteTensors(options.output, results, options));
  }
  if (expectation) {
    return CheckResults(results, *expectation) ? kDone : kResultsDiffer;
  }
  if (options.output.empty()) PrintTensors(results);
  return kDone;
}

}  // namespace thunkrt::cli
