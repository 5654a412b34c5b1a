#include <numeric>
#include <vector>

#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/report/describe.h"
#include "cli/report/listing.h"
#include "cli/report/pictures.h"
#include "cli/run/model.h"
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

}  // namespace

Outcome Inspect(const Options& options) {
  ASSIGN_OR_RETURN(const Model model, OpenModel(options));
  ASSIGN_OR_RETURN(const std::vector<int> chosen,
                   ChooseEntries(model.program, options));
  ASSIGN_OR_RETURN(
      const std::shared_ptr<Runtime> runtime,
      Runtime::Create(
          {options.threads.empty() ? 0 : options.threads[0], model.limits}));
  Json entries = Json::array();
  for (const int entry : chosen) {
    // What cannot run here, for want of a custom call say, can still be listed.
    const auto executable = PrepareEntry(model, entry, runtime, options);
    if (!executable.ok()) {
      PrintNote(absl::StrCat("implementations are not shown: ",
                             executable.status().message()));
    }
    entries.push_back(DescribeEntry(model.program.outline().entries[entry],
                                    executable.value_or(nullptr).get()));
  }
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
