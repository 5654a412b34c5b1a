#include "compiler/onnx/operators/runs.h"

#include "compiler/onnx/emitter.h"

namespace thunkrt::onnx_import {
namespace {

// Exporters add one offset to a run, or two.
constexpr int kMaxOffsets = 2;

Array OperandOf(Array x, int index) {
  return {x.emitter(), x.value()->operands[index]};
}

// What has the same elements as `x`, before any change of shape.
Array Unshaped(Array x) {
  while ((x.value()->Is<op::Reshape>() || x.value()->Is<op::Broadcast>()) &&
         OperandOf(x, 0).size() == x.size()) {
    x = OperandOf(x, 0);
  }
  return x;
}

// The one integer that `x` holds throughout.
std::optional<Size> UniformSize(Array x) {
  while (x.value()->Is<op::Broadcast>()) x = OperandOf(x, 0);
  if (x.size() != 1) return std::nullopt;
  const std::optional<Sizes> known = x.emitter().Known(x);
  return known ? std::optional(known->front()) : std::nullopt;
}

// For a part of a constant row, as BERT keeps its positions in.
std::optional<Size> FirstOfSlice(const op::Slice& slice, Array row) {
  if (!row.emitter().IsConstant(row) || row.size() != row.dim(-1) ||
      slice.strides.back() != 1) {
    return std::nullopt;
  }
  const Sizes all = row.emitter().Known(row).value_or(Sizes());
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i] - all[0] != i) return std::nullopt;
  }
  if (all.empty()) return std::nullopt;
  return all[0] + slice.starts.back();
}

std::optional<Size> FirstOfRun(Array indices, int num_offsets) {
  const Array x = Unshaped(indices);
  const Node& node = *x.value();
  if ((x.type() != kS64 && x.type() != kS32) || x.rank() == 0)
    return std::nullopt;
  if (node.Is<op::Iota>() && x.rank() == 1) return 0;
  if (const auto* slice = node.As<op::Slice>())
    return FirstOfSlice(*slice, OperandOf(x, 0));
  if (!node.Is(kAdd) || num_offsets == 0) return std::nullopt;
  for (const int i : {0, 1}) {
    const std::optional<Size> offset = UniformSize(OperandOf(x, i));
    if (!offset) continue;
    const std::optional<Size> first =
        FirstOfRun(OperandOf(x, 1 - i), num_offsets - 1);
    if (first) return *first + *offset;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Size> DistanceTo(Array limit, Array start) {
  const Array sum = Unshaped(limit);
  if (!IsInteger(sum.type()) || sum.size() != 1 || !sum.value()->Is(kAdd))
    return std::nullopt;
  for (const int i : {0, 1}) {
    if (Unshaped(OperandOf(sum, i)).value() == Unshaped(start).value())
      return UniformSize(OperandOf(sum, 1 - i));
  }
  return std::nullopt;
}

std::optional<Size> FirstOfRun(Array indices) {
  return FirstOfRun(indices, kMaxOffsets);
}

}  // namespace thunkrt::onnx_import
