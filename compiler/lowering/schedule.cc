#include "compiler/lowering/schedule.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/lowering/buffers.h"
#include "compiler/lowering/kernel.h"
#include "compiler/lowering/views.h"

namespace thunkrt {
namespace {

// One access for each buffer and direction, which covers all the others.
std::vector<Access> Summarize(const std::vector<Access>& accesses) {
  std::map<std::pair<int32_t, bool>, Slice> hulls;
  for (const auto& [slice, writes] : accesses) {
    Slice& hull =
        hulls.try_emplace({slice.allocation, writes}, slice).first->second;
    const int64_t end = std::max(hull.end(), slice.end());
    hull.offset = std::min(hull.offset, slice.offset);
    hull.size = end - hull.offset;
  }
  std::vector<Access> summary;
  summary.reserve(hulls.size());
  for (const auto& [key, hull] : hulls) summary.push_back({hull, key.second});
  return summary;
}

// The accesses of several steps.
class AccessSet {
 public:
  void Add(const Step& step) {
    for (const Access& access : step.accesses)
      by_buffer_[access.slice.allocation].push_back(access);
  }

  bool ConflictsWith(const Step& step) const {
    for (const Access& access : step.accesses) {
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

bool ConflictsWithAny(const Step& step, const std::vector<Step*>& others) {
  AccessSet accesses;
  accesses.Add(step);
  return std::ranges::any_of(
      others, [&](Step* other) { return accesses.ConflictsWith(*other); });
}

}  // namespace

std::vector<Access> AccessesOf(const ThunkDef& thunk) {
  std::vector<Access> accesses;
  for (const bool writes : {false, true}) {
    for (const Operand& operand :
         writes ? thunk.info.outputs : thunk.info.inputs) {
      if (operand.allocation >= 0)
        accesses.push_back({operand.slice(), writes});
      for (const DynamicOffset& index : operand.dynamic_offsets)
        accesses.push_back({index.slice(), false});
    }
  }
  if (const auto* call = std::get_if<op::CustomCall>(&thunk.spec);
      call != nullptr && call->has_side_effect) {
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
                    absl::FunctionRef<void(int32_t&, int64_t&)> visit) {
  auto visit_operand = [&](Operand& operand) {
    if (operand.allocation >= 0) visit(operand.allocation, operand.offset);
    for (DynamicOffset& index : operand.dynamic_offsets)
      visit(index.allocation, index.offset);
  };
  std::ranges::for_each(thunk.info.inputs, visit_operand);
  std::ranges::for_each(thunk.info.outputs, visit_operand);
  for (NamedValue& value : thunk.info.values) visit_operand(value.operand);
  for (SequenceDef* sequence : thunk.sequences()) {
    for (ThunkDef& nested : *sequence) ForEachAddress(nested, visit);
  }
}

bool MayShareBuffer(const ThunkDef& thunk, size_t input, Operand output) {
  const Operand& read = thunk.info.inputs[input];
  output.allocation = read.allocation;
  if (!read.slice().Overlaps(output.slice())) return true;
  if (input < NumOwnInputs(thunk)) return false;
  return !MayOverlap(read, output) ||
         (read.SameElementsAs(output) && IsUnbroadcast(output));
}

bool Step::Reads(int32_t buffer) const {
  return std::ranges::any_of(accesses, [&](const Access& a) {
    return !a.writes && a.slice.allocation == buffer;
  });
}

bool Step::Writes(int32_t buffer) const {
  return std::ranges::any_of(accesses, [&](const Access& a) {
    return a.writes && a.slice.allocation == buffer;
  });
}

Step& Schedule::Append(ThunkDef thunk) {
  Step& step = storage_.emplace_back();
  step.thunk = std::move(thunk);
  step.position = static_cast<int64_t>(order_.size());
  order_.push_back(&step);
  Refresh(step);
  return step;
}

void Schedule::Refresh(Step& step) {
  step.accesses = AccessesOf(step.thunk);
  for (const Access& access : step.accesses) {
    std::vector<Step*>& users = users_[access.slice.allocation];
    if (users.empty() || users.back() != &step) users.push_back(&step);
  }
}

void Schedule::Remove(Step& step) {
  step.removed = true;
  step.accesses.clear();
  step.thunk = {};
  while (!order_.empty() && order_.back()->removed) order_.pop_back();
}

SequenceDef Schedule::Finish() && {
  SequenceDef sequence;
  for (Step* step : order_) {
    if (!step->removed) sequence.push_back(std::move(step->thunk));
  }
  return sequence;
}

std::vector<Step*> Schedule::UsersOf(int32_t buffer, size_t most) const {
  std::vector<Step*> users;
  const auto listed = users_.find(buffer);
  if (listed == users_.end()) return users;
  const std::vector<Step*>& all = listed->second;
  for (size_t i = all.size() - std::min(most, all.size()); i < all.size();
       ++i) {
    if (!all[i]->removed) users.push_back(all[i]);
  }
  std::ranges::sort(users, {}, &Step::position);
  users.erase(std::ranges::unique(users).begin(), users.end());
  std::erase_if(users, [&](Step* step) {
    return !step->Reads(buffer) && !step->Writes(buffer);
  });
  return users;
}

void Schedule::Rename(int32_t from, int32_t to) {
  for (Step* step : UsersOf(from)) {
    ForEachAddress(step->thunk, [&](int32_t& buffer, int64_t&) {
      if (buffer == from) buffer = to;
    });
    for (Access& access : step->accesses) {
      if (access.slice.allocation == from) access.slice.allocation = to;
    }
    users_[to].push_back(step);
  }
  users_.erase(from);
}

Schedule::Between Schedule::Split(const Step& earlier,
                                  const Step& later) const {
  Between between;
  AccessSet followed;
  followed.Add(earlier);
  for (int64_t position = earlier.position + 1; position < later.position;
       ++position) {
    Step* step = order_[position];
    const bool depends = followed.ConflictsWith(*step);
    if (depends) followed.Add(*step);
    (depends ? between.dependent : between.free).push_back(step);
  }
  return between;
}

void Schedule::Place(int64_t position,
                     const std::vector<std::vector<Step*>>& groups) {
  for (const std::vector<Step*>& group : groups) {
    for (Step* step : group) {
      step->position = position;
      order_[position++] = step;
    }
  }
}

bool Schedule::MakeAdjacent(Step& earlier, Step& later) {
  if (later.position - earlier.position > kMaxDistance) return false;
  const std::vector<Step*> all(order_.begin() + earlier.position + 1,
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

bool Schedule::MoveAfter(Step& earlier, Step& later) {
  if (later.position - earlier.position > kMaxDistance) return false;
  Between between = Split(earlier, later);
  between.dependent.insert(between.dependent.begin(), &earlier);
  if (ConflictsWithAny(later, between.dependent)) return false;
  Place(earlier.position, {between.free, {&later}, between.dependent});
  return true;
}

}  // namespace thunkrt
