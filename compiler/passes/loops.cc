#include <algorithm>
#include <utility>

#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"

namespace thunkrt {
namespace {

// Unrolling pays when it lets trips fuse with one another; these bound the
// code.
constexpr int64_t kMaxUnrolledTrips = 8;
constexpr int64_t kMaxUnrolledNodes = 2048;

// A graph that `make` builds from new parameters shaped like `like`. A failure
// goes to `outer`.
GraphPtr MakeGraph(ValuesView like, Builder& outer,
                   absl::FunctionRef<Values(Builder&, const Values&)> make) {
  Builder builder;
  absl::StatusOr<GraphPtr> graph =
      builder.Build(make(builder, ParametersLike(like, builder)));
  if (!graph.ok()) outer.Fail(graph.status());
  return graph.value_or(nullptr);
}

// Copies the live nodes of `graph`, whose unused arguments may be null.
Values InlineLive(const Graph& graph, ValuesView arguments, Builder& builder) {
  return GraphCopy(graph, builder)
      .Run(arguments, [&](const Node& node, const Values& operands) {
        return builder.AddMulti(node.operation, operands);
      });
}

// The constant that each trip adds to state number `index`, an integer scalar.
std::optional<Scalar> StepOf(const op::While& loop, size_t index) {
  const Value next = loop.body->results()[index];
  const bool counts = next->rank() == 0 && IsInteger(next->type()) &&
                      next->Is(ScalarOp::kAdd) &&
                      next->operands[0] == loop.body->parameters()[index];
  return counts ? SplatOf(next->operands[1]) : std::nullopt;
}

// The trips of `for (i = start; i < limit; i += step)`, all known when sizes
// are bound.
std::optional<Size> FindTripCount(const op::While& loop,
                                  const Values& initial) {
  const Value test = loop.condition->results()[0];
  const bool inclusive = test->Is(ScalarOp::kLessEqual);
  if (loop.condition->has_side_effect() ||
      (!inclusive && !test->Is(ScalarOp::kLess)))
    return std::nullopt;
  const auto* counter = test->operands[0]->As<op::Parameter>();
  if (counter == nullptr || ByteWidth(counter->shape.type) < 4)
    return std::nullopt;

  // Values this small leave the counter room to pass its limit without
  // wrapping.
  constexpr int64_t kLargest = 1 << 30;
  const std::optional<Size> start = SizeSplatOf(initial[counter->index]);
  const std::optional<Scalar> step = StepOf(loop, counter->index);
  const std::optional<Size> limit = SizeSplatOf(test->operands[1]);
  if (!start || !step || !limit || step->AsDouble() <= 0 ||
      step->AsDouble() >= kLargest)
    return std::nullopt;
  const Size end = *limit + (inclusive ? 1 : 0);
  if (!Always((Abs(*start) < kLargest) &
              (end + step->AsInt() - 1 <= INT32_MAX)))
    return std::nullopt;
  return CeilDiv(Max(end - *start, 0), step->AsInt());
}

// `state` with its counters as they are after `trips`, an s32 scalar.
Values AfterTrips(const op::While& loop, Values state, Value trips,
                  Builder& builder) {
  for (size_t i = 0; i < state.size(); ++i) {
    if (const std::optional<Scalar> step = StepOf(loop, i)) {
      const Value gained = builder.Binary(ScalarOp::kMultiply,
                                          builder.Convert(trips, step->type()),
                                          builder.Constant(*step));
      state[i] = builder.Binary(ScalarOp::kAdd, gained, state[i]);
    }
  }
  return state;
}

bool IsCheapToRepeat(const Node& node) {
  return IsView(node.operation) || node.Is<op::Elementwise>() ||
         node.Is<op::Parameter>() || node.Is<op::Constant>() ||
         node.Is<op::Iota>() || node.Is<op::SizeValues>() ||
         node.Is<op::Concatenate>() || node.Is<op::DynamicSlice>() ||
         node.Is<op::Assert>();
}

// Which nodes of a loop's body have the same value on every trip.
std::vector<bool> InvariantNodes(const op::While& loop) {
  std::vector<bool> invariant;
  for (const Node& node : loop.body->nodes()) {
    if (const auto* parameter = node.As<op::Parameter>()) {
      invariant.push_back(parameter->index < loop.body->results().size() &&
                          IsInvariant(loop, parameter->index));
    } else {
      // A loop, a host's function or a check may not run unless it is reached.
      invariant.push_back(
          node.graphs().empty() && !node.Is<op::CustomCall>() &&
          !node.HasSideEffect() &&
          std::ranges::all_of(node.operands, [&](Value operand) {
            return invariant[operand->id];
          }));
    }
  }
  return invariant;
}

// The invariant computations whose results the rest of the body uses.
Values WorthHoisting(const Graph& body, const std::vector<bool>& invariant) {
  const Uses uses(body);
  std::vector<bool> chosen(body.nodes().size());
  auto choose = [&](Value value) {
    const Value base = SkipViews(value);
    const bool is_free = base->Is<op::Parameter>() ||
                         base->Is<op::Constant>() || base->Is<op::Iota>();
    if (invariant[value->id] && !is_free && base->shapes.size() == 1)
      chosen[base->id] = true;
  };
  std::ranges::for_each(body.results(), choose);
  for (const Node& node : body.nodes()) {
    if (uses.IsLive(&node) && !invariant[node.id])
      std::ranges::for_each(node.operands, choose);
  }
  Values values;
  for (const Node& node : body.nodes()) {
    if (chosen[node.id]) values.push_back(&node);
  }
  return values;
}

// Copies `graph`'s nodes for which `wanted` holds, unless `copies` has them.
void CopyNodes(const Graph& graph, absl::FunctionRef<bool(const Node&)> wanted,
               NodeCopies& copies, Builder& builder) {
  const auto copy = [&](const Node& node, const Values& operands) {
    builder.set_origin(node.origin);
    return builder.AddMulti(node.operation, operands);
  };
  for (const Node& node : graph.nodes()) {
    if (builder.status().ok() && wanted(node)) copies.Copy(node, copy);
  }
}

// Marks the state that `roots` depend on, through any number of trips.
void MarkNeededState(const Graph& graph, Values roots, const Graph* body,
                     std::vector<bool>& needed) {
  std::vector<bool> seen(graph.nodes().size());
  for (const Node& node : graph.nodes()) {
    if (node.HasSideEffect()) roots.push_back(&node);
  }
  while (!roots.empty()) {
    const Value value = roots.back();
    roots.pop_back();
    if (seen[value->id]) continue;
    seen[value->id] = true;
    roots.insert(roots.end(), value->operands.begin(), value->operands.end());
    const auto* parameter = value->As<op::Parameter>();
    if (parameter == nullptr || parameter->index >= needed.size()) continue;
    needed[parameter->index] = true;
    if (body != nullptr) roots.push_back(body->results()[parameter->index]);
  }
}

}  // namespace

std::optional<Values> CountTrips(const Site& site) {
  const auto* loop = std::get_if<op::While>(&site.operation);
  if (loop == nullptr) return std::nullopt;
  const std::optional<Size> trips =
      loop->trip_count ? loop->trip_count : FindTripCount(*loop, site.operands);
  if (!trips || !Always(*trips <= INT32_MAX)) return std::nullopt;
  Builder& outer = site.copy.builder();
  const GraphPtr body = MakeGraph(
      site.operands, outer, [&](Builder& builder, const Values& state) {
        const Value trip = builder.Parameter({ElementType::kS32, {}});
        Values arguments = AfterTrips(*loop, state, trip, builder);
        arguments.push_back(trip);
        Values results = InlineLive(*loop->body, arguments, builder);
        for (size_t i = 0; i < state.size(); ++i) {
          if (StepOf(*loop, i)) results[i] = state[i];
        }
        return results;
      });
  Values results =
      outer.AddMulti(op::While{nullptr, body, trips}, site.operands);
  results.resize(site.operands.size());
  return AfterTrips(*loop, results, outer.SizeValue(ElementType::kS32, *trips),
                    outer);
}

std::optional<Values> UnrollShortLoop(const Site& site) {
  const auto* loop = std::get_if<op::While>(&site.operation);
  if (loop == nullptr || !loop->trip_count || !loop->trip_count->is_fixed())
    return std::nullopt;
  const int64_t trips = loop->trip_count->fixed();
  const std::deque<Node>& nodes = loop->body->nodes();
  if (trips > 1 &&
      (trips > kMaxUnrolledTrips || trips * nodes.size() > kMaxUnrolledNodes ||
       !std::ranges::all_of(nodes, IsCheapToRepeat))) {
    return std::nullopt;
  }
  Builder& builder = site.copy.builder();
  Values state = site.operands;
  for (int64_t trip = 0; trip < trips; ++trip) {
    state.push_back(builder.Constant(Scalar::FromInt(ElementType::kS32, trip)));
    state = InlineLive(*loop->body, state, builder);
  }
  return state;
}

std::optional<Values> HoistInvariants(const Site& site) {
  const auto* loop = std::get_if<op::While>(&site.operation);
  if (loop == nullptr) return std::nullopt;
  const Graph& body = *loop->body;
  const std::vector<bool> invariant = InvariantNodes(*loop);
  const Values hoisted = WorthHoisting(body, invariant);
  if (hoisted.empty()) return std::nullopt;

  Builder& outer = site.copy.builder();
  const size_t count = site.operands.size();
  NodeCopies outside(body);
  outside.SetParameters(site.operands);
  CopyNodes(
      body, [&](const Node& node) { return invariant[node.id]; }, outside,
      outer);
  if (!outer.status().ok()) return std::nullopt;
  Values initial = site.operands;
  for (Value value : hoisted) initial.push_back(outside[value]);

  op::While wider = *loop;
  wider.body =
      MakeGraph(initial, outer, [&](Builder& builder, const Values& state) {
        NodeCopies inside(body);
        for (size_t i = 0; i < state.size(); ++i)
          inside.Set(i < count ? body.parameters()[i] : hoisted[i - count],
                     state[i]);
        if (loop->trip_count)
          inside.Set(body.parameters().back(),
                     builder.Parameter({ElementType::kS32, {}}));
        CopyNodes(body, [](const Node&) { return true; }, inside, builder);
        Values results = inside.Results(builder);
        results.insert(results.end(), state.begin() + count, state.end());
        return results;
      });
  if (!loop->trip_count) {
    wider.condition =
        MakeGraph(initial, outer, [&](Builder& builder, const Values& state) {
          return InlineLive(*loop->condition, state, builder);
        });
  }
  outer.set_origin({.source = site.node.origin.source});
  Values results = outer.AddMulti(std::move(wider), initial);
  results.resize(count);
  return results;
}

std::optional<Values> DropDeadState(const Site& site) {
  const auto* loop = std::get_if<op::While>(&site.operation);
  if (loop == nullptr || site.operands.size() < 2) return std::nullopt;
  std::vector<bool> needed(site.operands.size());
  for (Value user : site.copy.uses().UsersOf(&site.node))
    needed[user->As<op::Result>()->index] = true;
  if (!loop->trip_count)
    MarkNeededState(*loop->condition, loop->condition->results(), nullptr,
                    needed);
  Values roots;
  for (size_t i = 0; i < needed.size(); ++i) {
    if (needed[i]) roots.push_back(loop->body->parameters()[i]);
  }
  MarkNeededState(*loop->body, roots, loop->body.get(), needed);
  if (std::ranges::count(needed, false) == 0) return std::nullopt;

  auto narrow = [&](const Values& all) {
    Values kept;
    for (size_t i = 0; i < needed.size(); ++i) {
      if (needed[i]) kept.push_back(all[i]);
    }
    return kept;
  };
  // Dead state is given a filler of its shape, which nothing that is live uses.
  auto widen = [&](const Values& kept, Builder& builder) {
    Values all;
    for (size_t i = 0, next = 0; i < needed.size(); ++i) {
      const SymbolicShape& shape = site.operands[i]->shape();
      all.push_back(
          needed[i] ? kept[next++]
                    : builder.Full(Scalar::FromInt(shape.type, 0), shape.dims));
    }
    return all;
  };
  Builder& outer = site.copy.builder();
  const Values initial = narrow(site.operands);
  op::While narrower = *loop;
  narrower.body =
      MakeGraph(initial, outer, [&](Builder& builder, const Values& state) {
        Values arguments = widen(state, builder);
        if (loop->trip_count)
          arguments.push_back(builder.Parameter({ElementType::kS32, {}}));
        return narrow(InlineLive(*loop->body, arguments, builder));
      });
  if (!loop->trip_count) {
    narrower.condition =
        MakeGraph(initial, outer, [&](Builder& builder, const Values& state) {
          return InlineLive(*loop->condition, widen(state, builder), builder);
        });
  }
  return widen(outer.AddMulti(std::move(narrower), initial), outer);
}

}  // namespace thunkrt
