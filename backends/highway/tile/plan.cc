#include "backends/highway/tile/plan.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <memory>
#include <utility>

#include "backends/highway/tile/graph.h"
#include "backends/highway/tile/groups.h"
#include "backends/highway/tile/prefetch.h"
#include "backends/highway/tile/step_writer.h"
#include "base/tensor.h"
#include "runtime/plan_memo.h"

namespace thunkrt::tile {
namespace {

using Nodes = std::vector<NodeId>;

// Each pass may compute every node again, so deeper nests of reductions would
// make a plan grow with the square of its expression.
constexpr int64_t kMaxPassesTimesNodes = int64_t{1} << 22;

// Code takes some tens of microseconds to generate, so a fusion gets none
// unless it has this many nodes times elements, and repays it in some hundred
// runs.
constexpr double kLeastGeneratedWork = 32768;
// Blocks that are narrower than this are seldom large.
constexpr int64_t kLeastGeneratedColumns = 16;
// No loop spells a larger fusion element by element.
constexpr int64_t kMostElementsOfRecipe = 256;

// The most bytes that are live at once for each element of a tile.
int64_t PeakBytes(const Graph& graph) {
  std::vector<bool> live(graph.size());
  const auto bytes = [&](NodeId id) {
    return (graph[id].level() & kPerColumn) != 0 ? graph[id].width : 0;
  };
  int64_t current = 0;
  int64_t peak = 1;
  for (NodeId id = static_cast<NodeId>(graph.size()) - 1; id >= 0; --id) {
    for (const NodeId argument : graph[id].arguments) {
      if (!live[argument]) current += bytes(argument);
      live[argument] = true;
    }
    peak = std::max(peak, current);
    if (live[id]) current -= bytes(id);
  }
  return peak;
}

// Whether something that varies along the row depends on a reduction.
bool Revisits(const Graph& graph) {
  std::vector<bool> follows_reduction(graph.size());
  for (size_t id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const bool follows = std::ranges::any_of(
        node.arguments,
        [&](NodeId argument) { return follows_reduction[argument]; });
    if (follows && node.variation.along_row) return true;
    follows_reduction[id] = follows || node.reduces;
  }
  return false;
}

void AddLoops(const LoopNest& nest, Plan& plan) {
  const auto add = [&](const Loop& loop) {
    if (loop.size > loop.tile_size)
      (loop.reduces ? plan.reduced : plan.kept).push_back(loop);
  };
  for (const Loop& loop : nest.outer) add(loop);
  add(nest.rows);
  add(nest.columns);
  plan.rows = nest.rows.size;
  plan.columns = nest.columns.size;
  plan.tile_rows = nest.rows.tile_size;
  plan.tile_columns = nest.columns.tile_size;
}

// The nodes of each list of steps, in the graph's order.
struct Sections {
  Nodes setup;
  std::vector<Nodes> between;  // Before each pass, and after the last.
  std::vector<Nodes> bodies;
  std::vector<std::vector<Unit>> units;  // Of each body.
};

Sections OnePass(const Graph& graph, bool hoist) {
  Sections sections{.between = {{}, {}}, .bodies = {{}}};
  for (NodeId id = 0; id < std::ssize(graph); ++id) {
    if (graph[id].op == ScalarOp::kConstant) continue;
    (hoist && !graph[id].variation.at_all ? sections.setup : sections.bodies[0])
        .push_back(id);
  }
  return sections;
}

bool IsFullStore(const Node& node) {
  return node.op == MachineOp::kStore && node.variation.along_row;
}

int CountPasses(const Graph& graph) {
  int passes = 1;
  for (const Node& node : graph)
    passes = std::max(passes, node.pass + (IsFullStore(node) ? 1 : 0));
  return passes;
}

// Adds to `roots` whatever they need that varies along the row.
Nodes WithArguments(const Graph& graph, const Nodes& roots) {
  std::vector<bool> needed(graph.size());
  for (const NodeId root : roots) needed[root] = true;
  Nodes nodes;
  for (NodeId id = static_cast<NodeId>(graph.size()) - 1; id >= 0; --id) {
    if (!needed[id]) continue;
    nodes.push_back(id);
    for (const NodeId argument : graph[id].arguments) {
      if (graph[argument].variation.along_row) needed[argument] = true;
    }
  }
  std::ranges::reverse(nodes);
  return nodes;
}

Sections SeveralPasses(const Graph& graph, const LoopNest& nest) {
  const int passes = CountPasses(graph);
  Sections sections{.between = std::vector<Nodes>(passes + 1),
                    .bodies = std::vector<Nodes>(passes)};
  for (NodeId id = 0; id < std::ssize(graph); ++id) {
    const Node& node = graph[id];
    if (node.accumulates) {
      sections.between[node.pass - 1].push_back(id);
      sections.bodies[node.pass - 1].push_back(id);
    } else if (IsFullStore(node)) {
      // An input may be overwritten only when no later pass will read it.
      const bool in_place = nest.operands[node.operand].alias >= 0;
      sections.bodies[in_place ? passes - 1 : node.pass].push_back(id);
    } else if (node.op == MachineOp::kStore) {
      sections.between.back().push_back(id);
    } else if (node.op != ScalarOp::kConstant && !node.variation.along_row) {
      (node.variation.at_all ? sections.between[node.pass] : sections.setup)
          .push_back(id);
    }
  }
  for (Nodes& body : sections.bodies) body = WithArguments(graph, body);
  return sections;
}

void WriteSteps(const Graph& graph, const LoopNest& nest,
                const Sections& sections, Plan& plan) {
  StepWriter writer(graph, nest, plan);
  plan.setup = writer.WriteLasting(sections.setup);
  plan.passes.resize(sections.bodies.size());
  for (size_t i = 0; i < plan.passes.size(); ++i) {
    plan.passes[i].start = writer.WriteLasting(sections.between[i]);
  }
  plan.finish = writer.WriteLasting(sections.between.back());

  const bool ragged = !nest.sizes_are_fixed || plan.columns % plan.granule != 0;
  const bool whole =
      !nest.sizes_are_fixed || !ragged || plan.columns > plan.tile_columns;
  for (size_t i = 0; i < plan.passes.size(); ++i) {
    Pass& pass = plan.passes[i];
    Nodes body = sections.bodies[i];
    const std::vector<Unit>& units = sections.units[i];
    if (ragged) pass.ragged = writer.WriteTile(units, /*whole_vectors=*/false);
    if (whole) pass.whole = writer.WriteTile(units, /*whole_vectors=*/true);
    plan.cycles_per_tile += writer.CyclesOfTile(body, whole);
    std::erase_if(body, [&](NodeId id) { return !graph[id].accumulates; });
    pass.merge = writer.WriteMerge(body);
  }
  plan.is_generated = !plan.calls.empty();
  plan.num_operands = std::ssize(nest.operands);
  plan.slot_bytes = RoundUp(
      (kFirstOperandSlot + plan.num_operands) * sizeof(Slot), kAlignment);
  plan.lasting_bytes = plan.slot_bytes + writer.lasting_bytes();
  plan.scratch_bytes = plan.slot_bytes + writer.register_bytes();
}

// Copies what WriteSteps wrote, but for the details that steps point to.
void CopySteps(const Plan& from, Plan& to) {
  to.setup = from.setup;
  to.passes = from.passes;
  to.finish = from.finish;
  to.constants = from.constants;
  to.is_generated = from.is_generated;
  to.num_operands = from.num_operands;
  to.slot_bytes = from.slot_bytes;
  to.lasting_bytes = from.lasting_bytes;
  to.scratch_bytes = from.scratch_bytes;
  to.cycles_per_tile = from.cycles_per_tile;
}

// All that a graph depends on, but for its expression.
Dims KeyOfGraph(const LoopNest& nest, bool many_tiles) {
  Dims key;
  key.reserve(16 + 8 * nest.operands.size());  // KeyOfSteps adds to it.
  key.assign(
      {many_tiles, nest.kept_level(), nest.num_inputs, nest.num_outputs});
  for (int32_t i = 0; i < nest.operands.size(); ++i) {
    const auto [level, along_row, at_all] = VariationOf(nest, i);
    key.insert(key.end(), {level, along_row, at_all, nest.operands[i].reduced});
  }
  return key;
}

// The same for steps, which do not depend on the number of tiles.
Dims KeyOfSteps(const LoopNest& nest, const Plan& plan) {
  Dims key = KeyOfGraph(nest, /*many_tiles=*/!plan.reduced.empty());
  key.insert(key.end(),
             {plan.kept.empty(), plan.tile_rows, plan.tile_columns,
              plan.columns > plan.tile_columns, plan.columns % plan.granule});
  for (int32_t i = 0; i < nest.operands.size(); ++i) {
    const auto [row, column] = nest.StridesOf(i);
    key.insert(key.end(), {row, column, nest.operands[i].alias});
  }
  return key;
}

std::shared_ptr<const Graph> GraphOf(const Expression& expression,
                                     const LoopNest& nest, bool many_tiles) {
  const auto build = [&] {
    return std::make_shared<const Graph>(
        Optimize(Lower(expression, nest, many_tiles), nest));
  };
  PlanMemo* const memo = nest.settings.memo;
  if (memo == nullptr) return build();
  Dims key = KeyOfGraph(nest, many_tiles);
  std::shared_ptr<const Graph> graph = memo->Find<Graph>(expression, key);
  if (graph == nullptr) memo->Keep(expression, std::move(key), graph = build());
  return graph;
}

double CountElements(const LoopNest& nest) {
  double elements = 1.0 * nest.rows.size * nest.columns.size;
  for (const Loop& loop : nest.outer) elements *= loop.size;
  return elements;
}

bool WantsCode(const Graph& graph, const LoopNest& nest) {
  const ThunkSettings& settings = nest.settings;
  if (!generated::IsEnabled(settings)) return false;
  // Code for one size serves the others, but only a memo keeps it for them.
  if (settings.sizes_vary) return settings.memo != nullptr;
  if (generated::IsEager(settings)) return true;
  return nest.columns.size >= kLeastGeneratedColumns &&
         CountElements(nest) * std::ssize(graph) >= kLeastGeneratedWork;
}

std::shared_ptr<const Sections> SectionsOf(const Expression& expression,
                                           const Graph& graph,
                                           const LoopNest& nest,
                                           const Plan& plan) {
  const auto build = [&] {
    Sections sections = plan.reduced.empty()
                            ? OnePass(graph, !plan.kept.empty())
                            : SeveralPasses(graph, nest);
    const bool generates = WantsCode(graph, nest);
    for (const Nodes& body : sections.bodies) {
      sections.units.push_back(generates ? InGroups(graph, body, nest)
                                         : OneByOne(body));
    }
    return std::make_shared<const Sections>(std::move(sections));
  };
  PlanMemo* const memo = nest.settings.memo;
  if (memo == nullptr) return build();
  Dims key = KeyOfGraph(nest, /*many_tiles=*/!plan.reduced.empty());
  key.insert(key.end(), {plan.kept.empty(), nest.rows.size == 1});
  for (const NestOperand& operand : nest.operands) key.push_back(operand.alias);
  auto sections = memo->Find<Sections>(expression, key);
  if (sections == nullptr)
    memo->Keep(expression, std::move(key), sections = build());
  return sections;
}

// Gives `plan`, which has its loops and tiles, its steps. Where the columns do
// not change from one size to the next, the steps seldom do.
void AddSteps(const Expression& expression, const Graph& graph,
              const LoopNest& nest, Plan& plan) {
  const auto write = [&] {
    WriteSteps(graph, nest, *SectionsOf(expression, graph, nest, plan), plan);
  };
  PlanMemo* const memo = nest.settings.memo;
  if (memo == nullptr || !nest.sizes_are_fixed || nest.rows.size == 1)
    return write();
  Dims key = KeyOfSteps(nest, plan);
  plan.donor = memo->Find<Plan>(expression, key);
  if (plan.donor == nullptr) {
    write();
    auto donor = std::make_shared<Plan>();
    CopySteps(plan, *donor);
    donor->evaluations.swap(plan.evaluations);
    donor->copies.swap(plan.copies);
    donor->chains.swap(plan.chains);
    donor->calls.swap(plan.calls);
    memo->Keep(expression, std::move(key), plan.donor = std::move(donor));
  } else {
    CopySteps(*plan.donor, plan);
  }
}

absl::Status TooLarge(const Expression& expression) {
  return absl::ResourceExhaustedError(
      absl::StrCat("an expression of ", expression.terms.size(),
                   " terms is too large to run as one fusion"));
}

}  // namespace

absl::StatusOr<Plan> MakePlan(const Expression& expression, LoopNest nest) {
  std::shared_ptr<const Graph> owner =
      GraphOf(expression, nest, /*many_tiles=*/false);
  SizeTiles(PeakBytes(*owner), Revisits(*owner), nest);
  Plan plan;
  AddLoops(nest, plan);
  const bool many_tiles = !plan.reduced.empty();
  if (many_tiles) owner = GraphOf(expression, nest, many_tiles);
  const Graph& graph = *owner;
  if (CountPasses(graph) * std::ssize(graph) > kMaxPassesTimesNodes)
    return TooLarge(expression);

  // No kernel has more lanes than one on 32-bit elements.
  int64_t narrowest = sizeof(double);
  for (const Node& node : graph) narrowest = std::min(narrowest, node.width);
  plan.granule = VectorBytes() / std::max<int64_t>(narrowest, sizeof(float));
  plan.pitch = RoundUp(plan.tile_columns, plan.granule);

  AddSteps(expression, graph, nest, plan);
  for (Pass& pass : plan.passes)
    AddPrefetches(nest, plan, pass.whole.empty() ? pass.ragged : pass.whole);
  if (plan.scratch_bytes > std::numeric_limits<int32_t>::max())
    return TooLarge(expression);
  if (CountElements(nest) <= kMostElementsOfRecipe && !many_tiles &&
      nest.sizes_are_fixed && !nest.settings.sizes_vary) {
    plan.recipe = std::make_unique<const Recipe>(
        Recipe{std::move(owner), std::move(nest)});
  }
  return plan;
}

}  // namespace thunkrt::tile
