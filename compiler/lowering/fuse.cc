#include "compiler/lowering/fuse.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/ir/interruption.h"
#include "compiler/lowering/draft.h"
#include "compiler/lowering/merge_drafts.h"
#include "compiler/lowering/thunk_order.h"
#include "compiler/lowering/views.h"

namespace thunkrt {
namespace {

// Larger drafts gain no more: their tiles shrink to fit L1, and the streams
// outnumber what the prefetcher follows.
constexpr size_t kMaxTerms = 512;
constexpr size_t kMaxOperands = 24;

// Up to this many elements a thunk costs little more than its dispatch, so
// even unrelated drafts are worth merging in a loop.
constexpr int64_t kMaxTinyElements = 64;

// Up to this many elements, an epilogue may go across its operands' grain.
constexpr int64_t kMaxStridedEpilogueElements = 4096;

// How many users of a buffer, and how many neighbours, are tried as partners.
constexpr size_t kMaxPartners = 8;

bool IsFusion(const Item& item) {
  return std::holds_alternative<spec::Fusion>(item.thunk.spec);
}

bool WritesAnIndex(const Draft& draft, const ThunkDef& thunk) {
  auto is_written = [&](const SymbolicDynamicOffset& index) {
    return std::ranges::any_of(draft.outputs,
                               [&](const SymbolicOperand& output) {
                                 return output.slice().Overlaps(index.slice());
                               });
  };
  auto uses_one = [&](const SymbolicOperand& operand) {
    return std::ranges::any_of(operand.dynamic_offsets, is_written);
  };
  return std::ranges::any_of(thunk.info.inputs, uses_one) ||
         std::ranges::any_of(thunk.info.outputs, uses_one);
}

// Puts `draft` back into the dimensions of `host`'s product, if it can be that
// thunk's epilogue.
bool FitEpilogue(const ThunkDef& host, Draft& draft) {
  if (draft.row_rank > 0) return false;
  if (std::holds_alternative<op::Attention>(host.spec) && !draft.IsCopy())
    return false;
  draft.dims = host.info.outputs[0].shape.dims;
  const bool any_grain =
      draft.dims.back() == 1 ||
      Always(Product(draft.dims) <= kMaxStridedEpilogueElements);
  for (std::vector<SymbolicOperand>* operands :
       {&draft.inputs, &draft.outputs}) {
    for (SymbolicOperand& operand : *operands) {
      std::optional<SymbolicOperand> reshaped =
          ReshapeView(operand, draft.dims);
      if (!reshaped || operand.allocation == kIotaBuffer) return false;
      if (!any_grain && reshaped->strides.back() != 0 &&
          reshaped->strides.back() != 1)
        return false;
      operand = *std::move(reshaped);
    }
  }
  for (size_t i = 0; i < NumOwnInputs(host); ++i) {
    for (const SymbolicOperand& output : draft.outputs) {
      if (output.slice().Overlaps(host.info.inputs[i].slice())) return false;
    }
  }
  return true;
}

// Drops the outputs that `is_dead` picks, and what only they needed.
void DropOutputs(Draft& draft, absl::FunctionRef<bool(int32_t)> is_dead) {
  for (size_t i = draft.outputs.size(); i-- > 0;) {
    if (!is_dead(draft.outputs[i].allocation)) continue;
    draft.outputs.erase(draft.outputs.begin() + i);
    draft.expression.results.erase(draft.expression.results.begin() + i);
  }
  draft.Prune();
}

void DropUnwrittenValues(SymbolicThunkInfo& info) {
  std::erase_if(info.values, [&](const SymbolicNamedValue& value) {
    return std::ranges::find(info.outputs, value.operand.allocation,
                             &SymbolicOperand::allocation) ==
           info.outputs.end();
  });
}

int64_t CountReads(const std::vector<Access>& accesses, int32_t buffer) {
  return std::ranges::count_if(accesses, [&](const Access& a) {
    return !a.writes && a.slice.allocation == buffer;
  });
}

class Fuser {
 public:
  Fuser(const Scope& scope, FusionRound round) : scope_(scope), round_(round) {}

  SequenceDef Run(SequenceDef sequence) && {
    for (const ThunkDef& thunk : sequence) Count(AccessesOf(thunk), 1);
    for (ThunkDef& thunk : sequence) {
      InterruptionPoint();
      Item* item = &order_.Append(std::move(thunk));
      while (item != nullptr && IsFusion(*item)) item = MergeIntoPartner(*item);
    }
    return std::move(order_).Finish();
  }

 private:
  // An item to merge into, and an operand of each that is to be the same.
  struct Partner {
    Item* item;
    SymbolicOperand link;
    SymbolicOperand own_link;
    int priority;  // Lowest first.
  };

  void Count(const std::vector<Access>& accesses, int64_t change) {
    for (const Access& access : accesses) {
      if (!access.writes) reads_[access.slice.allocation] += change;
    }
  }

  void AddPartnersThrough(const SymbolicOperand& input, const Item& item,
                          std::vector<Partner>& partners) const {
    auto is_link = [&](const SymbolicOperand& other) {
      return other.allocation == input.allocation &&
             other.offset == input.offset;
    };
    for (Item* user : order_.UsersOf(input.allocation, kMaxPartners)) {
      if (user->position >= item.position) continue;
      const SymbolicThunkInfo& info = user->thunk.info;
      const bool has_epilogue = HasEpilogue(user->thunk);
      if (const auto output = std::ranges::find_if(info.outputs, is_link);
          output != info.outputs.end()) {
        if (has_epilogue || IsFusion(*user))
          partners.push_back({user, *output, input, 0});
      } else if (IsFusion(*user) && IsUnbroadcast(input) &&
                 !input.shape.dims.empty()) {
        const auto shared = std::ranges::find_if(info.inputs, is_link);
        if (shared != info.inputs.end() && IsUnbroadcast(*shared))
          partners.push_back({user, *shared, input, 1});
      }
    }
  }

  // An operand that says nothing of how to pair a tiny draft's indices.
  std::optional<SymbolicOperand> TinyLink(const Item& item) const {
    const auto* fusion = std::get_if<spec::Fusion>(&item.thunk.spec);
    if (item.removed || fusion == nullptr || fusion->row_rank > 0 ||
        !AreFixed(fusion->dims) ||
        Product(fusion->dims).fixed() >
            (scope_.in_loop ? kMaxTinyElements : 1)) {
      return std::nullopt;
    }
    return SymbolicOperand{.shape = {ElementType::kF32, fusion->dims},
                           .strides = Sizes(fusion->dims.size(), 0)};
  }

  std::vector<Partner> PartnersOf(const Item& item) const {
    std::vector<Partner> partners;
    for (const SymbolicOperand& input : item.thunk.info.inputs)
      AddPartnersThrough(input, item, partners);
    if (const std::optional<SymbolicOperand> own = TinyLink(item);
        own && round_ == FusionRound::kLast) {
      for (int64_t p = std::max<int64_t>(0, item.position - 4 * kMaxPartners);
           p < item.position; ++p) {
        Item* other = order_.items()[p];
        const std::optional<SymbolicOperand> link = TinyLink(*other);
        if (link && link->shape.num_elements() == own->shape.num_elements())
          partners.push_back({other, *link, *own, 2});
      }
    }
    std::ranges::stable_sort(partners, {}, [](const Partner& p) {
      return std::pair(p.priority, -p.item->position);
    });
    return partners;
  }

  // The draft that does the work of both items, if it is legal and pays.
  std::optional<Draft> Merged(const Partner& partner, const Item& item) {
    const Item& host = *partner.item;
    std::optional<Draft> draft =
        MergeDrafts(*DraftOf(host.thunk), partner.link, *DraftOf(item.thunk),
                    partner.own_link);
    if (!draft || WritesAnIndex(*draft, host.thunk) ||
        WritesAnIndex(*draft, item.thunk))
      return std::nullopt;
    DropOutputs(*draft, [&](int32_t buffer) {
      return scope_.IsLocal(buffer) && host.Writes(buffer) &&
             !host.Reads(buffer) &&
             reads_[buffer] == CountReads(item.accesses, buffer) &&
             std::ranges::find(draft->inputs, buffer,
                               &SymbolicOperand::allocation) ==
                 draft->inputs.end();
    });
    if (draft->outputs.empty() || draft->expression.terms.size() > kMaxTerms ||
        draft->inputs.size() + draft->outputs.size() > kMaxOperands) {
      return std::nullopt;
    }
    if (HasEpilogue(host.thunk))
      return FitEpilogue(host.thunk, *draft) ? draft : std::nullopt;
    draft->Collapse();
    return draft;
  }

  // Returns the item that `item` is now part of, if any.
  Item* MergeIntoPartner(Item& item) {
    for (const Partner& partner : PartnersOf(item)) {
      Item& host = *partner.item;
      if (item.position - host.position > ThunkOrder::kMaxDistance) continue;
      std::optional<Draft> draft = Merged(partner, item);
      if (!draft || !order_.MakeAdjacent(host, item)) continue;
      Count(host.accesses, -1);
      Count(item.accesses, -1);
      SetDraft(*std::move(draft), host.thunk);
      SymbolicThunkInfo& info = host.thunk.info;
      if (!HasEpilogue(host.thunk)) {
        info.name = item.thunk.info.name;
        info.source = item.thunk.info.source;
      }
      std::ranges::move(item.thunk.info.values,
                        std::back_inserter(info.values));
      DropUnwrittenValues(info);
      order_.Remove(item);
      order_.Refresh(host);
      Count(host.accesses, 1);
      return &host;
    }
    return nullptr;
  }

  const Scope& scope_;
  const FusionRound round_;
  ThunkOrder order_;
  // How many operands read each buffer, in the items still to come too.
  absl::flat_hash_map<int32_t, int64_t> reads_;
};

}  // namespace

SequenceDef Fuse(SequenceDef sequence, const Scope& scope, FusionRound round) {
  for (ThunkDef& thunk : sequence) {
    if (round != FusionRound::kLast ||
        !std::holds_alternative<spec::Copy>(thunk.spec))
      continue;
    Draft draft = *DraftOf(thunk);
    draft.Collapse();
    SetDraft(std::move(draft), thunk);
  }
  return Fuser(scope, round).Run(std::move(sequence));
}

SequenceDef RemoveDeadStores(SequenceDef sequence, const Scope& scope) {
  absl::flat_hash_set<int32_t> read_later;
  auto is_dead = [&](int32_t buffer) {
    return scope.IsLocal(buffer) && !read_later.contains(buffer);
  };
  SequenceDef live;
  for (size_t i = sequence.size(); i-- > 0;) {
    ThunkDef& thunk = sequence[i];
    if (std::ranges::all_of(AccessesOf(thunk),
                            [&](const Access& access) {
                              return !access.writes ||
                                     is_dead(access.slice.allocation);
                            }) &&
        thunk.sequences().empty()) {
      continue;
    }
    if (std::optional<Draft> draft =
            thunk.info.outputs.size() > 1 ? DraftOf(thunk) : std::nullopt) {
      DropOutputs(*draft, is_dead);
      SetDraft(*std::move(draft), thunk);
      DropUnwrittenValues(thunk.info);
    }
    for (const Access& access : AccessesOf(thunk)) {
      if (!access.writes) read_later.insert(access.slice.allocation);
    }
    live.push_back(std::move(thunk));
  }
  std::ranges::reverse(live);
  return live;
}

}  // namespace thunkrt
