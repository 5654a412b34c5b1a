#include "compiler/lowering/in_place.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/lowering/draft.h"
#include "compiler/lowering/thunk_order.h"

namespace thunkrt {
namespace {

// Each reordering moves one writer behind one reader. An array that needs more
// than this to be updated in place is copied.
constexpr int kMaxReorderings = 64;

bool IsCopy(const Item& item, int32_t from, int32_t to) {
  return !item.removed && std::holds_alternative<spec::Copy>(item.thunk.spec) &&
         item.thunk.info.inputs[0].allocation == from &&
         item.thunk.info.outputs[0].allocation == to;
}

// True if `item` stays right when `read` and `written` become one buffer.
bool WorksInPlace(const Item& item, int32_t read, int32_t written) {
  if (!item.thunk.sequences().empty()) return false;
  const SymbolicThunkInfo& info = item.thunk.info;
  for (const std::vector<SymbolicOperand>* operands :
       {&info.inputs, &info.outputs}) {
    for (const SymbolicOperand& operand : *operands) {
      const auto& indices = operand.dynamic_offsets;
      if (std::ranges::find(indices, read,
                            &SymbolicDynamicOffset::allocation) !=
          indices.end())
        return false;
    }
  }
  for (size_t i = 0; i < info.inputs.size(); ++i) {
    if (info.inputs[i].allocation != read) continue;
    for (const SymbolicOperand& output : info.outputs) {
      if (output.allocation == written &&
          !MayShareBuffer(item.thunk, i, output))
        return false;
    }
  }
  return true;
}

// True if `writer` would spoil what `reader` reads, were the buffers one.
bool Spoils(const Item& writer, int32_t written, const Item& reader,
            int32_t read) {
  for (const Access& write : writer.accesses) {
    if (!write.writes || write.slice.allocation != written) continue;
    const SymbolicSlice spoilt{read, write.slice.offset, write.slice.size};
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
  CopyElider(ThunkOrder& order, Item& copy)
      : order_(order),
        copy_(copy),
        source_(copy.thunk.info.inputs[0].allocation),
        target_(copy.thunk.info.outputs[0].allocation) {}

  void Run() {
    for (int attempt = 0; attempt < kMaxReorderings; ++attempt) {
      const std::optional<Conflict> conflict = FindConflict();
      if (!conflict) return Elide();
      if (conflict->writer == conflict->reader ||
          !order_.MoveAfter(*conflict->writer, *conflict->reader))
        return;
    }
  }

 private:
  // A write and a later read that must swap places; twice the same item if
  // nothing can help.
  struct Conflict {
    Item* writer;
    Item* reader;
  };

  // Before the copy the source's writers may spoil the target's old value, and
  // after it the target's writers may spoil the source's.
  std::optional<Conflict> FindConflict() const {
    std::vector<Item*> source_writers, source_readers, target_writers,
        target_readers;
    const std::vector<Item*> source_users = order_.UsersOf(source_);
    for (Item* item : source_users) {
      const bool before = item->position < copy_.position;
      if (item->position > copy_.position) source_readers.push_back(item);
      if (!item->Writes(source_)) continue;
      if (!before) return Conflict{item, item};
      if (!IsCopy(*item, target_, source_)) source_writers.push_back(item);
    }
    for (Item* item : order_.UsersOf(target_)) {
      if (item == &copy_ || item->position < source_users.front()->position)
        continue;
      const bool before = item->position < copy_.position;
      if (before && item->Writes(target_)) return Conflict{item, item};
      (before ? target_readers : target_writers).push_back(item);
    }
    if (auto conflict =
            FirstSpoilt(source_writers, source_, target_readers, target_))
      return conflict;
    return FirstSpoilt(target_writers, target_, source_readers, source_);
  }

  static std::optional<Conflict> FirstSpoilt(const std::vector<Item*>& writers,
                                             int32_t written,
                                             const std::vector<Item*>& readers,
                                             int32_t read) {
    for (size_t r = readers.size(); r-- > 0;) {
      for (Item* writer : writers) {
        if (writer->position > readers[r]->position) break;
        if (Spoils(*writer, written, *readers[r], read))
          return Conflict{writer, readers[r]};
      }
    }
    return std::nullopt;
  }

  void Elide() {
    const std::vector<Item*> users = order_.UsersOf(source_);
    order_.Rename(source_, target_);
    Item* writer = nullptr;
    for (Item* item : users) {
      if (!IsCopy(*item, target_, target_)) {
        if (item->Writes(target_)) writer = item;
        continue;
      }
      // The values that the copy made are now there once its source is.
      if (writer != nullptr) {
        std::ranges::copy(item->thunk.info.values,
                          std::back_inserter(writer->thunk.info.values));
      }
      order_.Remove(*item);
    }
  }

  ThunkOrder& order_;
  Item& copy_;
  const int32_t source_;
  const int32_t target_;
};

ThunkOrder OrderOf(SequenceDef sequence) {
  ThunkOrder order;
  for (ThunkDef& thunk : sequence) order.Append(std::move(thunk));
  return order;
}

}  // namespace

SequenceDef ElideCopies(SequenceDef sequence, const Scope& scope) {
  ThunkOrder order = OrderOf(std::move(sequence));
  // Going backwards, a chain of updates renames each link once.
  const std::vector<Item*> items = order.items();
  for (size_t i = items.size(); i-- > 0;) {
    Item& item = *items[i];
    if (!item.removed && std::holds_alternative<spec::Copy>(item.thunk.spec) &&
        scope.IsLocal(item.thunk.info.inputs[0].allocation)) {
      CopyElider(order, item).Run();
    }
  }
  return std::move(order).Finish();
}

SequenceDef OverwriteDeadInputs(SequenceDef sequence, const Scope& scope) {
  ThunkOrder order = OrderOf(std::move(sequence));
  absl::flat_hash_map<int32_t, Item*> first_user, last_user;
  for (Item* item : order.items()) {
    for (const Access& access : item->accesses) {
      first_user.try_emplace(access.slice.allocation, item);
      last_user[access.slice.allocation] = item;
    }
  }
  auto is_candidate = [&](const SymbolicOperand& operand) {
    return scope.IsLocal(operand.allocation) && scope.buffers.IsWhole(operand);
  };
  for (Item* item : order.items()) {
    const SymbolicThunkInfo& info = item->thunk.info;
    if (std::holds_alternative<spec::Copy>(item->thunk.spec)) continue;
    for (const SymbolicOperand& output : info.outputs) {
      const int32_t written = output.allocation;
      if (!is_candidate(output) || first_user[written] != item) continue;
      for (size_t i = NumOwnInputs(item->thunk); i < info.inputs.size(); ++i) {
        const int32_t read = info.inputs[i].allocation;
        if (is_candidate(info.inputs[i]) && last_user[read] == item &&
            !item->Writes(read) &&
            scope.buffers[read].size == scope.buffers[written].size &&
            WorksInPlace(*item, read, written)) {
          Item* const last = last_user[written];
          last_user[read] = last;
          order.Rename(written, read);
          break;
        }
      }
    }
  }
  return std::move(order).Finish();
}

}  // namespace thunkrt
