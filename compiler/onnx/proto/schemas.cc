// What the onnx library knows of operators: their versions, their defaults and
// their definitions in terms of simpler ones.

#include <onnx/defs/schema.h>

#include <algorithm>
#include <climits>
#include <exception>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "compiler/onnx/proto/conversion.h"

namespace thunkrt::onnx_import {
namespace {

using onnx::AttributeProto;

// The operators that were added or changed in the opsets that the library may
// be too old for. Its account of them is then not used: they need a rule.
constexpr std::pair<int64_t, std::string_view> kChanges[] = {
    {28,
     "BitShift Cast Celu Compress DepthToSpace DequantizeLinear Einsum Mod "
     "OneHot Optional OptionalGetElement OptionalHasElement QuantizeLinear "
     "ReduceLogSum ReduceLogSumExp ReverseSequence SpaceToDepth SwiGLU Unique"},
    {29,
     "CausalConvWithState DequantizePacked Expm1 GatherND GeGLU Gemm "
     "GroupedMatMul HammingWindow LinearAttention Log1p LogCumSumExp "
     "MeanVarianceNormalization Pack ScatterElements ScatterND Unpack"}};

// The last opset of kChanges, up to `opset`, that lists `op`. 0 if none does.
int64_t LastChange(std::string_view op, int64_t opset) {
  int64_t last = 0;
  for (const auto& [version, names] : kChanges) {
    if (version > opset) continue;
    for (const std::string_view name : absl::StrSplit(names, ' ')) {
      if (name == op) last = version;
    }
  }
  return last;
}

// Null if the library has none, or one that is out of date.
const onnx::OpSchema* FindSchema(const std::string& op, int64_t opset) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(
      op, static_cast<int>(std::clamp<int64_t>(opset, 0, INT_MAX)));
  return schema != nullptr && schema->since_version() >= LastChange(op, opset)
             ? schema
             : nullptr;
}

// No function has attributes of the other kinds, which fail its verification.
void SetValue(const Attribute& value, AttributeProto& proto) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    proto.set_type(AttributeProto::INT);
    proto.set_i(*integer);
  } else if (const auto* number = std::get_if<double>(&value)) {
    proto.set_type(AttributeProto::FLOAT);
    proto.set_f(static_cast<float>(*number));
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    proto.set_type(AttributeProto::STRING);
    proto.set_s(*text);
  } else if (const auto* integers = std::get_if<Dims>(&value)) {
    proto.set_type(AttributeProto::INTS);
    for (int64_t element : *integers) proto.add_ints(element);
  }
}

onnx::NodeProto ToProto(const NodeDef& node,
                        absl::Span<const std::optional<SymbolicShape>> inputs) {
  onnx::NodeProto proto;
  proto.set_op_type(node.op);
  for (size_t i = 0; i < inputs.size(); ++i) {
    proto.add_input(inputs[i] ? node.inputs[i] : "");
  }
  for (const std::string& name : node.outputs) proto.add_output(name);
  for (const auto& [name, value] : node.attributes) {
    AttributeProto& attribute = *proto.add_attribute();
    attribute.set_name(name);
    SetValue(value, attribute);
  }
  return proto;
}

absl::StatusOr<onnx::FunctionProto> BuildBody(
    const onnx::OpSchema& schema, const onnx::NodeProto& node,
    absl::Span<const std::optional<SymbolicShape>> inputs) try {
  schema.Verify(node);
  if (schema.HasFunction()) {
    return *schema.GetFunction(schema.function_opset_versions().back());
  }
  std::vector<onnx::TypeProto> types(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    onnx::TypeProto::Tensor& type = *types[i].mutable_tensor_type();
    type.set_elem_type(DataTypeOf(inputs[i]->type));
    onnx::TensorShapeProto& shape = *type.mutable_shape();
    for (const Size size : inputs[i]->dims) {
      onnx::TensorShapeProto::Dimension& dimension = *shape.add_dim();
      if (size.is_fixed()) dimension.set_dim_value(size.fixed());
    }
  }
  onnx::FunctionProto body;
  if (!schema.BuildContextDependentFunction(
          onnx::FunctionBodyBuildContextImpl(node, types), body,
          schema.context_dependent_function_opset_versions().back())) {
    return InvalidArgument("it is not defined for these inputs and attributes");
  }
  return body;
} catch (const std::exception& error) {
  return InvalidArgument(error.what());
}

}  // namespace

bool IsKnownInOpset(const std::string& op, int64_t opset) {
  if (opset < 1) return false;
  const onnx::OpSchema* schema = FindSchema(op, opset);
  if (opset > kNewestOpset) {
    const auto& versions =
        onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
    return opset <= versions.at(onnx::ONNX_DOMAIN).second &&
           schema != nullptr && schema->since_version() <= kNewestOpset;
  }
  if (schema != nullptr || LastChange(op, opset) > 0) return true;
  // ONNX Runtime had the two before the standard did, with the same meaning.
  if (op == "LayerNormalization" || op == "ThresholdedRelu") return true;
  return FindSchema(op, kNewestOpset) == nullptr &&
         LastChange(op, kNewestOpset) == 0;
}

bool IsStandardOperator(const std::string& op) {
  if (onnx::OpSchemaRegistry::Schema(op) != nullptr) return true;
  return std::ranges::any_of(kChanges, [&](const auto& change) {
    return absl::StrContains(absl::StrCat(" ", change.second, " "),
                             " " + op + " ");
  });
}

Attributes StandardDefaults(const std::string& op, int64_t opset) {
  const onnx::OpSchema* schema = FindSchema(op, opset);
  if (schema == nullptr) return {};
  Attributes defaults;
  ExternalData none({}, {});
  for (const auto& [name, attribute] : schema->attributes()) {
    AttributeProto proto = attribute.default_value;
    const absl::StatusOr<Attribute> value = TakeAttribute(proto, none);
    if (value.ok()) defaults[name] = *value;
  }
  return defaults;
}

bool IsStandardFunction(const std::string& op, int64_t opset) {
  // The standard spells it with sequences.
  if (op == "SequenceMap") return false;
  const onnx::OpSchema* schema = FindSchema(op, opset);
  return schema != nullptr &&
         (schema->HasFunction() || schema->HasContextDependentFunction());
}

absl::StatusOr<FunctionDef> ExpandStandardFunction(
    const NodeDef& node, absl::Span<const std::optional<SymbolicShape>> inputs,
    int64_t opset) {
  if (!IsStandardFunction(node.op, opset))
    return Unimplemented("it has no definition");
  const onnx::OpSchema* schema = FindSchema(node.op, opset);
  ASSIGN_OR_RETURN(onnx::FunctionProto body,
                   BuildBody(*schema, ToProto(node, inputs), inputs));
  ExternalData none({}, {});
  ASSIGN_OR_RETURN(FunctionDef function, TakeFunction(body, {opset}, none));
  function.defaults = StandardDefaults(node.op, opset);
  for (const auto& [name, attribute] : schema->attributes()) {
    function.attributes.insert(name);
  }
  return function;
}

}  // namespace thunkrt::onnx_import
