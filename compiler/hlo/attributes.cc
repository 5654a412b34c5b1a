#include "compiler/hlo/attributes.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace thunkrt::hlo {
namespace {

std::vector<Dims> ReadTable(Scanner& scanner) {
  std::vector<Dims> rows;
  if (scanner.AtEnd()) return rows;
  do {
    Dims& row = rows.emplace_back();
    do {
      row.push_back(scanner.Integer());
    } while (scanner.Accept("_"));
  } while (scanner.Accept("x"));
  return rows;
}

// False if a window has no such field, or `values` do not suit it.
bool SetWindowField(std::string_view key, const Dims& values,
                    WindowDimension& dimension) {
  if (values.size() != (key == "pad" ? 2 : 1)) return false;
  using Field = std::pair<std::string_view, int64_t WindowDimension::*>;
  static constexpr Field kFields[] = {
      {"size", &WindowDimension::size},
      {"stride", &WindowDimension::stride},
      {"pad", &WindowDimension::padding_low},
      {"lhs_dilate", &WindowDimension::base_dilation},
      {"rhs_dilate", &WindowDimension::window_dilation}};
  const Field* field = std::ranges::find(kFields, key, &Field::first);
  if (field == std::end(kFields)) return false;
  dimension.*field->second = values[0];
  if (key == "pad") dimension.padding_high = values[1];
  return true;
}

}  // namespace

bool Attributes::Has(std::string_view name) const {
  return std::ranges::find(attributes_, name, &Attribute::name) !=
         attributes_.end();
}

void Attributes::RefuseUnread(std::string_view owner, int64_t line,
                              Refusals& refusals) const {
  for (size_t i = 0; i < attributes_.size(); ++i) {
    if (read_[i] || IsHarmless(owner, attributes_[i])) continue;
    refusals.emplace(
        absl::StrCat("the attribute ", attributes_[i].name, " of ", owner),
        line);
  }
}

const Attribute* Attributes::Find(std::string_view name, bool required) {
  const Attribute* found =
      std::ranges::find(attributes_, name, &Attribute::name);
  if (found != attributes_.end()) {
    read_[found - attributes_.begin()] = true;
    return found;
  }
  if (required && status_.ok()) {
    status_ = InvalidArgument(source_.Locate(owner_), ": the attribute ", name,
                              " is missing");
  }
  return nullptr;
}

bool Attributes::Read(std::string_view name,
                      absl::FunctionRef<void(Scanner&)> read) {
  const Attribute* attribute = Find(name, /*required=*/false);
  if (attribute == nullptr) return false;
  Scanner scanner(source_, attribute->value, status_);
  read(scanner);
  if (!scanner.AtEnd())
    scanner.FailExpecting(absl::StrCat("the end of ", name));
  return true;
}

std::string Attributes::Text(std::string_view name) {
  const Attribute* attribute = Find(name, /*required=*/false);
  if (attribute == nullptr) return "";
  if (!attribute->value.starts_with('"')) return std::string(attribute->value);
  return Scanner(source_, attribute->value, status_).String();
}

std::string Attributes::Field(std::string_view name, std::string_view key) {
  const Attribute* attribute = Find(name, /*required=*/false);
  if (attribute == nullptr) return "";
  // Other keys and values may be of any form, so only this one is read.
  const std::string_view text = attribute->value;
  for (size_t at = text.find(key, 1); at != std::string_view::npos;
       at = text.find(key, at + 1)) {
    if (!absl::StrContains("{, \"", text[at - 1])) continue;
    Scanner scanner(source_, text.substr(at + key.size()), status_);
    if (scanner.Accept("=")) return scanner.Text();
  }
  return "";
}

int64_t Attributes::Integer(std::string_view name,
                            std::optional<int64_t> fallback) {
  Find(name, /*required=*/!fallback);
  int64_t value = fallback.value_or(0);
  Read(name, [&](Scanner& scanner) { value = scanner.Integer(); });
  return value;
}

std::optional<size_t> Attributes::FindWord(
    std::string_view name, absl::Span<const std::string_view> words,
    bool required) {
  Find(name, required);
  std::optional<size_t> position;
  Read(name, [&](Scanner& scanner) {
    for (size_t i = 0; i < words.size(); ++i) {
      if (absl::EqualsIgnoreCase(words[i], scanner.PeekWord())) position = i;
    }
    if (!position)
      scanner.FailExpecting("one of " + absl::StrJoin(words, ", "));
    scanner.Word();
  });
  return position;
}

const Computation* Attributes::Callee(std::string_view name) {
  const std::vector<const Computation*> callees = Callees(name);
  if (callees.size() != 1 && status_.ok()) {
    status_ = InvalidArgument(source_.Locate(owner_), ": ", name,
                              " must name one computation");
  }
  return status_.ok() ? callees.front() : nullptr;
}

std::vector<const Computation*> Attributes::Callees(std::string_view name) {
  const Attribute* attribute = Find(name, /*required=*/true);
  if (attribute == nullptr) return {};
  return attribute->computations;
}

Dims Attributes::Integers(std::string_view name) {
  Dims values;
  Read(name, [&](Scanner& scanner) { values = scanner.Integers(); });
  return values;
}

std::vector<Dims> Attributes::Table(std::string_view name) {
  std::vector<Dims> rows;
  Read(name, [&](Scanner& scanner) { rows = ReadTable(scanner); });
  return rows;
}

Window Attributes::ReadWindow(Dims* reversed) {
  Window window;
  Read("window", [&](Scanner& scanner) {
    scanner.Fields([&](std::string_view key) {
      const std::vector<Dims> rows = ReadTable(scanner);
      if (window.empty()) window.resize(rows.size());
      bool valid = rows.size() == window.size();
      for (int64_t i = 0; valid && i < std::ssize(rows); ++i) {
        if (key != "rhs_reversal") {
          valid = SetWindowField(key, rows[i], window[i]);
        } else if (rows[i] != Dims{0}) {
          valid = reversed != nullptr && rows[i] == Dims{1};
          if (valid) reversed->push_back(i);
        }
      }
      if (valid) return;
      scanner.Fail(InvalidArgument("this ", key, " does not suit a window of ",
                                   window.size(), " dimensions"),
                   key);
    });
  });
  return window;
}

}  // namespace thunkrt::hlo
