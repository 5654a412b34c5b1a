#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler/hlo/aliases.h"
#include "compiler/hlo/config.h"
#include "compiler/hlo/rules.h"
#include "compiler/hlo/unused_checks.h"

namespace thunkrt::hlo {
namespace {

Values CustomCall(Site& site) {
  Attributes& a = site.attributes;
  std::string target = a.Text("custom_call_target");
  if (target.empty()) return site.Fail("custom_call_target is missing");
  if (const Rule* rule = Find(AllTargets(), target))
    return Config::Follow(site, *rule);
  if (absl::StrContains(target, "python") &&
      absl::StrContains(target, "callback")) {
    const std::string& source = site.builder.origin().source;
    return site.Refuse(absl::StrCat(
        "the callback into Python ", target, source.empty() ? "" : " at ",
        source,
        " (only thunkrt.export and thunkrt.jit replace any: those of "
        "jax.debug.print, checkify and equinox.error_if)"));
  }
  if (target == "PadToStatic" || target == "SliceToDynamic") {
    return site.Refuse("dynamic shapes");
  }
  const Type& type = site.instruction.type;
  op::CustomCall call{.target = std::move(target),
                      .config = a.Text("backend_config"),
                      .has_side_effect = a.Flag("custom_call_has_side_effect"),
                      .results = site.shapes()};
  a.Read("output_to_operand_aliasing", [&](Scanner& scanner) {
    const AliasReader reader(site.computation, site.instruction.operands);
    for (const Alias& alias : reader.Aliases(scanner, type)) {
      call.starts_as.resize(type.arrays.size(), -1);
      call.starts_as[alias.result] = alias.parameter;
    }
  });
  return site.Add(std::move(call));
}

// Says on which device, or in which layout, a value should lie.
Values Placement(Site& site) {
  for (const char* key : {"unspecified_dims", "allowed_direction"}) {
    (*site.config)[key].Ignore();
  }
  return site.inputs;
}

// Says which values should be sharded alike.
Values ShardingGroup(Site& site) {
  (*site.config)["group_id"].Ignore();
  return site.Zeros();
}

// Between a whole array and a shard, which are the same on one device.
Values Reshard(Site& site) {
  const auto fits = [](Value input, const Array& array) {
    return Always(Fits(input->shape(), array.shape));
  };
  if (site.translator.one_device() &&
      std::ranges::equal(site.inputs, site.instruction.type.arrays, fits)) {
    return Placement(site);
  }
  return site.Refuse("manual sharding over several devices");
}

Values Uninitialized(Site& site) { return site.Zeros(); }

Values TopK(Site& site) {
  // XLA makes this call only for "greater", and never calls the comparator.
  site.attributes.Text("to_apply");
  site.attributes.Text("called_computations");
  (*site.config)["is_stable"].Ignore();  // Ours always is.
  if (site.shape().rank() == 0) return site.Fail("TopK cannot give a scalar");
  return AddTopK(site, {.k = site.shape().dims.back()},
                 (*site.config)["order"].Text());
}

// thunkrt.export writes these two in the place of JAX's callbacks.
Values Assert(Site& site) {
  return site.Add(
      op::Assert{(*site.config)["format"].Text(), /*formatted=*/true});
}
Values Log(Site& site) {
  return site.Add(op::Log{(*site.config)["format"].Text()});
}

}  // namespace

Rules CustomCallRules() { return {{"custom-call", Rule::kAny, CustomCall}}; }

Rules XlaTargets() {
  constexpr int kAny = Rule::kAny;
  return {
      {"AllocateBuffer", kAny, Uninitialized},
      {"LayoutConstraint", kAny, Placement},
      {"MoveToDevice", kAny, Placement},
      {"MoveToHost", kAny, Placement},
      {"SPMDFullToShardShape", kAny, Reshard},
      {"SPMDShardToFullShape", kAny, Reshard},
      {"Sharding", kAny, Placement},
      {"TopK", 1, TopK},
      {"annotate_device_placement", kAny, Placement},
      {"thunkrt.assert", kAny, Assert},
      {kAssertIfUsed, kAny, Assert},
      {"thunkrt.log", kAny, Log},
      {"xla.sdy.FuncResultSharding", kAny, Placement},
      {"xla.sdy.GlobalToLocalShape", kAny, Reshard},
      {"xla.sdy.LocalToGlobalShape", kAny, Reshard},
      {"xla.sdy.PropagationBarrier", kAny, Placement},
      {"xla.sdy.ShardingGroup", kAny, ShardingGroup},
  };
}

}  // namespace thunkrt::hlo
