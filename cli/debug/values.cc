#include <fnmatch.h>

#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_replace.h"
#include "base/names.h"
#include "base/status.h"
#include "cli/debug/hooks.h"
#include "cli/run/outline.h"
#include "tensor_io/storage.h"

namespace thunkrt::cli {
namespace {

bool Matches(const std::string& pattern, const std::string& name) {
  const std::string only_stars = absl::StrReplaceAll(
      pattern, {{"\\", "\\\\"}, {"[", "\\["}, {"?", "\\?"}});
  return fnmatch(only_stars.c_str(), name.c_str(), 0) == 0;
}

}  // namespace

void WatchValues(ValueFilter wants, ValueReceiver take, Hooks& hooks) {
  hooks.Add(nullptr,
            [=](const Thunk& thunk, int,
                const ExecuteParams& params) -> absl::Status {
              // All the steps of an ONNX node have its name, and the last gives
              // its value.
              absl::flat_hash_map<std::string_view, const Operand*> last;
              for (const auto& [name, operand] : thunk.info().values)
                last[name] = &operand;
              for (const auto& [name, operand] : thunk.info().values) {
                if (last[name] != &operand || !wants(name)) continue;
                ASSIGN_OR_RETURN(
                    Tensor value,
                    GatherStrided(operand.shape, params.Data(operand),
                                  operand.strides));
                take(thunk, {name, std::move(value)});
              }
              return absl::OkStatus();
            });
}

absl::Status DumpValues(const EntryDef& entry,
                        absl::Span<const std::string> patterns,
                        std::vector<NamedTensor>& values, Hooks& hooks) {
  const std::vector<std::string> names = ValueNamesOf(entry);
  absl::flat_hash_set<std::string> wanted;
  for (const std::string& pattern : patterns) {
    bool matched = false;
    for (const std::string& name : names) {
      if (!Matches(pattern, name)) continue;
      matched = true;
      wanted.insert(name);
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
  WatchValues(
      [wanted](const std::string& name) { return wanted.contains(name); },
      [&values, positions = std::map<std::string, size_t>()](
          const Thunk&, const NamedTensor& value) mutable {
        const auto [position, is_new] =
            positions.emplace(value.name, values.size());
        if (is_new) values.emplace_back();
        values[position->second] = value;
      },
      hooks);
  return absl::OkStatus();
}

}  // namespace thunkrt::cli
