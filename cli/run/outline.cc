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

std::vector<const EntryDef*> PartsOf(const EntryDef& entry) {
  std::vector<const EntryDef*> parts = {&entry};
  for (size_t next = 0; next < parts.size(); ++next) {
    const EntryDef& part = *parts[next];
    for (const EntryDef& stage : part.stages) parts.push_back(&stage);
    for (const EntryDef& special : part.special_cases)
      parts.push_back(&special);
  }
  return parts;
}

std::vector<std::string> ValueNamesOf(const EntryDef& entry) {
  std::vector<std::string> names;
  for (const EntryDef* part : PartsOf(entry)) {
    for (const OutlineItem& item : MakeOutline(part->thunks)) {
      for (const SymbolicNamedValue& value : item.def->info.values)
        names.push_back(value.name);
    }
  }
  return names;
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
