#ifndef THUNKRT_CLI_REPORT_FORMAT_H_
#define THUNKRT_CLI_REPORT_FORMAT_H_

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

// A report is JSON, which can also be shown as text or CSV.

namespace thunkrt::cli {

using Json = nlohmann::ordered_json;

// ASCII on one line, without "<", so that it may stand in a script element.
std::string ToJson(const Json& value);
// For a reader: numbers are rounded, and null is empty.
std::string ToText(const Json& value);

// A line for each list of cells, in columns. Numbers align right.
std::string FormatGrid(const Json& rows);
// A row for each record, under the keys of the first.
std::string FormatTable(const Json& records);
// Text that a spreadsheet would take for a formula gets a leading apostrophe.
std::string FormatCsv(const Json& records);

// "batch=1,length=16", from an object.
std::string FormatSizes(const Json& sizes);

// "1.50 MiB"
std::string FormatBytes(int64_t bytes);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_REPORT_FORMAT_H_
