#include "compiler/stablehlo/tokens.h"

#include <charconv>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status.h"

namespace thunkrt::stablehlo {

std::string_view ReadName(hlo::Scanner& scanner) {
  return scanner.Peek() == '"' ? scanner.Quoted() : scanner.Word();
}

std::string ReadString(hlo::Scanner& scanner) {
  const std::string_view inside = scanner.Quoted();
  std::string text;
  for (size_t i = 0; i < inside.size(); ++i) {
    if (inside[i] != '\\') {
      text += inside[i];
      continue;
    }
    const std::string_view escape = inside.substr(++i, 2);
    uint8_t code = 0;
    if (std::from_chars(escape.begin(), escape.end(), code, 16).ptr ==
        escape.begin() + 2) {
      text += static_cast<char>(code);
      ++i;
    } else {
      text += escape[0] == 'n' ? '\n' : escape[0] == 't' ? '\t' : escape[0];
    }
  }
  return text;
}

std::string_view ReadNested(hlo::Scanner& scanner, std::string_view ends) {
  const std::string_view start = scanner.Rest();
  int64_t depth = 0;
  while (!scanner.unread().empty()) {
    const std::string_view rest = scanner.unread();
    const char c = rest.front();
    const bool closes = c == ')' || c == ']' || c == '}' || c == '>';
    if (depth == 0 && (closes || absl::StrContains(ends, c))) break;
    if (c == '"') {
      scanner.Quoted();
      continue;
    }
    if (c == '(' || c == '[' || c == '{' || c == '<') ++depth;
    if (closes) --depth;
    scanner.Skip(rest.starts_with("->") ? 2 : 1);
  }
  if (depth > 0)
    scanner.Fail(InvalidArgument("a bracket is never closed"), start);
  return absl::StripTrailingAsciiWhitespace(
      {start.begin(), scanner.unread().begin()});
}

std::vector<hlo::Attribute> ReadDictionary(hlo::Scanner& scanner,
                                           std::string_view open,
                                           std::string_view close) {
  std::vector<hlo::Attribute> entries;
  scanner.List(open, close, [&] {
    const std::string_view name = ReadName(scanner);
    entries.push_back(
        {name, scanner.Accept("=") ? ReadAttributeValue(scanner) : "true"});
  });
  return entries;
}

}  // namespace thunkrt::stablehlo
