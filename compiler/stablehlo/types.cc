#include "compiler/stablehlo/types.h"

#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/limits.h"
#include "base/status.h"
#include "compiler/stablehlo/tokens.h"

namespace thunkrt::stablehlo {
namespace {

// How much of an unknown type a refusal quotes.
constexpr size_t kQuotedLength = 40;

std::optional<ElementType> ElementTypeOf(std::string_view name) {
  if (name == "i1") return ElementType::kPred;
  if (name == "index") return ElementType::kS64;
  if (name == "complex<f32>") return ElementType::kC64;
  if (name == "complex<f64>") return ElementType::kC128;
  if (name.starts_with('i'))
    return ParseElementType(absl::StrCat("s", name.substr(1)));
  if (name.starts_with("si") || name.starts_with("ui"))
    return ParseElementType(absl::StrCat(name.substr(0, 1), name.substr(2)));
  const std::optional<ElementType> type =
      ParseElementType(absl::AsciiStrToLower(name));
  return type && IsFloat(*type) ? type : std::nullopt;
}

// What follows "tensor<".
hlo::Array ReadArray(hlo::Scanner& scanner, std::vector<std::string>& refused) {
  const std::string_view start = scanner.Rest();
  Shape shape;
  while (scanner.Peek() == '?' || absl::ascii_isdigit(scanner.Peek())) {
    shape.dims.push_back(scanner.Accept("?") ? hlo::kUndeclaredSize
                                             : scanner.Integer());
    scanner.Expect("x");
  }
  if (scanner.Accept("*x")) refused.emplace_back("arrays of unknown rank");
  const std::string_view name = ReadNested(scanner, ",");
  const std::optional<ElementType> type = ElementTypeOf(name);
  if (!type) {
    refused.push_back(
        absl::StrCat("the element type ", name.substr(0, kQuotedLength)));
  }
  shape.type = type.value_or(ElementType::kF32);
  if (scanner.Accept(",")) {
    refused.push_back(absl::StrCat(
        "the encoding ", ReadNested(scanner, "").substr(0, kQuotedLength)));
  }
  scanner.Expect(">");
  if (const absl::Status status =
          ValidateShape(hlo::WithOnesForUndeclared(shape));
      !status.ok()) {
    scanner.Fail(status, start);
    return {};
  }
  return {shape, Layout::RowMajor(shape.rank())};
}

hlo::Type::Part Shifted(hlo::Type::Part part, size_t offset) {
  part.begin += offset;
  part.end += offset;
  for (hlo::Type::Part& element : part.elements)
    element = Shifted(std::move(element), offset);
  return part;
}

hlo::Type ReadNestedType(hlo::Scanner& scanner, int64_t nesting,
                         int64_t max_nesting,
                         std::vector<std::string>& refused) {
  if (const absl::Status status =
          CheckLimit("max_nesting", nesting, max_nesting);
      !status.ok()) {
    scanner.Fail(Annotate(status, "the nesting of tuples"), scanner.Rest());
  }
  if (scanner.Accept("tensor<"))
    return {{ReadArray(scanner, refused)}, {.end = 1}};
  if (scanner.AcceptWord("tuple")) {
    hlo::Type tuple = EmptyTuple();
    scanner.List("<", ">", [&] {
      AppendElement(ReadNestedType(scanner, nesting + 1, max_nesting, refused),
                    tuple);
    });
    return tuple;
  }
  const std::string_view name = ReadNested(scanner, ", \n");
  if (name.empty()) scanner.FailExpecting("a type");
  if (name != "!stablehlo.token")
    refused.push_back(absl::StrCat("the type ", name.substr(0, kQuotedLength)));
  return {};
}

}  // namespace

hlo::Type ReadType(hlo::Scanner& scanner, int64_t max_nesting,
                   std::vector<std::string>& refused) {
  return ReadNestedType(scanner, 0, max_nesting, refused);
}

void AppendElement(const hlo::Type& element, hlo::Type& tuple) {
  tuple.whole.elements.push_back(Shifted(element.whole, tuple.arrays.size()));
  tuple.arrays.insert(tuple.arrays.end(), element.arrays.begin(),
                      element.arrays.end());
  tuple.whole.end = tuple.arrays.size();
}

}  // namespace thunkrt::stablehlo
