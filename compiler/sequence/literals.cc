#include "compiler/sequence/literals.h"

#include <charconv>
#include <cmath>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/names.h"
#include "base/status.h"

namespace thunkrt::sequence {
namespace {

// Doubles hold every integer up to here.
constexpr double kMaxExactInteger = 0x1p53;

// Takes "[1,2]" or "{1,2}" from the front of `text`.
bool ConsumeNumbers(std::string_view& text, char open, char close,
                    Dims& numbers) {
  const size_t end = text.find(close);
  if (!text.starts_with(open) || end == text.npos) return false;
  const std::string_view list =
      absl::StripAsciiWhitespace(text.substr(1, end - 1));
  text = absl::StripLeadingAsciiWhitespace(text.substr(end + 1));
  if (list.empty()) return true;
  for (std::string_view number : absl::StrSplit(list, ',')) {
    if (!absl::SimpleAtoi(number, &numbers.emplace_back())) return false;
  }
  return true;
}

template <typename T, typename... Base>
std::optional<T> ParseWhole(std::string_view text, Base... base) {
  T value;
  const char* const begin = text.data();
  const char* const end = begin + text.size();
  const auto result = std::from_chars(begin, end, value, base...);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

std::optional<Scalar> ParseBits(ElementType type, std::string_view digits) {
  const uint64_t words[2] = {ParseWhole<uint64_t>(digits, 16).value_or(0), 0};
  if (!ParseWhole<uint64_t>(digits, 16) ||
      (ByteWidth(type) < 8 && words[0] >> (8 * ByteWidth(type)) != 0)) {
    return std::nullopt;
  }
  return Scalar::Load(type, words);
}

std::optional<Scalar> ParseInteger(ElementType type, std::string_view text) {
  absl::int128 value;
  if (type == ElementType::kPred && (text == "true" || text == "false")) {
    value = text == "true" ? 1 : 0;
  } else if (!absl::SimpleAtoi(text, &value)) {
    const double number = ParseWhole<double>(text).value_or(NAN);
    if (number != std::trunc(number) || std::abs(number) >= kMaxExactInteger) {
      return std::nullopt;
    }
    value = static_cast<int64_t>(number);
  }
  const absl::int128 count = absl::int128(1) << BitWidth(type);
  const absl::int128 lowest = IsSignedInteger(type) ? -count / 2 : 0;
  if (value < lowest || value >= lowest + count) return std::nullopt;
  return Scalar::FromInt(type, static_cast<int64_t>(value));
}

std::optional<Scalar> ParseFloat(ElementType type, std::string_view text) {
  const std::optional<double> number = ParseWhole<double>(text);
  if (!number) return std::nullopt;
  const Scalar value = Scalar::FromDouble(type, *number);
  const double stored = value.AsDouble();
  if (std::isnan(stored) != std::isnan(*number) ||
      std::isinf(stored) != std::isinf(*number)) {
    return std::nullopt;
  }
  return value;
}

std::optional<Scalar> TryParseElement(ElementType type, std::string_view text) {
  if (absl::ConsumePrefix(&text, "0x")) return ParseBits(type, text);
  return IsFloat(RealType(type)) ? ParseFloat(type, text)
                                 : ParseInteger(type, text);
}

}  // namespace

std::string LaidOutShape::ToString() const {
  if (layout == Layout::RowMajor(shape.rank())) return shape.ToString();
  return shape.ToString() + layout.ToString();
}

absl::StatusOr<LaidOutShape> ParseShape(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const std::string_view type_name = text.substr(0, text.find('['));
  std::string_view rest = text.substr(type_name.size());
  LaidOutShape parsed;
  const bool has_dims = ConsumeNumbers(rest, '[', ']', parsed.shape.dims);
  const bool has_layout = !rest.empty();
  if (!has_dims ||
      (has_layout &&
       !ConsumeNumbers(rest, '{', '}', parsed.layout.minor_to_major)) ||
      !rest.empty()) {
    return InvalidArgument("'", text, "' is not a shape such as f32[64,512]");
  }
  const std::optional<ElementType> type =
      ParseElementType(absl::StripAsciiWhitespace(type_name));
  if (!type) {
    return InvalidArgument("'", type_name,
                           "' is not an element type such as f32, s8 or pred");
  }
  parsed.shape.type = *type;
  RETURN_IF_ERROR(ValidateShape(parsed.shape));
  if (!has_layout) return LaidOutShape::RowMajor(parsed.shape);
  if (!IsPermutation(parsed.layout.minor_to_major, parsed.shape.rank())) {
    return InvalidArgument(parsed.layout.ToString(), " is not a layout of ",
                           parsed.shape.ToString());
  }
  return parsed;
}

absl::StatusOr<Scalar> ParseElement(ElementType type, std::string_view text) {
  if (const auto value = TryParseElement(type, text)) return *value;
  return InvalidArgument("'", text, "' is not a value of type ",
                         ElementTypeName(type));
}

std::string PrintElement(const Scalar& value) {
  std::string text = value.ToString();
  if (TryParseElement(value.type(), text) == value) return text;
  uint64_t bits = 0;
  value.Store(&bits);
  return absl::StrCat("0x", absl::Hex(bits));
}

std::string Suggest(std::string_view name,
                    absl::Span<const std::string> names) {
  constexpr size_t kMaxListed = 5;
  if (names.empty()) return "";
  if (names.size() <= kMaxListed) {
    return absl::StrCat("; the choices are ", absl::StrJoin(names, ", "));
  }
  return absl::StrCat("; did you mean '", NearestName(name, names), "'?");
}

}  // namespace thunkrt::sequence
