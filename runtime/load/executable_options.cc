#include "runtime/load/executable_options.h"

#include <cstdlib>
#include <initializer_list>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/status.h"

namespace thunkrt {
namespace {

template <typename Choice>
absl::StatusOr<Choice> Parse(
    std::string_view what, std::string_view given,
    std::initializer_list<std::pair<std::string_view, Choice>> choices) {
  if (given == "auto") return Choice::kAuto;
  std::vector<std::string_view> names;
  for (const auto& [name, choice] : choices) {
    if (name == given) return choice;
    names.push_back(name);
  }
  return InvalidArgument(what, " takes auto, ", absl::StrJoin(names, " or "),
                         ", not '", given, "'");
}

absl::StatusOr<SkipZeros> ParseSkipZeros(std::string_view what,
                                         std::string_view name) {
  using enum SkipZeros;
  return Parse<SkipZeros>(what, name, {{"always", kAlways}, {"never", kNever}});
}

template <typename Choice, typename Parser>
absl::StatusOr<Choice> OrVariable(std::optional<Choice> choice,
                                  const char* variable, Parser parse) {
  if (choice) return *choice;
  const char* value = std::getenv(variable);
  return parse(variable, value == nullptr || *value == 0 ? "auto" : value);
}

}  // namespace

absl::StatusOr<Backend> ParseBackend(std::string_view what,
                                     std::string_view name) {
  using enum Backend;
  return Parse<Backend>(what, name,
                        {{"onednn", kOneDnn}, {"highway", kHighway}});
}

absl::StatusOr<Scheduling> ParseScheduling(std::string_view what,
                                           std::string_view name) {
  using enum Scheduling;
  return Parse<Scheduling>(
      what, name, {{"task-graph", kTaskGraph}, {"in-order", kInOrder}});
}

absl::StatusOr<ThunkSettings> SettingsFor(const ExecutableOptions& options,
                                          Rounding rounding) {
  ThunkSettings settings{options.target, rounding};
  ASSIGN_OR_RETURN(
      settings.backend,
      OrVariable(options.backend, "THUNKRT_BACKEND", ParseBackend));
  ASSIGN_OR_RETURN(
      settings.skip_zeros,
      OrVariable(options.skip_zeros, "THUNKRT_SPARSE", ParseSkipZeros));
  return settings;
}

}  // namespace thunkrt
