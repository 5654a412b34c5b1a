#include "cli/bench/summary_report.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "cli/bench/profiler.h"
#include "cli/bench/stage_profiler.h"
#include "cli/report/chart.h"
#include "cli/terminal.h"

namespace thunkrt::cli {
namespace {

// Each summary as a record with the same plain cells as the others.
Json Flatten(const std::vector<Json>& rounds, const BenchFlags& flags) {
  Json rows = Json::array();
  for (const Json& round : rounds) {
    for (Json row : round) {
      if (row.contains("sizes")) {
        if (flags.sweep) row["size"] = Json(row["sizes"][flags.sweep->name]);
        row["sizes"] = FormatSizes(row["sizes"]);
      }
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

std::string ListFigure(const std::string& key, const Json& summary) {
  const Json figure = summary.value(key, Json());
  return key.ends_with("_bytes") && !figure.is_null() ? FormatBytes(figure)
                                                      : ToText(figure);
}

// A line for each figure, and a column for each summary.
std::string ListSummaries(const Json& summaries) {
  Json lines = Json::array();
  for (const auto& [key, first] : summaries[0].items()) {
    if (first.is_null()) continue;
    Json& line = lines.emplace_back(Json::array({key}));
    for (const Json& summary : summaries)
      line.push_back(ListFigure(key, summary));
  }
  return FormatGrid(lines);
}

// A line for each summary, with the figures that a size changes.
std::string ListSweep(const Json& summaries, const BenchFlags& flags) {
  std::vector<std::string> keys = {"size",      "threads",   "runs",
                                   "bind_us",   "median_us", "p90_us",
                                   "temp_bytes"};
  if (!flags.against.empty()) keys.insert(keys.end(), {"speedup", "file"});
  Json lines = Json::array({keys});
  lines[0][0] = flags.sweep->name;
  for (const Json& summary : summaries) {
    Json& line = lines.emplace_back(Json::array());
    for (const std::string& key : keys) {
      line.push_back(key.ends_with("_bytes") ? Json(ListFigure(key, summary))
                                             : summary.value(key, Json()));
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

Json JoinRounds(const std::vector<Json>& rounds, const BenchFlags& flags) {
  Json records = Json::array();
  for (const Json& round : rounds) {
    records.push_back(round[0]);
    if (round.size() > 1) records.back()["against"] = round[1];
  }
  Json report = records.back();
  if (flags.sweep) report["swept"] = flags.sweep->name;
  if (flags.sweep || records.size() > 1) report["sweep"] = records;
  return report;
}

std::string ListRounds(const std::vector<Json>& rounds,
                       const BenchFlags& flags) {
  const Json rows = Flatten(rounds, flags);
  if (flags.sweep) {
    return absl::StrCat(ListSweep(rows, flags), "\n",
                        DrawChart(ChartOfSweep(rounds, *flags.sweep)));
  }
  std::string text = ListSummaries(rows);
  for (const Json& round : rounds) {
    if (round.size() > 1) text += Verdict(round[0], round[1]);
  }
  return text;
}

}  // namespace

Json ChartOfSweep(const std::vector<Json>& rounds, const Sweep& sweep) {
  Json series = Json::array();
  for (size_t first = 0; first < rounds.size(); first += sweep.values.size()) {
    for (size_t program = 0; program < rounds[first].size(); ++program) {
      Json points = Json::array();
      for (size_t i = 0; i < sweep.values.size(); ++i) {
        const Json& summary = rounds[first + i][program];
        points.push_back(
            {sweep.values[i], summary["median_us"], summary["bind_us"]});
      }
      const Json& summary = rounds[first][program];
      series.push_back(
          {{"label", absl::StrCat(ToText(summary["file"]),
                                  ", threads=", ToText(summary["threads"]))},
           {"points", std::move(points)}});
    }
  }
  return {{"x", sweep.name}, {"y", "median_us"}, {"series", std::move(series)}};
}

void PrintRounds(const std::vector<Json>& rounds, const Json& profile,
                 const Options& options) {
  const BenchFlags& flags = options.bench;
  if (options.json) {
    Json report = JoinRounds(rounds, flags);
    if (flags.profile) report["profile"] = profile;
    Print(ToJson(report) + "\n");
  } else if (options.csv) {
    Print(
        FormatCsv(flags.profile ? profile["thunks"] : Flatten(rounds, flags)));
  } else {
    Print(ListRounds(rounds, flags));
    if (!flags.profile) return;
    Print("\n" + (profile.contains("stages") ? ListStageProfile(profile)
                                             : ListProfile(profile)));
  }
}

}  // namespace thunkrt::cli
