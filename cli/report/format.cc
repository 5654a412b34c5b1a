#include "cli/report/format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/terminal.h"

namespace thunkrt::cli {
namespace {

// At least three significant digits, and no exponent.
std::string Rounded(double number) {
  const double size = std::abs(number);
  return absl::StrFormat("%.*f",
                         size < 1    ? 3
                         : size < 10 ? 2
                                     : size < 1000,
                         number);
}

std::string CsvCell(const Json& value) {
  if (!value.is_string()) return ToText(value).empty() ? "" : ToJson(value);
  std::string text = ToText(value);
  if (text.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",\";") == std::string::npos) return text;
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

}  // namespace

std::string ToJson(const Json& value) {
  return absl::StrReplaceAll(value.dump(-1, ' ', /*ensure_ascii=*/true,
                                        Json::error_handler_t::replace),
                             {{"<", "\\u003c"}});
}

std::string ToText(const Json& value) {
  if (value.is_string()) return Printable(value.get<std::string>());
  if (value.is_number_float()) {
    return std::isfinite(value.get<double>()) ? Rounded(value) : "";
  }
  if (value.is_boolean() || value.is_number()) return value.dump();
  return absl::StrJoin(value, ", ", [](std::string* out, const Json& item) {
    *out += ToText(item);
  });
}

std::string FormatTable(const Json& records) {
  if (records.empty()) return "";
  std::vector<std::string> lines(records.size() + 1);
  for (const auto& [key, sample] : records[0].items()) {
    std::vector<std::string> cells = {key};
    for (const Json& record : records) {
      cells.push_back(ToText(record.value(key, Json())));
    }
    const int width = std::ranges::max(cells, {}, &std::string::size).size();
    for (size_t i = 0; i < cells.size(); ++i) {
      absl::StrAppendFormat(&lines[i], "%*s  ",
                            sample.is_string() ? -width : width, cells[i]);
    }
  }
  std::string table;
  for (const std::string& line : lines) {
    absl::StrAppend(&table, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return table;
}

std::string FormatCsv(const Json& records) {
  if (records.empty()) return "";
  std::vector<std::string> keys;
  for (const auto& [key, sample] : records[0].items()) keys.push_back(key);
  std::string csv = absl::StrJoin(keys, ",") + "\n";
  for (const Json& record : records) {
    const auto cell = [&](std::string* out, const std::string& key) {
      *out += CsvCell(record.value(key, Json()));
    };
    absl::StrAppend(&csv, absl::StrJoin(keys, ",", cell), "\n");
  }
  return csv;
}

std::string FormatFields(const Json& record) {
  int width = 0;
  for (const auto& [key, value] : record.items()) {
    width = std::max<int>(width, key.size());
  }
  std::string text;
  for (const auto& [key, value] : record.items()) {
    absl::StrAppendFormat(&text, "%-*s  %s\n", width, Printable(key),
                          ToText(value));
  }
  return text;
}

std::string FormatBytes(int64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  const int power = (std::bit_width(static_cast<uint64_t>(bytes)) - 1) / 10;
  return absl::StrFormat("%s %ciB", Rounded(std::ldexp(bytes, -10 * power)),
                         "KMGTPE"[power - 1]);
}

}  // namespace thunkrt::cli
