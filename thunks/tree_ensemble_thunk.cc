// Every row combines its leaves in the order of the trees, so its bits depend
// neither on the other rows nor on the threads.

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <utility>

#include "backends/highway/trees/tree_kernels.h"
#include "backends/highway/trees/walks.h"
#include "base/status.h"
#include "runtime/create_thunk.h"
#include "runtime/work_split.h"

namespace thunkrt {
namespace {

// With fewer rows a tile is mostly empty, so each row goes down several trees
// at once instead.
constexpr int64_t kLeastRowsForTiles = 16;
// The cycles of one step of one path, in a tree that is twice as deep as a
// balanced one.
constexpr double kCyclesPerLevel = 3;

template <typename Key>
class TreeEnsembleThunk final : public Thunk {
 public:
  TreeEnsembleThunk(ThunkSetup info, const op::TreeEnsemble& op)
      : Thunk(std::move(info)),
        op_(op),
        rows_(inputs()[0].shape.dims[0]),
        width_(inputs()[2].shape.dims[1]),
        bounds_{inputs()[0].shape.dims[1], inputs()[2].shape.dims[0],
                inputs()[3].shape.dims[0]},
        totals_stride_(op.targets - width_ +
                       (width_ == 1 ? 1 : RoundUp(width_, kLeafLanes))),
        layout_(inputs()[1].shape.dims[0], bounds_),
        kernels_(FindTreeKernels<Key>()) {}

  ThunkCost cost() const override {
    const double nodes = inputs()[1].shape.dims[0];
    const double levels = std::log2(1 + nodes / bounds_.trees);
    const double walks = static_cast<double>(rows_) * bounds_.trees;
    return WorkSplit::Cost(target().grain, Thunk::cost(), num_items(),
                           costs().call + walks * costs().cycle *
                                              (levels * kCyclesPerLevel +
                                               CeilDiv(width_, kLeafLanes)));
  }

  absl::Status Prepare(const PrepareParams& params) override {
    const Operand& nodes = inputs()[1];
    if (!params.IsConstant(nodes))
      return InvalidArgument("the nodes of the trees must be a constant");
    const auto pack = [&](const std::byte* source, std::byte* packed) {
      return layout_.Pack(source, packed);
    };
    ASSIGN_OR_RETURN(
        packed_,
        params.PackConstant(nodes,
                            absl::StrCat("forest ", bounds_.features, " ",
                                         bounds_.leaves, " ", bounds_.trees),
                            layout_.bytes(), pack, nullptr));
    for (const auto& copy : packed_.copies()) {
      columns_ =
          std::max(columns_, std::ssize(layout_.View(copy.get()).columns));
    }
    split_ = WorkSplit(target().grain, num_items(), cost().nanoseconds,
                       params.num_threads());
    LayOutScratch();
    set_implementation(in_tiles() ? "trees:tiles" : "trees:rows");
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const Arrays arrays = {layout_.View(packed_.Data(params)),
                           params.Data<const Float>(inputs()[0]),
                           params.Data<const Float>(inputs()[2]),
                           params.Data<const int32_t>(inputs()[3]),
                           params.Data<Float>(outputs()[0])};
    if (!in_tiles()) {
      RunFewRows(params, arrays);
      return absl::OkStatus();
    }
    split_.Run(params, [&](int64_t begin, int64_t end, std::byte* scratch) {
      const int64_t last = std::min(end * kTreeTileRows, rows_);
      for (int64_t row = begin * kTreeTileRows; row < last; row += block_rows_)
        RunBlock(arrays, row, std::min(block_rows_, last - row), scratch);
    });
    return absl::OkStatus();
  }

 private:
  using Float = typename KeyFormat<Key>::Float;

  struct Arrays {
    Forest<Key> forest;
    const Float* x;
    const Float* values;
    const int32_t* starts;
    Float* y;
  };

  bool in_tiles() const { return rows_ >= kLeastRowsForTiles; }
  int64_t padded_trees() const { return RoundUp(bounds_.trees, kWalkLanes); }
  // Tiles of rows, or groups of trees.
  int64_t num_items() const {
    return in_tiles() ? CeilDiv(rows_, kTreeTileRows)
                      : padded_trees() / kWalkLanes;
  }

  // Each tree is fetched once for each block. That is cheap from L2, so the
  // block can stay in L1; from further off, it is worth a block that fills half
  // of L2.
  int64_t TilesPerBlock() const {
    const int64_t tile_bytes =
        (columns_ + totals_stride_) * kTreeTileRows * sizeof(Key);
    const int64_t budget = layout_.bytes() <= target().l2_bytes
                               ? target().l1_bytes
                               : target().l2_bytes / 2;
    return std::clamp<int64_t>(budget / tile_bytes, 1, num_items());
  }

  void LayOutScratch() {
    ScratchLayout scratch;
    if (in_tiles()) block_rows_ = TilesPerBlock() * kTreeTileRows;
    const int64_t rows = in_tiles() ? block_rows_ : rows_;
    keys_ = scratch.Add<Key>(rows * columns_);
    leaves_ = scratch.Add<Key>(in_tiles() ? rows : rows * padded_trees());
    offsets_ = scratch.Add<int64_t>(in_tiles() ? rows : bounds_.trees);
    totals_ = scratch.Add<Float>(rows * totals_stride_);
    if (in_tiles()) {
      set_task_scratch_bytes(scratch.bytes());
    } else {
      set_scratch_bytes(scratch.bytes());
    }
  }

  int64_t StartOf(const Arrays& arrays, int64_t tree) const {
    return std::clamp<int64_t>(arrays.starts[tree], 0, op_.targets - width_);
  }

  void Combine(const Float* values, const Key* leaves, const int64_t* offsets,
               int64_t count, Float* totals) const {
    if (op_.combine == op::TreeEnsemble::Combine::kSum)
      return kernels_.add_leaves(values, width_, leaves, offsets, count,
                                 totals);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t j = 0; j < width_; ++j) {
        Float& total = totals[offsets[i] + j];
        total = op_.Combined(total, values[leaves[i] * width_ + j]);
      }
    }
  }

  Float* StartTotals(int64_t rows, std::byte* scratch) const {
    std::fill_n(totals_.In(scratch), rows * totals_stride_, op_.Identity());
    return totals_.In(scratch);
  }

  void StoreTotals(const Float* totals, int64_t rows, Float* y) const {
    if (totals_stride_ == op_.targets) {
      std::copy_n(totals, rows * op_.targets, y);
      return;
    }
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(totals + row * totals_stride_, op_.targets,
                  y + row * op_.targets);
  }

  void RunBlock(const Arrays& arrays, int64_t first, int64_t rows,
                std::byte* scratch) const {
    const Forest<Key>& forest = arrays.forest;
    Key* keys = keys_.In(scratch);
    Key* leaves = leaves_.In(scratch);
    int64_t* offsets = offsets_.In(scratch);
    Float* totals = StartTotals(rows, scratch);
    for (int64_t row = 0; row < rows; ++row)
      offsets[row] = row * totals_stride_;
    for (int64_t row = 0; row < rows; row += kTreeTileRows) {
      kernels_.make_keys(forest.columns,
                         arrays.x + (first + row) * bounds_.features,
                         bounds_.features, std::min(kTreeTileRows, rows - row),
                         keys + row * columns_);
    }
    for (int64_t i = 0; i < bounds_.trees; ++i) {
      const PackedTree tree = forest.trees[i];
      const absl::Span<const SweepNode<Key>> nodes(
          forest.nodes + tree.first_node, tree.num_nodes);
      const bool sweeps =
          !nodes.empty() &&
          tree.num_nodes <= tree.depth * kernels_.swept_nodes_per_level;
      for (int64_t row = 0; row < rows; row += kTreeTileRows) {
        const Key* tile = keys + row * columns_;
        if (sweeps) {
          kernels_.sweep(nodes, tile, leaves + row);
        } else {
          WalkRows(forest, tree, tile, std::min(kTreeTileRows, rows - row),
                   leaves + row);
        }
      }
      Combine(arrays.values, leaves, offsets, rows,
              totals + StartOf(arrays, i));
    }
    StoreTotals(totals, rows, arrays.y + first * op_.targets);
  }

  void RunFewRows(const ExecuteParams& params, const Arrays& arrays) const {
    const Forest<Key>& forest = arrays.forest;
    Key* keys = keys_.In(params.scratch);
    Key* leaves = leaves_.In(params.scratch);
    for (int64_t row = 0; row < rows_; ++row) {
      const Float* x = arrays.x + row * bounds_.features;
      keys[row * columns_] = 0;
      for (size_t column = 1; column < forest.columns.size(); ++column) {
        const auto [feature, is_negated] = forest.columns[column];
        const Key key = KeyFormat<Key>::KeyOf(std::bit_cast<Key>(x[feature]));
        keys[row * columns_ + column] = is_negated ? -key : key;
      }
    }
    split_.Run(params, [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t tree = begin * kWalkLanes; tree < end * kWalkLanes;
           tree += kWalkLanes) {
        for (int64_t row = 0; row < rows_; ++row) {
          WalkTrees(forest, tree, keys + row * columns_,
                    leaves + row * padded_trees() + tree);
        }
      }
    });
    int64_t* offsets = offsets_.In(params.scratch);
    for (int64_t i = 0; i < bounds_.trees; ++i) offsets[i] = StartOf(arrays, i);
    Float* totals = StartTotals(rows_, params.scratch);
    for (int64_t row = 0; row < rows_; ++row) {
      Combine(arrays.values, leaves + row * padded_trees(), offsets,
              bounds_.trees, totals + row * totals_stride_);
    }
    StoreTotals(totals, rows_, arrays.y);
  }

  const op::TreeEnsemble op_;
  const int64_t rows_;
  const int64_t width_;
  const op::TreeBounds bounds_;
  const int64_t totals_stride_;
  const ForestLayout<Key> layout_;
  const TreeKernels<Key> kernels_;

  PackedConstant packed_;
  int64_t columns_ = 0;  // The most of any forest that shares this plan.
  int64_t block_rows_ = 0;
  WorkSplit split_;
  ScratchArray<Key> keys_;
  ScratchArray<Key> leaves_;
  ScratchArray<int64_t> offsets_;
  ScratchArray<Float> totals_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const op::TreeEnsemble& op) {
  if (info.inputs[0].shape.type == ElementType::kF32)
    return std::make_unique<TreeEnsembleThunk<uint32_t>>(std::move(info), op);
  return std::make_unique<TreeEnsembleThunk<uint64_t>>(std::move(info), op);
}

}  // namespace thunkrt
