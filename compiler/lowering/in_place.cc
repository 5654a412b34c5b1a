#include "compiler/lowering/in_place.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/lowering/kernel.h"
#include "compiler/lowering/schedule.h"

namespace thunkrt {
namespace {

// Each reordering moves one writer behind one reader. An array that needs more
// than this to be updated in place is copied.
constexpr int kMaxReorderings = 64;

bool IsCopy(const Step& step, int32_t from, int32_t to) {
  return !step.removed && std::holds_alternative<spec::Copy>(step.thunk.spec) &&
         step.thunk.info.inputs[0].allocation == from &&
         step.thunk.info.outputs[0].allocation == to;
}

// True if `step` stays right when `read` and `written` become one buffer.
bool WorksInPlace(const Step& step, int32_t read, int32_t written) {
  if (!step.thunk.sequences().empty()) return false;
  const ThunkInfo& info = step.thunk.info;
  for (const std::vector<Operand>* operands : {&info.inputs, &info.outputs}) {
    for (const Operand& operand : *operands) {
      const auto& indices = operand.dynamic_offsets;
      if (std::ranges::find(indices, read, &DynamicOffset::allocation) !=
          indices.end())
        return false;
    }
  }
  for (size_t i = 0; i < info.inputs.size(); ++i) {
    if (info.inputs[i].allocation != read) continue;
    for (const Operand& output : info.outputs) {
      if (output.allocation == written &&
          !MayShareBuffer(step.thunk, i, output))
        return false;
    }
  }
  return true;
}

// True if `writer` would spoil what `reader` reads, were the buffers one.
bool Spoils(const Step& writer, int32_t written, const Step& reader,
            int32_t read) {
  for (const Access& write : writer.accesses) {
    if (!write.writes || write.slice.allocation != written) continue;
    const Slice spoilt{read, write.slice.offset, write.slice.size};
    for (const Access& access : reader.accesses) {
      if (!access.writes && access.slice.Overlaps(spoilt)) {
        return &writer != &reader || !WorksInPlace(writer, read, written);
      }
    }
  }
  return false;
}

class CopyElider {
 public:
  CopyElider(Schedule& schedule, Step& copy)
      : schedule_(schedule),
        copy_(copy),
        source_(copy.thunk.info.inputs[0].allocation),
        target_(copy.thunk.info.outputs[0].allocation) {}

  void Run() {
    for (int attempt = 0; attempt < kMaxReorderings; ++attempt) {
      const std::optional<Conflict> conflict = FindConflict();
      if (!conflict) return Elide();
      if (conflict->writer == conflict->reader ||
          !schedule_.MoveAfter(*conflict->writer, *conflict->reader))
        return;
    }
  }

 private:
  // A write and a later read that must swap places; twice the same step if
  // nothing can help.
  struct Conflict {
    Step* writer;
    Step* reader;
  };

  // Before the copy the source's writers may spoil the target's old value, and
  // after it the target's writers may spoil the source's.
  std::optional<Conflict> FindConflict() const {
    std::vector<Step*> source_writers, source_readers, target_writers,
        target_readers;
    const std::vector<Step*> source_users = schedule_.UsersOf(source_);
    for (Step* step : source_users) {
      const bool before = step->position < copy_.position;
      if (step->position > copy_.position) source_readers.push_back(step);
      if (!step->Writes(source_)) continue;
      if (!before) return Conflict{step, step};
      if (!IsCopy(*step, target_, source_)) source_writers.push_back(step);
    }
    for (Step* step : schedule_.UsersOf(target_)) {
      if (step == &copy_ || step->position < source_users.front()->position)
        continue;
      const bool before = step->position < copy_.position;
      if (before && step->Writes(target_)) return Conflict{step, step};
      (before ? target_readers : target_writers).push_back(step);
    }
    if (auto conflict =
            FirstSpoilt(source_writers, source_, target_readers, target_))
      return conflict;
    return FirstSpoilt(target_writers, target_, source_readers, source_);
  }

  static std::optional<Conflict> FirstSpoilt(const std::vector<Step*>& writers,
                                             int32_t written,
                                             const std::vector<Step*>& readers,
                                             int32_t read) {
    for (size_t r = readers.size(); r-- > 0;) {
      for (Step* writer : writers) {
        if (writer->position > readers[r]->position) break;
        if (Spoils(*writer, written, *readers[r], read))
          return Conflict{writer, readers[r]};
      }
    }
    return std::nullopt;
  }

  void Elide() {
    const std::vector<Step*> users = schedule_.UsersOf(source_);
    schedule_.Rename(source_, target_);
    Step* writer = nullptr;
    for (Step* step : users) {
      if (!IsCopy(*step, target_, target_)) {
        if (step->Writes(target_)) writer = step;
        continue;
      }
      // The values that the copy made are now there once its source is.
      if (writer != nullptr) {
        std::ranges::copy(step->thunk.info.values,
                          std::back_inserter(writer->thunk.info.values));
      }
      schedule_.Remove(*step);
    }
  }

  Schedule& schedule_;
  Step& copy_;
  const int32_t source_;
  const int32_t target_;
};

Schedule ScheduleOf(SequenceDef sequence) {
  Schedule schedule;
  for (ThunkDef& thunk : sequence) schedule.Append(std::move(thunk));
  return schedule;
}

}  // namespace

SequenceDef ElideCopies(SequenceDef sequence, const Scope& scope) {
  Schedule schedule = ScheduleOf(std::move(sequence));
  // Going backwards, a chain of updates renames each link once.
  const std::vector<Step*> steps = schedule.steps();
  for (size_t i = steps.size(); i-- > 0;) {
    Step& step = *steps[i];
    if (!step.removed && std::holds_alternative<spec::Copy>(step.thunk.spec) &&
        scope.IsLocal(step.thunk.info.inputs[0].allocation)) {
      CopyElider(schedule, step).Run();
    }
  }
  return std::move(schedule).Finish();
}

SequenceDef OverwriteDeadInputs(SequenceDef sequence, const Scope& scope) {
  Schedule schedule = ScheduleOf(std::move(sequence));
  absl::flat_hash_map<int32_t, Step*> first_user, last_user;
  for (Step* step : schedule.steps()) {
    for (const Access& access : step->accesses) {
      first_user.try_emplace(access.slice.allocation, step);
      last_user[access.slice.allocation] = step;
    }
  }
  auto is_candidate = [&](const Operand& operand) {
    return scope.IsLocal(operand.allocation) && scope.buffers.IsWhole(operand);
  };
  for (Step* step : schedule.steps()) {
    const ThunkInfo& info = step->thunk.info;
    if (std::holds_alternative<spec::Copy>(step->thunk.spec)) continue;
    for (const Operand& output : info.outputs) {
      const int32_t written = output.allocation;
      if (!is_candidate(output) || first_user[written] != step) continue;
      for (size_t i = NumOwnInputs(step->thunk); i < info.inputs.size(); ++i) {
        const int32_t read = info.inputs[i].allocation;
        if (is_candidate(info.inputs[i]) && last_user[read] == step &&
            !step->Writes(read) &&
            scope.buffers[read].size == scope.buffers[written].size &&
            WorksInPlace(*step, read, written)) {
          Step* const last = last_user[written];
          last_user[read] = last;
          schedule.Rename(written, read);
          break;
        }
      }
    }
  }
  return std::move(schedule).Finish();
}

}  // namespace thunkrt
