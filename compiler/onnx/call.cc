#include "compiler/onnx/call.h"

#include <algorithm>
#include <type_traits>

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

Array Call::Input(int index, OptionalArray fallback) const {
  if (const OptionalArray input = Optional(index)) return *input;
  return fallback ? *fallback
                  : emitter().Invalid("input ", index, " is missing");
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

Scalar Call::ConstantScalar(int index) const {
  const Array input = Input(index);
  Expect(Equal(input.size(), 1), "input ", index, " cannot be ", input.shape());
  const Tensor tensor = ConstantInput(index);
  return ok() ? tensor.Get(0) : Scalar();
}

Sizes Call::InputSizes(int index, std::optional<Sizes> fallback) const {
  if (fallback && !HasInput(index)) return *fallback;
  const Array input = Input(index);
  if (!ok()) return {};
  const std::string& name = node_.inputs[index];
  if (emitter().Number(input.size(), "the length of " + name) > kMaxListLength)
    Invalid("input ", index, " cannot be ", input.shape());
  absl::StatusOr<Sizes> sizes = emitter().Demand(input);
  Fail(Annotate(sizes.status(), name + " must be known before the run"));
  return std::move(sizes).value_or(Sizes());
}

Size Call::InputSize(int index) const {
  const Array input = Input(index);
  if (!Expect(Equal(input.size(), 1), "input ", index, " cannot be ",
              input.shape())) {
    return 0;
  }
  return emitter().DemandOne(input, node_.inputs[index]);
}

int64_t Call::InputAxis(int index, Array x) const {
  const Size given = InputSize(index);
  if (given.is_fixed()) return x.Axis(given.fixed());
  const int rank = x.rank();
  if (!Expect((given >= -rank) & (given < rank), x.shape(), " has no axis ",
              given)) {
    return 0;
  }
  int64_t axis = rank - 1;
  while (axis > 0 && !Branch(Equal(Mod(given, rank), axis))) --axis;
  return axis;
}

bool Call::Flag(Name name, bool fallback) const {
  const int64_t value = Int(name, fallback);
  // ONNX Runtime's operators differ in what they make of other values.
  if (node_.op.starts_with("com.microsoft.") && value != 0 && value != 1)
    Invalid("the attribute ", name, " cannot be ", value);
  return value != 0;
}

std::string Call::Choice(
    Name name, std::initializer_list<std::string_view> choices) const {
  std::string choice = Get<std::string>(name, std::string(*choices.begin()));
  if (std::ranges::count(choices, choice) == 0) Unsupported(name, "=", choice);
  return choice;
}

const GraphDef& Call::Subgraph(Name name) const {
  static const auto* const empty = new GraphDef;
  const GraphDef* graph = Get<GraphDefPtr>(name).get();
  return graph != nullptr ? *graph : *empty;
}

ElementType Call::Type(Name name, std::optional<ElementType> fallback) const {
  if (fallback && Int(name, 0) == 0) return *fallback;
  const absl::StatusOr<ElementType> type = ElementTypeOf(Int(name));
  if (!type.ok()) Unsupported(type.status().message());
  return type.value_or(kF32);
}

int64_t Call::Count(Name name, std::optional<int64_t> fallback) const {
  const int64_t count = Int(name, fallback);
  if (count >= 1 && count <= kMaxCount) return count;
  Invalid("the attribute ", name, " cannot be ", count);
  return 1;
}

void Call::OnlyDefault(Name name, const Attribute& value) const {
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
