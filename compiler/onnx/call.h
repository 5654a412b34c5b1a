#ifndef THUNKRT_COMPILER_ONNX_CALL_H_
#define THUNKRT_COMPILER_ONNX_CALL_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "compiler/onnx/array.h"
#include "compiler/onnx/emitter.h"
#include "compiler/onnx/model.h"

namespace thunkrt::onnx_import {

class GraphImporter;

// One node, as the function that lowers its operator sees it. Asking for what
// the node lacks fails the emitter and gives a harmless value, so a lowering
// checks ok() only before it relies on sizes.
//
// The call notes what is read. An input or attribute that the lowering neither
// reads nor ignores is refused afterwards, unless it has the standard's default
// value. Has and HasInput do not count as reading.
class Call {
 public:
  Call(const NodeDef& node, std::vector<OptionalArray> inputs,
       GraphImporter& importer);

  const NodeDef& node() const { return node_; }
  GraphImporter& importer() const { return importer_; }
  Emitter& emitter() const;
  int64_t opset() const;
  bool ok() const { return emitter().ok(); }

  // Each fails the emitter, and returns no results.
  template <typename... Parts>
  Arrays Invalid(const Parts&... parts) const {
    return Fail(InvalidArgument(parts...));
  }
  template <typename... Parts>
  Arrays Unsupported(const Parts&... parts) const {
    return Fail(Unimplemented(parts..., " is not supported"));
  }
  Arrays Fail(absl::Status status) const;

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  int num_outputs() const { return static_cast<int>(node_.outputs.size()); }
  bool WantsOutput(int index) const;
  bool HasInput(int index) const;
  Array Input(int index) const;
  OptionalArray Optional(int index) const;
  Arrays InputsFrom(int first) const;

  // Inputs that must be known when compiling, as lists or as one number.
  Tensor ConstantInput(int index) const;
  Dims InputInts(int index) const;
  int64_t InputInt(int index) const;
  std::vector<double> InputFloats(int index) const;
  double InputFloat(int index) const;

  // Attributes. One without a fallback is required.
  bool Has(std::string_view name) const;
  int64_t Int(std::string_view name,
              std::optional<int64_t> fallback = {}) const;
  bool Flag(std::string_view name, bool fallback = false) const;
  double Float(std::string_view name,
               std::optional<double> fallback = {}) const;
  std::string String(std::string_view name,
                     std::optional<std::string> fallback = {}) const;
  // One of the `choices`, the first by default. Any other is refused.
  std::string Choice(std::string_view name,
                     std::initializer_list<std::string_view> choices) const;
  Dims Ints(std::string_view name) const;
  Dims Ints(std::string_view name, Dims fallback) const;
  std::vector<double> Floats(std::string_view name) const;  // Or none.
  std::vector<std::string> Strings(std::string_view name,
                                   std::vector<std::string> fallback) const;
  Tensor TensorValue(std::string_view name) const;
  const GraphDef& Subgraph(std::string_view name) const;
  ElementType Type(std::string_view name,
                   std::optional<ElementType> fallback = {}) const;
  // A size or count: from 1 to kMaxCount.
  int64_t Count(std::string_view name,
                std::optional<int64_t> fallback = {}) const;

  // A list that older opsets give as an attribute and newer ones as an input.
  std::optional<Dims> IntsOrInput(std::string_view name, int index) const;

  // For what cannot change the results. Say why in a comment.
  void Ignore(std::initializer_list<std::string_view> names) const;
  void IgnoreInput(int index) const;
  // Refuses the attribute unless it is absent or has this value.
  void OnlyDefault(std::string_view name, const Attribute& value) const;
  void RefuseUnread() const;

  // Products of two counts cannot overflow.
  static constexpr int64_t kMaxCount = int64_t{1} << 30;

 private:
  template <typename T>
  T Get(std::string_view name, std::optional<T> fallback) const;
  std::vector<Scalar> InputElements(int index, bool just_one) const;

  const NodeDef& node_;
  const std::vector<OptionalArray> inputs_;
  GraphImporter& importer_;
  mutable std::set<std::string, std::less<>> read_attributes_;
  mutable std::set<int> read_inputs_;
};

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_CALL_H_
