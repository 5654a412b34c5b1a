#include "tensor_io/literal.h"

#include <cmath>
#include <cstdlib>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace thunkrt {
namespace {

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

// Splits nested lists into their numbers and their dimensions.
class ListParser {
 public:
  explicit ListParser(std::string_view text) : rest_(text) {}

  absl::Status Parse() {
    RETURN_IF_ERROR(ParseValue(0));
    if (absl::StripAsciiWhitespace(rest_).empty()) return absl::OkStatus();
    return InvalidArgument("'", rest_, "' follows the value");
  }

  const Dims& dims() const { return dims_; }

  template <typename T>
  std::optional<std::vector<T>> NumbersAs() const {
    std::vector<T> numbers;
    for (const std::string_view word : words_) {
      if (!ParseNumber(word, &numbers.emplace_back())) return std::nullopt;
    }
    return numbers;
  }

 private:
  static constexpr int64_t kUnknown = -1;

  absl::Status ParseValue(size_t depth) {
    if (!Take("[")) return ParseWord(depth);
    if (depth == kMaxRank) {
      return InvalidArgument("lists are nested over ", kMaxRank, " deep");
    }
    if (depth == dims_.size()) {
      if (!words_.empty()) return Ragged();
      dims_.push_back(kUnknown);
    }
    int64_t length = 0;
    for (; !Take("]"); ++length) {
      if (length > 0 && !Take(",")) {
        return InvalidArgument("expected , or ] at '", rest_, "'");
      }
      RETURN_IF_ERROR(ParseValue(depth + 1));
    }
    if (dims_[depth] != kUnknown && dims_[depth] != length) return Ragged();
    dims_[depth] = length;
    return absl::OkStatus();
  }

  absl::Status ParseWord(size_t depth) {
    const std::string_view word = rest_.substr(0, rest_.find_first_of(",] "));
    if (!IsNumber(word)) {
      return InvalidArgument("expected a number at '", rest_, "'");
    }
    if (depth != dims_.size()) return Ragged();
    words_.push_back(SpellAsNumber(word));
    rest_.remove_prefix(word.size());
    return absl::OkStatus();
  }

  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  static absl::Status Ragged() {
    return InvalidArgument("the lists differ in length or depth");
  }

  std::string_view rest_;
  Dims dims_;
  std::vector<std::string_view> words_;
};

}  // namespace

bool LooksLikeLiteral(std::string_view text) {
  return text.starts_with('[') || IsNumber(text);
}

absl::StatusOr<Tensor> ParseLiteral(std::string_view text) {
  ListParser parser(text);
  RETURN_IF_ERROR(parser.Parse());
  if (const auto numbers = parser.NumbersAs<int64_t>()) {
    return Tensor::CopyOf({ElementType::kS64, parser.dims()}, numbers->data());
  }
  if (const auto numbers = parser.NumbersAs<uint64_t>()) {
    return Tensor::CopyOf({ElementType::kU64, parser.dims()}, numbers->data());
  }
  if (const auto numbers = parser.NumbersAs<double>()) {
    return Tensor::CopyOf({ElementType::kF64, parser.dims()}, numbers->data());
  }
  return InvalidArgument("no type of 64 bits holds all these numbers");
}

}  // namespace thunkrt
