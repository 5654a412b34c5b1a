#include <cmath>
#include <cstdint>
#include <vector>

#include "tests/compiler/random_scope.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using enum ScalarOp;

// What is assumed of whatever enters or leaves a graph: it is exact, and small
// unless it is an integer.
Known Assumed(Value value) {
  if (IsInteger(value->type())) return {value, INFINITY};
  return {value, RandomScope::kSmall, 0, true};
}

Value Passable(RandomScope& s, const SymbolicShape& shape) {
  const Known x = s.Like(shape, /*exact=*/true);
  return IsInteger(shape.type) ? x.value : s.Small(x).value;
}

// Shapes repeat, so that arrays can change places.
Values AnyState(RandomScope& s) {
  Values state;
  for (int64_t count = s.dice.Between(1, 4); count > 0; --count) {
    const bool repeat = !state.empty() && s.dice.OneIn(2);
    state.push_back(
        Passable(s, repeat ? state.back()->shape() : s.Any()->shape()));
  }
  return state;
}

Values AddParameters(RandomScope& inner, const Values& operands) {
  Values parameters;
  for (const Value operand : operands) {
    parameters.push_back(inner.b.Parameter(operand->shape()));
    inner.pool.push_back(Assumed(parameters.back()));
  }
  return parameters;
}

void AddSteps(RandomScope& inner) {
  for (int64_t count = inner.dice.Between(0, 5); count > 0; --count)
    AddRandomStep(inner);
}

// An error inside shows as the outer scope's.
GraphPtr Finish(RandomScope& outer, RandomScope& inner, const Values& results) {
  absl::StatusOr<GraphPtr> graph = inner.b.Build(results);
  if (!graph.ok()) outer.b.Fail(graph.status());
  return graph.value_or(nullptr);
}

void KeepResults(RandomScope& s, const Values& results) {
  for (const Value result : results) {
    if (!s.dice.OneIn(5)) s.Keep(Assumed(result));
  }
}

// The indices of row `trip` of `stack`, as a scan reads and writes it.
Values AtTrip(Builder& b, Values operands, Value trip) {
  const size_t count = operands.size() + operands[0]->rank();
  operands.push_back(trip);
  operands.resize(count, b.Constant(kS32, 0));
  return operands;
}

SymbolicShape RowOf(Value stack) {
  SymbolicShape row = stack->shape();
  row.dims[0] = 1;
  return row;
}

bool HasRows(Value x) { return x->rank() > 0 && Always(x->dims()[0] > 0); }

Value NextState(RandomScope& body, Value old, Value trip) {
  if (body.dice.OneIn(5)) return old;
  if (!HasRows(old) || !body.dice.OneIn(3)) return Passable(body, old->shape());
  return body.b.Add(op::DynamicUpdateSlice{},
                    AtTrip(body.b, {old, Passable(body, RowOf(old))}, trip));
}

void Loop(RandomScope& s) {
  Values state = AnyState(s);
  // From a constant the trips can be counted, and from a parameter they cannot.
  state.push_back(s.dice.OneIn(3) ? s.Fresh({kS32, {}}).value
                                  : s.b.Constant(kS32, 0));

  RandomScope condition(&s);
  const Value more = condition.b.Binary(
      kLess, AddParameters(condition, state).back(),
      condition.b.SizeValue(
          kS32, s.dice.OneIn(2) ? s.dice.Between(0, 4) : Min(s.AnySize(), 4)));
  RandomScope body(&s);
  Values next = AddParameters(body, state);
  const Value trip = next.back();
  next.pop_back();
  for (const Value stack : next) {
    if (!HasRows(stack) || !s.dice.OneIn(3)) continue;
    body.Keep(Assumed(body.b.Add(op::DynamicSlice{RowOf(stack).dims},
                                 AtTrip(body.b, {stack}, trip))));
  }
  AddSteps(body);
  for (Value& value : next) value = NextState(body, value, trip);
  next.push_back(body.b.Binary(kAdd, trip, 1));
  const op::While loop{.condition = Finish(s, condition, {more}),
                       .body = Finish(s, body, next)};
  KeepResults(s, s.b.AddMulti(loop, state));
}

// A graph from arrays like `operands` to arrays like them.
GraphPtr AnyGraph(RandomScope& s, const Values& operands) {
  RandomScope inner(&s);
  Values results = AddParameters(inner, operands);
  AddSteps(inner);
  for (Value& result : results)
    result = NextState(inner, result, inner.Index());
  return Finish(s, inner, results);
}

void Conditional(RandomScope& s) {
  Values operands = AnyState(s);
  const bool binary = s.dice.OneIn(2);
  op::Conditional conditional;
  for (int64_t count = binary ? 2 : s.dice.Between(1, 3); count > 0; --count) {
    conditional.branches.push_back(AnyGraph(s, operands));
  }
  operands.insert(operands.begin(), s.Like({binary ? kPred : kS32, {}}).value);
  KeepResults(s, s.b.AddMulti(conditional, operands));
}

void Call(RandomScope& s) {
  const Values operands = AnyState(s);
  KeepResults(s, s.b.AddMulti(op::Call{AnyGraph(s, operands)}, operands));
}

}  // namespace

Growth AnyControlStep(Dice& dice) {
  return dice.OneOf<Growth>(
      {Loop, Loop, Loop, Loop, Conditional, Conditional, Call});
}

}  // namespace thunkrt::testing
