#include "compiler/onnx/call.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "compiler/onnx/graph_importer.h"

namespace thunkrt::onnx_import {
namespace {

// An input that is read as a list holds sizes, axes or scales.
constexpr int64_t kMaxListLength = int64_t{1} << 20;

bool AreEqual(const Attribute& a, const Attribute& b) {
  const auto equals_b = [&]<typename T>(const T& value) {
    const T* other = std::get_if<T>(&b);
    if constexpr (std::is_same_v<T, double>) {  // Files hold them as f32.
      return other && static_cast<float>(value) == static_cast<float>(*other);
    } else if constexpr (std::is_same_v<T, Tensor> ||
                         std::is_same_v<T, AttributeReference>) {
      return false;
    } else {
      return other && value == *other;
    }
  };
  return std::visit(equals_b, a);
}

}  // namespace

Call::Call(const NodeDef& node, std::vector<OptionalArray> inputs,
           GraphImporter& importer)
    : node_(node), inputs_(std::move(inputs)), importer_(importer) {}

Emitter& Call::emitter() const { return importer_.emitter(); }
int64_t Call::opset() const { return importer_.opset(); }

Arrays Call::Fail(absl::Status status) const {
  emitter().Fail(std::move(status));
  return {};
}

bool Call::WantsOutput(int index) const {
  return index < num_outputs() && !node_.outputs[index].empty();
}

bool Call::HasInput(int index) const {
  return index < num_inputs() && inputs_[index];
}

Array Call::Input(int index) const {
  if (const OptionalArray input = Optional(index)) return *input;
  return emitter().Fail(InvalidArgument("input ", index, " is missing"));
}

OptionalArray Call::Optional(int index) const {
  read_inputs_.insert(index);
  return index < num_inputs() ? inputs_[index] : std::nullopt;
}

Arrays Call::InputsFrom(int first) const {
  Arrays inputs;
  for (int i = first; i < num_inputs(); ++i) inputs.push_back(Input(i));
  return inputs;
}

Tensor Call::ConstantInput(int index) const {
  absl::StatusOr<Tensor> tensor = emitter().Evaluate(Input(index));
  if (tensor.ok()) return *std::move(tensor);
  if (ok()) {
    Fail(Annotate(tensor.status(),
                  node_.inputs[index] + " must be known when compiling"));
  }
  return {};
}

std::vector<Scalar> Call::InputElements(int index, bool just_one) const {
  const Array input = Input(index);
  if (just_one ? input.size() != 1 : input.size() > kMaxListLength) {
    Invalid("input ", index, " cannot be ", input.shape().ToString());
  }
  const Tensor tensor = ConstantInput(index);
  std::vector<Scalar> elements(just_one ? 1 : tensor.shape().num_elements());
  for (size_t i = 0; i < elements.size() && ok(); ++i)
    elements[i] = tensor.Get(i);
  return elements;
}

Dims Call::InputInts(int index) const {
  Dims values;
  for (const Scalar& element : InputElements(index, /*just_one=*/false)) {
    values.push_back(element.AsInt());
  }
  return values;
}

int64_t Call::InputInt(int index) const {
  return InputElements(index, /*just_one=*/true)[0].AsInt();
}

std::vector<double> Call::InputFloats(int index) const {
  std::vector<double> values;
  for (const Scalar& element : InputElements(index, /*just_one=*/false)) {
    values.push_back(element.AsDouble());
  }
  return values;
}

double Call::InputFloat(int index) const {
  return InputElements(index, /*just_one=*/true)[0].AsDouble();
}

template <typename T>
T Call::Get(std::string_view name, std::optional<T> fallback) const {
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

bool Call::Has(std::string_view name) const {
  return node_.attributes.contains(name);
}

int64_t Call::Int(std::string_view name,
                  std::optional<int64_t> fallback) const {
  return Get(name, fallback);
}

bool Call::Flag(std::string_view name, bool fallback) const {
  const int64_t value = Int(name, fallback);
  // ONNX Runtime's operators differ in what they make of other values.
  if (node_.op.starts_with("com.microsoft.") && value != 0 && value != 1)
    Invalid("the attribute ", name, " cannot be ", value);
  return value != 0;
}

double Call::Float(std::string_view name,
                   std::optional<double> fallback) const {
  return Get(name, fallback);
}

std::string Call::String(std::string_view name,
                         std::optional<std::string> fallback) const {
  return Get(name, std::move(fallback));
}

std::string Call::Choice(
    std::string_view name,
    std::initializer_list<std::string_view> choices) const {
  std::string choice = String(name, std::string(*choices.begin()));
  if (std::ranges::count(choices, choice) == 0) Unsupported(name, "=", choice);
  return choice;
}

Dims Call::Ints(std::string_view name) const {
  return Get<Dims>(name, std::nullopt);
}

Dims Call::Ints(std::string_view name, Dims fallback) const {
  return Get<Dims>(name, std::move(fallback));
}

std::vector<double> Call::Floats(std::string_view name) const {
  return Get<std::vector<double>>(name, std::vector<double>());
}

std::vector<std::string> Call::Strings(
    std::string_view name, std::vector<std::string> fallback) const {
  return Get<std::vector<std::string>>(name, std::move(fallback));
}

Tensor Call::TensorValue(std::string_view name) const {
  return Get<Tensor>(name, std::nullopt);
}

const GraphDef& Call::Subgraph(std::string_view name) const {
  static const auto* const empty = new GraphDef;
  const GraphDef* graph = Get<GraphDefPtr>(name, std::nullopt).get();
  return graph != nullptr ? *graph : *empty;
}

ElementType Call::Type(std::string_view name,
                       std::optional<ElementType> fallback) const {
  if (fallback && Int(name, 0) == 0) return *fallback;
  const absl::StatusOr<ElementType> type = ElementTypeOf(Int(name));
  if (!type.ok()) Unsupported(type.status().message());
  return type.value_or(ElementType::kF32);
}

int64_t Call::Count(std::string_view name,
                    std::optional<int64_t> fallback) const {
  const int64_t count = Int(name, fallback);
  if (count >= 1 && count <= kMaxCount) return count;
  Invalid("the attribute ", name, " cannot be ", count);
  return 1;
}

std::optional<Dims> Call::IntsOrInput(std::string_view name, int index) const {
  if (HasInput(index)) return InputInts(index);
  if (Has(name)) return Ints(name);
  return std::nullopt;
}

void Call::Ignore(std::initializer_list<std::string_view> names) const {
  for (std::string_view name : names) read_attributes_.emplace(name);
}

void Call::IgnoreInput(int index) const { read_inputs_.insert(index); }

void Call::OnlyDefault(std::string_view name, const Attribute& value) const {
  read_attributes_.emplace(name);
  const auto found = node_.attributes.find(name);
  if (found != node_.attributes.end() && !AreEqual(found->second, value)) {
    Unsupported("this value of the attribute ", name);
  }
}

void Call::RefuseUnread() const {
  for (int i = 0; i < num_inputs(); ++i) {
    if (HasInput(i) && !read_inputs_.contains(i)) {
      Unsupported("input ", i, " (", node_.inputs[i], ")");
    }
  }
  for (const auto& [name, value] : node_.attributes) {
    if (read_attributes_.contains(name)) continue;
    const Attributes defaults = StandardDefaults(node_.op, opset());
    if (defaults.contains(name)) {
      OnlyDefault(name, defaults.at(name));
    } else {
      Unsupported("the attribute ", name);
    }
  }
}

}  // namespace thunkrt::onnx_import
