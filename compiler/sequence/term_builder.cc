#include "compiler/sequence/term_builder.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "compiler/sequence/literals.h"

namespace thunkrt::sequence {
namespace {

using enum ScalarOp;

constexpr std::pair<std::string_view, ScalarOp> kShortNames[] = {
    {"exp", kExp},
    {"expm1", kExpm1},
    {"log1p", kLog1p},
    {"sin", kSin},
    {"cos", kCos},
    {"sigmoid", kLogistic},
    {"max", kMaximum},
    {"min", kMinimum},
    {"pow", kPower},
    {"row_max", kRowMaximum},
    {"row_min", kRowMinimum},
    {"bitcast", kBitcast},
};

absl::Status ExpectCount(std::string_view function,
                         absl::Span<const Value> arguments, size_t count) {
  if (arguments.size() == count) return absl::OkStatus();
  return InvalidArgument(function, " takes ", count, " argument",
                         count == 1 ? "" : "s", ", not ", arguments.size());
}

absl::StatusOr<int32_t> IntegerOf(const Value& value) {
  int32_t integer;
  if (absl::SimpleAtoi(value.word, &integer)) return integer;
  return InvalidArgument("expected a literal integer as an argument");
}

absl::StatusOr<ElementType> TypeOf(const Value& value) {
  if (const auto type = ParseElementType(value.word)) return *type;
  return InvalidArgument("expected a type, such as s32, as the last argument");
}

absl::Status UnknownFunction(std::string_view function) {
  std::vector<std::string> names;
  for (int i = 0; i < kNumScalarOps; ++i) {
    names.push_back(FunctionName(static_cast<ScalarOp>(i)));
  }
  for (const auto& [name, op] : kShortNames) names.emplace_back(name);
  return InvalidArgument("unknown function '", function, "'",
                         Suggest(function, names));
}

}  // namespace

std::optional<ScalarOp> TermBuilder::FindOp(std::string_view function) {
  for (const auto& [name, op] : kShortNames) {
    if (name == function) return op;
  }
  std::string name(function);
  std::ranges::replace(name, '_', '-');
  return ParseScalarOp(name);
}

absl::StatusOr<Value> TermBuilder::NewInput(int64_t index) {
  if (index < 0 || index >= std::ssize(inputs_)) {
    return InvalidArgument("there is no input ", index, " among ",
                           inputs_.size());
  }
  return input_terms_[index] = {
             expression_.AddInput(index, inputs_[index].type)};
}

absl::StatusOr<Value> TermBuilder::Input(int64_t index) {
  const bool known = index >= 0 && index < std::ssize(inputs_) &&
                     input_terms_[index].is_term();
  return known ? input_terms_[index] : NewInput(index);
}

absl::StatusOr<int32_t> TermBuilder::TermOf(const Value& value,
                                            std::optional<ElementType> type) {
  if (value.is_term()) return value.term;
  if (!type) {
    const bool is_pred = value.word == "true" || value.word == "false";
    type = is_pred ? ElementType::kPred : ElementType::kF32;
  }
  ASSIGN_OR_RETURN(const Scalar constant, ParseElement(*type, value.word));
  return expression_.AddConstant(constant);
}

absl::StatusOr<Value> TermBuilder::Apply(Term term,
                                         absl::Span<const Value> arguments) {
  RETURN_IF_ERROR(
      ExpectCount(FunctionName(term.op), arguments, Arity(term.op)));
  const size_t first_alike = term.op == kSelect ? 1 : 0;
  std::optional<ElementType> common;
  for (const Value& argument : arguments.subspan(first_alike)) {
    if (argument.is_term()) common = expression_.terms[argument.term].type;
  }
  std::vector<ElementType> types;
  for (size_t i = 0; i < arguments.size(); ++i) {
    ASSIGN_OR_RETURN(
        term.arguments[i],
        TermOf(arguments[i], i < first_alike ? ElementType::kPred : common));
    types.push_back(expression_.terms[term.arguments[i]].type);
  }
  ASSIGN_OR_RETURN(term.type, InferScalarType(term.op, types, term.type));
  return Value{expression_.Add(term)};
}

absl::StatusOr<Value> TermBuilder::Cast(ElementType type,
                                        std::vector<Value> arguments) {
  if (IsComplex(type) && arguments.size() == 2) {
    const ElementType part = RealType(type);
    ASSIGN_OR_RETURN(const Scalar real, ParseElement(part, arguments[0].word));
    ASSIGN_OR_RETURN(const Scalar imag, ParseElement(part, arguments[1].word));
    std::byte bytes[ByteWidth(ElementType::kC128)];
    real.Store(bytes);
    imag.Store(bytes + ByteWidth(part));
    return Value{expression_.AddConstant(Scalar::Load(type, bytes))};
  }
  RETURN_IF_ERROR(ExpectCount(ElementTypeName(type), arguments, 1));
  if (arguments[0].is_term()) {
    return Apply({.op = kConvert, .type = type}, arguments);
  }
  ASSIGN_OR_RETURN(const int32_t constant, TermOf(arguments[0], type));
  return Value{constant};
}

absl::StatusOr<Value> TermBuilder::Call(std::string_view function,
                                        std::vector<Value> arguments) {
  if (const std::optional<ElementType> type = ParseElementType(function)) {
    return Cast(*type, std::move(arguments));
  }
  const std::optional<ScalarOp> op = FindOp(function);
  if (!op) return UnknownFunction(function);
  Term term{.op = *op};
  switch (*op) {
    case kConstant:
      return InvalidArgument("write a constant with its type, as in f32(1.5)");
    case kInput: {
      RETURN_IF_ERROR(ExpectCount(function, arguments, 1));
      ASSIGN_OR_RETURN(const int32_t index, IntegerOf(arguments[0]));
      return NewInput(index);
    }
    case kIota: {
      if (arguments.size() == 1) arguments.push_back({.word = "s32"});
      RETURN_IF_ERROR(ExpectCount(function, arguments, 2));
      ASSIGN_OR_RETURN(term.index, IntegerOf(arguments[0]));
      ASSIGN_OR_RETURN(term.type, TypeOf(arguments[1]));
      return Value{expression_.Add(term)};
    }
    case kConvert:
    case kBitcast: {
      RETURN_IF_ERROR(ExpectCount(function, arguments, 2));
      ASSIGN_OR_RETURN(term.type, TypeOf(arguments[1]));
      return Apply(term, {arguments[0]});
    }
    case kReducePrecision: {
      RETURN_IF_ERROR(ExpectCount(function, arguments, 3));
      ASSIGN_OR_RETURN(term.exponent_bits, IntegerOf(arguments[1]));
      ASSIGN_OR_RETURN(term.mantissa_bits, IntegerOf(arguments[2]));
      return Apply(term, {arguments[0]});
    }
    default:
      return Apply(term, arguments);
  }
}

}  // namespace thunkrt::sequence
