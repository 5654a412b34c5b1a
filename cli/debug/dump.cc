#include "cli/debug/dump.h"

#include <fnmatch.h>

#include "absl/memory/memory.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/names.h"
#include "base/status.h"

namespace thunkrt::cli {
namespace {

bool Matches(const std::string& pattern, const std::string& name) {
  const std::string only_stars = absl::StrReplaceAll(
      pattern, {{"\\", "\\\\"}, {"[", "\\["}, {"?", "\\?"}});
  return fnmatch(only_stars.c_str(), name.c_str(), 0) == 0;
}

}  // namespace

Dump::Dump()
    : watcher_(
          [this](const std::string& name) { return positions_.contains(name); },
          [this](const Thunk&, const NamedTensor& value) {
            int& position = positions_[value.name];
            if (position == kNotSeen) {
              position = values_.size();
              values_.emplace_back();
            }
            values_[position] = value;
          }) {}

absl::StatusOr<std::unique_ptr<Dump>> Dump::Create(
    const Executable& executable, absl::Span<const std::string> patterns) {
  std::vector<std::string> names;
  for (const Thunk* thunk : executable.thunks()) {
    for (const NamedValue& value : thunk->info().values) {
      names.push_back(value.name);
    }
  }
  auto dump = absl::WrapUnique(new Dump());
  for (const std::string& pattern : patterns) {
    bool matched = false;
    for (const std::string& name : names) {
      if (!Matches(pattern, name)) continue;
      matched = true;
      dump->positions_.emplace(name, kNotSeen);
    }
    if (matched) continue;
    return InvalidArgument(
        "no value in memory is called '", pattern, "'",
        names.empty() ? ""
                      : absl::StrCat("; the nearest is '",
                                     NearestName(pattern, names), "'"),
        ". inspect --values lists them; to reach one that was fused away, "
        "compile with --keep NAME or -O0");
  }
  return dump;
}

std::vector<std::string> PlainNames(absl::Span<const std::string> patterns) {
  std::vector<std::string> names;
  for (const std::string& pattern : patterns) {
    if (!absl::StrContains(pattern, '*')) names.push_back(pattern);
  }
  return names;
}

}  // namespace thunkrt::cli
