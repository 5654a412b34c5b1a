#include "cli/report/pictures.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "base/status.h"
#include "cli/report/describe.h"

namespace thunkrt::cli {
namespace {

// The build puts the files of page/ together.
constexpr char kPage[] =
#include "cli/report/page.inc"
    ;

// Chrome's trace event format.
std::string MakeTrace(const Executable& executable, const Profile& profile) {
  std::string events;
  const auto add = [&](Json event, int thread) {
    event["pid"] = 1;
    event["tid"] = thread + 1;
    absl::StrAppend(&events, events.empty() ? "" : ",\n", ToJson(event));
  };
  for (int thread = 0; thread < executable.num_threads(); ++thread) {
    const std::string name =
        thread == 0 ? "caller" : absl::StrCat("worker ", thread);
    add({{"ph", "M"}, {"name", "thread_name"}, {"args", {{"name", name}}}},
        thread);
  }
  for (const Span& span : profile.timeline) {
    const Thunk& thunk = *executable.thunks()[span.thunk];
    const ThunkInfo& info = thunk.info();
    const Json details = {{"id", span.thunk},
                          {"implementation", thunk.implementation()},
                          {"threads", executable.num_threads(thunk)},
                          {"source", info.source}};
    add({{"ph", "X"},
         {"name", info.name.empty() ? thunk.kind() : info.name},
         {"cat", thunk.kind()},
         {"ts", span.start_us},
         {"dur", span.duration_us},
         {"args", details}},
        span.thread);
  }
  return absl::StrCat("{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n",
                      events, "\n]}\n");
}

Json DescribeTimeline(const Profile& profile) {
  Json spans = Json::array();
  for (const Span& span : profile.timeline) {
    spans.push_back({span.thunk, span.thread, span.start_us, span.duration_us});
  }
  return spans;
}

}  // namespace

absl::Status WritePage(const Json& data, const std::string& path) {
  return WriteFile(path,
                   absl::StrReplaceAll(kPage, {{"REPORT_DATA", ToJson(data)}}));
}

absl::StatusOr<Json> ReportProfile(const Call& call,
                                   const Executable& executable,
                                   const Profile& profile,
                                   const Options& options, const Json& sweep) {
  if (!options.trace.empty()) {
    RETURN_IF_ERROR(WriteFile(options.trace, MakeTrace(executable, profile)));
  }
  if (options.html.empty() && !options.bench.profile) return Json();
  ASSIGN_OR_RETURN(const MachinePeak peak,
                   MeasurePeak(executable.num_threads()));
  const Json described = DescribeProfile(executable, profile, peak);
  if (options.html.empty()) return described;
  const Json data = {{"program", DescribeProgram(call.request().model)},
                     {"entry", DescribeCall(call, &executable)},
                     {"profile", described},
                     {"timeline", DescribeTimeline(profile)},
                     {"sweep", sweep}};
  RETURN_IF_ERROR(WritePage(data, options.html));
  return described;
}

}  // namespace thunkrt::cli
