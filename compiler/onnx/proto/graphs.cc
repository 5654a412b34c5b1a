// Protobuf refuses messages nested over 100 deep, which bounds the recursion.

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "compiler/onnx/labels.h"
#include "compiler/onnx/padded_operators.h"
#include "compiler/onnx/proto/conversion.h"
#include "compiler/onnx/stages/sequences.h"

namespace thunkrt::onnx_import {
namespace {

using google::protobuf::RepeatedPtrField;
using onnx::AttributeProto;

bool IsDefaultDomain(std::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

absl::StatusOr<Opsets> ReadOpsets(
    const RepeatedPtrField<onnx::OperatorSetIdProto>& imports, Opsets opsets) {
  std::map<std::string, int64_t> versions;
  for (const onnx::OperatorSetIdProto& entry : imports) {
    const std::string domain =
        IsDefaultDomain(entry.domain()) ? "ai.onnx" : entry.domain();
    const int64_t first =
        versions.emplace(domain, entry.version()).first->second;
    // Converters list it once for each version that they need.
    if (domain == "ai.onnx.ml") opsets.ml = std::max(first, entry.version());
    if (domain != "ai.onnx" && domain != "com.microsoft") continue;
    if (first != entry.version()) {
      return InvalidArgument(domain, " is imported as both opset ", first,
                             " and opset ", entry.version());
    }
    (domain == "ai.onnx" ? opsets.standard : opsets.runtime) = first;
  }
  return opsets;
}

// What is `unsupported` is only noted, so that all of it can be refused at
// once, if it is needed. Any other failure is returned.
absl::Status Defer(const absl::Status& status, std::string_view place,
                   std::vector<std::string>& unsupported) {
  if (!absl::IsUnimplemented(status)) return Annotate(status, place);
  unsupported.push_back(absl::StrCat(status.message(), " (", place, ")"));
  return absl::OkStatus();
}

// An initializer or input that cannot be read becomes a node that cannot be
// imported.
absl::Status DeferValue(const absl::Status& status, const char* kind,
                        const std::string& name, GraphDef& graph) {
  graph.nodes.push_back({.op = "Constant", .outputs = {name}});
  return Defer(status, kind + name, graph.nodes.back().unsupported);
}

absl::Status TakeAttributes(RepeatedPtrField<AttributeProto>& protos,
                            std::string_view owner, ExternalData& data,
                            Attributes& attributes,
                            std::vector<std::string>& unsupported) {
  for (AttributeProto& proto : protos) {
    absl::StatusOr<Attribute> value = TakeAttribute(proto, data);
    if (!value.ok()) {
      RETURN_IF_ERROR(Defer(value.status(),
                            absl::StrCat(proto.name(), " of ", owner),
                            unsupported));
    } else if (!attributes.emplace(proto.name(), *std::move(value)).second) {
      return InvalidArgument("two attributes of ", owner, " are called ",
                             proto.name());
    }
  }
  return absl::OkStatus();
}

void FindReferences(const GraphDef& graph, std::set<std::string>& names) {
  for (const NodeDef& node : graph.nodes) {
    for (const auto& [name, value] : node.attributes) {
      if (const auto* reference = std::get_if<AttributeReference>(&value)) {
        names.insert(reference->name);
      }
    }
    for (const GraphDef* inner : node.graphs()) FindReferences(*inner, names);
  }
}

absl::Status ReadType(const onnx::TypeProto& type, ValueInfo& info) {
  if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET)
    return absl::OkStatus();
  if (type.has_sequence_type()) {
    if (std::exchange(info.is_sequence, true))
      return Unimplemented("a sequence of sequences");
    return ReadType(type.sequence_type().elem_type(), info);
  }
  if (type.has_map_type()) return Unimplemented("a map");
  if (type.has_optional_type()) return Unimplemented("an optional value");
  if (!type.has_tensor_type()) return Unimplemented("a sparse or opaque value");
  const onnx::TypeProto::Tensor& tensor = type.tensor_type();
  if (tensor.elem_type() != onnx::TensorProto::UNDEFINED) {
    ASSIGN_OR_RETURN(info.type, ElementTypeOf(tensor.elem_type()));
  }
  if (!tensor.has_shape()) return absl::OkStatus();
  info.dims.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    Dimension& dimension = info.dims->emplace_back();
    dimension.symbol = dim.dim_param();
    // Some exporters write -1 for an unknown size.
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      dimension.size = dim.dim_value();
    }
  }
  return absl::OkStatus();
}

absl::Status TakeNodes(RepeatedPtrField<onnx::NodeProto>& protos,
                       ExternalData& data, GraphDef& graph) {
  for (onnx::NodeProto& proto : protos) {
    NodeDef node{
        proto.name(),
        OperatorName(proto.domain(), proto.op_type(), proto.overload()),
        {proto.input().begin(), proto.input().end()},
        {proto.output().begin(), proto.output().end()}};
    RETURN_IF_ERROR(TakeAttributes(*proto.mutable_attribute(), node.op, data,
                                   node.attributes, node.unsupported));
    graph.nodes.push_back(std::move(node));
  }
  RETURN_IF_ERROR(ExpandSequenceOperators(graph));
  graph.nodes = WithPaddedOperators(std::move(graph.nodes));
  return ResolveNames(graph);
}

absl::StatusOr<GraphDef> TakeGraph(onnx::GraphProto& proto, ExternalData& data,
                                   bool is_main = false) {
  GraphDef graph;
  absl::flat_hash_set<std::string> initialized;
  for (onnx::TensorProto& initializer : *proto.mutable_initializer()) {
    const std::string& name = initializer.name();
    const absl::StatusOr<Tensor> tensor = TakeTensor(initializer, data);
    initialized.insert(name);
    if (tensor.ok()) {
      graph.initializers.push_back({name, *tensor});
    } else {
      RETURN_IF_ERROR(DeferValue(tensor.status(), "initializer ", name, graph));
      // A list of text may yet turn out to be labels.
      if (initializer.data_type() == onnx::TensorProto::STRING &&
          initializer.dims_size() == 1) {
        const auto& texts = initializer.string_data();
        graph.nodes.back().attributes["value_strings"] =
            std::vector<std::string>(texts.begin(), texts.end());
      }
    }
  }
  for (const onnx::SparseTensorProto& sparse : proto.sparse_initializer()) {
    initialized.insert(sparse.values().name());
    RETURN_IF_ERROR(DeferValue(Unimplemented("a sparse tensor"), "initializer ",
                               sparse.values().name(), graph));
  }
  for (const onnx::ValueInfoProto& input : proto.input()) {
    ValueInfo info{input.name()};
    absl::Status status = ReadType(input.type(), info);
    if (is_main && info.is_sequence) status = Unimplemented("a sequence");
    if (initialized.contains(info.name)) {
      if (status.ok() && info.type) graph.optional_inputs.push_back(info);
      continue;
    }
    graph.inputs.push_back(status.ok() ? info : ValueInfo());
    if (!status.ok())
      RETURN_IF_ERROR(DeferValue(status, "input ", info.name, graph));
  }
  for (const onnx::ValueInfoProto& output : proto.output()) {
    ValueInfo& info = graph.outputs.emplace_back(ValueInfo{output.name()});
    RETURN_IF_ERROR(Defer(ReadType(output.type(), info), "output " + info.name,
                          graph.unsupported));
  }
  RETURN_IF_ERROR(TakeNodes(*proto.mutable_node(), data, graph));
  return graph;
}

absl::StatusOr<ModelDef> TakeModel(onnx::ModelProto& proto, const GraphCut& cut,
                                   ExternalData& data) {
  RETURN_IF_ERROR(CutGraph(cut, *proto.mutable_graph()));
  ModelDef model{.metadata = MetadataOf(proto)};
  ASSIGN_OR_RETURN(model.opsets, ReadOpsets(proto.opset_import(), {}));
  ASSIGN_OR_RETURN(model.graph,
                   TakeGraph(*proto.mutable_graph(), data, /*is_main=*/true));
  DropInputsCutOff(cut, model.graph);
  ReplaceTextByLabels(model.graph);
  std::set<std::string> references;
  FindReferences(model.graph, references);
  if (!references.empty()) {
    return InvalidArgument("an attribute refers to ", *references.begin(),
                           " outside a function");
  }
  for (onnx::FunctionProto& function : *proto.mutable_functions()) {
    const std::string op =
        OperatorName(function.domain(), function.name(), function.overload());
    if (model.functions.contains(op)) {
      return InvalidArgument("two functions are called ", op);
    }
    ASSIGN_OR_RETURN(model.functions[op],
                     TakeFunction(function, model.opsets, data));
  }
  return model;
}

}  // namespace

std::string OperatorName(std::string_view domain, std::string_view type,
                         std::string_view overload) {
  return absl::StrCat(IsDefaultDomain(domain) ? "" : absl::StrCat(domain, "."),
                      type, overload.empty() ? "" : ":", overload);
}

absl::StatusOr<Attribute> TakeAttribute(AttributeProto& proto,
                                        ExternalData& data) {
  if (!proto.ref_attr_name().empty()) {
    return AttributeReference{proto.ref_attr_name()};
  }
  switch (proto.type()) {
    case AttributeProto::INT:
      return Attribute(proto.i());
    case AttributeProto::FLOAT:
      return Attribute(static_cast<double>(proto.f()));
    case AttributeProto::STRING:
      return Attribute(proto.s());
    case AttributeProto::INTS:
      return Dims(proto.ints().begin(), proto.ints().end());
    case AttributeProto::FLOATS:
      return std::vector<double>(proto.floats().begin(), proto.floats().end());
    case AttributeProto::STRINGS:
      return std::vector<std::string>(proto.strings().begin(),
                                      proto.strings().end());
    case AttributeProto::TENSOR:
      return TakeTensor(*proto.mutable_t(), data);
    case AttributeProto::GRAPH: {
      ASSIGN_OR_RETURN(GraphDef graph, TakeGraph(*proto.mutable_g(), data));
      return Attribute(std::make_shared<const GraphDef>(std::move(graph)));
    }
    default:
      return Unimplemented("an attribute of type ",
                           AttributeProto::AttributeType_Name(proto.type()));
  }
}

absl::StatusOr<FunctionDef> TakeFunction(onnx::FunctionProto& proto,
                                         Opsets opsets, ExternalData& data) {
  FunctionDef function;
  ASSIGN_OR_RETURN(function.opsets, ReadOpsets(proto.opset_import(), opsets));
  for (const std::string& name : proto.input()) {
    function.body.inputs.push_back({name});
  }
  for (const std::string& name : proto.output()) {
    function.body.outputs.push_back({name});
  }
  RETURN_IF_ERROR(TakeAttributes(*proto.mutable_attribute_proto(), proto.name(),
                                 data, function.defaults,
                                 function.body.unsupported));
  RETURN_IF_ERROR(
      Annotate(TakeNodes(*proto.mutable_node(), data, function.body),
               "function " + proto.name()));
  function.attributes = {proto.attribute().begin(), proto.attribute().end()};
  for (const auto& [name, value] : function.defaults) {
    function.attributes.insert(name);
  }
  FindReferences(function.body, function.attributes);
  return function;
}

absl::Status ParseModel(const ModelSource& source, const Limits& limits,
                        onnx::ModelProto& model) {
  RETURN_IF_ERROR(ParseFile(source, limits, "an ONNX model", model));
  if (model.has_graph()) return absl::OkStatus();
  return InvalidArgument(source.name(), ": not an ONNX model: no graph");
}

absl::StatusOr<ModelDef> ReadModel(const ModelSource& source,
                                   const GraphCut& cut, const Limits& limits) {
  onnx::ModelProto proto;
  RETURN_IF_ERROR(ParseModel(source, limits, proto));
  ExternalData data(source, limits);
  absl::StatusOr<ModelDef> model = TakeModel(proto, cut, data);
  RETURN_IF_ERROR(Annotate(model.status(), source.name()));
  return model;
}

}  // namespace thunkrt::onnx_import
