#ifndef THUNKRT_BACKENDS_HIGHWAY_TILE_GRAPH_BUILDER_H_
#define THUNKRT_BACKENDS_HIGHWAY_TILE_GRAPH_BUILDER_H_

#include <cstdint>
#include <utility>

#include "absl/types/span.h"
#include "backends/highway/tile/graph.h"

namespace thunkrt::tile {

// The type in whose lanes `type` is computed. A pred is a mask, a narrow
// integer keeps its value, and a narrow float may carry extra precision.
ElementType LaneType(ElementType type);

// The unsigned type of 4 or 8 bytes.
constexpr ElementType BitsType(int64_t width) {
  return width == 8 ? ElementType::kU64 : ElementType::kU32;
}

// Appends nodes to a graph, and works out where each varies.
class GraphBuilder {
 public:
  GraphBuilder(const LoopNest& nest, bool many_tiles)
      : nest_(nest), many_tiles_(many_tiles) {}

  const Node& operator[](NodeId id) const { return graph_[id]; }
  Graph Finish() && { return std::move(graph_); }

  NodeId Constant(const Scalar& value);
  NodeId Integer(ElementType type, int64_t value) {
    return Constant(Scalar::FromInt(type, value));
  }
  // The leaf for an input or iota term.
  NodeId Read(const Term& term);
  void Store(int32_t operand, NodeId value);

  // There must be a kernel for `op` on `type`.
  NodeId Apply(Opcode op, ElementType type, absl::Span<const NodeId> arguments);
  // Any term at all, slowly, on stored elements.
  NodeId Evaluate(const Evaluation& evaluation,
                  absl::Span<const NodeId> arguments);
  // Between lane types, or between a narrow type and its lane type.
  NodeId Convert(NodeId value, ElementType from, ElementType to);
  NodeId Reduce(ScalarOp op, ElementType type, NodeId value);

  // Operations on lanes that take several kernels, or another's.
  NodeId Compare(ScalarOp op, ElementType type, NodeId a, NodeId b);
  NodeId Negate(ElementType type, NodeId x);  // A float.
  NodeId Clamp(ElementType type, NodeId x, int64_t low, int64_t high);
  NodeId ReducePrecision(const Term& term, NodeId x);  // An f32.

  // From the way that `type` is stored to its lanes, and back.
  NodeId Widen(NodeId stored, ElementType type);
  NodeId Narrow(NodeId lanes, ElementType type);
  // Brings integer lanes back into the range of `type`, extending its top bit
  // if `with_sign`.
  NodeId Wrap(NodeId lanes, ElementType type, bool with_sign);
  // Gives the lanes of a mask another width.
  NodeId ResizeMask(NodeId mask, int64_t width);
  // The real or imaginary part of a complex value of `type`.
  NodeId Part(ScalarOp part, ElementType type, NodeId value);

 private:
  NodeId Add(Node node);

  const LoopNest& nest_;
  bool many_tiles_;
  Graph graph_;
};

}  // namespace thunkrt::tile

#endif  // THUNKRT_BACKENDS_HIGHWAY_TILE_GRAPH_BUILDER_H_
