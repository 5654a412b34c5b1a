#include "compiler/stablehlo/locations.h"

#include <algorithm>
#include <utility>

#include "compiler/hlo/debug_info.h"
#include "compiler/stablehlo/tokens.h"

namespace thunkrt::stablehlo {
namespace {

// Far longer than a real path. Each instruction keeps a copy of its name, which
// the text may hold only once.
constexpr size_t kMaxNameLength = 1024;

}  // namespace

void Locations::Define(std::string_view alias, std::string_view location) {
  Place place = Resolve(location);
  aliases_[alias] = std::move(place);
}

// A name wraps its place, and a callee comes before its caller, so the first of
// each is wanted: "name"(callsite("f"("file":12:3) at #caller)).
Place Locations::Resolve(std::string_view location) const {
  const hlo::Source source{.text = location};
  absl::Status ignored;
  hlo::Scanner scanner(source, location, ignored);
  Place place;
  bool in_call_stack = false;  // Where names are those of functions.
  const auto offer = [&](std::string_view name) {
    // JAX wraps a name in the operation's kind, which ends with a colon.
    if (place.name.empty() && !in_call_stack && !name.ends_with(':'))
      place.name = name.substr(0, kMaxNameLength);
  };
  while (!scanner.AtEnd() && place.source_line.empty()) {
    if (scanner.Accept("#")) {
      const auto found = aliases_.find(scanner.PeekWord());
      if (found == aliases_.end()) continue;
      offer(found->second.name);
      place.source_line = found->second.source_line;
    } else if (scanner.Peek() != '"') {
      in_call_stack |= scanner.PeekWord() == "callsite";
      scanner.Skip(std::max<size_t>(scanner.PeekWord().size(), 1));
    } else if (const std::string text = ReadString(scanner);
               !scanner.Accept(":")) {
      offer(text);
    } else if (text != "-" &&
               scanner.PeekWord().find_first_of("123456789") == 0) {
      // "-" is what MLIR calls a text that it has parsed from memory.
      place.source_line = hlo::SourceLine(text, scanner.Integer());
    }
  }
  return place;
}

}  // namespace thunkrt::stablehlo
