#include "compiler/ir/state.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "program/state_names.h"

namespace thunkrt {
namespace {

bool IsParameter(Value value, int32_t index) {
  const auto* parameter = value->As<op::Parameter>();
  return parameter != nullptr && parameter->index == index;
}

// The axis along which `result` is the parameter and then more: by a
// concatenation, or by padding that is then filled in.
std::optional<int64_t> GrowingAxis(Value result, int32_t parameter) {
  if (const auto* whole = result->As<op::Concatenate>()) {
    if (IsParameter(result->operands[0], parameter)) return whole->dimension;
    return std::nullopt;
  }
  while (result->Is<op::Transpose>() || result->Is<op::Scatter>() ||
         result->Is<op::DynamicUpdateSlice>()) {
    result = result->operands[0];
  }
  const auto* pad = result->As<op::Pad>();
  const Sizes none(result->rank(), 0);
  if (pad == nullptr || !IsParameter(result->operands[0], parameter) ||
      pad->low != none ||
      std::ranges::count(pad->interior, 0) != result->rank() ||
      std::ranges::count(pad->high, Size(0)) != result->rank() - 1) {
    return std::nullopt;
  }
  const int64_t axis =
      std::ranges::mismatch(pad->high, none).in1 - pad->high.begin();
  return Always(pad->high[axis] >= 0) ? std::optional(axis) : std::nullopt;
}

// The layout in which the pair shares a buffer in all `cases`, if there is one.
std::optional<Layout> SharedLayout(const std::vector<Module*>& cases,
                                   Alias pair) {
  std::optional<Layout> shared;
  const Layout& given = cases[0]->signature.results[pair.result].host_layout;
  for (const Module* one : cases) {
    const SymbolicPort& from = one->signature.parameters[pair.parameter];
    const SymbolicPort& to = one->signature.results[pair.result];
    if (from.host_layout != given || to.host_layout != given)
      return std::nullopt;
    if (from.shape == to.shape || from.shape.num_elements() == 0) continue;
    const std::optional<int64_t> axis =
        GrowingAxis(one->graph->results()[pair.result], pair.parameter);
    if (!axis || given != Layout::RowMajor(to.shape.rank()))
      return std::nullopt;
    Layout layout = given;
    std::erase(layout.minor_to_major, *axis);
    layout.minor_to_major.push_back(*axis);
    if (shared && shared != layout) return std::nullopt;
    shared = layout;
  }
  const bool has_one_shape = std::ranges::all_of(cases, [&](const Module* one) {
    return one->signature.parameters[pair.parameter].shape ==
           one->signature.results[pair.result].shape;
  });
  return has_one_shape ? given : shared;
}

}  // namespace

void KeepStateInPlace(Module& module) {
  if (module.graph == nullptr) return;
  std::vector<Module*> cases = {&module};
  for (Module& special : module.special_cases) cases.push_back(&special);
  const std::vector<Alias> pairs = FindState(module.signature);
  for (size_t i = module.signature.aliases.size(); i < pairs.size(); ++i) {
    const std::optional<Layout> layout = SharedLayout(cases, pairs[i]);
    if (!layout) continue;
    for (Module* one : cases) {
      SymbolicSignature& signature = one->signature;
      for (SymbolicPort* port : {&signature.parameters[pairs[i].parameter],
                                 &signature.results[pairs[i].result]}) {
        port->host_layout = port->device_layout = *layout;
      }
      signature.aliases.push_back(pairs[i]);
    }
  }
}

}  // namespace thunkrt
