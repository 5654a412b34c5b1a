#include "backends/highway/attention/attention_spec.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "backends/product.h"
#include "base/status.h"
#include "base/tensor.h"

namespace thunkrt::attention {

AttentionSpec::AttentionSpec(const ThunkSetup& thunk, op::Attention attention)
    : info(&thunk),
      op(std::move(attention)),
      output(static_cast<int>(thunk.inputs.size())) {
  const Dims& q = thunk.inputs[kQ].shape.dims;
  const int rank = static_cast<int>(q.size());
  Axes axes(rank);
  for (int i = 0; i <= output; ++i) {
    const Dims strides =
        ByteStrides(i < output ? thunk.inputs[i] : thunk.outputs[0], rank);
    for (int d = 0; d < rank; ++d) {
      axes[d].size = q[d];
      axes[d].strides.push_back(strides[d]);
    }
  }
  queries = q[rank - 2];
  depth = q[rank - 1];
  keys = thunk.inputs[kV].shape.dims[rank - 2];
  values = thunk.inputs[kV].shape.dims[rank - 1];
  row_strides = axes[rank - 2].strides;
  column_strides = axes[rank - 1].strides;
  axes.resize(rank - 2);
  const auto sharing = std::ranges::find_if(axes, [](const Axis& axis) {
    return axis.size > 1 && axis.strides[kK] == 0 && axis.strides[kV] == 0;
  });
  if (queries == 1 && sharing != axes.end()) {
    queries = sharing->size;
    for (int i = 0; i <= output; ++i) {
      if (i != kK && i != kV) row_strides[i] = sharing->strides[i];
    }
    axes.erase(sharing);
  }
  heads = Collapse(axes, Sequence(output + 1));
  mask = KeyMask(op.scores, kFirstExtra, row_strides, column_strides);
}

double AttentionSpec::multiply_adds() const {
  return 1.0 * Count(heads) * queries * keys * (depth + values);
}

double AttentionSpec::nanoseconds() const {
  const Costs& costs = target().costs;
  const double arithmetic =
      MultiplyAddNanoseconds(target(), multiply_adds(), ElementType::kF32) +
      1.0 * Count(heads) * queries * keys * costs.serial_element;
  const double bytes =
      1.0 * Count(heads) * (queries + keys) * (depth + values) * sizeof(float);
  return std::max(arithmetic, bytes * costs.copied_byte);
}

int64_t AttentionSpec::table_bytes() const {
  return RoundUp((output + 1) * sizeof(std::byte*), kAlignment);
}

absl::StatusOr<std::optional<TileProgram>> AttentionSpec::CompileScores(
    int64_t scores_stride, int64_t max_keys) const {
  if (op.scores.empty() || keys == 0) return std::nullopt;
  const BlockAccess scores{ElementType::kF32,
                           scores_stride / ByteWidth(ElementType::kF32), 1};
  std::vector<BlockAccess> accesses = {scores};
  for (int i = kFirstExtra; i < output; ++i) {
    const ElementType type = info->inputs[i].shape.type;
    accesses.push_back({type, row_strides[i] / ByteWidth(type),
                        column_strides[i] / ByteWidth(type)});
  }
  return TileProgram::Compile(settings(), op.scores, accesses, {scores},
                              max_keys);
}

}  // namespace thunkrt::attention
