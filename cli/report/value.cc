#include "cli/report/value.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/terminal.h"

namespace thunkrt::cli {
namespace {

std::string QuoteForJson(const std::string& text) {
  using Json = nlohmann::json;
  return absl::StrReplaceAll(Json(text).dump(-1, ' ', /*ensure_ascii=*/true,
                                             Json::error_handler_t::replace),
                             {{"<", "\\u003c"}});
}

// At least three significant digits, and no exponent.
std::string Rounded(double number) {
  const double size = std::abs(number);
  return absl::StrFormat("%.*f",
                         size < 1    ? 3
                         : size < 10 ? 2
                                     : size < 1000,
                         number);
}

std::string CsvCell(const Value& value) {
  if (!value.is_text()) {
    const std::string json = value.ToJson();
    return json == "null" ? "" : json;
  }
  std::string text = value.ToText();
  if (text.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",\";") == std::string::npos) return text;
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

}  // namespace

Value::Value() = default;
Value::Value(bool truth) : data_(truth) {}
Value::Value(double number) : data_(number) {}
Value::Value(int64_t number) : data_(number) {}
Value::Value(std::string_view text) : data_(std::string(text)) {}
Value::Value(List list) : data_(std::move(list)) {}
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

Value Value::Record(Fields fields) {
  Value record;
  record.data_ = std::move(fields);
  return record;
}

void Value::Add(std::string key, Value value) {
  std::get<Fields>(data_).emplace_back(std::move(key), std::move(value));
}

const Value& Value::operator[](std::string_view key) const {
  static const Value kNull;
  for (const auto& [name, value] : fields()) {
    if (name == key) return value;
  }
  return kNull;
}

template <typename T>
const T& Value::GetOrEmpty() const {
  static const T kEmpty{};
  const T* held = std::get_if<T>(&data_);
  return held ? *held : kEmpty;
}

bool Value::is_true() const { return GetOrEmpty<bool>(); }
int64_t Value::integer() const { return GetOrEmpty<int64_t>(); }
const std::string& Value::text() const { return GetOrEmpty<std::string>(); }
const Value::List& Value::list() const { return GetOrEmpty<List>(); }
const Value::Fields& Value::fields() const { return GetOrEmpty<Fields>(); }

void Value::AppendJson(std::string& json) const {
  const char* separator = "";
  if (const auto* text = std::get_if<std::string>(&data_)) {
    json += QuoteForJson(*text);
  } else if (const auto* number = std::get_if<double>(&data_)) {
    json += std::isfinite(*number) ? absl::StrFormat("%.10g", *number) : "null";
  } else if (std::holds_alternative<List>(data_)) {
    json += '[';
    for (const Value& item : list()) {
      item.AppendJson(json += std::exchange(separator, ", "));
    }
    json += ']';
  } else if (std::holds_alternative<Fields>(data_)) {
    json += '{';
    for (const auto& [key, value] : fields()) {
      absl::StrAppend(&json, std::exchange(separator, ", "), QuoteForJson(key),
                      ": ");
      value.AppendJson(json);
    }
    json += '}';
  } else {
    json += is_null() ? "null" : ToText();
  }
}

std::string Value::ToJson() const {
  std::string json;
  AppendJson(json);
  return json;
}

std::string Value::ToText() const {
  if (const auto* truth = std::get_if<bool>(&data_)) {
    return *truth ? "true" : "false";
  }
  if (const auto* whole = std::get_if<int64_t>(&data_)) {
    return absl::StrCat(*whole);
  }
  if (const auto* number = std::get_if<double>(&data_)) {
    return std::isfinite(*number) ? Rounded(*number) : "";
  }
  if (const auto* text = std::get_if<std::string>(&data_)) {
    return Printable(*text);
  }
  return absl::StrJoin(list(), ", ", [](std::string* out, const Value& item) {
    *out += item.ToText();
  });
}

std::string FormatTable(const Value::List& records) {
  if (records.empty()) return "";
  std::vector<std::string> lines(records.size() + 1);
  for (const auto& [key, sample] : records[0].fields()) {
    std::vector<std::string> cells = {key};
    for (const Value& record : records) cells.push_back(record[key].ToText());
    const int width = std::ranges::max(cells, {}, &std::string::size).size();
    for (size_t i = 0; i < cells.size(); ++i) {
      absl::StrAppendFormat(&lines[i], "%*s  ",
                            sample.is_text() ? -width : width, cells[i]);
    }
  }
  std::string table;
  for (const std::string& line : lines) {
    absl::StrAppend(&table, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return table;
}

std::string FormatCsv(const Value::List& records) {
  if (records.empty()) return "";
  const auto line = [&](auto cell) {
    const auto append = [&](std::string* out, const auto& field) {
      *out += cell(field.first);
    };
    return absl::StrJoin(records[0].fields(), ",", append) + "\n";
  };
  std::string csv = line([](const std::string& key) { return key; });
  for (const Value& record : records) {
    csv += line([&](const std::string& key) { return CsvCell(record[key]); });
  }
  return csv;
}

std::string FormatFields(const Value& record) {
  int width = 0;
  for (const auto& [key, value] : record.fields()) {
    width = std::max<int>(width, key.size());
  }
  std::string text;
  for (const auto& [key, value] : record.fields()) {
    absl::StrAppendFormat(&text, "%-*s  %s\n", width, Printable(key),
                          value.ToText());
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
