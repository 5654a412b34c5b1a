// A graph is cut by changing its inputs and outputs. Reading it then drops the
// nodes that no output needs.

#include <algorithm>
#include <set>

#include "base/names.h"
#include "base/status.h"
#include "compiler/onnx/proto/conversion.h"

namespace thunkrt::onnx_import {
namespace {

using onnx::GraphProto;
using onnx::ValueInfoProto;
using Names = std::set<std::string>;
using ValueInfos = google::protobuf::RepeatedPtrField<ValueInfoProto>;

Names NamesIn(const GraphProto& graph) {
  Names names;
  for (const auto& input : graph.input()) names.insert(input.name());
  for (const auto& tensor : graph.initializer()) names.insert(tensor.name());
  for (const auto& node : graph.node())
    names.insert(node.output().begin(), node.output().end());
  names.erase("");
  return names;
}

// With as much of its type as the graph declares.
ValueInfoProto InfoOf(const GraphProto& graph, const std::string& name) {
  for (const ValueInfos* infos :
       {&graph.input(), &graph.output(), &graph.value_info()}) {
    for (const ValueInfoProto& info : *infos) {
      if (info.name() == name) return info;
    }
  }
  ValueInfoProto info;
  info.set_name(name);
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    if (tensor.name() != name) continue;
    auto* type = info.mutable_type()->mutable_tensor_type();
    type->set_elem_type(tensor.data_type());
    auto* shape = type->mutable_shape();
    for (const int64_t size : tensor.dims())
      shape->add_dim()->set_dim_value(size);
  }
  return info;
}

absl::StatusOr<ValueInfos> InfosOf(const GraphProto& graph, const Names& known,
                                   const std::vector<std::string>& names) {
  ValueInfos infos;
  Names seen;
  for (const std::string& name : names) {
    if (!known.contains(name)) {
      const std::vector<std::string> all(known.begin(), known.end());
      return InvalidArgument("the main graph has no value called '", name,
                             "'; the nearest is '", NearestName(name, all),
                             "'");
    }
    if (!seen.insert(name).second)
      return InvalidArgument("the value '", name, "' is asked for twice");
    infos.Add(InfoOf(graph, name));
  }
  return infos;
}

// Leaves the graph without anything that gives `names`.
void Undefine(const Names& names, Names known, GraphProto& graph) {
  const auto erase_from = [&](auto& parts) {
    const auto is_cut = [&](const auto& part) {
      return names.contains(part.name());
    };
    parts.erase(std::remove_if(parts.begin(), parts.end(), is_cut),
                parts.end());
  };
  erase_from(*graph.mutable_input());
  erase_from(*graph.mutable_initializer());
  // The node's other outputs may still be needed.
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (std::string& output : *node.mutable_output()) {
      if (!names.contains(output)) continue;
      while (!known.insert(output).second) output += " (cut off)";
    }
  }
}

}  // namespace

absl::Status CutGraph(const GraphCut& cut, GraphProto& graph) {
  if (cut.empty()) return absl::OkStatus();
  const Names known = NamesIn(graph);
  ASSIGN_OR_RETURN(ValueInfos inputs, InfosOf(graph, known, cut.inputs));
  ASSIGN_OR_RETURN(ValueInfos outputs, InfosOf(graph, known, cut.outputs));
  if (!outputs.empty()) graph.mutable_output()->Swap(&outputs);
  Undefine({cut.inputs.begin(), cut.inputs.end()}, known, graph);
  inputs.MergeFrom(graph.input());
  graph.mutable_input()->Swap(&inputs);
  return absl::OkStatus();
}

void DropInputsCutOff(const GraphCut& cut, GraphDef& graph) {
  if (cut.inputs.empty()) return;
  Names kept(cut.inputs.begin(), cut.inputs.end());
  for (const ValueInfo& output : graph.outputs) kept.insert(output.name);
  for (const NodeDef& node : graph.nodes) {
    for (const std::string& name : node.NamesUsed()) kept.insert(name);
  }
  std::erase_if(graph.inputs, [&](const ValueInfo& input) {
    return !kept.contains(input.name);
  });
}

}  // namespace thunkrt::onnx_import
