#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/stablehlo/spelling.h"

namespace thunkrt::stablehlo {
namespace {

void RespellLayouts(const Op& op, AttributeList& a,
                    hlo::Instruction& instruction) {
  const auto read = [&](std::string_view value, const Shape& shape) {
    return a.LayoutOf(a.Integers(value), shape);
  };
  const std::vector<std::string_view> given = a.TakeList("operand_layouts");
  std::vector<std::string> arrays;
  for (size_t i = 0; i < instruction.operands.size() && i < given.size(); ++i) {
    if (!op.operands[i].type.is_array()) continue;
    const Shape& shape = op.operands[i].type.arrays[0].shape;
    arrays.push_back(hlo::WithOnesForUndeclared(shape).ToString() +
                     read(given[i], shape).ToString());
  }
  a.Put("operand_layout_constraints",
        absl::StrCat("{", absl::StrJoin(arrays, ","), "}"));

  // They are for the results, or for the elements of a lone tuple.
  hlo::Type& type = instruction.type;
  const std::vector<std::string_view> wanted = a.TakeList("result_layouts");
  for (size_t i = 0; i < wanted.size(); ++i) {
    const hlo::Type::Part& part =
        i < type.whole.elements.size() ? type.whole.elements[i] : type.whole;
    if (part.is_tuple || part.begin == part.end) continue;
    hlo::Array& array = type.arrays[part.begin];
    array.layout = read(wanted[i], array.shape);
  }
}

void RespellAliases(AttributeList& a) {
  std::vector<std::string> aliases;
  for (const std::string_view fields : a.TakeList("output_operand_aliases")) {
    AttributeList alias = a.Nested(fields);
    aliases.push_back(
        absl::StrCat(Braced(alias.TakeIntegers("output_tuple_indices")), ": (",
                     alias.TakeInteger("operand_index").value_or(-1), ", ",
                     Braced(alias.TakeIntegers("operand_tuple_indices")), ")"));
  }
  if (aliases.empty()) return;
  a.Put("output_to_operand_aliasing",
        absl::StrCat("{", absl::StrJoin(aliases, ","), "}"));
}

}  // namespace

void RespellCustomCall(const Op& op, AttributeList& attributes,
                       hlo::Instruction& instruction) {
  attributes.Rename("call_target_name", "custom_call_target");
  attributes.Rename("has_side_effect", "custom_call_has_side_effect");
  const std::string_view config = op.Find("backend_config");
  if (config.empty() || config == "\"\"") {
    attributes.Take("backend_config");
    attributes.Rename("mhlo.backend_config", "backend_config");
  }
  RespellLayouts(op, attributes, instruction);
  RespellAliases(attributes);
}

}  // namespace thunkrt::stablehlo
