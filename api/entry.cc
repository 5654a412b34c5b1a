#include "api/entry.h"

#include <algorithm>
#include <string>

#include "api/errors.h"
#include "base/names.h"

namespace thunkrt::api {
namespace {

thunkrt_port ToC(const Port& port) {
  return {.name = port.name.c_str(),
          .size = static_cast<size_t>(port.shape.num_bytes()),
          .dims = port.shape.dims.data(),
          .host_layout = port.host_layout.minor_to_major.data(),
          .device_layout = port.device_layout.minor_to_major.data(),
          .rank = port.shape.rank(),
          .type = static_cast<thunkrt_type>(port.shape.type),
          .number = port.number,
          .alias = -1};
}

template <typename Find>
thunkrt_error* FindPort(const thunkrt_entry* entry, const char* name,
                        size_t* index, Find find) {
  return Guard([&]() -> absl::Status {
    RETURN_IF_ERROR(NotNull(entry, "entry"));
    RETURN_IF_ERROR(NotNull(name, "name"));
    RETURN_IF_ERROR(NotNull(index, "index"));
    ASSIGN_OR_RETURN(*index, (static_cast<const Entry*>(entry)->*find)(name));
    return absl::OkStatus();
  });
}

// The position of the port that a tensor of this name would go to.
absl::StatusOr<size_t> Match(const std::vector<Port>& ports, const char* name) {
  if (*name == '\0') return absl::NotFoundError("the name is empty");
  const auto taken = MatchTensors(ports, {NamedTensor{name, {}}});
  if (!taken.ok()) return absl::NotFoundError(taken.status().message());
  return std::ranges::find(*taken, 0) - taken->begin();
}

}  // namespace

Entry::Entry(const Signature& signature)
    : thunkrt_entry{}, signature_(signature) {
  num_parameters = signature.parameters.size();
  num_results = signature.results.size();
  for (const Port& port : signature.parameters) ports_.push_back(ToC(port));
  for (const Port& port : signature.results) ports_.push_back(ToC(port));
  for (const auto [parameter, result] : signature.aliases) {
    ports_[parameter].alias = result;
    ports_[num_parameters + result].alias = parameter;
  }
  for (const thunkrt_port& port : ports_) pointers_.push_back(&port);
  name = signature.name.c_str();
  parameters = pointers_.data();
  results = pointers_.data() + num_parameters;
}

absl::StatusOr<size_t> Entry::FindParameter(const char* port_name) const {
  return Match(signature_.parameters, port_name);
}

absl::StatusOr<size_t> Entry::FindResult(const char* port_name) const {
  const std::vector<Port>& ports = signature_.results;
  if (!NumberAfter(port_name, "arg")) {
    if (auto found = Match(ports, port_name); found.ok()) return found;
  }
  std::vector<std::string> names;
  for (const Port& port : ports) {
    if (NumberAfter(port_name, "out") == port.number) return names.size();
    names.push_back(port.name);
  }
  return absl::NotFoundError(absl::StrCat("no single result is called '",
                                          port_name, "'; the nearest is '",
                                          NearestName(port_name, names), "'"));
}

}  // namespace thunkrt::api

using thunkrt::api::Entry;

thunkrt_error* thunkrt_entry_find_parameter(const thunkrt_entry* entry,
                                            const char* name, size_t* index) {
  return thunkrt::api::FindPort(entry, name, index, &Entry::FindParameter);
}

thunkrt_error* thunkrt_entry_find_result(const thunkrt_entry* entry,
                                         const char* name, size_t* index) {
  return thunkrt::api::FindPort(entry, name, index, &Entry::FindResult);
}
