#include <algorithm>
#include <numeric>
#include <vector>

#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/report/describe.h"
#include "cli/report/listing.h"
#include "cli/report/pictures.h"
#include "cli/run/call.h"
#include "cli/run/stage_request.h"
#include "cli/terminal.h"

namespace thunkrt::cli {
namespace {

absl::StatusOr<std::vector<int>> ChooseEntries(const Program& program,
                                               const Options& options) {
  if (!options.entry.empty() || !options.html.empty()) {
    ASSIGN_OR_RETURN(const int entry, program.FindEntry(options.entry));
    return std::vector{entry};
  }
  std::vector<int> all(program.outline().entries.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

// What cannot run here, for want of a custom call say, can still be listed.
const Executable* IfPrepared(
    const absl::StatusOr<std::shared_ptr<const Executable>>& executable) {
  if (executable.ok()) return executable->get();
  PrintNote(absl::StrCat("implementations are not shown: ",
                         executable.status().message()));
  return nullptr;
}

// The entry that --dims and the inputs fit, at their sizes.
absl::StatusOr<Json> DescribeBinding(const Model& model, Options options) {
  // Inputs are only needed for their sizes, or to reach a stage. A recording's
  // serve if there are no others.
  if (!model.dims.empty() || !options.inputs.empty() ||
      model.program.recorded_call() == nullptr) {
    options.seed = 0;
  }
  ASSIGN_OR_RETURN(Request whole, MakeRequest(model, options));
  ASSIGN_OR_RETURN(const Request request,
                   NarrowToStage(std::move(whole), options));
  RETURN_IF_ERROR(
      ExpectOneStage(request, "a picture, or a listing at given sizes,"));
  ASSIGN_OR_RETURN(const Call call, Call::Create(request));
  const auto entry = call.Prepare(options);
  return Json::array({DescribeCall(
      call, IfPrepared(entry.ok() ? call.Bind(**entry) : entry.status()))});
}

absl::StatusOr<Json> DescribeEntries(const Model& model,
                                     const Options& options) {
  if (!model.dims.empty() || !options.inputs.empty() || options.stage)
    return DescribeBinding(model, options);
  ASSIGN_OR_RETURN(const std::vector<int> chosen,
                   ChooseEntries(model.program, options));
  const std::vector<EntryDef>& defs = model.program.outline().entries;
  const auto is_fixed = [&](int entry) { return defs[entry].is_fixed(); };
  // Dependencies and addresses vary with the sizes.
  if ((options.dot || !options.html.empty()) &&
      !std::ranges::all_of(chosen, is_fixed)) {
    return DescribeBinding(model, options);
  }
  ASSIGN_OR_RETURN(
      const std::shared_ptr<Runtime> runtime,
      Runtime::Create(
          {options.threads.empty() ? 0 : options.threads[0], model.limits}));
  const auto prepare =
      [&](int entry) -> absl::StatusOr<std::shared_ptr<const Executable>> {
    if (!is_fixed(entry)) return nullptr;
    ASSIGN_OR_RETURN(const auto prepared,
                     PrepareEntry(model, entry, runtime, options));
    return prepared->fixed();
  };
  Json entries = Json::array();
  for (const int entry : chosen)
    entries.push_back(DescribeEntry(defs[entry], IfPrepared(prepare(entry))));
  return entries;
}

}  // namespace

Outcome Inspect(const Options& options) {
  ASSIGN_OR_RETURN(const Model model, OpenModel(options));
  ASSIGN_OR_RETURN(Json entries, DescribeEntries(model, options));
  Json program = DescribeProgram(model);
  if (!options.html.empty()) {
    RETURN_IF_ERROR(
        WritePage({{"program", program}, {"entry", entries[0]}}, options.html));
  }
  if (options.dot) {
    for (const Json& entry : entries) Print(EntryToDot(entry));
  } else if (options.json) {
    program["entries"] = std::move(entries);
    Print(ToJson(program) + "\n");
  } else if (options.html.empty()) {
    Print(ListProgram(program));
    for (const Json& entry : entries) Print(ListEntry(entry, options));
  }
  return kDone;
}

}  // namespace thunkrt::cli
