#include "backends/highway/tile/step_writer.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

#include "base/tensor.h"

namespace thunkrt::tile {
namespace {

using enum ScalarOp;
using enum MachineOp;

// Bounds the stack where a compiler does not turn the last call into a jump.
constexpr size_t kLongestChain = 128;

constexpr float kCyclesPerStep = 6;
constexpr float kCyclesPerCopiedElement = 0.4;

// Steps of one value for each row lay the rows along their vectors.
Strides Oriented(const Strides& strides, uint8_t extent) {
  return extent == kPerRow ? Strides{0, strides.row} : strides;
}

absl::Span<const NodeId> OutputsOf(const Unit& unit) {
  if (unit.group != nullptr) return unit.group->outputs;
  return {&unit.node, 1};
}

}  // namespace

StepWriter::StepWriter(const Graph& graph, const LoopNest& nest, Plan& plan)
    : graph_(graph),
      nest_(nest),
      plan_(plan),
      vector_bytes_(VectorBytes()),
      locations_(graph.size()),
      feeds_vector_kernel_(graph.size()),
      is_stored_(graph.size()),
      made_at_(graph.size()),
      last_use_(graph.size(), -1),
      direct_output_(graph.size(), -1) {
  for (size_t id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    for (const NodeId argument : node.arguments) {
      if (node.kernel.lanes > 0) feeds_vector_kernel_[argument] = true;
      if (node.op == kStore) is_stored_[argument] = true;
    }
    if (node.op != kConstant) continue;
    locations_[id].place = {
        kConstantSlot,
        static_cast<int32_t>(plan.constants.size() * sizeof(Splatted))};
    auto& bytes = plan.constants.emplace_back().bytes;
    for (size_t i = 0; i < bytes.size(); i += node.width) {
      node.evaluation.term.constant.Store(&bytes[i]);
    }
  }
}

StepWriter::Extent StepWriter::ExtentOf(uint8_t extent) const {
  if (extent == kFull) return {plan_.tile_rows, plan_.tile_columns};
  if (extent == kFlat) return {1, plan_.tile_rows * plan_.pitch};
  if (extent == kPerColumn) return {1, plan_.tile_columns};
  return {1, extent == kPerRow ? plan_.tile_rows : 1};
}

int64_t StepWriter::RegisterBytes(const Node& node) const {
  const auto [rows, columns] = ExtentOf(node.level());
  return RoundUp(node.op == kSplat
                     ? columns * vector_bytes_
                     : rows * RoundUp(columns, plan_.granule) * node.width,
                 kAlignment);
}

StepWriter::Location StepWriter::Allocate(const Node& node) {
  Location location;
  const int64_t bytes = RegisterBytes(node);
  if (std::vector<int32_t>& free = free_registers_[bytes]; !free.empty()) {
    location.place.offset = free.back();
    free.pop_back();
  } else {
    location.place.offset = static_cast<int32_t>(next_register_);
    next_register_ += bytes;
    register_bytes_ = std::max(register_bytes_, next_register_);
  }
  if (node.level() == kFull) location.strides.row = plan_.pitch * node.width;
  if (node.level() == kPerRow)
    location.strides.row = node.op == kSplat ? vector_bytes_ : node.width;
  if ((node.level() & kPerColumn) != 0) location.strides.column = node.width;
  return location;
}

StepWriter::Location StepWriter::OperandLocation(const Node& node) const {
  return {{kFirstOperandSlot + node.operand, 0}, nest_.StridesOf(node.operand)};
}

bool StepWriter::IsContiguous(const Node& node) const {
  return ExtentOf(node.level()).columns == 1 ||
         Oriented(nest_.StridesOf(node.operand), node.level()).column ==
             node.width;
}

void StepWriter::Append(const Kernel& kernel, uint8_t extent,
                        absl::Span<const Location> locations,
                        const void* detail) {
  const auto [rows, columns] = ExtentOf(extent);
  const int64_t vectors = rows * CeilDiv(columns, std::max(kernel.lanes, 1));
  Step step{.run = rows == 1 && kernel.run_one_row != nullptr
                       ? kernel.run_one_row
                       : kernel.run,
            .extent = extent,
            .cycles = kCyclesPerStep + kernel.cycles * vectors,
            .detail = detail};
  for (size_t i = 0; i < locations.size(); ++i) {
    step.places[i] = locations[i].place;
    step.strides[i] = Oriented(locations[i].strides, extent);
  }
  if (vectors == 1 && kernel.chained != nullptr)
    return AppendLink(*kernel.chained, step);
  EndChain();
  steps_.push_back(step);
}

// A chain passes one number of columns to all its links.
void StepWriter::AppendLink(const ChainForms& forms, Step link) {
  if (!chain_.empty()) {
    const uint8_t extent = steps_.back().extent;
    if (chain_.size() == kLongestChain ||
        (link.extent != extent && link.extent != kUniform &&
         extent != kUniform)) {
      EndChain();
    }
  }
  if (chain_.empty())
    steps_.push_back({.run = ChainHeadKernel().run, .extent = kUniform});
  if (link.extent != kUniform) steps_.back().extent = link.extent;
  steps_.back().cycles += link.cycles;

  ChainFunction function = forms.links[0];
  for (size_t i = 1; i < forms.links.size() && hands_over_; ++i) {
    if (forms.links[i] != nullptr && link.places[i] == chain_.back().places[0])
      function = forms.links[i];
  }
  link.run = reinterpret_cast<KernelFunction>(function);
  chain_.push_back(link);
  hands_over_ = forms.hands_over;
}

void StepWriter::EndChain() {
  if (chain_.empty()) return;
  chain_.push_back({.run = reinterpret_cast<KernelFunction>(ChainEnd())});
  steps_.back().detail =
      plan_.chains.emplace_front(std::exchange(chain_, {})).data();
  hands_over_ = false;
}

Steps StepWriter::Finish() {
  EndChain();
  return std::exchange(steps_, {});
}

void StepWriter::Copy(const Node& node, const Location& from,
                      const Location& to) {
  const Strides source = Oriented(from.strides, node.level());
  const Strides target = Oriented(to.strides, node.level());
  plan_.copies.emplace_front(
      node.width,
      BlockStrides{source.row, source.column, target.row, target.column});
  Kernel kernel = BlockCopyKernel();
  kernel.cycles = kCyclesPerCopiedElement;
  Append(kernel, node.level(), {to, from}, &plan_.copies.front());
}

void StepWriter::WriteInput(NodeId id) {
  const Node& node = graph_[id];
  const Location source = OperandLocation(node);
  const bool whole =
      whole_vectors_ && (node.level() & kPerColumn) != 0 && IsContiguous(node);
  // Stores run last, when another may have overwritten the input.
  const bool needs_saving =
      is_stored_[id] && nest_.operands[node.operand].alias >= 0;
  if ((whole || !feeds_vector_kernel_[id]) && !needs_saving) {
    locations_[id] = source;
    return;
  }
  locations_[id] = Allocate(node);
  Kernel kernel = FindLoadKernel(node.width);
  if (!kernel || !IsContiguous(node)) return Copy(node, source, locations_[id]);
  if (node.level() == kUniform) kernel = FindSplatKernel(node.width);
  Append(kernel, node.level(), {locations_[id], source});
}

void StepWriter::WriteStore(const Node& node) {
  const Location& source = locations_[node.arguments[0]];
  const Location target = OperandLocation(node);
  if (source.place.slot == target.place.slot) return;
  const Kernel kernel = FindStoreKernel(node.width);
  if (kernel && source.place.slot == kRegisterSlot && IsContiguous(node) &&
      graph_[node.arguments[0]].level() == node.level()) {
    return Append(kernel, node.level(), {target, source});
  }
  Copy(node, source, target);
}

// Frees the node's register, if the current unit is the last to read it.
void StepWriter::Release(NodeId id) {
  if (last_use_[id] != position_ || locations_[id].place.slot != kRegisterSlot)
    return;
  last_use_[id] = -1;
  free_registers_[RegisterBytes(graph_[id])].push_back(
      locations_[id].place.offset);
}

// A result may overwrite only an argument that has the same form.
void StepWriter::ReleaseArguments(NodeId id, bool same_form) {
  const Node& node = graph_[id];
  for (const NodeId argument : node.arguments) {
    const Node& source = graph_[argument];
    const bool is_same = source.width == node.width &&
                         source.level() == node.level() && !node.reduces &&
                         node.op != kSplat;
    if (is_same || !same_form) Release(argument);
  }
}

StepWriter::Location StepWriter::PlaceResult(NodeId id) {
  return locations_[id] = direct_output_[id] >= 0
                              ? OperandLocation(graph_[direct_output_[id]])
                              : Allocate(graph_[id]);
}

// Whether a full tile of each is as good as one row.
bool StepWriter::IsFlat(absl::Span<const Location> locations) const {
  return nest_.sizes_are_fixed && plan_.tile_columns == plan_.columns &&
         std::ranges::all_of(locations, [&](const Location& location) {
           return location.strides.row == plan_.pitch * location.strides.column;
         });
}

void StepWriter::WriteGroup(const Group& group) {
  absl::InlinedVector<Location, 8> locations;
  for (const NodeId id : group.inputs) locations.push_back(locations_[id]);
  for (const NodeId id : group.outputs) locations.push_back(PlaceResult(id));
  for (const NodeId id : group.inputs) Release(id);

  GeneratedCall& call = plan_.calls.emplace_front(GeneratedCall{group.code});
  call.operands.reserve(locations.size());
  for (const auto& [place, strides] : locations)
    call.operands.push_back({place.slot, place.offset, strides.row});
  const bool flat = group.level == kFull && !group.reduces && IsFlat(locations);
  Append({group.code->As<KernelFunction>(),
          static_cast<int>(vector_bytes_ / sizeof(float)), group.cycles},
         flat ? kFlat : uint8_t{group.level}, {}, call.operands.data());
}

void StepWriter::WriteOperation(NodeId id) {
  const Node& node = graph_[id];
  ReleaseArguments(id, /*same_form=*/true);
  if (!node.accumulates) PlaceResult(id);
  ReleaseArguments(id, /*same_form=*/false);

  absl::InlinedVector<Location, 1 + kMaxArguments> locations = {locations_[id]};
  for (const NodeId argument : node.arguments)
    locations.push_back(locations_[argument]);
  if (node.accumulates) locations[1] = locations_[id];
  if (node.op == kIota) locations.push_back(OperandLocation(node));

  const bool flat = node.level() == kFull && node.op != kIota &&
                    node.kernel.lanes > 0 && IsFlat(locations);
  const void* detail = nullptr;
  if (node.op == kEvaluate || IsComplex(node.type)) {
    detail = &plan_.evaluations.emplace_front(node.evaluation);
  }
  Append(node.kernel, flat ? kFlat : uint8_t{node.working_level()}, locations,
         detail);
}

void StepWriter::Write(NodeId id) {
  if (graph_[id].op == kInput) return WriteInput(id);
  if (graph_[id].op == kStore) return WriteStore(graph_[id]);
  WriteOperation(id);
}

void StepWriter::Begin(bool whole_vectors) {
  whole_vectors_ = whole_vectors;
  free_registers_.clear();
  next_register_ = lasting_bytes_;
}

absl::Span<const NodeId> StepWriter::InputsOf(const Unit& unit) const {
  if (unit.group != nullptr) return unit.group->inputs;
  return graph_[unit.node].arguments;
}

void StepWriter::FindLastUses(absl::Span<const Unit> units) {
  for (int32_t position = 0; position < std::ssize(units); ++position) {
    for (const NodeId id : OutputsOf(units[position])) {
      made_at_[id] = position;
      if (!graph_[id].accumulates) last_use_[id] = position;
    }
    for (const NodeId id : InputsOf(units[position])) {
      if (last_use_[id] >= 0) last_use_[id] = position;
    }
  }
}

// A kernel writes straight to an output once the inputs there have been read.
void StepWriter::ChooseDirectOutputs(absl::Span<const Unit> units) {
  std::map<int, int32_t> last_read;  // By alias.
  for (const auto& [id, group] : units) {
    if (group != nullptr) continue;
    const Node& node = graph_[id];
    if (node.op == kInput) {
      int32_t& last = last_read[nest_.operands[node.operand].alias];
      last = std::max(last, last_use_[id]);
    }
    if (node.op != kStore || (node.level() & kPerColumn) == 0 ||
        !IsContiguous(node))
      continue;
    const NodeId source = node.arguments[0];
    const int alias = nest_.operands[node.operand].alias;
    if (last_use_[source] >= 0 && graph_[source].level() == node.level() &&
        (alias < 0 || last_read[alias] <= made_at_[source])) {
      direct_output_[source] = id;
    }
  }
}

Steps StepWriter::WriteLasting(absl::Span<const NodeId> nodes) {
  Begin(/*whole_vectors=*/false);
  for (const NodeId id : nodes) {
    const Node& node = graph_[id];
    if (node.accumulates) {
      locations_[id] = Allocate(node);
      Copy(node, locations_[node.arguments[0]], locations_[id]);
    } else {
      Write(id);
    }
  }
  lasting_bytes_ = next_register_;
  return Finish();
}

Steps StepWriter::WriteTile(absl::Span<const Unit> units, bool whole_vectors) {
  Begin(whole_vectors);
  steps_.reserve(units.size());
  FindLastUses(units);
  if (whole_vectors) ChooseDirectOutputs(units);
  for (position_ = 0; position_ < std::ssize(units); ++position_) {
    const auto& [id, group] = units[position_];
    group != nullptr ? WriteGroup(*group) : Write(id);
  }
  for (const Unit& unit : units) {
    for (const NodeId id : OutputsOf(unit))
      last_use_[id] = direct_output_[id] = -1;
  }
  return Finish();
}

double StepWriter::CyclesOfTile(absl::Span<const NodeId> nodes,
                                bool whole_vectors) const {
  double cycles = 0;
  for (const NodeId id : nodes) {
    const Node& node = graph_[id];
    const auto [rows, columns] = ExtentOf(node.working_level());
    Kernel kernel = node.kernel;
    if (node.op == kInput || node.op == kStore) {
      const bool is_plain = IsContiguous(node);
      if (is_plain && whole_vectors && (node.level() & kPerColumn) != 0)
        continue;
      kernel =
          is_plain && node.width >= 4
              ? Kernel{.lanes = static_cast<int>(vector_bytes_ / node.width)}
              : Kernel{.cycles = kCyclesPerCopiedElement};
    }
    cycles += kCyclesPerStep + kernel.cycles * rows *
                                   CeilDiv(columns, std::max(kernel.lanes, 1));
  }
  return cycles;
}

Steps StepWriter::WriteMerge(absl::Span<const NodeId> accumulators) {
  for (const NodeId id : accumulators) {
    const Location& own = locations_[id];
    const Location partner{{kPartnerSlot, own.place.offset}, own.strides};
    Append(graph_[id].kernel, graph_[id].level(), {own, own, partner},
           &plan_.evaluations.emplace_front(graph_[id].evaluation));
  }
  return Finish();
}

}  // namespace thunkrt::tile
