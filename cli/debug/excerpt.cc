#include "cli/debug/excerpt.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/names.h"
#include "base/status.h"

namespace thunkrt::cli {
namespace {

// One operand's, or one dynamic index's, use of memory.
struct Use {
  Slice slice;
  Shape shape;
  bool writes = false;
  bool fills = false;  // It is sure to write every byte of its slice.
  int64_t order = 0;
};

// Memory that the range uses, which becomes one allocation.
struct Region {
  Slice slice;
  std::vector<Use> uses;
};

std::vector<Use> ListUses(const Outline& outline, ThunkRange range) {
  std::vector<Use> uses;
  const auto add = [&](const Operand& operand, bool writes, bool always) {
    for (const DynamicOffset& index : operand.dynamic_offsets) {
      uses.push_back({index.slice(), {index.type, {}}});
    }
    const bool whole = operand.slice().size == operand.shape.num_bytes();
    const Shape flat{operand.shape.type, {operand.shape.num_elements()}};
    uses.push_back({operand.slice(), operand.IsDense() ? operand.shape : flat,
                    writes, writes && always && whole});
  };
  for (int32_t id = range.first; id < outline[range.last].end; ++id) {
    const OutlineItem& item = outline[id];
    const bool always = item.depth == outline[range.first].depth &&
                        item.def->sequences().empty();
    const ThunkInfo info = Fixed(item.def->info);
    for (const Operand& in : info.inputs) add(in, false, always);
    for (const Operand& out : info.outputs) {
      add(AsInSource(info, out), true, always);
    }
  }
  for (size_t i = 0; i < uses.size(); ++i) uses[i].order = i;
  return uses;
}

// Merges the uses that overlap. A constant stays whole.
std::vector<Region> FindRegions(std::vector<Use> uses, const EntryDef& entry) {
  for (Use& use : uses) {
    const SymbolicAllocation& allocation =
        entry.allocations[use.slice.allocation];
    if (allocation.kind == Allocation::Kind::kConstant) {
      use.slice = {use.slice.allocation, 0, allocation.size.fixed()};
    }
  }
  std::erase_if(uses, [](const Use& use) { return use.slice.size == 0; });
  std::ranges::sort(uses, {}, [](const Use& use) {
    return std::pair(use.slice.allocation, use.slice.offset);
  });
  std::vector<Region> regions;
  for (const Use& use : uses) {
    if (regions.empty() || !regions.back().slice.Overlaps(use.slice)) {
      regions.push_back({use.slice});
    }
    Region& region = regions.back();
    Slice& slice = region.slice;
    // Every operand must stay aligned once the region starts at offset 0.
    const int64_t width = ByteWidth(use.shape.type);
    const int64_t end = std::max(slice.end(), use.slice.end());
    slice.offset -= slice.offset % width;
    slice.size = end - slice.offset;
    region.uses.push_back(use);
  }
  for (Region& region : regions)
    std::ranges::sort(region.uses, {}, &Use::order);
  return regions;
}

// The shape of the last operand that is the whole region, else a flat one.
Shape ShapeOf(const Region& region) {
  const ElementType type = region.uses.back().shape.type;
  const auto has_type = [&](const Use& use) { return use.shape.type == type; };
  const auto is_whole = [&](const Use& use) {
    return use.slice == region.slice &&
           use.shape.num_bytes() == region.slice.size;
  };
  const auto whole =
      std::find_if(region.uses.rbegin(), region.uses.rend(), is_whole);
  if (whole != region.uses.rend()) return whole->shape;
  if (!std::ranges::all_of(region.uses, has_type)) {
    return {ElementType::kU8, {region.slice.size}};
  }
  return {type, {region.slice.size / ByteWidth(type)}};
}

class ExcerptBuilder {
 public:
  ExcerptBuilder(const ProgramDef& program, const EntryDef& entry)
      : source_program_(program), source_(entry) {
    entry_.signature.name = entry.signature.name;
    entry_.signature.denormals = entry.signature.denormals;
    entry_.signature.rounding = entry.signature.rounding;
  }

  Excerpt Build(ThunkRange range) && {
    const Outline outline = MakeOutline(source_.thunks);
    for (const Region& region :
         FindRegions(ListUses(outline, range), source_)) {
      starts_[{region.slice.allocation, region.slice.end()}] = {
          static_cast<int32_t>(entry_.allocations.size()), region.slice.offset};
      entry_.allocations.push_back(Allocate(region));
    }
    for (int32_t id = range.first; id <= range.last; id = outline[id].end) {
      Move(entry_.thunks.emplace_back(*outline[id].def));
    }
    excerpt_.program.timing_only = source_program_.timing_only;
    excerpt_.program.entries.push_back(std::move(entry_));
    return std::move(excerpt_);
  }

 private:
  SymbolicAllocation Allocate(const Region& region) {
    const int64_t size = region.slice.size;
    const SymbolicAllocation& old =
        source_.allocations[region.slice.allocation];
    if (old.kind == Allocation::Kind::kConstant) {
      std::vector<Tensor>& constants = excerpt_.program.constants;
      constants.push_back(source_program_.constants[old.index]);
      return {old.kind, static_cast<int32_t>(constants.size() - 1), size};
    }
    SymbolicSignature& signature = entry_.signature;
    const auto add_parameter = [&] {
      excerpt_.parameters.push_back(region.slice);
      return AddPort("arg", region, signature.parameters);
    };
    if (std::ranges::none_of(region.uses, &Use::writes)) {
      return {Allocation::Kind::kParameter, add_parameter(), size};
    }
    excerpt_.results.push_back(region.slice);
    const int32_t result = AddPort("out", region, signature.results);
    const Use& first = region.uses.front();
    if (!first.fills || first.slice != region.slice) {
      signature.aliases.push_back({add_parameter(), result});
    }
    return {Allocation::Kind::kResult, result, size};
  }

  static int32_t AddPort(std::string_view prefix, const Region& region,
                         std::vector<SymbolicPort>& ports) {
    const auto number = static_cast<int32_t>(ports.size());
    const Shape shape = ShapeOf(region);
    const Layout layout = Layout::RowMajor(shape.rank());
    ports.push_back(
        {absl::StrCat(prefix, number), number, shape, layout, layout});
    return number;
  }

  // Rewrites an address within `slice`. False if no region holds all of that.
  bool MoveAddress(const Slice& slice, int32_t& allocation, int64_t& offset) {
    if (slice.size == 0) {
      if (!empty_allocation_) {
        empty_allocation_ = entry_.allocations.size();
        entry_.allocations.emplace_back();
      }
      allocation = *empty_allocation_;
      offset = 0;
      return true;
    }
    const auto region = starts_.lower_bound({slice.allocation, slice.end()});
    if (region == starts_.end() || region->first.first != slice.allocation ||
        region->second.second > slice.offset) {
      return false;
    }
    allocation = region->second.first;
    offset -= region->second.second;
    return true;
  }

  bool Move(Operand& operand) {
    bool moved =
        MoveAddress(operand.slice(), operand.allocation, operand.offset);
    for (DynamicOffset& index : operand.dynamic_offsets) {
      moved &= MoveAddress(index.slice(), index.allocation, index.offset);
    }
    return moved && operand.offset % ByteWidth(operand.shape.type) == 0;
  }

  void Move(ThunkDef& thunk) {
    ThunkInfo info = Fixed(thunk.info);
    for (Operand& operand : info.inputs) Move(operand);
    for (Operand& operand : info.outputs) Move(operand);
    for (NamedValue& value : std::exchange(info.values, {})) {
      if (Move(value.operand)) info.values.push_back(std::move(value));
    }
    thunk.info = Symbolic(info);
    for (SequenceDef* sequence : thunk.sequences()) {
      for (ThunkDef& nested : *sequence) Move(nested);
    }
  }

  using Address = std::pair<int32_t, int64_t>;

  const ProgramDef& source_program_;
  const EntryDef& source_;
  Excerpt excerpt_;
  EntryDef entry_;
  // From where a region ended to its new allocation and its old start.
  std::map<Address, Address> starts_;
  std::optional<int32_t> empty_allocation_;
};

absl::StatusOr<ThunkRange> FindByName(std::string_view name,
                                      const Outline& outline) {
  std::vector<std::string> names;
  for (int32_t id = 0; id < outline.size(); ++id) {
    const SymbolicThunkInfo& info = outline[id].def->info;
    if (info.name == name ||
        std::ranges::count(info.values, name, &SymbolicNamedValue::name) > 0) {
      return ThunkRange{id, id};
    }
    names.push_back(info.name);
  }
  return InvalidArgument("no thunk is called '", name, "'; the nearest is '",
                         NearestName(name, names), "'");
}

}  // namespace

absl::StatusOr<ThunkRange> ParseThunkRange(std::string_view text,
                                           const Outline& outline) {
  const std::vector<std::string_view> ends =
      absl::StrSplit(text, absl::MaxSplits('-', 1));
  ThunkRange range;
  if (!absl::SimpleAtoi(ends.front(), &range.first) ||
      !absl::SimpleAtoi(ends.back(), &range.last)) {
    return FindByName(text, outline);
  }
  if (range.first > range.last || range.last >= outline.size()) {
    return InvalidArgument("there are no thunks ", text,
                           ": the entry point has ", outline.size(),
                           ", numbered from 0");
  }
  const OutlineItem& first = outline[range.first];
  const OutlineItem& last = outline[range.last];
  if (first.parent != last.parent || first.sequence != last.sequence) {
    return InvalidArgument("thunks ", range.first, " and ", range.last,
                           " are not in the same sequence");
  }
  return range;
}

Excerpt CutOut(const ProgramDef& program, const EntryDef& entry,
               ThunkRange range) {
  return ExcerptBuilder(program, entry).Build(range);
}

}  // namespace thunkrt::cli
