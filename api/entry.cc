#include "api/entry.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "absl/strings/str_join.h"
#include "api/errors.h"
#include "base/names.h"
#include "program/bind.h"

namespace thunkrt::api {
namespace {

static_assert(THUNKRT_FREE == kFreeDimension);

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
absl::StatusOr<size_t> Match(const std::vector<SymbolicPort>& ports,
                             const char* name) {
  if (*name == '\0') return absl::NotFoundError("the name is empty");
  const auto taken = MatchTensors(ports, {NamedTensor{name, {}}});
  if (!taken.ok()) return absl::NotFoundError(taken.status().message());
  return std::ranges::find(*taken, 0) - taken->begin();
}

std::vector<int32_t> PositionsBut(absl::Span<const Alias> state,
                                  int32_t Alias::* member, size_t count) {
  std::vector<int32_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  for (const Alias& pair : state) positions[pair.*member] = -1;
  std::erase(positions, -1);
  return positions;
}

std::vector<SymbolicPort> PortsAt(const std::vector<SymbolicPort>& ports,
                                  const std::vector<int32_t>& positions) {
  std::vector<SymbolicPort> picked;
  picked.reserve(positions.size());
  for (const int32_t position : positions) picked.push_back(ports[position]);
  return picked;
}

}  // namespace

Entry::Entry(const EntryDef& def, absl::Span<const Alias> state)
    : thunkrt_entry{},
      signature_(def.signature),
      parameter_positions_(
          PositionsBut(state, &Alias::parameter, signature_.parameters.size())),
      result_positions_(
          PositionsBut(state, &Alias::result, signature_.results.size())) {
  num_parameters = parameter_positions_.size();
  num_results = result_positions_.size();
  for (const int32_t i : parameter_positions_) {
    AddPort(signature_.parameters[i], CommonDims(def, /*of_result=*/false, i),
            DecidesShapes(def, i));
  }
  for (const int32_t i : result_positions_) {
    AddPort(signature_.results[i], CommonDims(def, /*of_result=*/true, i),
            false);
  }
  if (state.empty()) {  // Or else it includes them all.
    for (const auto [parameter, result] : signature_.aliases) {
      ports_[parameter].alias = result;
      ports_[num_parameters + result].alias = parameter;
    }
  }
  for (const thunkrt_port& port : ports_) pointers_.push_back(&port);
  name = signature_.name.c_str();
  parameters = pointers_.data();
  results = pointers_.data() + num_parameters;
  has_free_sizes = !def.is_fixed();
  sizes_depend_on_data = def.is_staged();
}

void Entry::AddPort(const SymbolicPort& port, Dims dims, bool decides_shapes) {
  PortSizes& sizes = sizes_.emplace_back(PortSizes{std::move(dims)});
  const bool is_free = std::ranges::count(sizes.dims, kFreeDimension) > 0;
  if (is_free) {
    for (const Size size : port.shape.dims)
      sizes.texts.push_back(size == kFreeDimension ? "?" : size.ToString());
    for (const std::string& text : sizes.texts)
      sizes.formulas.push_back(text.c_str());
  }
  for (const std::string& label : port.labels)
    sizes.labels.push_back(label.c_str());
  const int64_t bytes =
      is_free ? 0 : Product(sizes.dims) * ByteWidth(port.shape.type);
  ports_.push_back({.name = port.name.c_str(),
                    .size = static_cast<size_t>(bytes),
                    .dims = sizes.dims.data(),
                    .host_layout = port.host_layout.minor_to_major.data(),
                    .device_layout = port.device_layout.minor_to_major.data(),
                    .rank = port.shape.rank(),
                    .type = static_cast<thunkrt_type>(port.shape.type),
                    .number = port.number,
                    .alias = -1,
                    .formulas = is_free ? sizes.formulas.data() : nullptr,
                    .decides_shapes = decides_shapes,
                    .labels = sizes.labels.data(),
                    .num_labels = sizes.labels.size()});
}

void Entry::Bind(const Signature& bound) {
  thunkrt_port* next = ports_.data();
  for (const auto* ports : {&bound.parameters, &bound.results}) {
    for (const Port& port : *ports) {
      thunkrt_port& own = *next++;
      own.size = port.shape.num_bytes();
      own.dims = port.shape.dims.data();
      own.host_layout = port.host_layout.minor_to_major.data();
      own.device_layout = port.device_layout.minor_to_major.data();
      own.rank = port.shape.rank();
      own.formulas = nullptr;
    }
  }
  has_free_sizes = 0;
}

std::string ShapeText(const thunkrt_port& port) {
  const char* type = thunkrt_type_name(port.type);
  if (port.formulas == nullptr)
    return type + DimsToString(DimsView(port.dims, port.rank));
  return absl::StrCat(
      type, "[", absl::StrJoin(port.formulas, port.formulas + port.rank, ","),
      "]");
}

absl::Status BufferMismatch(const char* kind, const thunkrt_port& port,
                            const thunkrt_buffer& buffer) {
  const std::string given = buffer.data == nullptr ? "null"
                            : buffer.type == THUNKRT_UNTYPED
                                ? absl::StrCat(buffer.size, " bytes")
                                : absl::StrCat(buffer.size, " bytes of ",
                                               thunkrt_type_name(buffer.type));
  return InvalidArgument(kind, " '", port.name, "' is ", ShapeText(port), ", ",
                         port.size, " bytes, but its buffer is ", given);
}

absl::StatusOr<size_t> Entry::FindParameter(const char* port_name) const {
  return Match(PortsAt(signature_.parameters, parameter_positions_), port_name);
}

absl::StatusOr<size_t> Entry::FindResult(const char* port_name) const {
  const std::vector<SymbolicPort> ports =
      PortsAt(signature_.results, result_positions_);
  if (!NumberAfter(port_name, "arg")) {
    if (auto found = Match(ports, port_name); found.ok()) return found;
  }
  std::vector<std::string> names;
  for (const SymbolicPort& port : ports) {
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
