#include "compiler/onnx/dimensions.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace thunkrt::onnx_import {
namespace {

// Longer symbols are not parsed, which bounds the recursion.
constexpr size_t kMaxExpressionLength = 256;

class Parser {
 public:
  Parser(std::string_view text, const Sizes& sizes)
      : rest_(text), sizes_(sizes) {}

  // Missing names count as 1, so that all of them are found.
  std::optional<int64_t> Parse() {
    const int64_t value = Sum();
    const bool ended = absl::StripAsciiWhitespace(rest_).empty();
    return valid_ && ended ? std::optional(value) : std::nullopt;
  }
  const std::set<std::string>& missing() const { return missing_; }

 private:
  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  int64_t Sum() {
    int64_t value = Term();
    while (true) {
      if (Take("+")) {
        valid_ &= !__builtin_add_overflow(value, Term(), &value);
      } else if (Take("-")) {
        valid_ &= !__builtin_sub_overflow(value, Term(), &value);
      } else {
        return value;
      }
    }
  }

  int64_t Term() {
    int64_t value = Factor();
    while (true) {
      if (Take("*")) {
        valid_ &= !__builtin_mul_overflow(value, Factor(), &value);
      } else if (Take("//") || Take("/")) {
        const int64_t divisor = Factor();
        if (divisor > 0) value = value / divisor - (value % divisor < 0);
        valid_ &= divisor > 0 || !missing_.empty();
      } else {
        return value;
      }
    }
  }

  int64_t Factor() {
    if (Take("(") || Take("floor(")) {
      const int64_t value = Sum();
      valid_ &= Take(")");
      return value;
    }
    const std::string word(rest_.begin(),
                           std::ranges::find_if_not(rest_, [](unsigned char c) {
                             return absl::ascii_isalnum(c) || c == '_';
                           }));
    rest_.remove_prefix(word.size());
    valid_ &= !word.empty();
    if (int64_t number = 0; absl::SimpleAtoi(word, &number)) return number;
    if (sizes_.contains(word)) return sizes_.at(word);
    missing_.insert(word);
    return 1;
  }

  std::string_view rest_;
  const Sizes& sizes_;
  std::set<std::string> missing_;
  bool valid_ = true;
};

}  // namespace

std::optional<int64_t> EvaluateDimension(std::string_view symbol,
                                         const Sizes& sizes,
                                         std::set<std::string>& missing) {
  if (const auto found = sizes.find(std::string(symbol));
      found != sizes.end()) {
    return found->second;
  }
  Parser parser(symbol, sizes);
  const std::optional<int64_t> value =
      symbol.size() <= kMaxExpressionLength ? parser.Parse() : std::nullopt;
  if (!value) {
    missing.emplace(symbol);
    return std::nullopt;
  }
  missing.insert(parser.missing().begin(), parser.missing().end());
  return parser.missing().empty() ? value : std::nullopt;
}

}  // namespace thunkrt::onnx_import
