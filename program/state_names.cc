#include "program/state_names.h"

#include <algorithm>
#include <initializer_list>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace thunkrt {
namespace {

using Words = std::initializer_list<std::string_view>;

bool IsAmong(std::string_view word, Words words) {
  return std::ranges::find(words, word) != words.end();
}

// `name` without its `roles`. It must have the first of them, a word for state,
// or be an LSTM's h or c, which end in `mark`.
std::string StateOf(std::string_view name, Words roles, char mark) {
  const std::string plain = absl::StrReplaceAll(
      absl::AsciiStrToLower(name),
      {{"key_values", ""}, {"hidden_states", "activations"}});
  std::vector<std::string_view> kept;
  bool is_state = false;
  for (std::string_view word :
       absl::StrSplit(plain, absl::ByAnyChar("._/:-"), absl::SkipEmpty())) {
    const std::string_view stem = word.substr(0, word.size() - 1);
    if (word.back() == mark && IsAmong(stem, {"state", "h", "c"})) word = stem;
    is_state |= word == *roles.begin() ||
                IsAmong(word, {"state", "states", "cache", "caches"});
    if (!IsAmong(word, roles)) kept.push_back(word);
  }
  is_state |= kept.size() == 1 && IsAmong(kept[0], {"h", "c"});
  return is_state ? absl::StrCat("/", absl::StrJoin(kept, "/")) : "";
}

constexpr int32_t kAmbiguous = -1;

std::map<std::string, int32_t> ByState(const std::vector<SymbolicPort>& ports,
                                       std::string (*of)(std::string_view)) {
  std::map<std::string, int32_t> positions;
  for (int32_t i = 0; i < std::ssize(ports); ++i) {
    const auto [place, is_new] = positions.emplace(of(ports[i].name), i);
    if (!is_new) place->second = kAmbiguous;
  }
  positions.erase("");
  return positions;
}

}  // namespace

std::string StateOfParameter(std::string_view name) {
  return StateOf(
      name, {"past", "in", "input", "old", "prev", "previous", "initial"}, '0');
}

std::string StateOfResult(std::string_view name) {
  return StateOf(
      name, {"present", "out", "output", "new", "next", "updated", "final"},
      'n');
}

std::vector<Alias> FindState(const SymbolicSignature& signature) {
  std::vector<Alias> named;
  const auto results = ByState(signature.results, StateOfResult);
  for (const auto& [state, parameter] :
       ByState(signature.parameters, StateOfParameter)) {
    const auto found = results.find(state);
    if (parameter == kAmbiguous || found == results.end() ||
        found->second == kAmbiguous) {
      continue;
    }
    const Alias pair{parameter, found->second};
    const SymbolicShape& from = signature.parameters[pair.parameter].shape;
    const SymbolicShape& to = signature.results[pair.result].shape;
    if (from.type == to.type && from.rank() == to.rank() &&
        std::ranges::none_of(signature.aliases, [&](const Alias& alias) {
          return alias.parameter == pair.parameter ||
                 alias.result == pair.result;
        })) {
      named.push_back(pair);
    }
  }
  std::ranges::sort(named, {}, &Alias::parameter);
  named.insert(named.begin(), signature.aliases.begin(),
               signature.aliases.end());
  return named;
}

}  // namespace thunkrt
