#include "compiler/onnx/emitter.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "compiler/ir/evaluator.h"
#include "program/for_each_size.h"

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

// The first of the sizes in `node` that is free, or else a constant.
Size FreeSizeOf(const Node& node) {
  Size free;
  const auto note = [&](Size size) {
    if (free.is_fixed()) free = size;
  };
  ForEachSize(node.shapes, note);
  ForEachSize(node.operation, note);
  if (const auto* loop = node.As<op::While>())
    ForEachSize(loop->trip_count, note);
  for (const GraphPtr& graph : node.graphs()) {
    if (graph == nullptr) continue;
    for (const Node& inner : graph->nodes()) note(FreeSizeOf(inner));
  }
  return free;
}

// "the dimension n, which --dims can fix", for a free size.
std::string Causes(Size size) {
  std::vector<std::string> causes;
  for (const int32_t index : VariablesOf(size)) {
    const SizeVariable& variable = size.space()->variables()[index];
    causes.push_back(
        variable.is_dimension()
            ? "the dimension " + variable.name + ", which --dims can fix"
            : "the input " + variable.name + ", which --weights can bind");
  }
  return absl::StrJoin(causes, ", and ");
}

}  // namespace

bool PresumeIfUsual(Claim claim) {
  const Size holds = claim.value();
  const auto is_dimension = [&](int32_t index) {
    return holds.space()->variables()[index].is_dimension();
  };
  return Usually(claim) &&
         std::ranges::all_of(VariablesOf(holds), is_dimension) &&
         Presume(claim);
}

Values ValuesOf(const Arrays& arrays) {
  Values values;
  for (const Array& array : arrays) values.push_back(array.value());
  return values;
}

Emitter::Emitter(Emitter* outer)
    : limits_(outer->limits_),
      space_(outer->space_),
      outer_(outer),
      is_in_rolled_loop_(outer->is_in_rolled_loop_),
      outer_instructions_(outer->outer_instructions_ + outer->instructions_ +
                          outer->builder_.num_nodes()) {
  builder_.set_origin(outer->builder_.origin());
}

Emitter::~Emitter() {
  if (outer_ != nullptr) {
    outer_->instructions_ += instructions_ + builder_.num_nodes();
  }
}

void Emitter::set_origin(Origin origin) {
  space_.set_place(origin.source);
  builder_.set_origin(std::move(origin));
}

bool Emitter::ok() {
  Fail(CheckLimit("max_instructions",
                  outer_instructions_ + instructions_ + builder_.num_nodes(),
                  limits_.max_instructions));
  return status().ok();
}

int64_t Emitter::Number(Size size, std::string_view what) {
  if (size.is_fixed()) return size.fixed();
  Fail(Unimplemented(what, " must be known when compiling: it depends on ",
                     Causes(size)));
  return 1;
}

Array Emitter::Argument(const SymbolicShape& shape, int32_t port) {
  const Array parameter = Parameter(shape);
  if (ok()) folder_.AddArgument(parameter.value(), port, space_);
  return parameter;
}

Array Emitter::Capture(Array outer) {
  if (const absl::StatusOr<Tensor> value = outer_->Evaluate(outer); value.ok())
    return Constant(value);
  if (const std::optional<Sizes> known = outer_->folder_.Fold(outer.value()))
    return Wrap(builder_.SizeValues(Fixed(outer.shape()), *known));
  const Array parameter = Parameter(outer.shape());
  if (ok())
    folder_.AddCapture(parameter.value(), outer_->folder_, outer.value());
  return parameter;
}

Array Emitter::Constant(const absl::StatusOr<Tensor>& value) {
  return value.ok() ? Wrap(builder_.Constant(*value)) : Fail(value.status());
}

Array Emitter::Integer(Size value, ElementType type) {
  return value.is_fixed() ? Constant(Scalar::FromInt(type, value.fixed()))
                          : Wrap(builder_.SizeValue(type, value));
}

Array Emitter::Vector(const Sizes& values) {
  const Shape shape{kS64, {std::ssize(values)}};
  return AreFixed(values)
             ? Constant(Tensor::CopyOf(shape, Fixed(values).data()))
             : Wrap(builder_.SizeValues(shape, values));
}

Array Emitter::Vector(ElementType type, const std::vector<double>& values) {
  absl::StatusOr<Tensor> tensor = Tensor::Zeros({type, {std::ssize(values)}});
  for (size_t i = 0; tensor.ok() && i < values.size(); ++i) {
    tensor->Set(i, Scalar::FromDouble(type, values[i]));
  }
  return Constant(tensor);
}

Array Emitter::Iota(ElementType type, Size size) {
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
    return;
  }
  const std::optional<Sizes> claims = Known(holds);
  if (claims && *claims == Sizes(claims->size(), 1)) return;
  const std::optional<Sizes> values = Known(operands.back());
  if (!claims || !values || outer_ != nullptr) {
    AddMulti(op::Assert{message}, operands);
    return;
  }
  for (size_t i = 0; i < claims->size(); ++i) {
    Expect(Claim::FromValue((*claims)[i]),
           absl::StrReplaceAll(message, {{"{}", (*values)[i].ToString()}}));
  }
}

Arrays Emitter::Wrap(const Values& values) {
  Arrays arrays;
  for (Value value : values) arrays.emplace_back(*this, value);
  return arrays;
}

Value Emitter::FindUnknownBehind(Value value) {
  const auto done = [&](Value node) { return unknown_behind_.contains(node); };
  VisitOperandsFirst(value, done, [&](Value node) {
    Value unknown =
        node->Is<op::Parameter>() || node->Is<op::RandomKey>() ? node : nullptr;
    for (Value operand : node->operands) {
      const Value behind = unknown_behind_.at(operand);
      if (behind == nullptr || (unknown && unknown->Is<op::Parameter>()))
        continue;
      unknown = behind;
    }
    if (unknown == nullptr && !FreeSizeOf(*node).is_fixed()) unknown = node;
    unknown_behind_[node] = unknown;
    return absl::OkStatus();
  }).IgnoreError();
  return unknown_behind_.at(value);
}

bool Emitter::IsConstant(Array x) {
  return status().ok() && FindUnknownBehind(x.value()) == nullptr;
}

absl::StatusOr<Tensor> Emitter::Evaluate(Array x) {
  RETURN_IF_ERROR(status());
  if (const Value unknown = FindUnknownBehind(x.value())) {
    if (unknown->Is<op::RandomKey>()) return Unimplemented("it is random");
    if (!unknown->Is<op::Parameter>())
      return Unimplemented("it depends on ", Causes(FreeSizeOf(*unknown)));
    if (outer_ != nullptr) {
      return Unimplemented(
          "it depends on a value that a loop or branch is given");
    }
    return Unimplemented("it depends on the input ", unknown->origin.name,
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
  while (!x.shape().is_fixed() && x.value()->Is<op::Broadcast>())
    x = Wrap(x.value()->operands[0]);
  const absl::StatusOr<Tensor> tensor = Evaluate(x);
  const int64_t size = tensor.ok() ? tensor->shape().num_elements() : 0;
  if (size == 0) return std::nullopt;
  for (int64_t i = 1; i < size; ++i) {
    if (tensor->Get(i) != tensor->Get(0)) return std::nullopt;
  }
  return tensor->Get(0).AsDouble();
}

Array Emitter::Folded(Array x) {
  const absl::StatusOr<Tensor> tensor = Evaluate(x);
  return tensor.ok() ? Constant(tensor) : x;
}

Array Emitter::WithSizesFolded(Array x) {
  if (!ok() || IsConstant(x) || x.size() == 0) return x;
  const std::optional<Sizes> known = folder_.Fold(x.value());
  return known ? Wrap(builder_.SizeValues(Fixed(x.shape()), *known)) : x;
}

std::optional<Sizes> Emitter::Known(Array x) {
  if (!ok() || IsComplex(x.type())) return std::nullopt;
  if (const absl::StatusOr<Tensor> tensor = Evaluate(x); tensor.ok()) {
    Sizes elements(tensor->shape().num_elements());
    for (size_t i = 0; i < elements.size(); ++i)
      elements[i] = tensor->Get(i).AsInt();
    return elements;
  }
  if (!folder_.Fold(x.value())) return std::nullopt;
  return folder_.Fold(x.type() == kPred ? x.value() : x.As(kS64).value());
}

absl::StatusOr<Sizes> Emitter::Demand(Array x) {
  std::optional<Sizes> elements = Known(x);
  if (!elements && ok())
    elements = folder_.Demand((x.type() == kPred ? x : x.As(kS64)).value());
  if (elements) return *std::move(elements);
  const absl::Status status = Evaluate(x).status();
  if (ok() && !IsConstant(x)) return UnknownUntilRun(status.message());
  RETURN_IF_ERROR(status);
  return InvalidArgument(x.shape(), " cannot hold sizes");
}

Size Emitter::DemandOne(Array x, std::string_view what) {
  const absl::StatusOr<Sizes> elements = Demand(x.Reshape({}));
  if (elements.ok()) return elements->front();
  Fail(Annotate(elements.status(),
                absl::StrCat(what, " must be known before the run")));
  return 0;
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
