#include "cli/report/listing.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace thunkrt::cli {
namespace {

std::string Indent(std::string_view text, int spaces) {
  std::string indented;
  for (const std::string_view line :
       absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    absl::StrAppend(&indented, std::string(spaces, ' '), line, "\n");
  }
  return indented;
}

std::string Section(std::string_view title, const std::string& lines) {
  return lines.empty() ? "" : absl::StrCat("  ", title, "\n", Indent(lines, 4));
}

// "f32[2,3] temp0+64 strides [1, 2]"
std::string ListOperand(const Json& operand) {
  std::string text =
      absl::StrCat(ToText(operand["shape"]), " ", ToText(operand["buffer"]));
  if (operand["offset"] != 0) {
    const std::string offset = ToText(operand["offset"]);
    text += absl::StrContains(offset, ' ') ? "+(" + offset + ")" : "+" + offset;
  }
  if (operand["dynamic"] == true) text += "+dynamic";
  if (!operand["strides"].is_null()) {
    absl::StrAppend(&text, " strides [", ToText(operand["strides"]), "]");
  }
  return text;
}

std::string ThunkDetails(const Json& thunk, const Options& options) {
  std::string text;
  const auto add = [&](std::string_view label, const std::string& detail) {
    if (!detail.empty())
      absl::StrAppendFormat(&text, "%-7s%s\n", label, detail);
  };
  for (const Json& in : thunk["inputs"]) add("in", ListOperand(in));
  for (const Json& out : thunk["outputs"]) add("out", ListOperand(out));
  add("from", ToText(thunk["source"]));
  if (options.values) add("values", ToText(thunk["values"]));
  if (options.expressions) {
    if (!thunk["fields"].empty()) add("with", ToJson(thunk["fields"]));
    text += Indent(absl::StrReplaceAll(thunk["expression"].get<std::string>(),
                                       {{"; ", "\n"}}),
                   2);
  }
  return text;
}

std::string SequenceTitle(const Json& owner, int64_t sequence) {
  if (owner["kind"] == "conditional") {
    return absl::StrCat("branch ", sequence, ":");
  }
  const bool is_loop = owner["kind"] == "while";
  return is_loop && sequence == 0 ? "condition:" : "body:";
}

std::string ListThunks(const Json& thunks, const Options& options) {
  constexpr int kIndent = 4;
  std::string text;
  std::vector<int> indents(thunks.size(), kIndent);
  std::vector<int64_t> open_sequence(thunks.size(), -1);
  for (size_t id = 0; id < thunks.size(); ++id) {
    const Json& thunk = thunks[id];
    if (!thunk["parent"].is_null()) {
      const int64_t parent = thunk["parent"];
      const int64_t sequence = thunk["sequence"];
      indents[id] = indents[parent] + 2 * kIndent;
      if (std::exchange(open_sequence[parent], sequence) != sequence) {
        text += Indent(SequenceTitle(thunks[parent], sequence),
                       indents[parent] + kIndent);
      }
    }
    std::string implementation = thunk.value("implementation", "");
    const std::string backend = thunk.value("backend", "");
    if (!implementation.starts_with(backend))
      implementation += " on " + backend;
    if (!implementation.empty()) implementation = "  [" + implementation + "]";
    text += Indent(absl::StrCat("#", id, " ", ToText(thunk["kind"]), " ",
                                ToText(thunk["name"]), implementation),
                   indents[id]);
    text += Indent(ThunkDetails(thunk, options), indents[id] + kIndent);
  }
  return text;
}

// A bound that is only the type's own is left out.
std::string ListRange(int64_t least, int64_t most) {
  const bool has_least = least > INT32_MIN;
  const bool has_most = most != INT32_MAX && most != INT64_MAX;
  if (has_least && has_most) return absl::StrCat(least, " to ", most);
  if (has_most) return absl::StrCat("up to ", most);
  return has_least ? absl::StrCat(least, " or more") : "any";
}

std::string ListFreeSizes(const Json& entry) {
  if (!entry.contains("variables")) return "";
  Json variables = Json::array();
  for (const Json& variable : entry["variables"]) {
    variables.push_back(
        {{"name", variable["name"]},
         {"range", ListRange(variable["least"], variable["most"])},
         {"from", variable["from"]}});
    if (!ToText(variable["reason"]).empty()) {
      variables.back()["reason"] = variable["reason"];
      variables[0].emplace("reason", "");
    }
  }
  std::string definitions, selecting, required;
  for (const Json& one : entry["definitions"]) {
    absl::StrAppend(&definitions, ToText(one["name"]), " = ",
                    ToText(one["formula"]), "\n");
  }
  for (const Json& one : entry["conditions"]) {
    if (one["selects_case"] == true) {
      absl::StrAppend(&selecting, ToText(one["holds"]), "\n");
    } else {
      absl::StrAppend(&required, ToText(one["holds"]), "  (",
                      ToText(one["what"]), ")\n");
    }
  }
  return absl::StrCat(Section("free sizes", FormatTable(variables)),
                      Section("where", definitions),
                      Section("chosen if", selecting),
                      Section("conditions", required));
}

// "n, y = run 2 (x)  from NonZero", with what a statement holds indented.
std::string ListScript(const Json& script) {
  std::string text;
  for (const Json& statement : script) {
    const auto part = [&](const char* key) {
      return statement.value(key, Json());
    };
    const auto after = [&](std::string_view label, const char* key) {
      return part(key).is_null() ? "" : absl::StrCat(label, ToText(part(key)));
    };
    absl::StrAppend(&text, ToText(part("outputs")),
                    part("outputs").empty() ? "" : " = ", ToText(part("kind")),
                    after(" stage ", "stage"), after(" along ", "axis"), " (",
                    ToText(part("inputs")), ")", after("  from ", "source"),
                    "\n", Indent(ListScript(part("body")), 4));
    if (part("otherwise").empty()) continue;
    absl::StrAppend(&text, "otherwise\n",
                    Indent(ListScript(part("otherwise")), 4));
  }
  return text;
}

std::string ListCase(const std::string& title, const Json& entry,
                     const Options& options) {
  const bool has_script = entry.contains("script");
  const Json& parts = entry[has_script ? "script_stages" : "thunks"];
  std::string text = absl::StrCat("\n", title, ": ", parts.size(),
                                  has_script ? " stages" : " thunks",
                                  ", denormals ", ToText(entry["denormals"]));
  if (entry.contains("threads")) {
    absl::StrAppend(&text, ", temporaries ", FormatBytes(entry["temp_bytes"]),
                    ", scratch ", FormatBytes(entry["scratch_bytes"]),
                    ", threads ", entry["threads"].get<int64_t>());
  }
  if (const size_t cases =
          entry.contains("special_cases") ? entry["special_cases"].size() : 0) {
    absl::StrAppend(&text, ", after ", cases, " special case",
                    cases > 1 ? "s" : "", " listed below");
  }
  const auto table = [&](const char* key) {
    return Section(key, FormatTable(entry.value(key, Json())));
  };
  absl::StrAppend(&text, "\n", ListFreeSizes(entry), table("parameters"),
                  table("results"), table("aliases"), table("stages"),
                  has_script ? Section("script", ListScript(entry["script"]))
                             : "  thunks\n" + ListThunks(parts, options));
  for (const auto& [key, role] : {std::pair("special_cases", ", special case "),
                                  std::pair("script_stages", ", stage ")}) {
    if (!entry.contains(key)) continue;
    for (size_t i = 0; i < entry[key].size(); ++i)
      text += ListCase(absl::StrCat(title, role, i), entry[key][i], options);
  }
  return text;
}

}  // namespace

std::string ListProgram(const Json& program) {
  std::string text = absl::StrCat(
      ToText(program["file"]), ": ", ToText(program["constants"]),
      " constants in ", FormatBytes(program["constant_bytes"]), "\n");
  if (program["timing_only"] == true) {
    text += "  for timing only: some constants are made up\n";
  }
  if (!program["recorded_entry"].is_null()) {
    absl::StrAppend(&text, "  holds a recorded call of ",
                    ToText(program["recorded_entry"]), "\n");
  }
  Json notes = Json::array();
  // A model may keep a whole vocabulary there, which --json shows.
  constexpr size_t kMaxNoteBytes = 200;
  for (const auto& [key, value] : program["metadata"].items()) {
    const std::string note = value.get<std::string>();
    notes.push_back(Json::array(
        {key, note.size() <= kMaxNoteBytes
                  ? note
                  : absl::StrCat(note.substr(0, kMaxNoteBytes), "... (",
                                 note.size(), " bytes)")}));
  }
  return text + Indent(FormatGrid(notes), 2);
}

std::string ListEntry(const Json& entry, const Options& options) {
  std::string title = "entry " + ToText(entry["name"]);
  if (entry.contains("stage")) title += ", stage " + ToText(entry["stage"]);
  if (const Json sizes = entry.value("sizes", Json()); !sizes.empty())
    absl::StrAppend(&title, " at ", FormatSizes(sizes));
  if (const Json number = entry.value("special_case", Json());
      !number.is_null())
    absl::StrAppend(&title, ", special case ", ToText(number));
  return ListCase(title, entry, options);
}

}  // namespace thunkrt::cli
