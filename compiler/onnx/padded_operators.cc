#include "compiler/onnx/padded_operators.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace thunkrt::onnx_import {
namespace {

constexpr std::string_view kPrefix = "thunkrt.Padded";

// The axis along which an output is cut.
enum class Cut : uint8_t { kNone, kFirst, kSecond, kOfAttribute };

// One for each output. Empty for any other operator.
std::vector<Cut> CutsOf(std::string_view op) {
  using enum Cut;
  if (op == "Compress") return {kOfAttribute};
  if (op == "NonMaxSuppression") return {kFirst};
  if (op == "NonZero") return {kSecond};
  if (op == "Unique") return {kOfAttribute, kFirst, kNone, kFirst};
  return {};
}

void AddSteps(NodeDef node, const std::vector<Cut>& cuts,
              std::vector<NodeDef>& nodes) {
  const auto named =
      std::ranges::find_if_not(node.outputs, &std::string::empty);
  if (named == node.outputs.end()) return;
  const std::string count = *named + " (count)";
  node.stands_for = node.Describe();
  node.op = absl::StrCat(kPrefix, node.op);
  node.outputs.resize(std::max(node.outputs.size(), cuts.size()));
  node.outputs.insert(node.outputs.begin() + std::ssize(cuts), count);
  std::vector<NodeDef> after;
  for (size_t i = 0; i < cuts.size(); ++i) {
    std::string& output = node.outputs[i];
    if (output.empty() || cuts[i] == Cut::kNone) continue;
    NodeDef slice{.name = node.name,
                  .op = "Slice",
                  .inputs = {output + " (padded)", "", count},
                  .outputs = {output},
                  .attributes = {{"starts", Dims{0}}},
                  .stands_for = node.stands_for};
    if (cuts[i] == Cut::kOfAttribute && node.attributes.contains("axis")) {
      // Through a node, since in a function it may be a reference.
      slice.inputs.push_back(output + " (axis)");
      after.push_back(
          {.name = node.name,
           .op = "Constant",
           .outputs = {slice.inputs.back()},
           .attributes = {{"value_int", node.attributes.at("axis")}},
           .stands_for = node.stands_for});
    } else {
      slice.attributes["axes"] = Dims{cuts[i] == Cut::kSecond ? 1 : 0};
    }
    output = slice.inputs[0];
    after.push_back(std::move(slice));
  }
  nodes.push_back(std::move(node));
  nodes.insert(nodes.end(), after.begin(), after.end());
}

}  // namespace

std::vector<NodeDef> WithPaddedOperators(std::vector<NodeDef> nodes) {
  std::vector<NodeDef> result;
  // PyTorch repeats a NonZero wherever it indexes by one mask. Sharing them
  // shows that their sizes are equal.
  std::map<std::string, std::string> nonzeros;
  for (NodeDef& node : nodes) {
    if (node.op == "NonZero" && node.inputs.size() == 1 &&
        node.WantsOutput(0)) {
      const auto [first, is_new] =
          nonzeros.emplace(node.inputs[0], node.outputs[0]);
      if (!is_new) {
        node.stands_for = node.Describe();
        node.op = "Identity";
        node.inputs = {first->second};
      }
    }
    if (const std::vector<Cut> cuts = CutsOf(node.op); !cuts.empty()) {
      AddSteps(std::move(node), cuts, result);
    } else {
      result.push_back(std::move(node));
    }
  }
  return result;
}

std::string_view WithoutPadding(std::string_view op) {
  return absl::StripPrefix(op, kPrefix);
}

}  // namespace thunkrt::onnx_import
