#include "compiler/onnx/labels.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"

namespace thunkrt::onnx_import {
namespace {

using Texts = std::vector<std::string>;

constexpr int64_t kStringDataType = 8;  // In TensorProto.

// Their results only hold elements of their first inputs.
constexpr std::string_view kSelectors[] = {
    "Expand",    "Flatten",
    "Gather",    "GatherElements",
    "Reshape",   "Slice",
    "Squeeze",   "Transpose",
    "Unsqueeze", "ai.onnx.ml.ArrayFeatureExtractor"};

// What the elements of a value stand for, or else its columns.
struct Labels {
  std::shared_ptr<const Texts> texts;
  bool are_of_columns = false;
};

// Removes the attribute, if it has this type.
template <typename T>
std::optional<T> Take(NodeDef& node, std::string_view name) {
  const auto found = node.attributes.find(name);
  if (found == node.attributes.end() ||
      !std::holds_alternative<T>(found->second))
    return std::nullopt;
  return std::get<T>(std::move(node.attributes.extract(found).mapped()));
}

// The index of each of `texts` in `list`, which gains those that it lacks.
Dims Intern(const Texts& texts, Texts& list) {
  absl::flat_hash_map<std::string, int64_t> indices;
  for (size_t i = 0; i < list.size(); ++i) indices.try_emplace(list[i], i);
  Dims found;
  for (const std::string& text : texts) {
    const auto [entry, is_new] = indices.try_emplace(text, list.size());
    if (is_new) list.push_back(text);
    found.push_back(entry->second);
  }
  return found;
}

// Replaces the attribute `from`, if it has any text, by indices called `to`.
std::optional<Labels> Number(NodeDef& node, std::string_view from,
                             const std::string& to) {
  const Texts texts = Take<Texts>(node, from).value_or(Texts());
  if (texts.empty()) return std::nullopt;
  Texts list;
  node.attributes[to] = Intern(texts, list);
  return Labels{std::make_shared<const Texts>(std::move(list))};
}

std::optional<Labels> RewriteZipMap(NodeDef& node) {
  Texts texts = Take<Texts>(node, "classlabels_strings").value_or(Texts());
  if (texts.empty()) {
    for (const int64_t label :
         Take<Dims>(node, "classlabels_int64s").value_or(Dims()))
      texts.push_back(absl::StrCat(label));
  }
  node.attributes["classlabels_int64s"] = Sequence(texts.size());
  return Labels{std::make_shared<const Texts>(std::move(texts)), true};
}

// Spells CategoryMapper, and the first LabelEncoder, as the later one. They map
// text to integers, or else back.
void RespellAsKeys(NodeDef& node, bool takes_text) {
  std::optional<Texts> texts = Take<Texts>(node, "cats_strings");
  if (!texts) texts = Take<Texts>(node, "classes_strings");
  if (!texts) return;
  node.op = "ai.onnx.ml.LabelEncoder";
  node.attributes[takes_text ? "values_int64s" : "keys_int64s"] =
      Take<Dims>(node, "cats_int64s").value_or(Sequence(texts->size()));
  node.attributes[takes_text ? "keys_strings" : "values_strings"] = *texts;
}

std::optional<Labels> RewriteEncoder(NodeDef& node, const Labels* input) {
  RespellAsKeys(node, input != nullptr);
  if (input != nullptr) {
    Texts list = *input->texts;
    const std::optional<Texts> keys = Take<Texts>(node, "keys_strings");
    if (keys) node.attributes["keys_int64s"] = Intern(*keys, list);
    if (!keys) node.unsupported.push_back(node.op + " of text by numbers");
  }
  const std::optional<Texts> values = Take<Texts>(node, "values_strings");
  if (!values) return std::nullopt;
  Texts list;
  node.attributes["values_int64s"] = Intern(*values, list);
  node.attributes["default_int64"] = Intern(
      {Take<std::string>(node, "default_string").value_or("_Unused")}, list)[0];
  return Labels{std::make_shared<const Texts>(std::move(list))};
}

class Rewriter {
 public:
  const Labels* Find(const std::string& name) const {
    const auto found = labels_.find(name);
    return found == labels_.end() ? nullptr : &found->second;
  }

  void Visit(NodeDef& node) {
    const std::optional<Labels> labels =
        TakesLabels(node) ? RewriteUser(node) : RewriteSource(node);
    if (labels && node.WantsOutput(0)) labels_[node.outputs[0]] = *labels;
  }

 private:
  bool TakesLabels(const NodeDef& node) const {
    const auto has_labels = [&](const std::string& name) { return Find(name); };
    return std::ranges::any_of(node.inputs, has_labels) ||
           std::ranges::any_of(node.graphs(), [&](const GraphDef* graph) {
             return std::ranges::any_of(graph->captures, has_labels);
           });
  }

  static bool IsEncoder(const NodeDef& node) {
    return node.op == "ai.onnx.ml.LabelEncoder" ||
           node.op == "ai.onnx.ml.CategoryMapper";
  }

  static std::optional<Labels> RewriteSource(NodeDef& node) {
    if (IsEncoder(node)) return RewriteEncoder(node, nullptr);
    if (node.op == "ai.onnx.ml.ZipMap") return RewriteZipMap(node);
    if (node.op == "ai.onnx.ml.TreeEnsembleClassifier")
      return Number(node, "classlabels_strings", "classlabels_int64s");
    if (node.op == "ai.onnx.ml.LinearClassifier" ||
        node.op == "ai.onnx.ml.SVMClassifier")
      return Number(node, "classlabels_strings", "classlabels_ints");
    if (node.op != "Constant") return std::nullopt;
    std::optional<Labels> labels = Number(node, "value_strings", "value_ints");
    if (labels) node.unsupported.clear();
    return labels;
  }

  std::optional<Labels> RewriteUser(NodeDef& node) const {
    const Labels* first = node.inputs.empty() ? nullptr : Find(node.inputs[0]);
    if (first != nullptr && node.op == "Identity") return *first;
    if (first != nullptr && !first->are_of_columns) {
      const auto others = absl::MakeConstSpan(node.inputs).subspan(1);
      const auto is_alike = [&](const std::string& name) {
        const Labels* other = Find(name);
        return other && !other->are_of_columns &&
               *other->texts == *first->texts;
      };
      const auto is_plain = [&](const std::string& name) {
        return !Find(name);
      };
      if (node.op == "Concat" && std::ranges::all_of(others, is_alike))
        return *first;
      if (std::ranges::count(kSelectors, node.op) > 0 &&
          std::ranges::all_of(others, is_plain))
        return *first;
      if (node.op == "Cast" && Take<int64_t>(node, "to") == kStringDataType) {
        node = {node.name, "Identity", node.inputs, node.outputs};
        return *first;
      }
      if (IsEncoder(node)) return RewriteEncoder(node, first);
    }
    const bool is_map = first != nullptr && first->are_of_columns;
    node.unsupported.push_back(node.op + (is_map ? " of a map" : " of text"));
    return std::nullopt;
  }

  absl::flat_hash_map<std::string, Labels> labels_;
};

}  // namespace

void ReplaceTextByLabels(GraphDef& graph) {
  Rewriter rewriter;
  for (NodeDef& node : graph.nodes) rewriter.Visit(node);
  for (ValueInfo& output : graph.outputs) {
    const Labels* labels = rewriter.Find(output.name);
    if (labels == nullptr) continue;
    output = {.name = output.name, .labels = *labels->texts};
    const std::string place = absl::StrCat("(output ", output.name, ")");
    std::erase_if(graph.unsupported, [&](const std::string& what) {
      return what.ends_with(place);
    });
  }
}

}  // namespace thunkrt::onnx_import
