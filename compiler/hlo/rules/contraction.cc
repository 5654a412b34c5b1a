#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/hlo/rules.h"
#include "compiler/hlo/rules/convolution.h"

namespace thunkrt::hlo {
namespace {

Values Dot(Site& site) {
  Attributes& a = site.attributes;
  if (absl::StrContains(a.Text("operand_precision"), "packed_nibble")) {
    return site.Refuse("dot of packed nibbles");
  }
  const DotDimensions dimensions{
      .lhs_batch = a.Integers("lhs_batch_dims"),
      .rhs_batch = a.Integers("rhs_batch_dims"),
      .lhs_contracting = a.Integers("lhs_contracting_dims"),
      .rhs_contracting = a.Integers("rhs_contracting_dims")};
  return {site.builder.Dot(site.inputs[0], site.inputs[1], dimensions,
                           site.shape().type)};
}

// Where `labels`, such as b01f, has each of `before`, the digits and `after`.
Dims FindLabels(std::string_view labels, std::string_view before,
                std::string_view after) {
  constexpr std::string_view kDigits = "0123456789";
  const size_t num_spatial = labels.size() < 2 ? 0 : labels.size() - 2;
  Dims positions;
  for (const char label :
       absl::StrCat(before, kDigits.substr(0, num_spatial), after)) {
    positions.push_back(static_cast<int64_t>(labels.find(label)));
  }
  return positions;
}

Values Convolution(Site& site) {
  Attributes& a = site.attributes;
  const std::vector<std::string> labels = absl::StrSplit(
      a.Text("dim_labels"), absl::ByAnyChar("_->"), absl::SkipEmpty());
  if (labels.size() != 3)
    return site.Fail("expected dim_labels like b01f_01io->b01f");
  GeneralConvolution convolution{
      .input_order = FindLabels(labels[0], "b", "f"),
      .kernel_order = FindLabels(labels[1], "", "io"),
      .output_order = FindLabels(labels[2], "b", "f"),
      .batch_groups = a.Integer("batch_group_count", 1)};
  convolution.canonical = {.type = site.shape().type,
                           .window = a.ReadWindow(&convolution.reversed),
                           .groups = a.Integer("feature_group_count", 1)};
  return {Convolve(site.builder, site.inputs[0], site.inputs[1],
                   std::move(convolution))};
}

}  // namespace

Rules ContractionRules() {
  return {{"convolution", 2, Convolution}, {"dot", 2, Dot}};
}

}  // namespace thunkrt::hlo
