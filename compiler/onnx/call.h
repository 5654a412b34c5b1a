#ifndef THUNKRT_COMPILER_ONNX_CALL_H_
#define THUNKRT_COMPILER_ONNX_CALL_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/onnx/graph_importer.h"

namespace thunkrt::onnx_import {

// One node, as the function that lowers its operator sees it. Asking for what
// the node lacks fails the emitter and gives a harmless value, so a lowering
// checks ok() only before it relies on sizes.
//
// The call notes what is read. An input or attribute that the lowering neither
// reads nor ignores is refused afterwards, unless it has the standard's default
// value. Has and HasInput do not count as reading.
class Call {
 public:
  using Name = std::string_view;

  Call(const NodeDef& node, std::vector<OptionalArray> inputs,
       GraphImporter& importer)
      : node_(node), inputs_(std::move(inputs)), importer_(importer) {}

  const NodeDef& node() const { return node_; }
  GraphImporter& importer() const { return importer_; }
  Emitter& emitter() const { return importer_.emitter(); }
  int64_t opset() const { return importer_.opset(); }
  bool ok() const { return emitter().ok(); }
  template <typename... Parts>
  bool Expect(Claim claim, const Parts&... parts) const {
    return emitter().Expect(claim, parts...);
  }

  // Each fails the emitter, and returns no results.
  template <typename... Parts>
  Arrays Invalid(const Parts&... parts) const {
    return Fail(InvalidArgument(parts...));
  }
  template <typename... Parts>
  Arrays Unsupported(const Parts&... parts) const {
    return Fail(Unimplemented(parts..., " is not supported"));
  }
  Arrays Fail(const absl::Status& status) const {
    emitter().Fail(status);
    return {};
  }

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  int num_outputs() const { return static_cast<int>(node_.outputs.size()); }
  bool WantsOutput(int index) const { return node_.WantsOutput(index); }
  bool HasInput(int index) const {
    return index < num_inputs() && inputs_[index];
  }
  Array Input(int index, OptionalArray fallback = {}) const;
  OptionalArray Optional(int index) const;
  Arrays InputsFrom(int first) const;
  // `y` plus that input, widened, if the node has it.
  Array PlusInput(Array y, int index) const {
    return Optional(index) ? y + Input(index).Widened() : y;
  }
  // `y` as the only result, in the type of the first input.
  Arrays Result(Array y) const { return {y.As(Input(0).type())}; }

  // An input that must be known when compiling.
  Tensor ConstantInput(int index) const;
  Scalar ConstantScalar(int index) const;
  // Inputs that decide a shape, as a list or as one integer. They may follow
  // from free sizes and from small arguments.
  Sizes InputSizes(int index, std::optional<Sizes> fallback = {}) const;
  Size InputSize(int index) const;
  // An input that is an axis of `x`. Each that it may be is a case of its own.
  int64_t InputAxis(int index, Array x) const;

  // Attributes. One without a fallback is required.
  bool Has(Name name) const { return node_.attributes.contains(name); }
  template <typename T>
  T Get(Name name, std::optional<T> fallback = {}) const {
    read_attributes_.emplace(name);
    const auto found = node_.attributes.find(name);
    if (found == node_.attributes.end()) {
      if (!fallback) Invalid("the attribute ", name, " is missing");
    } else if (const T* value = std::get_if<T>(&found->second)) {
      return *value;
    } else {
      Invalid("the attribute ", name, " has the wrong type");
    }
    return std::move(fallback).value_or(T());
  }
  int64_t Int(Name name, std::optional<int64_t> fallback = {}) const {
    return Get(name, fallback);
  }
  double Float(Name name, std::optional<double> fallback = {}) const {
    return Get(name, fallback);
  }
  std::string String(Name name) const { return Get<std::string>(name); }
  Dims Ints(Name name, std::optional<Dims> fallback = {}) const {
    return Get(name, std::move(fallback));
  }
  // Empty if it is absent.
  std::vector<double> Floats(Name name) const {
    return Get<std::vector<double>>(name, std::vector<double>());
  }
  bool Flag(Name name, bool fallback = false) const;
  // One of the `choices`, the first by default. Any other is refused.
  std::string Choice(Name name,
                     std::initializer_list<std::string_view> choices) const;
  const GraphDef& Subgraph(Name name) const;
  ElementType Type(Name name, std::optional<ElementType> fallback = {}) const;
  // A size or count: from 1 to kMaxCount.
  int64_t Count(Name name, std::optional<int64_t> fallback = {}) const;

  // A list that older opsets give as an attribute and newer ones as an input.
  Sizes IntsOrInput(Name name, int index,
                    std::optional<Sizes> fallback = {}) const {
    return Has(name) && !HasInput(index)
               ? Sizes(Ints(name))
               : InputSizes(index, std::move(fallback));
  }

  // For what cannot change the results. Say why in a comment.
  void Ignore(std::initializer_list<Name> names) const {
    read_attributes_.insert(names.begin(), names.end());
  }
  void IgnoreInput(int index) const { read_inputs_.insert(index); }
  // Refuses the attribute unless it is absent or has this value.
  void OnlyDefault(Name name, const Attribute& value) const;
  void RefuseUnread() const;

  // Products of two counts cannot overflow.
  static constexpr int64_t kMaxCount = int64_t{1} << 30;

 private:
  const NodeDef& node_;
  const std::vector<OptionalArray> inputs_;
  GraphImporter& importer_;
  mutable std::set<std::string, std::less<>> read_attributes_;
  mutable std::set<int> read_inputs_;
};

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_CALL_H_
