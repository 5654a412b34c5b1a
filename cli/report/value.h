#ifndef THUNKRT_CLI_REPORT_VALUE_H_
#define THUNKRT_CLI_REPORT_VALUE_H_

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace thunkrt::cli {

// The data of a report, which can be shown as JSON, CSV or a table.
class Value {
 public:
  using List = std::vector<Value>;
  using Fields = std::vector<std::pair<std::string, Value>>;

  // These convert implicitly, so that a record reads like its JSON.
  // NOLINTBEGIN(google-explicit-constructor)
  Value();  // Null.
  Value(bool truth);
  Value(double number);
  template <std::integral T>
  Value(T number) : Value(static_cast<int64_t>(number)) {}
  Value(int64_t number);
  Value(std::string_view text);
  Value(const std::string& text) : Value(std::string_view(text)) {}
  Value(const char* text) : Value(std::string_view(text)) {}
  Value(List list);
  // NOLINTEND(google-explicit-constructor)
  static Value Record(Fields fields = {});

  // Out of line, since reports make so many values.
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  // Adds a field to a record.
  void Add(std::string key, Value value);
  // Null if this has no such field.
  const Value& operator[](std::string_view key) const;

  bool is_null() const { return data_.index() == 0; }
  bool is_text() const { return std::holds_alternative<std::string>(data_); }
  // Each is false, zero or empty unless this holds its kind of value.
  bool is_true() const;
  int64_t integer() const;
  const std::string& text() const;
  const List& list() const;
  const Fields& fields() const;

  // ASCII on one line, without "<", so that it may stand in a script element.
  // Numbers that are not finite become null.
  std::string ToJson() const;
  // For a reader: numbers are rounded, and null is empty.
  std::string ToText() const;

 private:
  template <typename T>
  const T& GetOrEmpty() const;
  void AppendJson(std::string& json) const;

  std::variant<std::monostate, bool, int64_t, double, std::string, List, Fields>
      data_;
};

// A row for each record, under the keys of the first. Numbers align right.
std::string FormatTable(const Value::List& records);
// Text that a spreadsheet would take for a formula gets a leading apostrophe.
std::string FormatCsv(const Value::List& records);
// A line for each field of a record.
std::string FormatFields(const Value& record);

// "1.50 MiB"
std::string FormatBytes(int64_t bytes);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_REPORT_VALUE_H_
