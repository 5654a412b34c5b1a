#ifndef THUNKRT_COMPILER_ONNX_MODEL_H_
#define THUNKRT_COMPILER_ONNX_MODEL_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/limits.h"
#include "base/tensor.h"
#include "program/sizes/symbolic_shape.h"

// An ONNX model in plain structures. Only proto/, which implements the
// functions below, sees protobuf and the onnx library.

namespace thunkrt {
struct GraphCut;
struct ModelSource;
}  // namespace thunkrt

namespace thunkrt::onnx_import {

struct GraphDef;
using GraphDefPtr = std::shared_ptr<const GraphDef>;

// In a function's body: the value of the call's attribute of this name.
struct AttributeReference {
  std::string name;
};

using Attribute = std::variant<int64_t, double, std::string, Tensor,
                               GraphDefPtr, Dims, std::vector<double>,
                               std::vector<std::string>, AttributeReference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct NodeDef {
  std::string name;
  // "Conv", or with any other domain in front: "com.microsoft.Gelu".
  std::string op;
  // An empty name leaves out an optional input or output.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  std::vector<std::string> unsupported;  // Attributes of types that we lack.
  // If it is a step of one of the model's nodes, the description of that.
  std::string stands_for;

  std::vector<const GraphDef*> graphs() const;
  // Its inputs, and what its graphs capture: an If's only `with_branches`.
  std::vector<std::string> NamesUsed(bool with_branches = true) const;
  std::string Describe() const;  // "Conv node conv1", for errors.
  bool WantsOutput(size_t index) const {
    return index < outputs.size() && !outputs[index].empty();
  }
};

// A size, or else an expression of symbolic dimensions, or neither.
struct Dimension {
  std::optional<int64_t> size;
  std::string symbol;
  bool operator==(const Dimension&) const = default;
};

struct ValueInfo {
  std::string name;  // Empty for an input that only holds its place.
  std::optional<ElementType> type;
  std::optional<std::vector<Dimension>> dims;
  bool is_sequence = false;         // Of such tensors.
  std::vector<std::string> labels;  // Of an output, as in its Port.
};

struct GraphDef {
  std::vector<ValueInfo> inputs;           // Those without an initializer.
  std::vector<ValueInfo> optional_inputs;  // Those with one.
  std::vector<ValueInfo> outputs;
  std::vector<NamedTensor> initializers;
  std::vector<NodeDef> nodes;  // Each after those that it uses.
  std::map<std::string, int, std::less<>> producers;  // Positions in `nodes`.
  std::vector<std::string> captures;  // The names used from enclosing graphs.
  std::vector<std::string> unsupported;  // Outputs of types that we lack.

  std::vector<std::string> OutputNames() const;
  // The nodes that `names` depend on and `found` lacks, which are added to it.
  // What the branches of an If capture counts only `with_branches`.
  std::set<int> FindNeeded(std::vector<std::string> names, std::set<int>& found,
                           bool with_branches = false) const;
};

// The nodes that cannot be imported until others have run, by their first
// outputs, and why.
using WaitingNodes = std::map<std::string, absl::Status>;

// Sorts the nodes of `graph`, drops those that no output needs, and finds its
// producers and captures.
absl::Status ResolveNames(GraphDef& graph);

// The versions of the domains that have operators here.
struct Opsets {
  int64_t standard = 0;  // 0 if none is imported.
  int64_t runtime = 1;   // Of com.microsoft.
  int64_t ml = 0;        // Of ai.onnx.ml.
};

struct FunctionDef {
  GraphDef body;
  std::set<std::string> attributes;  // Those that it declares or refers to.
  Attributes defaults;
  Opsets opsets;
};

struct ModelDef {
  GraphDef graph;
  Opsets opsets;
  std::map<std::string, FunctionDef> functions;  // By NodeDef::op.
  std::map<std::string, std::string> metadata;   // As a program keeps it.
};

// The newest opset whose changes the operators follow. The onnx library may
// know fewer: proto/schemas.cc lists what has changed since.
inline constexpr int64_t kNewestOpset = 29;
inline constexpr int64_t kNewestMlOpset = 5;

absl::StatusOr<ModelDef> ReadModel(const ModelSource& source,
                                   const GraphCut& cut, const Limits& limits);

// The type for a value of TensorProto.DataType.
absl::StatusOr<ElementType> ElementTypeOf(int64_t data_type);

// Whether we know what the standard means by `op` in `opset`. We do not before
// it brought the operator in, nor if it may have changed since kNewestOpset.
bool IsKnownInOpset(const std::string& op, int64_t opset);

// Whether the standard has `op` in any opset.
bool IsStandardOperator(const std::string& op);

// The values that the standard gives to the attributes that `op` leaves out.
Attributes StandardDefaults(const std::string& op, int64_t opset);

// Whether the ONNX standard defines `op` in terms of other operators.
bool IsStandardFunction(const std::string& op, int64_t opset);

// That definition, for `node` and the shapes of the inputs that it has.
absl::StatusOr<FunctionDef> ExpandStandardFunction(
    const NodeDef& node, absl::Span<const std::optional<SymbolicShape>> inputs,
    int64_t opset);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_MODEL_H_
