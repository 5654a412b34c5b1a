#ifndef THUNKRT_BACKENDS_HIGHWAY_TILE_STEP_WRITER_H_
#define THUNKRT_BACKENDS_HIGHWAY_TILE_STEP_WRITER_H_

#include <cstdint>
#include <map>
#include <vector>

#include "absl/types/span.h"
#include "backends/highway/tile/graph.h"
#include "backends/highway/tile/groups.h"
#include "backends/highway/tile/plan.h"

namespace thunkrt::tile {

// Gives the nodes of a graph places, and turns them into steps. Everything that
// outlasts a tile must be written before any tile's steps are.
class StepWriter {
 public:
  // `plan` has its tile's sizes, and receives constants and details.
  StepWriter(const Graph& graph, const LoopNest& nest, Plan& plan);

  // Computes `nodes` into registers that are never reused. An accumulator gets
  // its first value.
  Steps WriteLasting(absl::Span<const NodeId> nodes);
  // Computes `units` for one tile. An accumulator takes in its argument.
  Steps WriteTile(absl::Span<const Unit> units, bool whole_vectors);
  // An estimate for such a tile, if each node had a step.
  double CyclesOfTile(absl::Span<const NodeId> nodes, bool whole_vectors) const;
  Steps WriteMerge(absl::Span<const NodeId> accumulators);

  int64_t lasting_bytes() const { return lasting_bytes_; }
  int64_t register_bytes() const { return register_bytes_; }

 private:
  struct Location {
    Place place;
    Strides strides;
  };
  struct Extent {
    int64_t rows = 1;
    int64_t columns = 1;
  };

  Extent ExtentOf(uint8_t extent) const;
  int64_t RegisterBytes(const Node& node) const;
  Location Allocate(const Node& node);
  Location OperandLocation(const Node& node) const;
  bool IsContiguous(const Node& node) const;

  void Begin(bool whole_vectors);
  absl::Span<const NodeId> InputsOf(const Unit& unit) const;
  void FindLastUses(absl::Span<const Unit> units);
  void ChooseDirectOutputs(absl::Span<const Unit> units);
  bool IsFlat(absl::Span<const Location> locations) const;
  Location PlaceResult(NodeId id);
  void WriteGroup(const Group& group);
  void Release(NodeId id);
  void Write(NodeId id);
  void WriteInput(NodeId id);
  void WriteStore(const Node& node);
  void WriteOperation(NodeId id);
  void ReleaseArguments(NodeId id, bool same_form);
  void Copy(const Node& node, const Location& from, const Location& to);
  void Append(const Kernel& kernel, uint8_t extent,
              absl::Span<const Location> locations,
              const void* detail = nullptr);
  void AppendLink(const ChainForms& forms, Step link);
  void EndChain();
  Steps Finish();

  const Graph& graph_;
  const LoopNest& nest_;
  Plan& plan_;
  const int64_t vector_bytes_;
  std::vector<Location> locations_;
  std::vector<bool> feeds_vector_kernel_;
  std::vector<bool> is_stored_;
  int64_t lasting_bytes_ = 0;
  int64_t register_bytes_ = 0;

  // These describe the steps that are being written.
  Steps steps_;
  bool whole_vectors_ = false;
  // Positions among the units. What must not be released has no last use: -1.
  int32_t position_ = 0;
  std::vector<int32_t> made_at_;
  std::vector<int32_t> last_use_;
  std::vector<NodeId> direct_output_;  // The store that a node does itself.
  std::map<int64_t, std::vector<int32_t>> free_registers_;  // By size.
  int64_t next_register_ = 0;
  Steps chain_;
  bool hands_over_ = false;  // Whether the last link does.
};

}  // namespace thunkrt::tile

#endif  // THUNKRT_BACKENDS_HIGHWAY_TILE_STEP_WRITER_H_
