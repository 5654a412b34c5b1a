#ifndef THUNKRT_COMPILER_HLO_ATTRIBUTES_H_
#define THUNKRT_COMPILER_HLO_ATTRIBUTES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"
#include "program/operations.h"

namespace thunkrt::hlo {

// Whether an attribute that nothing has read can be passed over, because it has
// its default value or cannot change a result. All others are refused. `owner`
// is an opcode, "computation" or "module".
bool IsHarmless(std::string_view owner, const Attribute& attribute);

// Reads the attributes of an instruction or a module. The first error sticks,
// with its place, and later calls return defaults.
class Attributes {
 public:
  // `owner` is the place of errors about a missing attribute.
  Attributes(const Source& source, absl::Span<const Attribute> attributes,
             std::string_view owner)
      : source_(source),
        attributes_(attributes),
        owner_(owner),
        read_(attributes.size()) {}

  const absl::Status& status() const { return status_; }
  bool Has(std::string_view name) const;
  // Adds to `refusals` those that no call has asked for, unless they are
  // harmless on an `owner` of this kind.
  void RefuseUnread(std::string_view owner, int64_t line,
                    Refusals& refusals) const;

  // Calls `read` on the value, which must read it all. False if there is none.
  bool Read(std::string_view name, absl::FunctionRef<void(Scanner&)> read);
  // The value as written, or without its quotes; empty if there is none.
  std::string Text(std::string_view name);
  // The value under `key` in {key=value, ...}, likewise.
  std::string Field(std::string_view name, std::string_view key);

  // Without a fallback, these are required.
  int64_t Integer(std::string_view name,
                  std::optional<int64_t> fallback = std::nullopt);
  // The meaning of the word that the value is, in either case.
  template <typename T>
  T Choice(std::string_view name,
           std::initializer_list<std::pair<std::string_view, T>> meanings,
           std::optional<T> fallback = std::nullopt) {
    std::vector<std::string_view> words;
    for (const auto& [word, meaning] : meanings) words.push_back(word);
    const std::optional<size_t> found = FindWord(name, words, !fallback);
    return found ? meanings.begin()[*found].second : fallback.value_or(T());
  }
  bool Flag(std::string_view name, bool fallback = false) {
    return Choice<bool>(name, {{"false", false}, {"true", true}}, fallback);
  }
  const Computation* Callee(std::string_view name);  // Null after an error.
  std::vector<const Computation*> Callees(std::string_view name);

  // These are empty if there is no such attribute, as XLA prints them.
  Dims Integers(std::string_view name);
  Window ReadWindow(Dims* reversed = nullptr);
  std::vector<Dims> Table(std::string_view name);  // 1_2x3_4 is {{1,2},{3,4}}.

 private:
  const Attribute* Find(std::string_view name, bool required);
  std::optional<size_t> FindWord(std::string_view name,
                                 absl::Span<const std::string_view> words,
                                 bool required);

  const Source& source_;
  absl::Span<const Attribute> attributes_;
  std::string_view owner_;
  std::vector<bool> read_;
  absl::Status status_;
};

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_ATTRIBUTES_H_
