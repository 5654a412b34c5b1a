#include "compiler/hlo/aliases.h"

#include "absl/container/flat_hash_set.h"
#include "base/status.h"

namespace thunkrt::hlo {
namespace {

std::optional<int32_t> ArrayAt(Scanner& scanner, const Type& type,
                               size_t first) {
  const std::string_view start = scanner.Rest();
  const Type::Part* part = &type.whole;
  for (const int64_t index : scanner.Integers()) {
    if (index < 0 || index >= std::ssize(part->elements)) {
      scanner.Fail(InvalidArgument("there is no tuple element ", index), start);
      break;
    }
    part = &part->elements[index];
  }
  if (!scanner.ok() || part->is_tuple || part->begin == part->end)
    return std::nullopt;
  return static_cast<int32_t>(first + part->begin);
}

}  // namespace

AliasReader::AliasReader(const Computation& computation,
                         const std::vector<size_t>& inputs) {
  for (const size_t position : inputs) {
    const Type& type = computation.instructions[position].type;
    inputs_.emplace_back(&type, arrays_.size());
    arrays_.insert(arrays_.end(), type.arrays.begin(), type.arrays.end());
  }
}

std::optional<int32_t> AliasReader::Input(Scanner& scanner) const {
  scanner.Expect("(");
  const std::string_view start = scanner.Rest();
  const int64_t number = scanner.Integer();
  if (number < 0 || number >= std::ssize(inputs_)) {
    scanner.Fail(InvalidArgument("there is no parameter ", number), start);
    return std::nullopt;
  }
  scanner.Expect(",");
  const auto [type, first] = inputs_[number];
  const std::optional<int32_t> array = ArrayAt(scanner, *type, first);
  if (scanner.Accept(",")) scanner.Word();
  scanner.Expect(")");
  return array;
}

std::vector<Alias> AliasReader::Aliases(Scanner& scanner,
                                        const Type& result) const {
  std::vector<Alias> aliases;
  absl::flat_hash_set<int32_t> inputs, outputs;
  scanner.List("{", "}", [&] {
    const std::string_view start = scanner.Rest();
    const std::optional<int32_t> output = ArrayAt(scanner, result, 0);
    scanner.Expect(":");
    const std::optional<int32_t> input = Input(scanner);
    if (!output || !input) return;
    const Shape& from = arrays_[*input].shape;
    const Shape& to = result.arrays[*output].shape;
    // Undeclared sizes are compared once they are known.
    if (!HasUndeclaredSize(from) && !HasUndeclaredSize(to) &&
        from.num_bytes() != to.num_bytes()) {
      scanner.Fail(
          InvalidArgument(to.ToString(), " cannot alias ", from.ToString()),
          start);
    } else if (!inputs.insert(*input).second ||
               !outputs.insert(*output).second) {
      scanner.Fail(InvalidArgument("an array has a second alias"), start);
    }
    aliases.push_back({*input, *output});
  });
  return aliases;
}

}  // namespace thunkrt::hlo
