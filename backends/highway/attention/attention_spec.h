#ifndef THUNKRT_BACKENDS_HIGHWAY_ATTENTION_ATTENTION_SPEC_H_
#define THUNKRT_BACKENDS_HIGHWAY_ATTENTION_ATTENTION_SPEC_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "backends/highway/attention/key_mask.h"
#include "backends/highway/tile_program.h"
#include "backends/plan.h"
#include "base/axes.h"
#include "program/operations/products.h"

namespace thunkrt::attention {

// Operands are numbered through the inputs, and then the output.
inline constexpr int kQ = 0, kK = 1, kV = 2, kFirstExtra = 3;

// An attention thunk as loops. Strides are in bytes.
struct AttentionSpec {
  // If each head has one query, those that share keys and values become the
  // queries of one head.
  AttentionSpec(const ThunkSetup& thunk, op::Attention attention);

  const ThunkSettings& settings() const { return info->settings; }
  const Target& target() const { return *info->settings.target; }
  double multiply_adds() const;
  double nanoseconds() const;   // Roughly, on one core.
  int64_t table_bytes() const;  // What LocateOperands takes of the scratch.

  // Turns products into scores in place, given them and then the extras.
  // Nothing if they are the scores already.
  absl::StatusOr<std::optional<TileProgram>> CompileScores(
      int64_t scores_stride, int64_t max_keys) const;

  const ThunkSetup* info;
  op::Attention op;
  int output = 0;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;   // The length of a query,
  int64_t values = 0;  // and of a value.
  Axes heads;
  Dims row_strides;
  Dims column_strides;
  KeyMask mask;
};

// `spec` must outlive its plan, whose scratch includes the table.

// Any attention, a block of queries at a time.
PlanOrError PlanBlocks(const AttentionSpec& spec, int num_threads);

// A step of decoding, which streams keys and values from where they lie.
bool SuitsStreaming(const AttentionSpec& spec);
PlanOrError PlanStreaming(const AttentionSpec& spec, int num_threads);

}  // namespace thunkrt::attention

#endif  // THUNKRT_BACKENDS_HIGHWAY_ATTENTION_ATTENTION_SPEC_H_
