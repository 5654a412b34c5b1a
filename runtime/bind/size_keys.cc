#include "runtime/bind/size_keys.h"

#include <algorithm>
#include <cstring>

#include "base/status.h"

namespace thunkrt {

SizeKeys::SizeKeys(const EntryDef& entry) {
  for (const EntryDef& special : entry.special_cases) AddElementsOf(special);
  AddElementsOf(entry);
}

void SizeKeys::AddElementsOf(const EntryDef& entry) {
  if (entry.sizes == nullptr) return;
  for (const SizeVariable& variable : entry.sizes->variables()) {
    if (variable.is_dimension()) continue;
    const SymbolicPort& port = entry.signature.parameters[variable.parameter];
    elements_.push_back(
        {&port, variable.parameter, OffsetOfElement(port, variable.element)});
  }
}

int64_t SizeKeys::Element::BitsIn(const void* data) const {
  int64_t bits = 0;
  std::memcpy(&bits, static_cast<const std::byte*>(data) + offset,
              ByteWidth(port->shape.type));
  return bits;
}

bool SizeKeys::Write(absl::Span<const Argument> arguments, Dims& key) const {
  key.clear();
  for (const Element& element : elements_) {
    if (element.parameter >= arguments.size()) return false;
    const auto& [dims, data] = arguments[element.parameter];
    if (data == nullptr || !std::ranges::equal(dims, element.port->shape.dims,
                                               {}, {}, &Size::fixed)) {
      return false;
    }
    key.push_back(element.BitsIn(data));
  }
  for (const Argument& argument : arguments) {
    key.push_back(std::ssize(argument.dims));
    key.insert(key.end(), argument.dims.begin(), argument.dims.end());
  }
  return true;
}

absl::Status SizeKeys::ExpectSameElements(
    absl::Span<const void* const> parameters, DimsView key) const {
  for (size_t i = 0; i < elements_.size(); ++i) {
    const Element& element = elements_[i];
    // Buffers that are missing are refused later.
    if (element.parameter >= parameters.size()) break;
    const void* data = parameters[element.parameter];
    if (data == nullptr || element.BitsIn(data) == key[i]) continue;
    return InvalidArgument("'", element.port->name,
                           "' decides a shape, but its elements are not those "
                           "that the context was bound to");
  }
  return absl::OkStatus();
}

}  // namespace thunkrt
