#include "cli/run/outline.h"

namespace thunkrt::cli {
namespace {

void Append(const SequenceDef& thunks, OutlineItem place, Outline& outline) {
  for (const ThunkDef& thunk : thunks) {
    const auto id = static_cast<int32_t>(outline.size());
    place.def = &thunk;
    outline.push_back(place);
    OutlineItem inside{.parent = id, .depth = place.depth + 1};
    for (const SequenceDef* sequence : thunk.sequences()) {
      Append(*sequence, inside, outline);
      ++inside.sequence;
    }
    outline[id].end = static_cast<int32_t>(outline.size());
  }
}

}  // namespace

Outline MakeOutline(const SequenceDef& thunks) {
  Outline outline;
  Append(thunks, {}, outline);
  return outline;
}

Operand AsInSource(const ThunkInfo& thunk, const Operand& output) {
  const auto fills_slice = [](const Operand& operand) {
    return operand.dynamic_offsets.empty() && HasDistinctElements(operand) &&
           operand.shape.num_bytes() == operand.slice().size;
  };
  for (const auto& [name, value] : thunk.values) {
    if (value.slice() == output.slice() &&
        value.shape.type == output.shape.type && fills_slice(value) &&
        fills_slice(output)) {
      return value;
    }
  }
  return output;
}

}  // namespace thunkrt::cli
