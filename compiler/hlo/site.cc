#include "compiler/hlo/site.h"

#include <optional>

#include "absl/strings/str_cat.h"

namespace thunkrt::hlo {

Site::Site(Translator& translator, FoldingBuilder& builder,
           const Computation& computation, const Instruction& instruction,
           const std::vector<Values>& values)
    : translator(translator),
      builder(builder),
      computation(computation),
      instruction(instruction),
      attributes(translator.source(), instruction.attributes, instruction.name),

      values_(values) {
  for (const Array& array : instruction.type.arrays)
    shapes_.emplace_back(array.shape);
  ReadShapeOperands();
  // Copying a whole tuple for each of its elements would take quadratic time.
  if (instruction.opcode == "get-tuple-element") return;
  for (size_t i = 0; i < num_operands(); ++i) {
    inputs.insert(inputs.end(), operand(i).begin(), operand(i).end());
  }
}

void Site::ReadShapeOperands() {
  size_t result = shapes_.size() - instruction.shape_operands.size();
  for (const size_t position : instruction.shape_operands) {
    SymbolicShape& shape = shapes_[result++];
    if (values_[position].size() == 1) {
      shape.dims = SizesIn(values_[position][0], shape.rank());
    } else {
      Fail("the sizes of a result must be one array");
    }
  }
}

Sizes Site::SizesIn(Value value, size_t count) {
  if (!IsInteger(value->type()) || value->shape().num_elements() != count) {
    Fail("expected ", count, " integers as sizes, but found ", value->shape());
  } else if (std::optional<Sizes> sizes =
                 ok() ? builder.sizes.Demand(value) : std::nullopt) {
    return *std::move(sizes);
  }
  Refuse(absl::StrCat(instruction.opcode, " with sizes that depend on data"));
  return Sizes(count, 1);
}

Values Site::Follow(const Rule& rule) {
  if (!ok()) return {};
  if (rule.arity == Rule::kAny) return rule.translate(*this);
  if (std::cmp_not_equal(num_operands(), rule.arity)) {
    return Fail(rule.name, " takes ", rule.arity, " operands, not ",
                num_operands());
  }
  for (size_t i = 0; i < num_operands(); ++i) {
    if (!operand_type(i).is_array()) {
      return Fail("operand ", i, " of ", rule.name, " must be an array");
    }
  }
  if (instruction.type.arrays.empty())
    return Fail(rule.name, " gives an array");
  return rule.translate(*this);
}

bool Site::ok() const {
  return translator.ok() && builder.status().ok() && attributes.status().ok() &&
         refusal_.empty();
}

Values Site::Refuse(std::string what) {
  if (ok()) refusal_ = std::move(what);
  return {};
}

Values Site::Add(Operation operation) {
  return ok() ? builder.AddMulti(std::move(operation), inputs) : Values();
}

Values Site::Zeros() {
  Values zeros;
  for (const SymbolicShape& shape : shapes_)
    zeros.push_back(builder.Full(Scalar::FromInt(shape.type, 0), shape.dims));
  return zeros;
}

Expression Site::ScalarFunction(std::string_view attribute) {
  const Computation* callee = attributes.Callee(attribute);
  if (!ok()) return {};
  std::optional<Expression> expression = translator.ToScalarFunction(*callee);
  if (expression) return *std::move(expression);
  Refuse(absl::StrCat(instruction.opcode, " with a computation that is not ",
                      "elementwise on scalars (", callee->name, ")"));
  return {};
}

bool Site::CheckDimension(int64_t dimension, Value value) {
  if (ok() && (dimension < 0 || dimension >= value->rank())) {
    Fail(value->shape().ToString(), " has no dimension ", dimension);
  }
  return ok();
}

}  // namespace thunkrt::hlo
