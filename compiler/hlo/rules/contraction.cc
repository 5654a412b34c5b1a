#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

using enum ElementType;

// What an `algorithm` rounds the operands to, and sums their products in.
struct Algorithm {
  std::string_view name;
  ElementType operands;
  ElementType sum;
};

// Those in several passes approach the product in f32.
constexpr Algorithm kAlgorithms[] = {
    {"dot_any_f8_any_f8_f32", kF32, kF32},
    {"dot_any_f8_any_f8_f32_fast_accum", kF32, kF32},
    {"dot_f16_f16_f16", kF16, kF16},
    {"dot_f16_f16_f32", kF16, kF32},
    {"dot_bf16_bf16_bf16", kBF16, kBF16},
    {"dot_bf16_bf16_f32", kBF16, kF32},
    {"dot_bf16_bf16_f32_x3", kF32, kF32},
    {"dot_bf16_bf16_f32_x6", kF32, kF32},
    {"dot_bf16_bf16_f32_x9", kF32, kF32},
    {"dot_tf32_tf32_f32", kF32, kF32},
    {"dot_tf32_tf32_f32_x3", kF32, kF32},
    {"dot_f32_f32_f32", kF32, kF32},
    {"dot_f64_f64_f64", kF64, kF64},
};

// Rounds the inputs as the instruction asks, and returns the type to sum in.
ElementType ApplyPrecision(Site& site) {
  // Each of these asks for at most the operands' own, which they always get.
  site.attributes.Read("operand_precision", [&](Scanner& scanner) {
    scanner.List("{", "}", [&] {
      const std::string word = absl::AsciiStrToLower(scanner.Word());
      if (word == "default" || word == "high" || word == "highest") return;
      site.Refuse(absl::StrCat("the operand_precision ", word));
    });
  });
  const std::string name =
      absl::AsciiStrToLower(site.attributes.Text("algorithm"));
  if (name.empty() || name == "unset") return site.shape().type;
  const Algorithm* algorithm =
      std::ranges::find(kAlgorithms, name, &Algorithm::name);
  for (Value& input : site.inputs) {
    if (algorithm == std::end(kAlgorithms) || !IsFloat(input->type())) {
      site.Refuse(absl::StrCat("the algorithm ", name, " on ",
                               ElementTypeName(input->type())));
      return site.shape().type;
    }
    input = site.builder.Convert(input, algorithm->operands);
    if (name == "dot_tf32_tf32_f32") {
      input = site.builder.Add(
          op::Elementwise{ScalarOp::kReducePrecision, kF32, 8, 10}, {input});
    }
  }
  return algorithm->sum;
}

Values Dot(Site& site) {
  Attributes& a = site.attributes;
  const ElementType type = ApplyPrecision(site);
  const DotDimensions dimensions{
      .lhs_batch = a.Integers("lhs_batch_dims"),
      .rhs_batch = a.Integers("rhs_batch_dims"),
      .lhs_contracting = a.Integers("lhs_contracting_dims"),
      .rhs_contracting = a.Integers("rhs_contracting_dims")};
  Builder& b = site.builder;
  return {b.Convert(b.Dot(site.inputs[0], site.inputs[1], dimensions, type),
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
  GeneralConvolution convolution = ReadConvolution(site);
  Builder& b = site.builder;
  return {b.Convert(
      Convolve(b, site.inputs[0], site.inputs[1], std::move(convolution)),
      site.shape().type)};
}

}  // namespace

GeneralConvolution ReadConvolution(Site& site) {
  Attributes& a = site.attributes;
  const std::vector<std::string> labels = absl::StrSplit(
      a.Text("dim_labels"), absl::ByAnyChar("_->"), absl::SkipEmpty());
  if (labels.size() != 3) {
    site.Fail("expected dim_labels like b01f_01io->b01f");
    return {};
  }
  GeneralConvolution convolution{
      .input_order = FindLabels(labels[0], "b", "f"),
      .kernel_order = FindLabels(labels[1], "", "io"),
      .output_order = FindLabels(labels[2], "b", "f"),
      .batch_groups = a.Integer("batch_group_count", 1)};
  convolution.canonical = {.type = ApplyPrecision(site),
                           .window = a.ReadWindow(&convolution.reversed),
                           .groups = a.Integer("feature_group_count", 1)};
  return convolution;
}

Rules ContractionRules() {
  return {{"convolution", 2, Convolution}, {"dot", 2, Dot}};
}

}  // namespace thunkrt::hlo
