#ifndef THUNKRT_COMPILER_ONNX_PROTO_CONVERSION_H_
#define THUNKRT_COMPILER_ONNX_PROTO_CONVERSION_H_

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "base/file.h"
#include "compiler/onnx/model.h"

// From protobuf messages to model.h. Tensors take their bytes out of the
// messages, so that weights are not copied.

namespace thunkrt::onnx_import {

// The files beside a model that hold its large tensors, each read once.
class ExternalData {
 public:
  ExternalData(std::filesystem::path model, const Limits& limits)
      : model_(std::move(model)), limits_(limits) {}

  // Refuses a `location` that leaves the model's folder.
  absl::StatusOr<FileBytes> Read(const std::string& location);

 private:
  const std::filesystem::path model_;
  const Limits limits_;
  std::map<std::string, FileBytes> files_;
};

// `what` says in an error what the file should have been.
absl::Status ParseFile(const std::string& path, const Limits& limits,
                       std::string_view what,
                       google::protobuf::MessageLite& message);

onnx::TensorProto::DataType DataTypeOf(ElementType type);

absl::StatusOr<Tensor> TakeTensor(onnx::TensorProto& proto, ExternalData& data);
absl::StatusOr<Attribute> TakeAttribute(onnx::AttributeProto& proto,
                                        ExternalData& data);
// `opsets` stand where the function imports none.
absl::StatusOr<FunctionDef> TakeFunction(onnx::FunctionProto& proto,
                                         Opsets opsets, ExternalData& data);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_PROTO_CONVERSION_H_
