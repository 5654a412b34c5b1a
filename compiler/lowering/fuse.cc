#include "compiler/lowering/fuse.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/lowering/kernel.h"
#include "compiler/lowering/merge_kernels.h"
#include "compiler/lowering/schedule.h"
#include "compiler/lowering/views.h"

namespace thunkrt {
namespace {

// Larger kernels gain no more: their tiles shrink to fit L1, and the streams
// outnumber what the prefetcher follows.
constexpr size_t kMaxTerms = 512;
constexpr size_t kMaxOperands = 24;

// Up to this many elements a thunk costs little more than its dispatch, so
// even unrelated kernels are worth merging in a loop.
constexpr int64_t kMaxTinyElements = 64;

// Up to this many elements, an epilogue may go across its operands' grain.
constexpr int64_t kMaxStridedEpilogueElements = 4096;

// How many users of a buffer, and how many neighbours, are tried as partners.
constexpr size_t kMaxPartners = 8;

bool IsFusion(const Step& step) {
  return std::holds_alternative<spec::Fusion>(step.thunk.spec);
}

bool WritesAnIndex(const Kernel& kernel, const ThunkDef& thunk) {
  auto is_written = [&](const DynamicOffset& index) {
    return std::ranges::any_of(kernel.outputs, [&](const Operand& output) {
      return output.slice().Overlaps(index.slice());
    });
  };
  auto uses_one = [&](const Operand& operand) {
    return std::ranges::any_of(operand.dynamic_offsets, is_written);
  };
  return std::ranges::any_of(thunk.info.inputs, uses_one) ||
         std::ranges::any_of(thunk.info.outputs, uses_one);
}

// Puts `kernel` back into the dimensions of `host`'s product, if it can be that
// thunk's epilogue.
bool FitEpilogue(const ThunkDef& host, Kernel& kernel) {
  if (kernel.row_rank > 0) return false;
  if (std::holds_alternative<op::Attention>(host.spec) && !kernel.IsCopy())
    return false;
  kernel.dims = host.info.outputs[0].shape.dims;
  const bool any_grain = kernel.dims.back() == 1 ||
                         Product(kernel.dims) <= kMaxStridedEpilogueElements;
  for (std::vector<Operand>* operands : {&kernel.inputs, &kernel.outputs}) {
    for (Operand& operand : *operands) {
      std::optional<Operand> reshaped = ReshapeView(operand, kernel.dims);
      if (!reshaped || operand.allocation == kIotaBuffer) return false;
      if (!any_grain && reshaped->strides.back() != 0 &&
          reshaped->strides.back() != 1)
        return false;
      operand = *std::move(reshaped);
    }
  }
  for (size_t i = 0; i < NumOwnInputs(host); ++i) {
    for (const Operand& output : kernel.outputs) {
      if (output.slice().Overlaps(host.info.inputs[i].slice())) return false;
    }
  }
  return true;
}

// Drops the outputs that `is_dead` picks, and what only they needed.
void DropOutputs(Kernel& kernel, absl::FunctionRef<bool(int32_t)> is_dead) {
  for (size_t i = kernel.outputs.size(); i-- > 0;) {
    if (!is_dead(kernel.outputs[i].allocation)) continue;
    kernel.outputs.erase(kernel.outputs.begin() + i);
    kernel.expression.results.erase(kernel.expression.results.begin() + i);
  }
  kernel.Prune();
}

void DropUnwrittenValues(ThunkInfo& info) {
  std::erase_if(info.values, [&](const NamedValue& value) {
    return std::ranges::find(info.outputs, value.operand.allocation,
                             &Operand::allocation) == info.outputs.end();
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
      Step* step = &schedule_.Append(std::move(thunk));
      while (step != nullptr && IsFusion(*step)) step = MergeIntoPartner(*step);
    }
    return std::move(schedule_).Finish();
  }

 private:
  // A step to merge into, and an operand of each that is to be the same.
  struct Partner {
    Step* step;
    Operand link;
    Operand own_link;
    int priority;  // Lowest first.
  };

  void Count(const std::vector<Access>& accesses, int64_t change) {
    for (const Access& access : accesses) {
      if (!access.writes) reads_[access.slice.allocation] += change;
    }
  }

  void AddPartnersThrough(const Operand& input, const Step& step,
                          std::vector<Partner>& partners) const {
    auto is_link = [&](const Operand& other) {
      return other.allocation == input.allocation &&
             other.offset == input.offset;
    };
    for (Step* user : schedule_.UsersOf(input.allocation, kMaxPartners)) {
      if (user->position >= step.position) continue;
      const ThunkInfo& info = user->thunk.info;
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

  // An operand that says nothing of how to pair a tiny kernel's indices.
  std::optional<Operand> TinyLink(const Step& step) const {
    const auto* fusion = std::get_if<spec::Fusion>(&step.thunk.spec);
    if (step.removed || fusion == nullptr || fusion->row_rank > 0 ||
        Product(fusion->dims) > (scope_.in_loop ? kMaxTinyElements : 1)) {
      return std::nullopt;
    }
    return Operand{.shape = {.dims = fusion->dims},
                   .strides = Dims(fusion->dims.size(), 0)};
  }

  std::vector<Partner> PartnersOf(const Step& step) const {
    std::vector<Partner> partners;
    for (const Operand& input : step.thunk.info.inputs)
      AddPartnersThrough(input, step, partners);
    if (const std::optional<Operand> own = TinyLink(step);
        own && round_ == FusionRound::kLast) {
      for (int64_t p = std::max<int64_t>(0, step.position - 4 * kMaxPartners);
           p < step.position; ++p) {
        Step* other = schedule_.steps()[p];
        const std::optional<Operand> link = TinyLink(*other);
        if (link && link->shape.num_elements() == own->shape.num_elements())
          partners.push_back({other, *link, *own, 2});
      }
    }
    std::ranges::stable_sort(partners, {}, [](const Partner& p) {
      return std::pair(p.priority, -p.step->position);
    });
    return partners;
  }

  // The kernel that does the work of both steps, if it is legal and pays.
  std::optional<Kernel> Merged(const Partner& partner, const Step& step) {
    const Step& host = *partner.step;
    std::optional<Kernel> kernel =
        MergeKernels(*KernelOf(host.thunk), partner.link, *KernelOf(step.thunk),
                     partner.own_link);
    if (!kernel || WritesAnIndex(*kernel, host.thunk) ||
        WritesAnIndex(*kernel, step.thunk))
      return std::nullopt;
    DropOutputs(*kernel, [&](int32_t buffer) {
      return scope_.IsLocal(buffer) && host.Writes(buffer) &&
             !host.Reads(buffer) &&
             reads_[buffer] == CountReads(step.accesses, buffer) &&
             std::ranges::find(kernel->inputs, buffer, &Operand::allocation) ==
                 kernel->inputs.end();
    });
    if (kernel->outputs.empty() ||
        kernel->expression.terms.size() > kMaxTerms ||
        kernel->inputs.size() + kernel->outputs.size() > kMaxOperands) {
      return std::nullopt;
    }
    if (HasEpilogue(host.thunk))
      return FitEpilogue(host.thunk, *kernel) ? kernel : std::nullopt;
    kernel->Collapse();
    return kernel;
  }

  // Returns the step that `step` is now part of, if any.
  Step* MergeIntoPartner(Step& step) {
    for (const Partner& partner : PartnersOf(step)) {
      Step& host = *partner.step;
      if (step.position - host.position > Schedule::kMaxDistance) continue;
      std::optional<Kernel> kernel = Merged(partner, step);
      if (!kernel || !schedule_.MakeAdjacent(host, step)) continue;
      Count(host.accesses, -1);
      Count(step.accesses, -1);
      SetKernel(*std::move(kernel), host.thunk);
      ThunkInfo& info = host.thunk.info;
      if (!HasEpilogue(host.thunk)) {
        info.name = step.thunk.info.name;
        info.source = step.thunk.info.source;
      }
      std::ranges::move(step.thunk.info.values,
                        std::back_inserter(info.values));
      DropUnwrittenValues(info);
      schedule_.Remove(step);
      schedule_.Refresh(host);
      Count(host.accesses, 1);
      return &host;
    }
    return nullptr;
  }

  const Scope& scope_;
  const FusionRound round_;
  Schedule schedule_;
  // How many operands read each buffer, in the steps still to come too.
  absl::flat_hash_map<int32_t, int64_t> reads_;
};

}  // namespace

SequenceDef Fuse(SequenceDef sequence, const Scope& scope, FusionRound round) {
  for (ThunkDef& thunk : sequence) {
    if (round != FusionRound::kLast ||
        !std::holds_alternative<spec::Copy>(thunk.spec))
      continue;
    Kernel kernel = *KernelOf(thunk);
    kernel.Collapse();
    SetKernel(std::move(kernel), thunk);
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
    if (std::optional<Kernel> kernel =
            thunk.info.outputs.size() > 1 ? KernelOf(thunk) : std::nullopt) {
      DropOutputs(*kernel, is_dead);
      SetKernel(*std::move(kernel), thunk);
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
