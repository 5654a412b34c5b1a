#ifndef THUNKRT_COMPILER_ONNX_PROTO_CONVERSION_H_
#define THUNKRT_COMPILER_ONNX_PROTO_CONVERSION_H_

#include <onnx/onnx_pb.h>

#include <map>
#include <string>
#include <string_view>

#include "base/file.h"
#include "compiler/onnx/model.h"
#include "compiler/onnx/source.h"

// From protobuf messages to model.h. Tensors take their bytes out of the
// messages, so that weights are not copied.

namespace thunkrt::onnx_import {

// The files beside a model that hold its large tensors, each read once.
class ExternalData {
 public:
  ExternalData(ModelSource model, const Limits& limits)
      : model_(std::move(model)), limits_(limits) {}

  // Refuses a `location` that leaves the model's folder.
  absl::StatusOr<FileBytes> Read(const std::string& location);

 private:
  const ModelSource model_;
  const Limits limits_;
  std::map<std::string, FileBytes> files_;
};

// `what` says in an error what the file should have been.
absl::Status ParseFile(const ModelSource& source, const Limits& limits,
                       std::string_view what,
                       google::protobuf::MessageLite& message);

absl::Status ParseModel(const ModelSource& source, const Limits& limits,
                        onnx::ModelProto& model);

// Its metadata_props, and its other fields as "onnx.producer_name" and so on.
std::map<std::string, std::string> MetadataOf(const onnx::ModelProto& model);

// The two steps of a cut, before and after the graph is taken.
absl::Status CutGraph(const GraphCut& cut, onnx::GraphProto& graph);
void DropInputsCutOff(const GraphCut& cut, GraphDef& graph);

// As NodeDef::op has it.
std::string OperatorName(std::string_view domain, std::string_view type,
                         std::string_view overload);

onnx::TensorProto::DataType DataTypeOf(ElementType type);

absl::StatusOr<Tensor> TakeTensor(onnx::TensorProto& proto, ExternalData& data);
absl::StatusOr<Attribute> TakeAttribute(onnx::AttributeProto& proto,
                                        ExternalData& data);
// `opsets` stand where the function imports none.
absl::StatusOr<FunctionDef> TakeFunction(onnx::FunctionProto& proto,
                                         Opsets opsets, ExternalData& data);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_PROTO_CONVERSION_H_
