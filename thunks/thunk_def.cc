#include "thunks/thunk_def.h"

#include <iterator>
#include <string_view>
#include <utility>

namespace thunkrt {
namespace {

// In the order of ThunkSpec's alternatives.
constexpr std::string_view kKinds[] = {
    "fusion", "eltwise",          "reorder",       "copy",
    "matmul", "convolution",      "attention",     "concatenate",
    "reduce", "reduce-window",    "cumulative",    "select-and-scatter",
    "gather", "scatter",          "sort",          "topk",
    "fft",    "triangular-solve", "decomposition", "custom-call",
    "while",  "conditional",      "call"};
static_assert(std::size(kKinds) == std::variant_size_v<ThunkSpec>);

template <typename Sequence, typename Spec>
std::vector<Sequence*> SequencesOf(Spec& spec) {
  if (auto* loop = std::get_if<spec::While>(&spec))
    return {&loop->condition, &loop->body};
  if (auto* call = std::get_if<spec::Call>(&spec)) return {&call->body};
  std::vector<Sequence*> branches;
  if (auto* conditional = std::get_if<spec::Conditional>(&spec)) {
    for (Sequence& branch : conditional->branches) branches.push_back(&branch);
  }
  return branches;
}

}  // namespace

bool spec::While::operator==(const While&) const = default;
bool spec::Conditional::operator==(const Conditional&) const = default;
bool spec::Call::operator==(const Call&) const = default;

ThunkDef::ThunkDef() = default;
ThunkDef::ThunkDef(ThunkInfo info, ThunkSpec spec)
    : info(std::move(info)), spec(std::move(spec)) {}
ThunkDef::ThunkDef(const ThunkDef&) = default;
ThunkDef::ThunkDef(ThunkDef&&) noexcept = default;
ThunkDef& ThunkDef::operator=(const ThunkDef&) = default;
ThunkDef& ThunkDef::operator=(ThunkDef&&) noexcept = default;
ThunkDef::~ThunkDef() = default;
bool ThunkDef::operator==(const ThunkDef&) const = default;

std::string_view ThunkDef::kind() const { return kKinds[spec.index()]; }

std::vector<const SequenceDef*> ThunkDef::sequences() const {
  return SequencesOf<const SequenceDef>(spec);
}

std::vector<SequenceDef*> ThunkDef::sequences() {
  return SequencesOf<SequenceDef>(spec);
}

}  // namespace thunkrt
