#ifndef THUNKRT_COMPILER_IR_IMPORT_OPTIONS_H_
#define THUNKRT_COMPILER_IR_IMPORT_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/limits.h"
#include "base/tensor.h"
#include "program/signature.h"

namespace thunkrt {

enum class HostLayouts : uint8_t {
  kRowMajor,
  kModule,  // Those that an HLO module's header names.
};

// A result that is computed in a parameter's buffer.
struct NamedAlias {
  std::string result;
  std::string parameter;
};

// The values that a named dimension may have.
struct SizeRange {
  int64_t least = 0;
  int64_t most = least;
  bool operator==(const SizeRange&) const = default;
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const SizeRange& range) {
    sink.Append(range.least == range.most
                    ? absl::StrCat(range.least)
                    : absl::StrCat(range.least, "..", range.most));
  }
};

// What the front ends take. Ports go by their names, or by argN
// and outN.
struct ImportOptions {
  // Turn parameters into constants, and supply the constants that a dump
  // elides.
  std::vector<NamedTensor> weights;
  // If set, it has a flag for each weight. Those that this model takes are
  // raised, and the others are no error: another model may take them.
  std::vector<bool>* used_weights = nullptr;
  // If set, it may give a weight of its port's type in place of one that has
  // another. What it returns must outlive the import.
  std::function<absl::StatusOr<const Tensor*>(const Tensor&,
                                              const SymbolicPort&)>
      convert_weight;

  Limits limits;
  HostLayouts host_layouts = HostLayouts::kRowMajor;
  std::map<std::string, Layout> layouts;  // These win over `host_layouts`.
  std::vector<NamedAlias> aliases;        // Beside the model's own.
  bool state = false;                     // Whether to KeepStateInPlace.
  std::optional<Denormals> denormals;     // Unset follows the source.

  // HLO only. Seeded values stand in for elided constants that no weight
  // supplies, and the module is marked as fit for timing only.
  bool fill_elided_constants = false;

  // Sizes that the model leaves free stay so, unless these fix or bound them.
  // Each set makes one entry point; without any there is one entry point.
  std::vector<std::map<std::string, SizeRange>> dims;
  // For every entry point. Each dimension is a number, a name or a formula.
  std::map<std::string, std::vector<std::string>> input_shapes;
};

// For each of `ports`, the weight that it takes, or null. Names match as in
// MatchTensors. Shapes are not checked, so they may still be unknown.
absl::StatusOr<std::vector<const Tensor*>> MatchWeights(
    absl::Span<const SymbolicPort> ports, const ImportOptions& options);

// As MatchWeights, and each weight must have its port's shape.
absl::StatusOr<std::vector<const Tensor*>> BindWeights(
    absl::Span<const SymbolicPort> ports, const ImportOptions& options);

// Applies the options' layouts, aliases and denormals to a signature that holds
// the source's own and no longer lists the parameters bound to weights. Ports
// whose host layout is empty become row-major.
absl::Status ApplyOptions(const ImportOptions& options,
                          SymbolicSignature& signature);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_IMPORT_OPTIONS_H_
