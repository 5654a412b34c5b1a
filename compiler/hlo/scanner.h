#ifndef THUNKRT_COMPILER_HLO_SCANNER_H_
#define THUNKRT_COMPILER_HLO_SCANNER_H_

#include <algorithm>
#include <cstdint>
#include <forward_list>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/shape.h"

namespace thunkrt::hlo {

// The text of a module, and the name that errors call it by.
struct Source {
  std::string name;
  std::string_view text;
  // What another language's front end has spelt as HLO, with its place.
  std::forward_list<std::pair<std::string, std::string_view>> respelt;

  // Keeps `spelling`, which stands for the part of `text` at `place`.
  std::string_view Keep(std::string spelling, std::string_view place) {
    return respelt.emplace_front(std::move(spelling), place).first;
  }
  // "name:line:column" of the start of a part of `text`, or of what was kept.
  // It takes linear time.
  std::string Locate(std::string_view position) const;
};

// The lines of positions in a text, which are asked for in order.
class LineCounter {
 public:
  explicit LineCounter(std::string_view text) : counted_to_(text.begin()) {}
  int64_t LineOf(std::string_view position) {
    line_ += std::count(counted_to_, position.begin(), '\n');
    counted_to_ = position.begin();
    return line_;
  }

 private:
  const char* counted_to_;
  int64_t line_ = 1;
};

// Reads tokens from a stretch of a source, skipping blanks and comments.
//
// The first error sticks in the caller's status, with its place. From then on
// the scanner is at its end, so loops stop and calls return empty values.
class Scanner {
 public:
  // `stretch` lies inside the source's text, or was kept by it.
  Scanner(const Source& source, std::string_view stretch, absl::Status& status)
      : source_(&source), rest_(stretch), status_(&status) {}

  bool ok() const { return status_->ok(); }
  void Fail(const absl::Status& status, std::string_view position);
  // Fails at the next token, saying that `what` should be there.
  void FailExpecting(std::string_view what);

  // The unread text, from the next token on.
  std::string_view Rest();
  bool AtEnd() { return Rest().empty(); }
  char Peek() { return AtEnd() ? '\0' : rest_.front(); }
  // The unread text, blanks included.
  std::string_view unread() const { return rest_; }
  void Skip(size_t count) { rest_.remove_prefix(count); }

  bool Accept(std::string_view symbol);
  void Expect(std::string_view symbol);
  // As Accept, but not for the start of a longer word.
  bool AcceptWord(std::string_view word);

  // A keyword or a name, without any leading %.
  std::string_view Word();
  std::string_view PeekWord();
  int64_t Integer();
  Dims Integers();            // {1,2,3}
  std::string String();       // In double quotes, with C's escapes.
  std::string_view Quoted();  // What is between the quotes, as it is.
  // Everything up to a comma, a blank or a closing bracket that is outside of
  // brackets and strings.
  std::string_view Balanced();
  // A string, or else what Balanced reads.
  std::string Text() {
    return Peek() == '"' ? String() : std::string(Balanced());
  }

  // Reads `open`, then calls `item` for each entry of a list with commas, then
  // reads `close`.
  void List(std::string_view open, std::string_view close,
            absl::FunctionRef<void()> item);
  // Reads {key=value ...}, with or without commas. `field` reads each value.
  void Fields(absl::FunctionRef<void(std::string_view key)> field);

 private:
  bool SkipComment();

  const Source* source_;
  std::string_view rest_;
  absl::Status* status_;
};

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_SCANNER_H_
