#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

// Whether groups or pairs name no device but the first. They are lists of
// devices, {{0}}, or given by sizes: [1,1]<=[1] or mesh['x'=1] {'x'}.
bool NamesOneDevice(std::string_view groups) {
  const bool lists_devices = groups.starts_with('{');
  for (const std::string_view word : absl::StrSplit(
           groups, absl::ByAnyChar("{}[]()<=, "), absl::SkipEmpty())) {
    if (absl::ascii_isdigit(word.front()) && word != "0" &&
        (lists_devices || word != "1")) {
      return false;
    }
  }
  return true;
}

bool CheckAlone(Site& site, std::string_view groups) {
  if (!site.translator.one_device() || !NamesOneDevice(groups)) {
    site.Refuse(
        absl::StrCat(site.instruction.opcode, " among several devices"));
  }
  return site.ok();
}

// With one member there is nothing to combine, gather or exchange.
Values Collective(Site& site) {
  site.attributes.Text("to_apply");
  site.attributes.Text("dimensions");
  CheckAlone(site, site.attributes.Text("replica_groups"));
  return site.inputs;
}

// A device that no pair sends to receives zeros.
Values Permute(Site& site) {
  const std::string pairs = site.attributes.Text("source_target_pairs");
  if (!CheckAlone(site, pairs)) return {};
  return pairs.find('0') == std::string::npos ? site.Zeros() : site.inputs;
}

Values DeviceNumber(Site& site) {
  CheckAlone(site, "");
  return {site.builder.Constant(ElementType::kU32, 0)};
}

}  // namespace

Rules CollectiveRules() {
  return {
      {"all-gather", Rule::kAny, Collective},
      {"all-reduce", Rule::kAny, Collective},
      {"all-to-all", Rule::kAny, Collective},
      {"collective-broadcast", Rule::kAny, Collective},
      {"collective-permute", Rule::kAny, Permute},
      {"partition-id", 0, DeviceNumber},
      {"reduce-scatter", Rule::kAny, Collective},
      {"replica-id", 0, DeviceNumber},
  };
}

}  // namespace thunkrt::hlo
