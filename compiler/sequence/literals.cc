#include "compiler/sequence/literals.h"

#include <algorithm>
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
#include "program/program_def.h"

namespace thunkrt::sequence {
namespace {

// Doubles hold every integer up to here.
constexpr double kMaxExactInteger = 0x1p53;

// Reads "{1,0}".
bool ParseLayout(std::string_view text, Layout& layout) {
  if (!absl::ConsumePrefix(&text, "{") || !absl::ConsumeSuffix(&text, "}"))
    return false;
  return std::ranges::all_of(SplitSizes(text), [&](std::string_view number) {
    return absl::SimpleAtoi(number, &layout.minor_to_major.emplace_back());
  });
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

bool LaidOutShape::depends_on_data() const {
  return std::ranges::count(shape.dims, Size(kFreeDimension)) > 0;
}

std::string LaidOutShape::ToString() const {
  const auto append = [](std::string* text, Size size) {
    *text += size == kFreeDimension ? "?" : size.ToString();
  };
  return absl::StrCat(
      ElementTypeName(shape.type), "[", absl::StrJoin(shape.dims, ",", append),
      "]", layout == Layout::RowMajor(shape.rank()) ? "" : layout.ToString());
}

absl::StatusOr<SymbolicShape> LaidOutShape::WithoutLayout() const {
  if (layout == Layout::RowMajor(shape.rank())) return shape;
  return InvalidArgument(
      "this array is row-major; give the layout on an operand");
}

bool ParseRange(std::string_view text, int64_t& least, int64_t& most) {
  const std::vector<std::string_view> ends =
      absl::StrSplit(text, absl::MaxSplits("..", 1));
  const auto parse = [&](std::string_view end, int64_t& value) {
    return (ends.size() == 2 && absl::StripAsciiWhitespace(end).empty()) ||
           absl::SimpleAtoi(end, &value);
  };
  return parse(ends.front(), least) && parse(ends.back(), most);
}

std::vector<std::string_view> SplitSizes(std::string_view list) {
  std::vector<std::string_view> sizes;
  if (absl::StripAsciiWhitespace(list).empty()) return sizes;
  size_t start = 0;
  int64_t depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i <= list.size(); ++i) {
    if (i == list.size() || (list[i] == ',' && depth == 0 && !is_quoted)) {
      sizes.push_back(
          absl::StripAsciiWhitespace(list.substr(start, i - start)));
      start = i + 1;
    } else if (list[i] == '\'') {
      is_quoted = !is_quoted;
    } else if (!is_quoted) {
      depth += (list[i] == '(') - (list[i] == ')');
    }
  }
  return sizes;
}

absl::StatusOr<LaidOutShape> ParseShape(
    std::string_view text,
    absl::FunctionRef<absl::StatusOr<Size>(std::string_view)> parse_size) {
  text = absl::StripAsciiWhitespace(text);
  const size_t open = text.find('[');
  const size_t close = text.rfind(']');
  const std::string_view type_name = text.substr(0, open);
  const std::string_view layout =
      absl::StripAsciiWhitespace(text.substr(close + 1));
  const bool has_layout = !layout.empty();
  LaidOutShape parsed;
  if (close == text.npos || open > close ||
      (has_layout && !ParseLayout(layout, parsed.layout))) {
    return InvalidArgument("'", text, "' is not a shape such as f32[64,512]");
  }
  const std::optional<ElementType> type =
      ParseElementType(absl::StripAsciiWhitespace(type_name));
  if (!type) {
    return InvalidArgument("'", type_name,
                           "' is not an element type such as f32, s8 or pred");
  }
  parsed.shape.type = *type;
  SymbolicShape known(*type);
  for (const std::string_view size :
       SplitSizes(text.substr(open + 1, close - open - 1))) {
    Size& last = known.dims.emplace_back(1);
    if (size != "?") {
      ASSIGN_OR_RETURN(last, parse_size(size));
    }
    parsed.shape.dims.push_back(size == "?" ? Size(kFreeDimension) : last);
  }
  RETURN_IF_ERROR(ValidateShape(known));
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
