#include "compiler/sequence/json.h"

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace thunkrt::sequence {
namespace {

using Kind = Json::Kind;

constexpr int64_t kLineWidth = 120;
constexpr int kIndent = 2;

// Where the parser has got to: the last character read that is not a blank.
struct Progress {
  int32_t line = 1;
  int32_t column = 0;
  int32_t token_line = 1;
  int32_t token_column = 1;

  void Pass(char c) {
    ++column;
    if (c == '\n') {
      ++line;
      column = 0;
    } else if (c != ' ' && c != '\r' && c != '\t') {
      token_line = line;
      token_column = column;
    }
  }
};

// The parser's events carry no position, so its input keeps count.
struct TrackingIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  std::string_view::const_iterator position;
  Progress* progress;

  const char& operator*() const { return *position; }
  TrackingIterator& operator++() {
    progress->Pass(*position++);
    return *this;
  }
  bool operator==(const TrackingIterator&) const = default;
};

// Receives nlohmann::json's SAX events.
class TreeBuilder {
 public:
  TreeBuilder(const Progress& progress, int64_t max_depth)
      : progress_(progress), max_depth_(max_depth) {}

  absl::StatusOr<Json> Finish() && {
    RETURN_IF_ERROR(status_);
    return std::move(root_);
  }

  bool null() { return Add(Kind::kNull, "null"); }
  bool boolean(bool value) {
    return Add(Kind::kBool, value ? "true" : "false");
  }
  // Only numbers with a minus sign come here, and -0 must keep it.
  bool number_integer(int64_t value) {
    return Add(Kind::kNumber, value == 0 ? "-0" : absl::StrCat(value));
  }
  bool number_unsigned(uint64_t value) {
    return Add(Kind::kNumber, absl::StrCat(value));
  }
  bool number_float(double, const std::string& text) {
    return Add(Kind::kNumber, text);
  }
  bool string(std::string& text) { return Add(Kind::kString, std::move(text)); }
  bool binary(nlohmann::json::binary_t&) { return false; }
  bool key(std::string& text) {
    key_ = std::move(text);
    return true;
  }
  bool start_array(size_t) { return Open(Kind::kList); }
  bool start_object(size_t) { return Open(Kind::kObject); }
  bool end_array() {
    open_.pop_back();
    return true;
  }
  bool end_object() {
    absl::flat_hash_set<std::string_view> keys;
    for (const Json& member : open_.back()->items) {
      if (keys.insert(member.key).second) continue;
      status_ = member.Error("the key \"", member.key, "\" is repeated");
      return false;
    }
    return end_array();
  }
  bool parse_error(size_t, const std::string&, const std::exception& error) {
    // Drops the library's error number and position.
    std::string_view cause = error.what();
    for (std::string_view prefix_end : {"] ", " - "}) {
      if (const size_t at = cause.find(prefix_end); at != cause.npos) {
        cause.remove_prefix(at + prefix_end.size());
      }
    }
    status_ = InvalidArgument(progress_.token_line, ":", progress_.token_column,
                              ": not JSON: ", cause.substr(0, 2 * kLineWidth));
    return false;
  }

 private:
  Json& Place(Kind kind, std::string text) {
    Json& json = open_.empty() ? root_ : open_.back()->items.emplace_back();
    const int64_t width = text.size() + (kind == Kind::kString ? 2 : 0);
    json = {
        .kind = kind,
        .text = std::move(text),
        .key = std::exchange(key_, {}),
        .line = progress_.token_line,
        .column = static_cast<int32_t>(std::clamp<int64_t>(
            progress_.token_column - width + 1, 1, progress_.token_column))};
    return json;
  }

  bool Add(Kind kind, std::string text) {
    Place(kind, std::move(text));
    return true;
  }

  bool Open(Kind kind) {
    open_.push_back(&Place(kind, ""));
    if (std::ssize(open_) <= max_depth_) return true;
    status_ = open_.back()->Locate(absl::ResourceExhaustedError(
        "this is nested deeper than the limit max_nesting allows"));
    return false;
  }

  const Progress& progress_;
  const int64_t max_depth_;
  absl::Status status_;
  Json root_;
  std::vector<Json*> open_;  // Only the last can grow, so none moves.
  std::string key_;
};

std::optional<std::string> Quote(std::string_view text) {
  const auto is_plain = [](char c) {
    return c >= ' ' && c <= '~' && c != '"' && c != '\\';
  };
  if (std::ranges::all_of(text, is_plain)) {
    return absl::StrCat("\"", text, "\"");
  }
  try {
    return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true);
  } catch (const nlohmann::json::type_error&) {
    return std::nullopt;
  }
}

// Roughly what is left of `room` once `json` is printed on one line.
int64_t RoomAfter(const Json& json, int64_t room) {
  room -= json.text.size() + (json.kind == Kind::kNumber ? 0 : 2);
  for (const Json& item : json.items) {
    if (room < 0) break;
    room = RoomAfter(item, room - item.key.size() - (json.is_object() ? 6 : 2));
  }
  return room;
}

struct Printer {
  std::string text;
  size_t line_start = 0;

  bool Fits(const Json& json) const {
    return RoomAfter(json, kLineWidth - (text.size() - line_start)) >= 0;
  }

  void NewLine(int indent) {
    text += '\n';
    line_start = text.size();
    text.append(indent, ' ');
  }

  void Append(const Json& json, int indent) {
    if (!json.is_list() && !json.is_object()) {
      text += json.is_string() ? *Quote(json.text) : json.text;
      return;
    }
    const bool one_line = json.items.empty() || Fits(json);
    text += json.is_list() ? '[' : '{';
    for (const Json& item : json.items) {
      const bool first = &item == json.items.data();
      const bool fills_line =
          json.is_list() && item.kind == Kind::kNumber && !first && Fits(item);
      if (!first) text += ',';
      if (!one_line && !fills_line) {
        NewLine(indent + kIndent);
      } else if (!first) {
        text += ' ';
      }
      if (json.is_object()) absl::StrAppend(&text, *Quote(item.key), ": ");
      Append(item, indent + kIndent);
    }
    if (!one_line) NewLine(indent);
    text += json.is_list() ? ']' : '}';
  }
};

}  // namespace

const Json* Json::Find(std::string_view member) const {
  const auto found = std::ranges::find(items, member, &Json::key);
  return found == items.end() ? nullptr : &*found;
}

void Json::Set(std::string_view member, Json value) {
  value.key = member;
  items.push_back(std::move(value));
}

absl::Status Json::Locate(const absl::Status& status) const {
  return status.ok() ? status
                     : Annotate(status, absl::StrCat(line, ":", column));
}

absl::StatusOr<Json> ParseJson(std::string_view text, int64_t max_depth) {
  Progress progress;
  TreeBuilder builder(progress, max_depth);
  nlohmann::json::sax_parse(TrackingIterator{text.begin(), &progress},
                            TrackingIterator{text.end(), &progress}, &builder,
                            nlohmann::json::input_format_t::json,
                            /*strict=*/true,
                            /*ignore_comments=*/true);
  return std::move(builder).Finish();
}

std::string PrintJson(const Json& json) {
  Printer printer;
  printer.Append(json, 0);
  return std::move(printer.text) + "\n";
}

bool IsUtf8(std::string_view text) { return Quote(text).has_value(); }

}  // namespace thunkrt::sequence
