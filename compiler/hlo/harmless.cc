#include <algorithm>
#include <string_view>

#include "absl/strings/str_split.h"
#include "compiler/hlo/attributes.h"

namespace thunkrt::hlo {
namespace {

// Each field lists its words with blanks. An empty one allows any.
struct Harmless {
  std::string_view names;
  std::string_view owners;
  std::string_view values;
};

constexpr Harmless kHarmless[] = {
    // These tell where a value came from.
    {"metadata statistics origin original_value"},
    {"origin_recovery_table debug_attributes", "module"},
    // Hints to XLA's passes, and what they chose. A custom call's config is
    // read key by key, or handed to the host.
    {"frontend_attributes backend_config"},
    {"kind", "fusion"},
    {"is_composite", "call"},
    {"cross_program_prefetch_index", "copy-start"},
    {"alias_passthrough_params", "module"},
    // These place values on devices. Whatever then tells devices apart is
    // refused where there are several.
    {"sharding parameter_replication"},
    {"domain", "domain"},
    {"execution_thread", "computation"},
    {"allow_spmd_sharding_propagation_to_parameters "
     "allow_spmd_sharding_propagation_to_output",
     "module"},
    {"channel_id use_global_device_ids constrain_layout",
     "all-gather all-reduce all-to-all collective-broadcast collective-permute "
     "reduce-scatter"},
    // Order shows only in side effects, which keep the order of the text.
    {"control-predecessors"},
    {"is_scheduled", "module"},
    {"schedule custom_call_has_side_effect", "custom-call"},
    // XLA's conventions for calling. A host's function has our own: it gets
    // row-major arrays. The built-in targets compute the same in place.
    {"api_version operand_layout_constraints output_to_operand_aliasing",
     "custom-call"},
    // A fusion computes the same in place.
    {"output_to_operand_aliasing", "fusion"},
    // Promises that we do not rely on, or keep anyway.
    {"indices_are_sorted", "gather scatter"},
    {"unique_indices", "scatter"},
    {"is_stable", "sort topk"},
    // Only a dynamic shape needs it, and those are refused.
    {"inferred_dimension", "reshape"},
    // Defaults.
    {"feature_group_count batch_group_count", "custom-call", "1"},
    {"called_computations window", "custom-call", "{}"},
    {"convolution_kind", "convolution", "unset fprop"},
    {"result_accuracy", "", "{mode=default} {mode=DEFAULT}"},
};

bool Allows(std::string_view words, std::string_view word) {
  for (const std::string_view listed : absl::StrSplit(words, ' ')) {
    if (listed == word) return true;
  }
  return words.empty();
}

}  // namespace

bool IsHarmless(std::string_view owner, const Attribute& attribute) {
  return std::ranges::any_of(kHarmless, [&](const Harmless& row) {
    return Allows(row.names, attribute.name) && Allows(row.owners, owner) &&
           Allows(row.values, attribute.value);
  });
}

}  // namespace thunkrt::hlo
