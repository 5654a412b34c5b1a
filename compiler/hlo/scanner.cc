#include "compiler/hlo/scanner.h"

#include <charconv>
#include <cstddef>
#include <functional>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "base/status.h"

namespace thunkrt::hlo {
namespace {

// How much of the offending text an error quotes.
constexpr size_t kQuotedLength = 24;

bool IsWordCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-';
}

bool Holds(std::string_view text, std::string_view part) {
  return !std::less()(part.data(), text.data()) &&
         !std::less()(text.data() + text.size(), part.data());
}

}  // namespace

std::string Source::Locate(std::string_view position) const {
  for (const auto& [spelling, place] : respelt) {
    if (Holds(spelling, position)) position = place;
  }
  if (!Holds(text, position)) return name;
  const std::string_view before(text.begin(), position.begin());
  const size_t line_start = before.rfind('\n') + 1;  // npos wraps to 0.
  return absl::StrCat(name, ":", std::ranges::count(before, '\n') + 1, ":",
                      before.size() - line_start + 1);
}

void Scanner::Fail(const absl::Status& status, std::string_view position) {
  if (ok()) *status_ = Annotate(status, source_->Locate(position));
  Skip(rest_.size());
}

void Scanner::FailExpecting(std::string_view what) {
  std::string_view found = Rest().substr(0, kQuotedLength);
  found = found.substr(0, found.find_first_of("\r\n"));
  Fail(found.empty() ? InvalidArgument("expected ", what, ", but the text ends")
                     : InvalidArgument("expected ", what, ", but found '",
                                       absl::CHexEscape(found), "'"),
       rest_);
}

bool Scanner::SkipComment() {
  if (rest_.starts_with("//")) {
    Skip(std::min(rest_.find('\n'), rest_.size()));
    return true;
  }
  if (!rest_.starts_with("/*")) return false;
  const size_t end = rest_.find("*/", 2);
  if (end == std::string_view::npos) {
    Fail(InvalidArgument("this comment never ends"), rest_);
  } else {
    Skip(end + 2);
  }
  return true;
}

std::string_view Scanner::Rest() {
  if (!ok()) Skip(rest_.size());
  while (!rest_.empty()) {
    if (absl::ascii_isspace(rest_.front())) {
      Skip(1);
    } else if (rest_.front() != '/' || !SkipComment()) {
      break;
    }
  }
  return rest_;
}

bool Scanner::Accept(std::string_view symbol) {
  if (!Rest().starts_with(symbol)) return false;
  Skip(symbol.size());
  return true;
}

void Scanner::Expect(std::string_view symbol) {
  if (!Accept(symbol)) FailExpecting(absl::StrCat("'", symbol, "'"));
}

bool Scanner::AcceptWord(std::string_view word) {
  return PeekWord() == word && Accept(word);
}

std::string_view Scanner::PeekWord() {
  const std::string_view rest = Rest();
  return {rest.begin(), std::ranges::find_if_not(rest, IsWordCharacter)};
}

std::string_view Scanner::Word() {
  Accept("%");
  const std::string_view word = PeekWord();
  Skip(word.size());
  if (word.empty()) FailExpecting("a name");
  return word;
}

int64_t Scanner::Integer() {
  const std::string_view rest = Rest();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(rest.begin(), rest.end(), value);
  if (error == std::errc()) {
    Skip(end - rest.begin());
  } else {
    FailExpecting("a 64-bit integer");
  }
  return value;
}

Dims Scanner::Integers() {
  Dims values;
  List("{", "}", [&] { values.push_back(Integer()); });
  return values;
}

std::string_view Scanner::Quoted() {
  const std::string_view start = Rest();
  Expect("\"");
  for (size_t i = 0; i < rest_.size(); i += rest_[i] == '\\' ? 2 : 1) {
    if (rest_[i] != '"') continue;
    const std::string_view inside = rest_.substr(0, i);
    Skip(i + 1);
    return inside;
  }
  Fail(InvalidArgument("this string never ends"), start);
  return {};
}

std::string Scanner::String() {
  const std::string_view inside = Quoted();
  std::string text;
  // A Windows path need not be escaped well, and is better kept than refused.
  return absl::CUnescape(inside, &text) ? text : std::string(inside);
}

std::string_view Scanner::Balanced() {
  const std::string_view start = Rest();
  int64_t depth = 0;
  while (!rest_.empty()) {
    const char c = rest_.front();
    const bool closes = c == ')' || c == ']' || c == '}';
    if (depth == 0 && (closes || c == ',' || absl::ascii_isspace(c))) break;
    if (c == '"') {
      Quoted();
    } else if (c != '/' || !SkipComment()) {
      if (c == '(' || c == '[' || c == '{') ++depth;
      if (closes) --depth;
      Skip(1);
    }
  }
  if (depth > 0) Fail(InvalidArgument("a bracket is never closed"), start);
  return {start.begin(), rest_.begin()};
}

void Scanner::List(std::string_view open, std::string_view close,
                   absl::FunctionRef<void()> item) {
  Expect(open);
  if (!ok() || Accept(close)) return;
  do {
    item();
  } while (Accept(","));
  if (!Accept(close)) FailExpecting(absl::StrCat("',' or '", close, "'"));
}

void Scanner::Fields(absl::FunctionRef<void(std::string_view key)> field) {
  Expect("{");
  while (ok() && !Accept("}")) {
    const std::string_view key = Word();
    Expect("=");
    field(key);
    Accept(",");
  }
}

}  // namespace thunkrt::hlo
