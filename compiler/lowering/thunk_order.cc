#include "compiler/lowering/thunk_order.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/lowering/buffers.h"
#include "compiler/lowering/draft.h"
#include "compiler/lowering/views.h"

namespace thunkrt {
namespace {

// One access for each buffer and direction, which covers all the others.
std::vector<Access> Summarize(const std::vector<Access>& accesses) {
  std::map<std::pair<int32_t, bool>, SymbolicSlice> hulls;
  for (const auto& [slice, writes] : accesses) {
    SymbolicSlice& hull =
        hulls.try_emplace({slice.allocation, writes}, slice).first->second;
    const Size end = Max(hull.end(), slice.end());
    hull.offset = Min(hull.offset, slice.offset);
    hull.size = end - hull.offset;
  }
  std::vector<Access> summary;
  summary.reserve(hulls.size());
  for (const auto& [key, hull] : hulls) summary.push_back({hull, key.second});
  return summary;
}

// The accesses of several items.
class AccessSet {
 public:
  void Add(const Item& item) {
    for (const Access& access : item.accesses)
      by_buffer_[access.slice.allocation].push_back(access);
  }

  bool ConflictsWith(const Item& item) const {
    for (const Access& access : item.accesses) {
      const auto others = by_buffer_.find(access.slice.allocation);
      if (others == by_buffer_.end()) continue;
      for (const Access& other : others->second) {
        if ((access.writes || other.writes) &&
            access.slice.Overlaps(other.slice))
          return true;
      }
    }
    return false;
  }

 private:
  absl::flat_hash_map<int32_t, std::vector<Access>> by_buffer_;
};

bool ConflictsWithAny(const Item& item, const std::vector<Item*>& others) {
  AccessSet accesses;
  accesses.Add(item);
  return std::ranges::any_of(
      others, [&](Item* other) { return accesses.ConflictsWith(*other); });
}

}  // namespace

std::vector<Access> AccessesOf(const ThunkDef& thunk) {
  std::vector<Access> accesses;
  for (const bool writes : {false, true}) {
    for (const SymbolicOperand& operand :
         writes ? thunk.info.outputs : thunk.info.inputs) {
      if (operand.allocation >= 0)
        accesses.push_back({operand.slice(), writes});
      for (const SymbolicDynamicOffset& index : operand.dynamic_offsets)
        accesses.push_back({index.slice(), false});
    }
  }
  if (thunk.has_side_effect()) {
    accesses.push_back({{kSideEffectBuffer, 0, 1}, true});
  }
  const std::vector<const SequenceDef*> sequences = thunk.sequences();
  for (const SequenceDef* sequence : sequences) {
    for (const ThunkDef& nested : *sequence) {
      std::ranges::copy(AccessesOf(nested), std::back_inserter(accesses));
    }
  }
  return sequences.empty() ? accesses : Summarize(accesses);
}

void ForEachAddress(ThunkDef& thunk,
                    absl::FunctionRef<void(int32_t&, Size&)> visit) {
  auto visit_operand = [&](SymbolicOperand& operand) {
    if (operand.allocation >= 0) visit(operand.allocation, operand.offset);
    for (SymbolicDynamicOffset& index : operand.dynamic_offsets)
      visit(index.allocation, index.offset);
  };
  std::ranges::for_each(thunk.info.inputs, visit_operand);
  std::ranges::for_each(thunk.info.outputs, visit_operand);
  for (SymbolicNamedValue& value : thunk.info.values)
    visit_operand(value.operand);
  for (SequenceDef* sequence : thunk.sequences()) {
    for (ThunkDef& nested : *sequence) ForEachAddress(nested, visit);
  }
}

bool MayShareBuffer(const ThunkDef& thunk, size_t input,
                    SymbolicOperand output) {
  const SymbolicOperand& read = thunk.info.inputs[input];
  output.allocation = read.allocation;
  if (!read.slice().Overlaps(output.slice())) return true;
  if (input < NumOwnInputs(thunk)) return false;
  return !MayOverlap(read, output) ||
         (read.SameElementsAs(output) && IsUnbroadcast(output));
}

bool Item::Reads(int32_t buffer) const {
  return std::ranges::any_of(accesses, [&](const Access& a) {
    return !a.writes && a.slice.allocation == buffer;
  });
}

bool Item::Writes(int32_t buffer) const {
  return std::ranges::any_of(accesses, [&](const Access& a) {
    return a.writes && a.slice.allocation == buffer;
  });
}

Item& ThunkOrder::Append(ThunkDef thunk) {
  Item& item = storage_.emplace_back();
  item.thunk = std::move(thunk);
  item.position = static_cast<int64_t>(order_.size());
  order_.push_back(&item);
  Refresh(item);
  return item;
}

void ThunkOrder::Refresh(Item& item) {
  item.accesses = AccessesOf(item.thunk);
  for (const Access& access : item.accesses) {
    std::vector<Item*>& users = users_[access.slice.allocation];
    if (users.empty() || users.back() != &item) users.push_back(&item);
  }
}

void ThunkOrder::Remove(Item& item) {
  item.removed = true;
  item.accesses.clear();
  item.thunk = {};
  while (!order_.empty() && order_.back()->removed) order_.pop_back();
}

SequenceDef ThunkOrder::Finish() && {
  SequenceDef sequence;
  for (Item* item : order_) {
    if (!item->removed) sequence.push_back(std::move(item->thunk));
  }
  return sequence;
}

std::vector<Item*> ThunkOrder::UsersOf(int32_t buffer, size_t most) const {
  std::vector<Item*> users;
  const auto listed = users_.find(buffer);
  if (listed == users_.end()) return users;
  const std::vector<Item*>& all = listed->second;
  for (size_t i = all.size() - std::min(most, all.size()); i < all.size();
       ++i) {
    if (!all[i]->removed) users.push_back(all[i]);
  }
  std::ranges::sort(users, {}, &Item::position);
  users.erase(std::ranges::unique(users).begin(), users.end());
  std::erase_if(users, [&](Item* item) {
    return !item->Reads(buffer) && !item->Writes(buffer);
  });
  return users;
}

void ThunkOrder::Rename(int32_t from, int32_t to) {
  for (Item* item : UsersOf(from)) {
    ForEachAddress(item->thunk, [&](int32_t& buffer, Size&) {
      if (buffer == from) buffer = to;
    });
    for (Access& access : item->accesses) {
      if (access.slice.allocation == from) access.slice.allocation = to;
    }
    users_[to].push_back(item);
  }
  users_.erase(from);
}

ThunkOrder::Between ThunkOrder::Split(const Item& earlier,
                                      const Item& later) const {
  Between between;
  AccessSet followed;
  followed.Add(earlier);
  for (int64_t position = earlier.position + 1; position < later.position;
       ++position) {
    Item* item = order_[position];
    const bool depends = followed.ConflictsWith(*item);
    if (depends) followed.Add(*item);
    (depends ? between.dependent : between.free).push_back(item);
  }
  return between;
}

void ThunkOrder::Place(int64_t position,
                       const std::vector<std::vector<Item*>>& groups) {
  for (const std::vector<Item*>& group : groups) {
    for (Item* item : group) {
      item->position = position;
      order_[position++] = item;
    }
  }
}

bool ThunkOrder::MakeAdjacent(Item& earlier, Item& later) {
  if (later.position - earlier.position > kMaxDistance) return false;
  const std::vector<Item*> all(order_.begin() + earlier.position + 1,
                               order_.begin() + later.position);
  if (!ConflictsWithAny(later, all)) {
    Place(earlier.position, {{&earlier, &later}, all});
    return true;
  }
  const Between between = Split(earlier, later);
  if (ConflictsWithAny(later, between.dependent)) return false;
  Place(earlier.position,
        {between.free, {&earlier, &later}, between.dependent});
  return true;
}

bool ThunkOrder::MoveAfter(Item& earlier, Item& later) {
  if (later.position - earlier.position > kMaxDistance) return false;
  Between between = Split(earlier, later);
  between.dependent.insert(between.dependent.begin(), &earlier);
  if (ConflictsWithAny(later, between.dependent)) return false;
  Place(earlier.position, {between.free, {&later}, between.dependent});
  return true;
}

}  // namespace thunkrt
