#ifndef THUNKRT_BACKENDS_HIGHWAY_PRODUCT_BLOCKING_H_
#define THUNKRT_BACKENDS_HIGHWAY_PRODUCT_BLOCKING_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/highway/gemm/microkernels.h"
#include "base/axes.h"
#include "runtime/work_split.h"

// How a product is cut up to fit the caches and to occupy the threads.

namespace thunkrt {

// A range cut into parts of nearly equal size, at multiples of a unit.
struct Partition {
  int64_t size = 0;
  int64_t unit = 1;
  int64_t parts = 1;

  int64_t units() const { return CeilDiv(size, unit); }
  int64_t max_size() const { return CeilDiv(units(), parts) * unit; }
  int64_t Begin(int64_t part) const {
    if (parts == 1) return part * size;
    return std::min(size, PartBegin(units(), parts, part) * unit);
  }
};

// Where a block of sums lies in the product. Rows count through the batches.
struct BlockPlace {
  int64_t row = 0;
  int64_t rows = 0;
  int64_t column = 0;
  int64_t columns = 0;
};

// Every batch is cut into blocks alike, and each task takes a run of blocks.
struct Blocking {
  Partition rows;
  Partition columns;
  int64_t batches = 1;
  WorkSplit split;  // Of the blocks.
  // Whether successive blocks share their columns rather than their rows.
  bool rows_inner = false;
  // Whether they run through the batches first, since those share cache lines.
  bool batch_inner = false;

  BlockPlace Place(int64_t block) const;

  // Calls `function` with each block's number and its task's scratch.
  template <typename Function>
  void Run(const ExecuteParams& params, const Function& function) const {
    split.Run(params,
              [function](int64_t begin, int64_t end, std::byte* scratch) {
                for (int64_t i = begin; i < end; ++i) function(i, scratch);
              });
  }
};

// What a kind of kernel asks of its blocks.
struct BlockShape {
  int64_t row_unit = 1;
  int64_t column_unit = 1;
  int64_t sum_bytes = 1;
  int64_t max_rows = 1;
  // To make more blocks, rows are cut rather than columns once there are so
  // many times as many of them.
  double aspect = 1;
  // Smaller blocks are slower, and are made only if threads would be idle.
  int64_t least_rows = 1;
  int64_t least_columns = 1;
};

BlockShape ShapeForTiles(const gemm::Microkernels& kernels, int64_t rows,
                         int64_t columns);

Blocking ChooseBlocking(const Target& target, const BlockShape& shape,
                        int64_t batches, int64_t rows, int64_t columns,
                        double nanoseconds, int num_threads);

// The steps that are summed in registers before the next rows are begun.
struct Chunk {
  int64_t first_step = 0;
  int64_t steps = 0;
  int64_t first_segment = 0;
  int64_t segments = 0;
};

struct DepthPlan {
  std::vector<gemm::Segment> segments;
  std::vector<Chunk> chunks;  // Never empty.
  int64_t steps = 0;

  absl::Span<const gemm::Segment> SegmentsOf(const Chunk& chunk) const {
    return absl::MakeConstSpan(segments).subspan(chunk.first_segment,
                                                 chunk.segments);
  }
};

// Cuts the left operand's `depth` into segments, and chunks of at most
// `max_steps`.
absl::StatusOr<DepthPlan> PlanDepth(const gemm::Microkernels& kernels,
                                    Axes depth, int64_t max_steps);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_PRODUCT_BLOCKING_H_
