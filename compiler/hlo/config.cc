#include "compiler/hlo/config.h"

#include <nlohmann/json.hpp>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace thunkrt::hlo {
namespace {

using Json = nlohmann::json;

// XLA's configs are far shallower. It bounds the recursion over unread keys.
constexpr int kMaxDepth = 16;

// {uplo = 76 : ui8, ...}, where the braces may be missing. The values become
// strings, and null stands for any other text.
Json ParseDictionary(std::string_view text) {
  const Source source{"", text};
  absl::Status status;
  Scanner scanner(source, text, status);
  Json fields = Json::object();
  const bool braced = scanner.Accept("{");
  while (!scanner.AtEnd() && !(braced && scanner.Accept("}"))) {
    const std::string key(scanner.Word());
    scanner.Expect("=");
    const std::string value = scanner.Text();
    if (!fields.emplace(key, value).second) return nullptr;
    if (scanner.Accept(":")) scanner.Word();
    scanner.Accept(",");
  }
  return scanner.AtEnd() && status.ok() ? fields : Json();
}

}  // namespace

struct Config::Whole {
  Site& site;
  bool has_defaults = true;  // A dictionary has none.
  absl::flat_hash_set<const Json*> read;
};

Values Config::Follow(Site& site, const Rule& rule) {
  const std::string text = site.attributes.Text("backend_config");
  Whole whole{site};
  Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (json.is_discarded()) {
    json = ParseDictionary(text);
    whole.has_defaults = false;
  }
  if (!json.is_object()) {
    return site.Fail("backend_config is neither JSON nor a dictionary");
  }
  const Config config(whole, &json);
  config["outer_dimension_partitions"].Ignore();  // How XLA splits the work.
  site.config = &config;
  Values results = site.Follow(rule);
  site.config = nullptr;
  config.RefuseUnread(absl::StrCat(rule.name, " with backend_config"), 0);
  return results;
}

void Config::RefuseUnread(const std::string& path, int depth) const {
  if (!whole_->site.ok() || whole_->read.contains(json_)) return;
  const Json& value = *json_;
  if (value.is_structured() && depth < kMaxDepth) {
    for (const auto& [key, part] : value.items()) {
      Config(*whole_, &part)
          .RefuseUnread(absl::StrCat(path, ".", key), depth + 1);
    }
    return;
  }
  const bool is_default = value == false || value == 0 || value == "0" ||
                          value == Json("") || value.is_null();
  if (!is_default || !whole_->has_defaults) whole_->site.Refuse(path);
}

Config Config::operator[](std::string_view field) const {
  const bool found = present() && json_->contains(field);
  return {*whole_, found ? &json_->at(field) : nullptr};
}

std::vector<Config> Config::Entries() const {
  if (!present()) return {};
  if (!json_->is_array()) return {*this};
  std::vector<Config> entries;
  for (const Json& entry : *json_) entries.push_back({*whole_, &entry});
  return entries;
}

void Config::Ignore() const { whole_->read.insert(json_); }

std::string Config::Text() const {
  if (!present() || json_->is_structured()) return "";
  whole_->read.insert(json_);
  return json_->is_string() ? json_->get<std::string>() : json_->dump();
}

template <typename T>
T Config::Parse(bool (*parse)(std::string_view, T*),
                std::string_view wanted) const {
  T value{};
  if (present() && !parse(Text(), &value)) {
    whole_->site.Fail("expected ", wanted, " in backend_config, but found '",
                      Text(), "'");
  }
  return value;
}

bool Config::Flag() const { return Parse(absl::SimpleAtob, "true or false"); }

double Config::Number() const { return Parse(absl::SimpleAtod, "a number"); }

int32_t Config::Integer() const {
  return Parse(absl::SimpleAtoi<int32_t>, "an integer");
}

Dims Config::Integers(int64_t bias) const {
  Dims values;
  for (const Config& entry : Entries())
    values.push_back(entry.Integer() - bias);
  return values;
}

}  // namespace thunkrt::hlo
