// Protobuf refuses messages nested over 100 deep, which bounds the recursion.

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "compiler/onnx/proto/conversion.h"

namespace thunkrt::onnx_import {
namespace {

using google::protobuf::RepeatedPtrField;
using onnx::AttributeProto;

bool IsDefaultDomain(std::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

std::string OperatorName(std::string_view domain, std::string_view type,
                         std::string_view overload) {
  return absl::StrCat(IsDefaultDomain(domain) ? "" : absl::StrCat(domain, "."),
                      type, overload.empty() ? "" : ":", overload);
}

int64_t DefaultOpset(const RepeatedPtrField<onnx::OperatorSetIdProto>& imports,
                     int64_t otherwise) {
  for (const onnx::OperatorSetIdProto& entry : imports) {
    if (IsDefaultDomain(entry.domain())) return entry.version();
  }
  return otherwise;
}

// What is unsupported is noted in `graph`, so that all of it can be refused at
// once. Any other failure is returned.
absl::Status Defer(const absl::Status& status, std::string_view place,
                   GraphDef& graph) {
  if (!absl::IsUnimplemented(status)) return Annotate(status, place);
  graph.unsupported.push_back(absl::StrCat(status.message(), " (", place, ")"));
  return absl::OkStatus();
}

absl::Status ReadType(const onnx::TypeProto& type, ValueInfo& info) {
  if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET)
    return absl::OkStatus();
  if (type.has_sequence_type()) return Unimplemented("a sequence");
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
    for (AttributeProto& attribute : *proto.mutable_attribute()) {
      absl::StatusOr<Attribute> value = TakeAttribute(attribute, data);
      if (value.ok()) {
        node.attributes[attribute.name()] = *std::move(value);
      } else {
        RETURN_IF_ERROR(Defer(value.status(),
                              absl::StrCat(attribute.name(), " of ", node.op),
                              graph));
      }
    }
    graph.nodes.push_back(std::move(node));
  }
  return ResolveNames(graph);
}

absl::StatusOr<GraphDef> TakeGraph(onnx::GraphProto& proto,
                                   ExternalData& data) {
  GraphDef graph;
  absl::flat_hash_set<std::string> initialized;
  for (onnx::TensorProto& initializer : *proto.mutable_initializer()) {
    const absl::StatusOr<Tensor> tensor = TakeTensor(initializer, data);
    RETURN_IF_ERROR(
        Defer(tensor.status(), "initializer " + initializer.name(), graph));
    graph.initializers.push_back(
        {initializer.name(), tensor.value_or(Tensor())});
    initialized.insert(initializer.name());
  }
  if (proto.sparse_initializer_size() > 0) {
    graph.unsupported.emplace_back("sparse initializers");
  }
  for (const onnx::ValueInfoProto& input : proto.input()) {
    if (initialized.contains(input.name())) continue;
    ValueInfo& info = graph.inputs.emplace_back(ValueInfo{input.name()});
    RETURN_IF_ERROR(
        Defer(ReadType(input.type(), info), "input " + info.name, graph));
  }
  for (const onnx::ValueInfoProto& output : proto.output()) {
    ValueInfo& info = graph.outputs.emplace_back(ValueInfo{output.name()});
    RETURN_IF_ERROR(
        Defer(ReadType(output.type(), info), "output " + info.name, graph));
  }
  RETURN_IF_ERROR(TakeNodes(*proto.mutable_node(), data, graph));
  return graph;
}

absl::StatusOr<ModelDef> TakeModel(onnx::ModelProto& proto,
                                   ExternalData& data) {
  if (!proto.has_graph()) return InvalidArgument("not an ONNX model: no graph");
  ModelDef model;
  model.opset = DefaultOpset(proto.opset_import(), kNewestOpset);
  if (model.opset < 1 || model.opset > kNewestOpset) {
    return Unimplemented("the model has opset ", model.opset,
                         ", and the newest supported is ", kNewestOpset);
  }
  ASSIGN_OR_RETURN(model.graph, TakeGraph(*proto.mutable_graph(), data));
  for (onnx::FunctionProto& function : *proto.mutable_functions()) {
    const std::string op =
        OperatorName(function.domain(), function.name(), function.overload());
    ASSIGN_OR_RETURN(model.functions[op],
                     TakeFunction(function, model.opset, data));
  }
  return model;
}

}  // namespace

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
    case AttributeProto::TENSOR: {
      ASSIGN_OR_RETURN(Tensor tensor, TakeTensor(*proto.mutable_t(), data));
      return Attribute(std::move(tensor));
    }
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
                                         int64_t opset, ExternalData& data) {
  FunctionDef function;
  function.opset = DefaultOpset(proto.opset_import(), opset);
  for (const std::string& name : proto.input()) {
    function.body.inputs.push_back({name});
  }
  for (const std::string& name : proto.output()) {
    function.body.outputs.push_back({name});
  }
  for (AttributeProto& attribute : *proto.mutable_attribute_proto()) {
    ASSIGN_OR_RETURN(function.defaults[attribute.name()],
                     TakeAttribute(attribute, data));
  }
  RETURN_IF_ERROR(
      Annotate(TakeNodes(*proto.mutable_node(), data, function.body),
               "function " + proto.name()));
  return function;
}

absl::StatusOr<ModelDef> ReadModel(const std::string& path,
                                   const Limits& limits) {
  onnx::ModelProto proto;
  RETURN_IF_ERROR(ParseFile(path, limits, "an ONNX model", proto));
  ExternalData data(path, limits);
  absl::StatusOr<ModelDef> model = TakeModel(proto, data);
  RETURN_IF_ERROR(Annotate(model.status(), path));
  return model;
}

}  // namespace thunkrt::onnx_import
