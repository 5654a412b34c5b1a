#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

Values CustomCall(Site& site) {
  Attributes& a = site.attributes;
  std::string target = a.Text("custom_call_target");
  if (target.empty()) return site.Fail("custom_call_target is missing");
  if (const Rule* rule = FindTarget(target)) return site.Follow(*rule);
  if (absl::StrContains(target, "python") &&
      absl::StrContains(target, "callback")) {
    return site.Refuse(
        absl::StrCat("the callback into Python ", target,
                     " (from jax.debug.print, jax.debug.callback, "
                     "pure_callback or io_callback)"));
  }
  if (target == "PadToStatic" || target == "SliceToDynamic") {
    return site.Refuse("dynamic shapes");
  }
  return site.Add(
      op::CustomCall{.target = std::move(target),
                     .config = a.Text("backend_config"),
                     .has_side_effect = a.Flag("custom_call_has_side_effect"),
                     .results = site.instruction.type.Shapes()});
}

// Between a whole array and a shard, which are the same on one device.
Values Reshard(Site& site) {
  if (site.translator.one_device() &&
      std::ranges::equal(site.inputs, site.instruction.type.arrays, {},
                         &Node::shape, &Array::shape)) {
    return site.inputs;
  }
  return site.Refuse("manual sharding over several devices");
}

Values Uninitialized(Site& site) { return site.Zeros(); }

Values TopK(Site& site) {
  site.attributes.Text("to_apply");  // XLA makes this call only for "greater".
  if (site.shape().rank() == 0) return site.Fail("TopK cannot give a scalar");
  return site.Add(op::TopK{.k = site.shape().dims.back()});
}

}  // namespace

Rules CustomCallRules() { return {{"custom-call", Rule::kAny, CustomCall}}; }

Rules XlaTargets() {
  constexpr int kAny = Rule::kAny;
  return {
      {"AllocateBuffer", kAny, Uninitialized},
      {"LayoutConstraint", kAny, PassThrough},
      {"MoveToDevice", kAny, PassThrough},
      {"MoveToHost", kAny, PassThrough},
      {"SPMDFullToShardShape", kAny, Reshard},
      {"SPMDShardToFullShape", kAny, Reshard},
      {"Sharding", kAny, PassThrough},
      {"TopK", 1, TopK},
      {"annotate_device_placement", kAny, PassThrough},
      {"xla.sdy.FuncResultSharding", kAny, PassThrough},
      {"xla.sdy.GlobalToLocalShape", kAny, Reshard},
      {"xla.sdy.LocalToGlobalShape", kAny, Reshard},
      {"xla.sdy.PropagationBarrier", kAny, PassThrough},
      {"xla.sdy.ShardingGroup", kAny, Uninitialized},
  };
}

}  // namespace thunkrt::hlo
