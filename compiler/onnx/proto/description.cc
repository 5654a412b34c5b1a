#include "compiler/onnx/description.h"

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/proto/conversion.h"

namespace thunkrt {
namespace onnx_import {
namespace {

using onnx::TypeProto;
using Port = OnnxDescription::Port;
using Texts = std::map<std::string, std::string>;

// Before IR version 4, every initializer had to be listed as an input.
constexpr int64_t kFirstIrWithDefaults = 4;

// Keys of a program's metadata that our own tools read.
constexpr std::string_view kOwnPrefixes[] = {"onnx.", "python.", "thunkrt."};

std::string SpellElement(int32_t type) {
  if (!onnx::TensorProto::DataType_IsValid(type)) return absl::StrCat(type);
  return absl::AsciiStrToLower(onnx::TensorProto::DataType_Name(type));
}

std::string SpellType(const TypeProto& type) {
  const auto spell = [](const char* kind, const auto&... parts) {
    return absl::StrCat(kind, "(", parts..., ")");
  };
  switch (type.value_case()) {
    case TypeProto::kTensorType:
      return spell("tensor", SpellElement(type.tensor_type().elem_type()));
    case TypeProto::kSparseTensorType:
      return spell("sparse_tensor",
                   SpellElement(type.sparse_tensor_type().elem_type()));
    case TypeProto::kSequenceType:
      return spell("seq", SpellType(type.sequence_type().elem_type()));
    case TypeProto::kOptionalType:
      return spell("optional", SpellType(type.optional_type().elem_type()));
    case TypeProto::kMapType:
      return spell("map", SpellElement(type.map_type().key_type()), ",",
                   SpellType(type.map_type().value_type()));
    default:
      return "";
  }
}

Port DescribePort(const onnx::ValueInfoProto& value) {
  Port port{value.name(), SpellType(value.type())};
  if (!value.type().tensor_type().has_shape()) return port;
  port.dims.emplace();
  for (const auto& dim : value.type().tensor_type().shape().dim()) {
    const bool is_known = dim.has_dim_value() && dim.dim_value() >= 0;
    port.dims->push_back(
        {is_known ? std::optional(dim.dim_value()) : std::nullopt,
         dim.dim_param(), dim.denotation()});
  }
  return port;
}

Texts FieldsOf(const onnx::ModelProto& model) {
  Texts fields = {
      {"producer_name", model.producer_name()},
      {"producer_version", model.producer_version()},
      {"domain", model.domain()},
      {"model_version",
       model.has_model_version() ? absl::StrCat(model.model_version()) : ""},
      {"doc_string", model.doc_string()},
      {"graph_name", model.graph().name()},
      {"graph_doc_string", model.graph().doc_string()}};
  std::erase_if(fields, [](const auto& field) { return field.second.empty(); });
  return fields;
}

Texts PropertiesOf(const onnx::ModelProto& model) {
  Texts properties;
  for (const auto& entry : model.metadata_props())
    properties[entry.key()] = entry.value();
  return properties;
}

// Finds the files and the operators that a model uses, at any depth.
class Survey {
 public:
  explicit Survey(OnnxDescription& found) : found_(found) {}

  void Visit(const onnx::ModelProto& model) {
    Visit(model.graph());
    for (const onnx::FunctionProto& function : model.functions()) {
      VisitAll(function.node());
      VisitAll(function.attribute_proto());
    }
    for (const onnx::FunctionProto& function : model.functions()) {
      found_.undefined_operators.erase(OperatorName(
          function.domain(), function.name(), function.overload()));
    }
  }

 private:
  template <typename Parts>
  void VisitAll(const Parts& parts) {
    for (const auto& part : parts) Visit(part);
  }

  void Visit(const onnx::GraphProto& graph) {
    VisitAll(graph.initializer());
    VisitAll(graph.node());
  }

  void Visit(const onnx::NodeProto& node) {
    VisitAll(node.attribute());
    if (node.domain() == "com.microsoft" || node.domain() == "ai.onnx.ml")
      return;
    const std::string op =
        OperatorName(node.domain(), node.op_type(), node.overload());
    if (!FindOperator(op) && !IsStandardOperator(op))
      found_.undefined_operators.insert(op);
  }

  void Visit(const onnx::AttributeProto& attribute) {
    if (attribute.has_t()) Visit(attribute.t());
    if (attribute.has_g()) Visit(attribute.g());
  }

  void Visit(const onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location")
        found_.external_files.insert(entry.value());
    }
  }

  OnnxDescription& found_;
};

OnnxDescription Describe(const onnx::ModelProto& model) {
  const onnx::GraphProto& graph = model.graph();
  OnnxDescription description{.fields = FieldsOf(model),
                              .properties = PropertiesOf(model)};
  std::set<std::string_view> initialized;
  for (const auto& tensor : graph.initializer())
    initialized.insert(tensor.name());
  for (const auto& tensor : graph.sparse_initializer())
    initialized.insert(tensor.values().name());
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!initialized.contains(input.name())) {
      description.inputs.push_back(DescribePort(input));
    } else if (model.ir_version() >= kFirstIrWithDefaults) {
      description.optional_inputs.push_back(DescribePort(input));
    }
  }
  for (const onnx::ValueInfoProto& output : graph.output())
    description.outputs.push_back(DescribePort(output));
  for (const onnx::NodeProto& node : graph.node()) {
    if (node.output_size() == 1) description.values.insert(node.output(0));
  }
  description.values.erase("");
  Survey(description).Visit(model);
  return description;
}

}  // namespace

std::map<std::string, std::string> MetadataOf(const onnx::ModelProto& model) {
  Texts metadata;
  for (const auto& [key, value] : FieldsOf(model))
    metadata["onnx." + key] = value;
  for (const auto& [key, value] : PropertiesOf(model)) {
    const bool is_taken = std::ranges::any_of(
        kOwnPrefixes, [&](auto prefix) { return key.starts_with(prefix); });
    metadata[is_taken ? "onnx.metadata_props." + key : key] = value;
  }
  return metadata;
}

}  // namespace onnx_import

absl::StatusOr<OnnxDescription> DescribeOnnx(const ModelSource& source,
                                             const Limits& limits) {
  onnx::ModelProto model;
  RETURN_IF_ERROR(onnx_import::ParseModel(source, limits, model));
  return onnx_import::Describe(model);
}

}  // namespace thunkrt
