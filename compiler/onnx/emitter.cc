#include "compiler/onnx/emitter.h"

#include "compiler/ir/evaluator.h"

namespace thunkrt::onnx_import {
namespace {

// Evaluated values up to this size are remembered: shapes, but not weights.
constexpr int64_t kMaxRememberedBytes = 1024;

// Calls `visit` on `root` and what it depends on, operands first, skipping all
// that is `done`. Visiting makes a node done.
absl::Status VisitOperandsFirst(Value root, absl::FunctionRef<bool(Value)> done,
                                absl::FunctionRef<absl::Status(Value)> visit) {
  Values stack = {root};
  while (!stack.empty()) {
    const Value node = stack.back();
    if (done(node)) {
      stack.pop_back();
      continue;
    }
    for (Value operand : node->operands) {
      if (!done(operand)) stack.push_back(operand);
    }
    if (stack.back() == node) RETURN_IF_ERROR(visit(node));
  }
  return absl::OkStatus();
}

}  // namespace

Values ValuesOf(const Arrays& arrays) {
  Values values;
  for (const Array& array : arrays) values.push_back(array.value());
  return values;
}

Emitter::Emitter(Emitter* outer)
    : limits_(outer->limits_),
      outer_(outer),
      outer_instructions_(outer->outer_instructions_ + outer->instructions_ +
                          outer->builder_.num_nodes()) {
  builder_.set_origin(outer->builder_.origin());
}

Emitter::~Emitter() {
  if (outer_ != nullptr) {
    outer_->instructions_ += instructions_ + builder_.num_nodes();
  }
}

bool Emitter::ok() {
  Fail(CheckLimit("max_instructions",
                  outer_instructions_ + instructions_ + builder_.num_nodes(),
                  limits_.max_instructions));
  return status().ok();
}

Array Emitter::Constant(const absl::StatusOr<Tensor>& value) {
  return value.ok() ? Wrap(builder_.Constant(*value)) : Fail(value.status());
}

Array Emitter::Integer(int64_t value, ElementType type) {
  return Constant(Scalar::FromInt(type, value));
}

Array Emitter::Vector(DimsView values) {
  return Constant(Tensor::CopyOf({kS64, {std::ssize(values)}}, values.data()));
}

Array Emitter::Vector(ElementType type, const std::vector<double>& values) {
  absl::StatusOr<Tensor> tensor = Tensor::Zeros({type, {std::ssize(values)}});
  for (size_t i = 0; tensor.ok() && i < values.size(); ++i) {
    tensor->Set(i, Scalar::FromDouble(type, values[i]));
  }
  return Constant(tensor);
}

Array Emitter::Iota(ElementType type, int64_t size) {
  return Wrap(builder_.Iota({type, Sizes{size}}, 0));
}

Array Emitter::Add(Operation operation, const Arrays& operands) {
  return Wrap(builder_.Add(std::move(operation), ValuesOf(operands)));
}

Arrays Emitter::AddMulti(Operation operation, const Arrays& operands) {
  return Wrap(builder_.AddMulti(std::move(operation), ValuesOf(operands)));
}

Arrays Emitter::Inline(const Graph& graph, const Arrays& arguments) {
  return Wrap(builder_.Inline(graph, ValuesOf(arguments)));
}

Expression Emitter::Trace(const std::vector<ElementType>& types,
                          absl::FunctionRef<Arrays(const Arrays&)> formula) {
  Emitter inner(this);
  Arrays inputs;
  for (ElementType type : types) inputs.push_back(inner.Parameter({type}));
  const absl::StatusOr<GraphPtr> graph = inner.Finish(formula(inputs));
  const absl::StatusOr<Expression> expression =
      graph.ok() ? ToExpression(**graph) : graph.status();
  Fail(expression.status());
  return expression.value_or(Expression());
}

void Emitter::Require(Array holds, const std::string& message,
                      OptionalArray shown) {
  Arrays operands = {holds};
  if (shown) operands.push_back(shown->BroadcastTo(holds.dims()));
  if (holds.size() == 0 || UniformValue(holds) == 1) return;
  // A branch or a loop's body may never run, so it does not fail now.
  std::vector<Tensor> known;
  for (const Array& operand : operands) {
    absl::StatusOr<Tensor> value = Evaluate(operand);
    if (value.ok() && outer_ == nullptr) known.push_back(*std::move(value));
  }
  if (known.size() == operands.size()) {
    Fail(op::Assert{message}.Evaluate(known, {}));
  } else {
    AddMulti(op::Assert{message}, operands);
  }
}

Arrays Emitter::Wrap(const Values& values) {
  Arrays arrays;
  for (Value value : values) arrays.emplace_back(*this, value);
  return arrays;
}

Value Emitter::FindParameterBehind(Value value) {
  const auto done = [&](Value node) {
    return parameter_behind_.contains(node);
  };
  VisitOperandsFirst(value, done, [&](Value node) {
    Value parameter = node->Is<op::Parameter>() ? node : nullptr;
    for (Value operand : node->operands) {
      if (parameter == nullptr) parameter = parameter_behind_.at(operand);
    }
    parameter_behind_[node] = parameter;
    return absl::OkStatus();
  }).IgnoreError();
  return parameter_behind_.at(value);
}

bool Emitter::IsConstant(Array x) {
  return status().ok() && FindParameterBehind(x.value()) == nullptr;
}

absl::StatusOr<Tensor> Emitter::Evaluate(Array x) {
  RETURN_IF_ERROR(status());
  if (const Value parameter = FindParameterBehind(x.value())) {
    if (outer_ != nullptr) {
      return Unimplemented(
          "it depends on a value that a loop or branch is given");
    }
    return Unimplemented("it depends on the input ", parameter->origin.name,
                         ", which --weights can bind");
  }
  absl::flat_hash_map<Value, std::vector<Tensor>> large;
  const auto known = [&](Value node) -> auto& {
    const bool is_small =
        node->shapes.size() == 1 &&
        node->shape().num_bytes().fixed() <= kMaxRememberedBytes;
    return is_small ? small_constants_ : large;
  };
  const auto evaluate = [&](Value node) -> absl::Status {
    const auto* result = node->As<op::Result>();
    std::vector<Tensor> tensors;
    for (Value operand : node->operands) {
      tensors.push_back(known(operand).at(operand)[result ? result->index : 0]);
    }
    if (result == nullptr) {
      ASSIGN_OR_RETURN(tensors,
                       EvaluateNode(*node, tensors, limits_.max_folding_work));
    }
    known(node)[node] = std::move(tensors);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(VisitOperandsFirst(
      x.value(), [&](Value node) { return known(node).contains(node); },
      evaluate));
  return known(x.value()).at(x.value()).front();
}

std::optional<double> Emitter::UniformValue(Array x) {
  const absl::StatusOr<Tensor> tensor = Evaluate(x);
  const int64_t size = x.size();
  if (!tensor.ok() || size == 0) return std::nullopt;
  for (int64_t i = 1; i < size; ++i) {
    if (tensor->Get(i) != tensor->Get(0)) return std::nullopt;
  }
  return tensor->Get(0).AsDouble();
}

Array Emitter::Folded(Array x) {
  const absl::StatusOr<Tensor> tensor = Evaluate(x);
  return tensor.ok() ? Constant(tensor) : x;
}

void Emitter::NoteDequantized(Array x, const Quantized& source) {
  if (status().ok()) dequantized_.emplace(x.value(), source);
}

std::optional<Quantized> Emitter::FindQuantized(Array x) const {
  if (!dequantized_.contains(x.value())) return std::nullopt;
  return dequantized_.at(x.value());
}

absl::StatusOr<GraphPtr> Emitter::Finish(const Arrays& results) {
  if (!ok()) {
    // Nothing is imported after a failure, so the origin is the node at fault.
    const std::string& place = builder_.origin().source;
    return place.empty() ? status() : Annotate(status(), place);
  }
  ASSIGN_OR_RETURN(const GraphPtr whole, builder_.Build(ValuesOf(results)));
  Builder live;
  Values parameters;
  for (Value parameter : whole->parameters()) {
    live.set_origin(parameter->origin);
    parameters.push_back(live.Parameter(parameter->shape()));
  }
  live.set_origin({});
  return live.Build(live.Inline(*whole, parameters));
}

}  // namespace thunkrt::onnx_import
