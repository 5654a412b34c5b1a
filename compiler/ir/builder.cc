#include "compiler/ir/builder.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "compiler/ir/interruption.h"
#include "compiler/ir/node_copies.h"
#include "compiler/ir/shape_inference.h"
#include "compiler/ir/uses.h"
#include "program/sizes/scalar_sizes.h"

namespace thunkrt {
namespace {

// No operation without graphs has more results than this and its operands.
constexpr size_t kMaxFixedResults = 4;

Value Placeholder() {
  static const Node* const placeholder =
      new Node{.operation = op::Constant{Tensor::FromScalar(Scalar())},
               .shapes = {SymbolicShape()}};
  return placeholder;
}

// Enough placeholders for a caller that indexes the results of a failed node.
Values PlaceholdersFor(const Node& node) {
  size_t count = std::max(node.operands.size(), kMaxFixedResults);
  if (const auto* call = node.As<op::CustomCall>()) {
    count = call->results.size();
  }
  for (const GraphPtr& graph : node.graphs()) {
    if (graph != nullptr) count = std::max(count, graph->results().size());
  }
  return Values(count, Placeholder());
}

bool Holds(const Graph& graph, Value value) {
  return value != nullptr && value->id < graph.nodes().size() &&
         &graph.nodes()[value->id] == value;
}

absl::Status ExpectHeld(const Graph& graph, ValuesView values) {
  for (Value value : values) {
    if (!Holds(graph, value)) {
      return absl::InternalError("a value belongs to another graph");
    }
  }
  return absl::OkStatus();
}

// Adds `op` after broadcasting its operands to common dimensions.
Value AddElementwise(Builder& b, op::Elementwise op, Values operands) {
  if (!b.status().ok()) return Placeholder();
  Sizes dims;
  std::vector<ElementType> types;
  for (Value operand : operands) {
    absl::StatusOr<Sizes> common = BroadcastDims(dims, operand->dims());
    if (!common.ok()) {
      return b.Fail(Annotate(common.status(), ScalarOpName(op.op)));
    }
    dims = *std::move(common);
    types.push_back(operand->type());
  }
  const absl::StatusOr<ElementType> type =
      InferScalarType(op.op, types, op.type);
  if (!type.ok()) return b.Fail(type.status());
  op.type = *type;
  for (Value& operand : operands) operand = b.BroadcastTo(operand, dims);
  return b.Add(op, operands);
}

}  // namespace

Builder::Builder() : graph_(std::make_shared<Graph>()) {}
Builder::~Builder() = default;

void Builder::Name(Value value, std::string_view name) {
  if (!Holds(*graph_, value) || !value->origin.name.empty()) return;
  graph_->nodes_[value->id].origin.name = name;
}

Value Builder::Fail(absl::Status status) {
  status_.Update(std::move(status));
  return Placeholder();
}

int64_t Builder::num_nodes() const { return graph_->nodes_.size(); }

Value Builder::Add(Operation operation, ValuesView operands) {
  const Values results = AddMulti(std::move(operation), operands);
  if (!status_.ok()) return Placeholder();
  if (results.size() != 1) {
    return Fail(InvalidArgument("an operation gives ", results.size(),
                                " results where one is needed"));
  }
  return results.front();
}

Values Builder::AddMulti(Operation operation, ValuesView operands) {
  InterruptionPoint();
  Node node{.id = static_cast<int32_t>(num_nodes()),
            .operation = std::move(operation),
            .operands = {operands.begin(), operands.end()},
            .origin = origin_};
  const auto infer = [&]() -> absl::Status {
    RETURN_IF_ERROR(ExpectHeld(*graph_, operands));
    const auto* parameter = node.As<op::Parameter>();
    if (parameter && parameter->index != graph_->parameters_.size()) {
      return InvalidArgument("number ", parameter->index, " is out of order");
    }
    ASSIGN_OR_RETURN(node.shapes, InferNodeShapes(node.operation, operands));
    return absl::OkStatus();
  };
  if (status_.ok()) status_ = Annotate(infer(), node.kind());
  if (!status_.ok()) return PlaceholdersFor(node);
  if (node.Is<op::Elementwise>()) {
    for (Value& operand : node.operands)
      operand = BroadcastTo(operand, node.dims());
    node.id = static_cast<int32_t>(num_nodes());
  }

  const Node* added = &graph_->nodes_.emplace_back(std::move(node));
  if (added->Is<op::Parameter>()) graph_->parameters_.push_back(added);
  graph_->has_side_effect_ |= added->HasSideEffect();
  if (added->shapes.size() == 1) return {added};
  Values results;
  for (int32_t i = 0; i < added->shapes.size(); ++i) {
    results.push_back(&graph_->nodes_.emplace_back(
        Node{.id = static_cast<int32_t>(num_nodes()),
             .operation = op::Result{i},
             .operands = {added},
             .shapes = {added->shapes[i]},
             .origin = origin_}));
  }
  return results;
}

Values Builder::Inline(const Graph& graph, ValuesView arguments) {
  // A pointer that owns nothing lets a call's checks serve here too.
  const op::Call call{GraphPtr(GraphPtr(), &graph)};
  if (status_.ok()) {
    status_ = Annotate(InferNodeShapes(call, arguments).status(), "call");
  }
  const Origin caller = origin_;
  const auto copy = [&](const Node& node, const Values& operands) {
    const bool has_origin =
        !node.origin.name.empty() || !node.origin.source.empty();
    origin_ = has_origin ? node.origin : caller;
    return AddMulti(node.operation, operands);
  };
  const Uses uses(graph);
  NodeCopies copies(graph);
  copies.SetParameters(arguments);
  for (const Node& node : graph.nodes()) {
    if (status_.ok() && uses.IsLive(&node)) copies.Copy(node, copy);
  }
  origin_ = caller;
  return copies.Results(*this);
}

absl::StatusOr<GraphPtr> Builder::Build(ValuesView results) {
  RETURN_IF_ERROR(status_);
  RETURN_IF_ERROR(ExpectHeld(*graph_, results));
  graph_->results_.assign(results.begin(), results.end());
  status_ = absl::InternalError("a builder was used after Build");
  return GraphPtr(graph_);
}

Value Builder::Parameter(SymbolicShape shape) {
  const auto index = static_cast<int32_t>(graph_->parameters_.size());
  return Add(op::Parameter{index, std::move(shape)}, {});
}

Value Builder::Constant(Tensor value) {
  return Add(op::Constant{std::move(value)}, {});
}

Value Builder::Constant(const Scalar& value) {
  return Constant(Tensor::FromScalar(value));
}

Value Builder::Constant(ElementType type, double value) {
  return Constant(Scalar::FromDouble(type, value));
}

Value Builder::SizeValues(const Shape& shape, Sizes values) {
  const op::SizeValues op{shape, std::move(values)};
  if (!AreFixed(op.values) || !op.InferShapes({}).ok()) return Add(op, {});
  absl::StatusOr<Tensor> tensor = Tensor::Zeros(shape);
  if (!tensor.ok()) return Fail(tensor.status());
  op.Evaluate({}, {&*tensor, 1});
  return Constant(*std::move(tensor));
}

Value Builder::SizeValue(ElementType type, Size size) {
  const ElementType real = RealType(type);
  return Convert(
      SizeValues({real, {}}, {ApplyToSizes(ScalarOp::kConvert, real,
                                           ElementType::kS64, {size})}),
      type);
}

Value Builder::Full(const Scalar& value, Sizes dims) {
  return Broadcast(Constant(value), std::move(dims), {});
}

Value Builder::Iota(SymbolicShape shape, int64_t dimension) {
  return Add(op::Iota{std::move(shape), dimension}, {});
}

Value Builder::Unary(ScalarOp op, Value x) {
  return AddElementwise(*this, {op, x->type()}, {x});
}

Value Builder::Binary(ScalarOp op, Value a, Value b) {
  return AddElementwise(*this, {op}, {a, b});
}

Value Builder::Binary(ScalarOp op, Value a, double b) {
  return Binary(op, a, Constant(a->type(), b));
}

Value Builder::Select(Value predicate, Value on_true, Value on_false) {
  return AddElementwise(*this, {ScalarOp::kSelect},
                        {predicate, on_true, on_false});
}

Value Builder::Convert(Value x, ElementType type) {
  if (x->type() == type) return x;
  return Add(op::Elementwise{ScalarOp::kConvert, type}, {x});
}

Values Builder::Apply(const Expression& expression, ValuesView inputs) {
  std::vector<ElementType> types;
  Sizes dims;
  for (Value input : inputs) {
    types.push_back(input->type());
    absl::StatusOr<Sizes> common = BroadcastDims(dims, input->dims());
    status_.Update(common.status());
    if (common.ok()) dims = *std::move(common);
  }
  status_.Update(expression.Validate(types));
  if (!status_.ok()) return Values(expression.results.size(), Placeholder());

  Values terms;
  for (const Term& term : expression.terms) {
    if (term.op == ScalarOp::kInput) {
      terms.push_back(inputs[term.index]);
    } else if (term.op == ScalarOp::kConstant) {
      terms.push_back(Constant(term.constant));
    } else {
      Values operands(Arity(term.op));
      for (size_t i = 0; i < operands.size(); ++i) {
        operands[i] = terms[term.arguments[i]];
      }
      terms.push_back(AddElementwise(
          *this, {term.op, term.type, term.exponent_bits, term.mantissa_bits},
          std::move(operands)));
    }
  }
  Values results;
  for (int32_t result : expression.results) {
    results.push_back(BroadcastTo(terms[result], dims));
  }
  return results;
}

Value Builder::Broadcast(Value x, Sizes dims, Dims dimensions) {
  if (dims == x->dims() && dimensions == Sequence(x->rank())) return x;
  return Add(op::Broadcast{std::move(dims), std::move(dimensions)}, {x});
}

Value Builder::BroadcastTo(Value x, Sizes dims) {
  if (dims == x->dims()) return x;
  const absl::Status fits = RequireBroadcasts(x->dims(), dims);
  if (!fits.ok()) return Fail(fits);
  Dims dimensions = Sequence(x->rank());
  for (int64_t& dimension : dimensions) dimension += dims.size() - x->rank();
  return Broadcast(x, std::move(dims), std::move(dimensions));
}

Value Builder::Reshape(Value x, Sizes dims) {
  if (dims == x->dims()) return x;
  return Add(op::Reshape{std::move(dims)}, {x});
}

Value Builder::Transpose(Value x, Dims permutation) {
  if (permutation == Sequence(x->rank())) return x;
  return Add(op::Transpose{std::move(permutation)}, {x});
}

Value Builder::Slice(Value x, Sizes starts, Sizes limits, Sizes strides) {
  if (starts == Dims(x->rank(), 0) && limits == x->dims() &&
      strides == Dims(x->rank(), 1)) {
    return x;
  }
  return Add(
      op::Slice{std::move(starts), std::move(limits), std::move(strides)}, {x});
}

Value Builder::SliceInDim(Value x, int64_t dimension, Size start, Size limit) {
  if (dimension < 0 || dimension >= x->rank()) {
    return Fail(InvalidArgument("slice: ", x->shape().ToString(),
                                " has no dimension ", dimension));
  }
  Sizes starts(x->rank(), 0);
  Sizes limits = x->dims();
  starts[dimension] = start;
  limits[dimension] = limit;
  return Slice(x, std::move(starts), std::move(limits), Dims(x->rank(), 1));
}

Value Builder::Concatenate(ValuesView pieces, int64_t dimension) {
  if (pieces.size() == 1 && dimension >= 0 && dimension < pieces[0]->rank()) {
    return pieces[0];
  }
  return Add(op::Concatenate{dimension}, pieces);
}

Value Builder::Reduce(ScalarOp combiner, Value x, Dims dimensions,
                      bool keep_dims) {
  if (dimensions.empty()) return x;
  if (!RowReductionOf(combiner)) {
    return Fail(InvalidArgument("reduce: ", ScalarOpName(combiner),
                                " has no identity"));
  }
  const ElementType type = x->type();
  status_.Update(InferScalarType(combiner, {type, type}, type).status());
  if (!status_.ok()) return Placeholder();
  std::ranges::sort(dimensions);
  const Value reduced =
      Add(op::Reduce{dimensions, Expression::Binary(combiner, type)},
          {x, Constant(IdentityOf(combiner, type))});
  if (!keep_dims || !status_.ok()) return reduced;
  Sizes dims = x->dims();
  for (int64_t dimension : dimensions) dims[dimension] = 1;
  return Reshape(reduced, std::move(dims));
}

}  // namespace thunkrt
