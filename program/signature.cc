#include "program/signature.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/names.h"
#include "base/status.h"

namespace thunkrt {
namespace {

constexpr int kNone = -1;
constexpr int kSeveral = -2;

// Without debug information JAX spells the path w['a'][0] as w__a___0_.
bool IsMangledPath(std::string_view name) {
  return absl::StrContains(name, "__") || name.ends_with('_');
}

std::string UnmangledPath(std::string_view name) {
  return CanonicalPath(absl::StrReplaceAll(name, {{"_", "/"}}));
}

// Finds the port that a tensor's name means.
class PortIndex {
 public:
  explicit PortIndex(absl::Span<const SymbolicPort> ports) : ports_(ports) {
    for (int i = 0; i < ports.size(); ++i) {
      const std::string& name = ports[i].name;
      Add(by_name_, name, i);
      Add(by_path_, CanonicalPath(name), i);
      if (IsMangledPath(name)) Add(by_mangled_path_, UnmangledPath(name), i);
      by_number_.emplace(ports[i].number, i);
    }
  }

  absl::StatusOr<int> Find(const std::string& name) const {
    int port = Get(by_name_, name);
    if (port == kNone) port = Get(by_path_, CanonicalPath(name));
    if (port >= 0) return port;
    if (const std::optional<int64_t> number = NumberAfter(name, "arg")) {
      return FindNumber(*number);
    }
    if (port == kNone) port = Get(by_mangled_path_, UnmangledPath(name));
    if (port >= 0) return port;
    if (port == kSeveral) {
      return InvalidArgument("several parameters are called '", name,
                             "': call the tensor argN, for parameter N");
    }
    return Unknown(name);
  }

 private:
  using Names = std::map<std::string, int>;

  static void Add(Names& names, const std::string& name, int port) {
    const auto [entry, added] = names.emplace(name, port);
    if (!added) entry->second = kSeveral;
  }

  static int Get(const Names& names, const std::string& name) {
    const auto entry = names.find(name);
    return entry == names.end() ? kNone : entry->second;
  }

  absl::StatusOr<int> FindNumber(int64_t number) const {
    if (const auto entry = by_number_.find(number); entry != by_number_.end()) {
      return entry->second;
    }
    const bool past_the_last = std::ranges::all_of(
        ports_, [&](const SymbolicPort& port) { return port.number < number; });
    if (!past_the_last) {
      return InvalidArgument("tensor 'arg", number, "' has no parameter: ",
                             "--weights has made that one a constant");
    }
    return InvalidArgument(
        "tensor 'arg", number, "' is past the last parameter",
        ports_.empty() ? "" : absl::StrCat(", arg", ports_.back().number),
        ". Unless --weights has made it a constant, JAX may have dropped an "
        "unused argument, which shifts the numbers: lower with "
        "jax.jit(f, keep_unused=True)");
  }

  absl::Status Unknown(const std::string& name) const {
    if (ports_.empty()) {
      return InvalidArgument("tensor '", name,
                             "' matches no parameter: there are none");
    }
    std::vector<std::string> names;
    for (const SymbolicPort& port : ports_) names.push_back(port.name);
    const std::string nearest = NearestName(name, names);
    const SymbolicPort& port =
        *std::ranges::find(ports_, nearest, &SymbolicPort::name);
    return InvalidArgument(
        "tensor '", name, "' matches no parameter; the nearest is '", nearest,
        "' (arg", port.number, ", ", port.shape.ToString(), ")");
  }

  absl::Span<const SymbolicPort> ports_;
  Names by_name_, by_path_, by_mangled_path_;
  std::map<int64_t, int> by_number_;
};

template <typename To, typename From>
std::vector<BasicPort<To>> Converted(absl::Span<const BasicPort<From>> ports) {
  std::vector<BasicPort<To>> result;
  result.reserve(ports.size());
  for (const auto& [name, number, shape, host_layout, device_layout, labels] :
       ports) {
    result.push_back({name, number, {}, host_layout, device_layout, labels});
    if constexpr (std::is_same_v<To, Size>) {
      result.back().shape = shape;
    } else {
      result.back().shape = Fixed(shape);
    }
  }
  return result;
}

template <typename To, typename From>
BasicSignature<To> Converted(const BasicSignature<From>& signature) {
  const auto& [name, parameters, results, aliases, denormals, rounding] =
      signature;
  return {name,
          Converted<To, From>(parameters),
          Converted<To, From>(results),
          aliases,
          denormals,
          rounding};
}

}  // namespace

Signature Fixed(const SymbolicSignature& signature) {
  return Converted<int64_t>(signature);
}

SymbolicSignature Symbolic(const Signature& signature) {
  return Converted<Size>(signature);
}

absl::StatusOr<std::vector<int>> MatchTensors(
    absl::Span<const Port> ports, absl::Span<const NamedTensor> tensors) {
  return MatchTensors(Converted<Size>(ports), tensors);
}

absl::StatusOr<std::vector<int>> MatchTensors(
    absl::Span<const SymbolicPort> ports,
    absl::Span<const NamedTensor> tensors) {
  const PortIndex index(ports);
  std::vector<int> taken(ports.size(), kNone);
  for (int i = 0; i < tensors.size(); ++i) {
    if (tensors[i].name.empty()) continue;
    ASSIGN_OR_RETURN(const int port, index.Find(tensors[i].name));
    if (taken[port] != kNone) {
      return InvalidArgument("parameter '", ports[port].name, "' (arg",
                             ports[port].number, ") is given twice, as '",
                             tensors[taken[port]].name, "' and as '",
                             tensors[i].name, "'");
    }
    taken[port] = i;
  }
  auto vacant = taken.begin();
  for (int i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].name.empty()) continue;
    vacant = std::find(vacant, taken.end(), kNone);
    if (vacant == taken.end()) {
      return InvalidArgument(
          "no parameter is left for the unnamed tensor ",
          tensors[i].tensor.shape().ToString(), ": ", tensors.size(),
          " tensors were given for ", ports.size(),
          ". If JAX has dropped an unused argument, lower with "
          "jax.jit(f, keep_unused=True)");
    }
    *vacant = i;
  }
  return taken;
}

}  // namespace thunkrt
