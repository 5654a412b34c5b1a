#include "program/operations/message_format.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/scalar.h"
#include "base/status.h"

namespace thunkrt::op {
namespace {

using Style = MessageFormat::Style;

// NumPy's: an array of more elements shows this many at each end of each axis.
constexpr int64_t kMaxWholeElements = 1000;
constexpr int64_t kEdgeElements = 3;
// With kMaxShown, which only many short axes reach, these bound a message.
constexpr int kMaxWidthOrPrecision = 200;
constexpr int64_t kMaxShown = 10'000;
constexpr int kDefaultPrecision = 6;

bool IsOneOf(char letter, std::string_view letters) {
  return absl::StrContains(letters, letter);
}

// Takes the first character if it is among `letters`, or else returns 0.
char Take(std::string_view& text, std::string_view letters) {
  if (text.empty() || !IsOneOf(text[0], letters)) return 0;
  const char letter = text[0];
  text.remove_prefix(1);
  return letter;
}

int TakeNumber(std::string_view& text) {
  int number = 0;
  while (const char digit = Take(text, "0123456789"))
    number = std::min(number * 10 + (digit - '0'), kMaxWidthOrPrecision + 1);
  return number;
}

std::optional<Style> ParseStyle(std::string_view text) {
  constexpr std::string_view kAlignments = "<>^=";
  Style style;
  size_t fill = 1;  // The bytes of one UTF-8 character.
  while (fill < std::min<size_t>(text.size(), 4) && (text[fill] & 0xC0) == 0x80)
    ++fill;
  const bool has_fill = fill < text.size() && IsOneOf(text[fill], kAlignments);
  if (has_fill) {
    style.fill = text.substr(0, fill);
    text.remove_prefix(fill);
  }
  style.align = Take(text, kAlignments);
  if (const char sign = Take(text, "+- ")) style.sign = sign;
  style.alternate = Take(text, "#") != 0;
  if (Take(text, "0") != 0) {
    if (!has_fill) style.fill = "0";
    if (style.align == 0) style.align = '=';
  }
  style.width = TakeNumber(text);
  style.grouping = Take(text, ",_");
  if (Take(text, ".") != 0) style.precision = TakeNumber(text);
  style.type = Take(text, "bdoxXeEfFgG%");
  if (!text.empty() ||
      std::max(style.width, style.precision) > kMaxWidthOrPrecision) {
    return std::nullopt;
  }
  return style;
}

// A number in the parts that padding may come between.
struct Number {
  bool negative = false;
  std::string prefix;
  std::string digits;
};

Number SpellInteger(const Scalar& value, const Style& style) {
  const bool negative = IsSignedInteger(value.type()) && value.AsInt() < 0;
  auto rest = static_cast<uint64_t>(value.AsInt());
  if (negative) rest = -rest;
  const uint64_t base = style.type == 'b'           ? 2
                        : style.type == 'o'         ? 8
                        : IsOneOf(style.type, "xX") ? 16
                                                    : 10;
  Number number{.negative = negative};
  if (style.alternate && base != 10) number.prefix = {'0', style.type};
  for (; rest != 0 || number.digits.empty(); rest /= base)
    number.digits.insert(0, 1, "0123456789abcdef"[rest % base]);
  return number;
}

Number SpellFloat(const Scalar& value, const Style& style) {
  const double size = std::abs(value.AsDouble());
  const int precision =
      style.precision < 0 ? kDefaultPrecision : style.precision;
  const bool keeps_point = style.alternate;
  Number number{.negative =
                    std::signbit(value.AsDouble()) && !std::isnan(size)};
  std::string& digits = number.digits;
  if (IsOneOf(style.type, "fF")) {
    digits = absl::StrFormat("%.*f", precision, size);
  } else if (style.type == '%') {
    digits = absl::StrFormat("%.*f%%", precision, 100 * size);
  } else if (IsOneOf(style.type, "eE")) {
    digits = absl::StrFormat("%.*e", precision, size);
  } else if (IsOneOf(style.type, "gG")) {
    digits = keeps_point ? absl::StrFormat("%#.*g", precision, size)
                         : absl::StrFormat("%.*g", precision, size);
  } else {
    digits = style.precision < 0
                 ? Scalar::FromDouble(value.type(), size).ToString()
                 : absl::StrFormat("%.*g", precision, size);
    if (std::ranges::all_of(digits, absl::ascii_isdigit)) digits += ".0";
  }
  return number;
}

void Group(std::string& digits, const Style& style) {
  const bool is_decimal = !IsOneOf(style.type, "boxX");
  const size_t group = is_decimal ? 3 : 4;
  size_t end = digits.size();
  if (is_decimal) end = std::min(end, digits.find_first_not_of("0123456789"));
  for (; end > group; end -= group)
    digits.insert(end - group, 1, style.grouping);
}

std::string Padded(const std::string& head, const std::string& tail,
                   const Style& style) {
  const int64_t room =
      std::max<int64_t>(style.width - std::ssize(head) - std::ssize(tail), 0);
  const auto fill = [&](int64_t count) {
    std::string text;
    for (int64_t i = 0; i < count; ++i) text += style.fill;
    return text;
  };
  if (style.align == '=') return head + fill(room) + tail;
  const int64_t before = style.align == '<'   ? 0
                         : style.align == '^' ? room / 2
                                              : room;
  return fill(before) + head + tail + fill(room - before);
}

std::string Spell(const Scalar& value, const Style& style) {
  const ElementType type = value.type();
  if (type == ElementType::kPred && style.type == 0)
    return Padded("", value.AsInt() != 0 ? "True" : "False", style);
  if (IsComplex(type)) {
    Style part = style;
    part.width = 0;
    const std::string real = Spell(
        Scalar::FromDouble(RealType(type), value.AsComplex().real()), part);
    part.sign = '+';
    const std::string imaginary = Spell(
        Scalar::FromDouble(RealType(type), value.AsComplex().imag()), part);
    return Padded("", absl::StrCat(real, imaginary, "j"), style);
  }
  Number number = IsFloat(type) || IsOneOf(style.type, "eEfFgG%")
                      ? SpellFloat(value, style)
                      : SpellInteger(value, style);
  if (style.grouping != 0) Group(number.digits, style);
  if (absl::ascii_isupper(style.type)) absl::AsciiStrToUpper(&number.digits);
  if (number.negative || style.sign != '-')
    number.prefix.insert(0, 1, number.negative ? '-' : style.sign);
  return Padded(number.prefix, number.digits, style);
}

class ArrayWriter {
 public:
  ArrayWriter(const MessageFormat::Array& array, const Style& style,
              std::string& text)
      : array_(array), style_(style), text_(text) {}

  // Writes the `index`th of the parts that the axes from `axis` on span.
  void Write(int axis, int64_t index) {
    const Shape& shape = array_.shape;
    if (axis == shape.rank()) {
      const std::byte* element = array_.data + index * ByteWidth(shape.type);
      text_ += Spell(Scalar::Load(shape.type, element), style_);
      ++shown_;
      return;
    }
    const int64_t size = shape.num_elements() == 0 ? 0 : shape.dims[axis];
    const bool elides =
        shape.num_elements() > kMaxWholeElements && size > 2 * kEdgeElements;
    text_ += '[';
    for (int64_t i = 0; i < size; ++i) {
      if (i > 0) text_ += ' ';
      if (shown_ >= kMaxShown) {
        text_ += "...";
        break;
      }
      if (elides && i == kEdgeElements) {
        text_ += "... ";
        i = size - kEdgeElements;
      }
      Write(axis + 1, index * size + i);
    }
    text_ += ']';
  }

 private:
  const MessageFormat::Array& array_;
  const Style& style_;
  std::string& text_;
  int64_t shown_ = 0;
};

}  // namespace

absl::StatusOr<MessageFormat> MessageFormat::Parse(std::string_view text,
                                                   size_t num_values) {
  MessageFormat format;
  format.texts_.emplace_back();
  for (std::string_view rest = text; !rest.empty();) {
    const char first = rest[0];
    rest.remove_prefix(1);
    if (!IsOneOf(first, "{}") || Take(rest, {&first, 1}) != 0) {
      format.texts_.back() += first;
      continue;
    }
    const size_t end = rest.find('}');
    if (first == '}' || end == std::string_view::npos)
      return InvalidArgument("the format '", text, "' has a lone '",
                             std::string(1, first), "'");
    std::string_view field = rest.substr(0, end);
    std::optional<Style> style;
    if (field.empty() || absl::ConsumePrefix(&field, ":"))
      style = ParseStyle(field);
    if (!style) {
      return InvalidArgument("the format '", text, "' has the unknown field {",
                             rest.substr(0, end), "}");
    }
    format.styles_.push_back(*std::move(style));
    format.texts_.emplace_back();
    rest.remove_prefix(end + 1);
  }
  if (format.styles_.size() != num_values) {
    return InvalidArgument("the format '", text, "' has ",
                           format.styles_.size(), " fields for ", num_values,
                           " values");
  }
  return format;
}

std::string MessageFormat::Fill(
    absl::FunctionRef<Array(size_t field)> value) const {
  std::string text = texts_[0];
  for (size_t i = 0; i < styles_.size(); ++i) {
    const Array array = value(i);
    ArrayWriter(array, styles_[i], text).Write(0, 0);
    text += texts_[i + 1];
  }
  return text;
}

}  // namespace thunkrt::op
