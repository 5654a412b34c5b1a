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

// The keys of the first record, and then each record's values for them.
Json RowsOf(const Json& records) {
  Json rows = Json::array();
  if (records.empty()) return rows;
  for (const auto& [key, sample] : records[0].items()) {
    rows[0].push_back(key);
    for (size_t i = 0; i < records.size(); ++i)
      rows[i + 1].push_back(records[i].value(key, Json()));
  }
  return rows;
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

std::string FormatGrid(const Json& rows) {
  std::vector<std::string> lines(rows.size());
  for (size_t column = 0; !rows.empty() && column < rows[0].size(); ++column) {
    std::vector<std::string> cells;
    bool has_numbers = false;
    for (const Json& row : rows) {
      cells.push_back(ToText(row[column]));
      has_numbers |= !row[column].is_string();
    }
    const int width = std::ranges::max(cells, {}, &std::string::size).size();
    for (size_t i = 0; i < cells.size(); ++i) {
      absl::StrAppendFormat(&lines[i], "%*s  ", has_numbers ? width : -width,
                            cells[i]);
    }
  }
  std::string grid;
  for (const std::string& line : lines) {
    absl::StrAppend(&grid, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return grid;
}

std::string FormatTable(const Json& records) {
  return FormatGrid(RowsOf(records));
}

std::string FormatCsv(const Json& records) {
  std::string csv;
  for (const Json& row : RowsOf(records)) {
    const auto cell = [](std::string* out, const Json& value) {
      *out += CsvCell(value);
    };
    absl::StrAppend(&csv, absl::StrJoin(row, ",", cell), "\n");
  }
  return csv;
}

std::string FormatSizes(const Json& sizes) {
  std::string text;
  for (const auto& [name, value] : sizes.items()) {
    absl::StrAppend(&text, text.empty() ? "" : ",", Printable(name), "=",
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
