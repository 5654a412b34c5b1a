#include "tensor_io/literal.h"

#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/status.h"

namespace thunkrt {
namespace {

using Json = nlohmann::json;

template <typename Integer>
bool ParseNumber(std::string_view word, Integer* value) {
  return absl::SimpleAtoi(word, value);
}

// False if it overflows, or is an integer that rounds.
bool ParseNumber(std::string_view word, double* value) {
  if (!absl::SimpleAtod(word, value)) return false;
  if (word.find_first_not_of("+-0123456789") == std::string_view::npos) {
    return std::strtold(std::string(word).c_str(), nullptr) == *value;
  }
  return !std::isinf(*value) || absl::StrContainsIgnoreCase(word, "inf");
}

std::string_view SpellAsNumber(std::string_view word) {
  if (absl::EqualsIgnoreCase(word, "true")) return "1";
  return absl::EqualsIgnoreCase(word, "false") ? "0" : word;
}

bool IsNumber(std::string_view word) {
  double ignored = 0;
  return absl::SimpleAtod(SpellAsNumber(word), &ignored);
}

// JSON lacks nan and rounds large integers, so each word is put in quotes.
Json ParseLists(std::string_view text) {
  std::string quoted;
  bool in_word = false;
  for (const char c : text) {
    const bool is_letter =
        !absl::ascii_isspace(c) && !absl::StrContains("[,]", c);
    if (std::exchange(in_word, is_letter) != is_letter) quoted += '"';
    quoted += c;
  }
  if (in_word) quoted += '"';
  return Json::parse(quoted, nullptr, /*allow_exceptions=*/false);
}

template <typename T>
std::optional<std::vector<T>> NumbersAs(const std::vector<std::string>& words) {
  std::vector<T> numbers;
  for (const std::string& word : words) {
    if (!ParseNumber(SpellAsNumber(word), &numbers.emplace_back()))
      return std::nullopt;
  }
  return numbers;
}

}  // namespace

bool LooksLikeLiteral(std::string_view text) {
  return text.starts_with('[') || IsNumber(text);
}

absl::StatusOr<Tensor> ParseLiteral(std::string_view text) {
  const Json lists = ParseLists(text);
  if (lists.is_discarded())
    return InvalidArgument(
        "expected numbers in lists, such as [[1, 2], [3, 4]]");
  Dims dims;
  std::vector<const Json*> items = {&lists};
  while (std::ranges::any_of(items, &Json::is_array)) {
    dims.push_back(items[0]->size());
    for (const Json* list : std::exchange(items, {})) {
      if (!list->is_array() || list->size() != dims.back()) {
        return InvalidArgument("the lists differ in length or depth");
      }
      for (const Json& item : *list) items.push_back(&item);
    }
  }
  std::vector<std::string> words;
  for (const Json* item : items) {
    if (!IsNumber(words.emplace_back(item->get<std::string>()))) {
      return InvalidArgument("expected a number, not '", words.back(), "'");
    }
  }
  if (const auto numbers = NumbersAs<int64_t>(words)) {
    return Tensor::CopyOf({ElementType::kS64, dims}, numbers->data());
  }
  if (const auto numbers = NumbersAs<uint64_t>(words)) {
    return Tensor::CopyOf({ElementType::kU64, dims}, numbers->data());
  }
  if (const auto numbers = NumbersAs<double>(words)) {
    return Tensor::CopyOf({ElementType::kF64, dims}, numbers->data());
  }
  return InvalidArgument("no type of 64 bits holds all these numbers");
}

}  // namespace thunkrt
