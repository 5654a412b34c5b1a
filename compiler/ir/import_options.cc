#include "compiler/ir/import_options.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace thunkrt {
namespace {

// The position of the port that MatchTensors gives to a tensor of this name.
absl::StatusOr<int> FindParameter(absl::Span<const SymbolicPort> ports,
                                  const std::string& name) {
  if (name.empty()) return InvalidArgument("a parameter's name is empty");
  ASSIGN_OR_RETURN(const std::vector<int> taken,
                   MatchTensors(ports, {NamedTensor{name, Tensor()}}));
  return static_cast<int>(std::ranges::find(taken, 0) - taken.begin());
}

absl::StatusOr<int> FindResult(absl::Span<const SymbolicPort> ports,
                               const std::string& name) {
  auto found = std::ranges::find(ports, name, &SymbolicPort::name);
  if (found == ports.end()) {
    found = std::ranges::find(ports, name, [](const SymbolicPort& port) {
      return absl::StrCat("out", port.number);
    });
  }
  if (found != ports.end()) return static_cast<int>(found - ports.begin());
  const auto print = [](std::string* text, const SymbolicPort& port) {
    absl::StrAppend(text, port.name);
  };
  return InvalidArgument("no result is called ", name,
                         "; there are: ", absl::StrJoin(ports, ", ", print));
}

absl::Status SetLayout(const std::string& name, const Layout& layout,
                       std::set<const SymbolicPort*>& laid_out,
                       SymbolicSignature& signature) {
  SymbolicPort* port = nullptr;
  if (const auto result = FindResult(signature.results, name); result.ok()) {
    port = &signature.results[*result];
  } else {
    ASSIGN_OR_RETURN(const int position,
                     FindParameter(signature.parameters, name));
    port = &signature.parameters[position];
  }
  if (!IsPermutation(layout.minor_to_major, port->shape.rank())) {
    return InvalidArgument(layout.ToString(),
                           " does not order the dimensions of ",
                           port->shape.ToString());
  }
  if (!laid_out.insert(port).second) {
    return InvalidArgument(port->name, " is given two layouts");
  }
  port->host_layout = layout;
  return absl::OkStatus();
}

absl::Status AddAlias(const NamedAlias& names, SymbolicSignature& signature) {
  Alias alias;
  ASSIGN_OR_RETURN(alias.result, FindResult(signature.results, names.result));
  ASSIGN_OR_RETURN(alias.parameter,
                   FindParameter(signature.parameters, names.parameter));
  const SymbolicShape& from = signature.parameters[alias.parameter].shape;
  const SymbolicShape& to = signature.results[alias.result].shape;
  RETURN_IF_ERROR(Require(Equal(from.num_bytes(), to.num_bytes()),
                          "the result is ", to, " but the parameter is ",
                          from));
  for (const Alias& other : signature.aliases) {
    if (other == alias) return absl::OkStatus();
    if (other.parameter == alias.parameter || other.result == alias.result) {
      return InvalidArgument("one of the two already has another alias");
    }
  }
  signature.aliases.push_back(alias);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<const Tensor*>> MatchWeights(
    absl::Span<const SymbolicPort> ports, const ImportOptions& options) {
  std::vector<NamedTensor> offered;
  std::vector<size_t> positions;
  for (size_t i = 0; i < options.weights.size(); ++i) {
    const NamedTensor& weight = options.weights[i];
    if (options.used_weights != nullptr && !weight.name.empty() &&
        !FindParameter(ports, weight.name).ok()) {
      continue;
    }
    offered.push_back(weight);
    positions.push_back(i);
  }
  const auto taken = MatchTensors(ports, offered);
  if (!taken.ok()) return Annotate(taken.status(), "weights");

  std::vector<const Tensor*> bound(ports.size(), nullptr);
  for (size_t i = 0; i < ports.size(); ++i) {
    if ((*taken)[i] < 0) continue;
    const size_t position = positions[(*taken)[i]];
    bound[i] = &options.weights[position].tensor;
    if (options.convert_weight &&
        bound[i]->shape().type != ports[i].shape.type) {
      ASSIGN_OR_RETURN(bound[i], options.convert_weight(*bound[i], ports[i]));
    }
    if (options.used_weights != nullptr) {
      (*options.used_weights)[position] = true;
    }
  }
  return bound;
}

absl::StatusOr<std::vector<const Tensor*>> BindWeights(
    absl::Span<const SymbolicPort> ports, const ImportOptions& options) {
  ASSIGN_OR_RETURN(std::vector<const Tensor*> bound,
                   MatchWeights(ports, options));
  for (size_t i = 0; i < ports.size(); ++i) {
    if (bound[i] != nullptr &&
        !Assume(Equal(bound[i]->shape(), ports[i].shape),
                "the shape of the weight for " + ports[i].name)) {
      return InvalidArgument("the weight for ", ports[i].name, " is ",
                             bound[i]->shape().ToString(), ", but ",
                             ports[i].shape.ToString(), " is expected");
    }
  }
  return bound;
}

absl::Status ApplyOptions(const ImportOptions& options,
                          SymbolicSignature& signature) {
  for (std::vector<SymbolicPort>* ports :
       {&signature.parameters, &signature.results}) {
    for (SymbolicPort& port : *ports) {
      if (options.host_layouts == HostLayouts::kRowMajor ||
          port.host_layout.minor_to_major.empty()) {
        port.host_layout = Layout::RowMajor(port.shape.rank());
      }
    }
  }
  std::set<const SymbolicPort*> laid_out;
  for (const auto& [name, layout] : options.layouts) {
    RETURN_IF_ERROR(Annotate(SetLayout(name, layout, laid_out, signature),
                             absl::StrCat("the layout for ", name)));
  }
  for (std::vector<SymbolicPort>* ports :
       {&signature.parameters, &signature.results}) {
    for (SymbolicPort& port : *ports) port.device_layout = port.host_layout;
  }
  for (const NamedAlias& alias : options.aliases) {
    RETURN_IF_ERROR(Annotate(
        AddAlias(alias, signature),
        absl::StrCat("the alias ", alias.result, "=", alias.parameter)));
  }
  signature.denormals = options.denormals.value_or(signature.denormals);
  return absl::OkStatus();
}

}  // namespace thunkrt
