#ifndef THUNKRT_COMPILER_ONNX_DESCRIPTION_H_
#define THUNKRT_COMPILER_ONNX_DESCRIPTION_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "compiler/onnx/source.h"

namespace thunkrt {

// What an ONNX model says of itself, whether or not it can be compiled.
struct OnnxDescription {
  struct Dimension {
    std::optional<int64_t> size;
    std::string symbol;
    std::string denotation;
  };
  struct Port {
    std::string name;
    // As in ONNX's schemas: "tensor(float)", "seq(map(int64,tensor(float)))".
    std::string type;
    std::optional<std::vector<Dimension>> dims;
  };

  std::vector<Port> inputs;           // Those without an initializer.
  std::vector<Port> optional_inputs;  // Those whose initializer is a default.
  std::vector<Port> outputs;
  // Of the main graph's nodes that have one output. A program can tell no
  // others apart.
  std::set<std::string> values;
  // Those that are set of producer_name, producer_version, domain,
  // model_version, doc_string, graph_name and graph_doc_string.
  std::map<std::string, std::string> fields;
  std::map<std::string, std::string> properties;  // Its metadata_props.
  std::set<std::string> external_files;           // As it spells them.
  // Those that neither ONNX, ONNX Runtime's domain nor the model defines.
  std::set<std::string> undefined_operators;
};

// Reads no external data.
absl::StatusOr<OnnxDescription> DescribeOnnx(const ModelSource& source,
                                             const Limits& limits = {});

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_ONNX_DESCRIPTION_H_
