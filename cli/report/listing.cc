#include "cli/report/listing.h"

#include <vector>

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

std::string Section(std::string_view title, const Value& records) {
  if (records.list().empty()) return "";
  return absl::StrCat("  ", title, "\n",
                      Indent(FormatTable(records.list()), 4));
}

// "f32[2,3] temp0+64 strides [1, 2]"
std::string ListOperand(const Value& operand) {
  std::string text =
      absl::StrCat(operand["shape"].ToText(), " ", operand["buffer"].ToText());
  if (operand["offset"].integer() != 0) {
    absl::StrAppend(&text, "+", operand["offset"].integer());
  }
  if (operand["dynamic"].is_true()) text += "+dynamic";
  if (!operand["strides"].is_null()) {
    absl::StrAppend(&text, " strides ", operand["strides"].ToJson());
  }
  return text;
}

std::string ThunkDetails(const Value& thunk, const Options& options) {
  std::string text;
  const auto add = [&](std::string_view label, const std::string& detail) {
    if (!detail.empty())
      absl::StrAppendFormat(&text, "%-7s%s\n", label, detail);
  };
  for (const Value& in : thunk["inputs"].list()) add("in", ListOperand(in));
  for (const Value& out : thunk["outputs"].list()) add("out", ListOperand(out));
  add("from", thunk["source"].ToText());
  if (options.values) add("values", thunk["values"].ToText());
  if (options.expressions) {
    text += Indent(
        absl::StrReplaceAll(thunk["expression"].text(), {{"; ", "\n"}}), 2);
  }
  return text;
}

std::string SequenceTitle(const Value& owner, int64_t sequence) {
  if (owner["kind"].text() == "conditional") {
    return absl::StrCat("branch ", sequence, ":");
  }
  const bool is_loop = owner["kind"].text() == "while";
  return is_loop && sequence == 0 ? "condition:" : "body:";
}

std::string ListThunks(const Value::List& thunks, const Options& options) {
  constexpr int kIndent = 4;
  std::string text;
  std::vector<int> indents(thunks.size(), kIndent);
  std::vector<int64_t> open_sequence(thunks.size(), -1);
  for (size_t id = 0; id < thunks.size(); ++id) {
    const Value& thunk = thunks[id];
    if (!thunk["parent"].is_null()) {
      const int64_t parent = thunk["parent"].integer();
      const int64_t sequence = thunk["sequence"].integer();
      indents[id] = indents[parent] + 2 * kIndent;
      if (std::exchange(open_sequence[parent], sequence) != sequence) {
        text += Indent(SequenceTitle(thunks[parent], sequence),
                       indents[parent] + kIndent);
      }
    }
    const std::string implementation = thunk["implementation"].ToText();
    text +=
        Indent(absl::StrCat("#", id, " ", thunk["kind"].ToText(), " ",
                            thunk["name"].ToText(),
                            implementation.empty() ? "" : "  [", implementation,
                            implementation.empty() ? "" : "]"),
               indents[id]);
    text += Indent(ThunkDetails(thunk, options), indents[id] + kIndent);
  }
  return text;
}

}  // namespace

std::string ListProgram(const Value& program) {
  std::string text = absl::StrCat(
      program["file"].ToText(), ": ", program["constants"].ToText(),
      " constants in ", FormatBytes(program["constant_bytes"].integer()), "\n");
  if (program["timing_only"].is_true()) {
    text += "  for timing only: some constants are made up\n";
  }
  if (!program["recorded_entry"].is_null()) {
    absl::StrAppend(&text, "  holds a recorded call of ",
                    program["recorded_entry"].ToText(), "\n");
  }
  return text + Indent(FormatFields(program["metadata"]), 2);
}

std::string ListEntry(const Value& entry, const Options& options) {
  const Value::List& thunks = entry["thunks"].list();
  std::string text =
      absl::StrCat("\nentry ", entry["name"].ToText(), ": ", thunks.size(),
                   " thunks, denormals ", entry["denormals"].ToText());
  if (!entry["threads"].is_null()) {
    absl::StrAppend(&text, ", temporaries ",
                    FormatBytes(entry["temp_bytes"].integer()), ", scratch ",
                    FormatBytes(entry["scratch_bytes"].integer()), ", threads ",
                    entry["threads"].integer());
  }
  return absl::StrCat(text, "\n", Section("parameters", entry["parameters"]),
                      Section("results", entry["results"]),
                      Section("aliases", entry["aliases"]),
                      Section("stages", entry["stages"]), "  thunks\n",
                      ListThunks(thunks, options));
}

}  // namespace thunkrt::cli
