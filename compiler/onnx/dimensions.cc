#include "compiler/onnx/dimensions.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace thunkrt::onnx_import {
namespace {

// Longer symbols are not parsed, which bounds the recursion.
constexpr size_t kMaxExpressionLength = 256;

struct Parser {
  // Missing names count as 1, so that all of them are found.
  std::optional<int64_t> Parse() {
    const int64_t value = Sum();
    const bool ended = absl::StripAsciiWhitespace(rest).empty();
    return valid && ended ? std::optional(value) : std::nullopt;
  }

  bool Take(std::string_view token) {
    rest = absl::StripLeadingAsciiWhitespace(rest);
    return absl::ConsumePrefix(&rest, token);
  }

  int64_t Sum() {
    int64_t value = Term();
    while (true) {
      if (Take("+")) {
        valid &= !__builtin_add_overflow(value, Term(), &value);
      } else if (Take("-")) {
        valid &= !__builtin_sub_overflow(value, Term(), &value);
      } else {
        return value;
      }
    }
  }

  int64_t Term() {
    int64_t value = Factor();
    while (true) {
      if (Take("*")) {
        valid &= !__builtin_mul_overflow(value, Factor(), &value);
      } else if (Take("//") || Take("/")) {
        const int64_t divisor = Factor();
        if (divisor > 0) value = value / divisor - (value % divisor < 0);
        valid &= divisor > 0 || !missing.empty();
      } else {
        return value;
      }
    }
  }

  int64_t Factor() {
    if (Take("(") || Take("floor(")) {
      const int64_t value = Sum();
      valid &= Take(")");
      return value;
    }
    const std::string word(rest.begin(),
                           std::ranges::find_if_not(rest, [](unsigned char c) {
                             return absl::ascii_isalnum(c) || c == '_';
                           }));
    rest.remove_prefix(word.size());
    valid &= !word.empty();
    if (int64_t number = 0; absl::SimpleAtoi(word, &number)) return number;
    if (sizes.contains(word)) return sizes.at(word);
    missing.insert(word);
    return 1;
  }

  std::string_view rest;
  const NamedSizes& sizes;
  std::set<std::string> missing;
  bool valid = true;
};

}  // namespace

std::optional<int64_t> EvaluateDimension(const std::string& symbol,
                                         const NamedSizes& sizes,
                                         std::set<std::string>& missing) {
  if (sizes.contains(symbol)) return sizes.at(symbol);
  Parser parser{symbol, sizes};
  const std::optional<int64_t> value =
      symbol.size() <= kMaxExpressionLength ? parser.Parse() : std::nullopt;
  if (!value) {
    missing.emplace(symbol);
    return std::nullopt;
  }
  missing.insert(parser.missing.begin(), parser.missing.end());
  return parser.missing.empty() ? value : std::nullopt;
}

}  // namespace thunkrt::onnx_import
