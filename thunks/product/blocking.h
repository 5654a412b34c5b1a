#ifndef THUNKRT_THUNKS_PRODUCT_BLOCKING_H_
#define THUNKRT_THUNKS_PRODUCT_BLOCKING_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/gemm/axes.h"
#include "kernels/gemm/microkernels.h"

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
    return std::min(size, gemm::PartBegin(units(), parts, part) * unit);
  }
};

// Every batch is cut into blocks alike, and each task takes a run of blocks.
struct Blocking {
  Partition rows;
  Partition columns;
  int64_t batches = 1;
  int64_t num_blocks = 0;
  int64_t num_tasks = 1;
  // Whether successive blocks share their columns rather than their rows.
  bool rows_inner = false;
  // Whether they run through the batches first, since those share cache lines.
  bool batch_inner = false;
};

Blocking ChooseBlocking(const gemm::Microkernels& kernels, int64_t batches,
                        int64_t rows, int64_t columns, int64_t wanted_tasks,
                        int num_threads);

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
};

// Cuts the left operand's `depth` into segments, none of which crosses a
// multiple of `block_size` unless that is 0, and chunks of at most `max_steps`.
absl::StatusOr<DepthPlan> PlanDepth(const gemm::Microkernels& kernels,
                                    gemm::Axes depth, int64_t block_size,
                                    int64_t max_steps);

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_PRODUCT_BLOCKING_H_
