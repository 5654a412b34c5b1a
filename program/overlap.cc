#include "program/overlap.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "program/footprint.h"

// Operands whose ranges overlap are folded modulo a stride, which lays the rows
// of a matrix on top of each other. Those whose folded ranges are apart share
// nothing; the rest are folded again, by a smaller stride.

namespace thunkrt {
namespace {

// Operands that are only read may link a group that cannot be told apart as a
// whole. Up to this size, its pairs are then tried one by one.
constexpr size_t kMaxPairwiseGroup = 64;

struct Item {
  const Operand* operand;
  bool written;
  Footprint footprint;
};
using Items = absl::Span<Item>;

void SortByStart(Items items) {
  std::ranges::sort(items, {}, [](const Item& item) {
    return std::pair(item.operand->allocation, item.footprint.start);
  });
}

// The runs of items whose ranges overlap, where one is written.
std::vector<Items> GroupsAtRisk(Items items) {
  SortByStart(items);
  std::vector<Items> groups;
  for (size_t first = 0, last = 0; first < items.size(); first = last) {
    int64_t end = items[first].footprint.end();
    const int32_t allocation = items[first].operand->allocation;
    for (last = first + 1; last < items.size(); ++last) {
      const Item& next = items[last];
      if (next.operand->allocation != allocation || next.footprint.start >= end)
        break;
      end = std::max(end, next.footprint.end());
    }
    const Items group = items.subspan(first, last - first);
    if (group.size() > 1 && std::ranges::any_of(group, &Item::written)) {
      groups.push_back(group);
    }
  }
  return groups;
}

// The items modulo `period`, laid out within one period. None if together they
// go all the way round.
std::optional<std::vector<Item>> Fold(Items group, int64_t period) {
  std::vector<Item> folded(group.begin(), group.end());
  int64_t wrapped_end = 0;
  for (Item& item : folded) {
    auto& repeats = item.footprint.repeats;
    repeats.erase(std::remove_if(repeats.begin(), repeats.end(),
                                 [&](const Footprint::Repeat& repeat) {
                                   return repeat.stride % period == 0;
                                 }),
                  repeats.end());
    item.footprint.start %= period;
    wrapped_end = std::max(wrapped_end, item.footprint.end() - period);
  }
  SortByStart(absl::MakeSpan(folded));
  for (Item& item : folded) {
    if (item.footprint.start >= wrapped_end) return folded;
    wrapped_end = std::max(wrapped_end, item.footprint.end());
    item.footprint.start += period;
  }
  return std::nullopt;
}

bool AreApart(Items group, int folds_left) {
  int64_t largest = 0;
  int64_t common = 0;
  for (const Item& item : group) {
    if (item.footprint.repeats.empty()) continue;
    largest = std::max(largest, item.footprint.repeats.back().stride);
    common = std::gcd(common, item.footprint.repeats.back().stride);
  }
  if (largest == 0 || folds_left == 0) return false;
  auto folded = Fold(group, largest);
  if (!folded) folded = Fold(group, common);
  return folded && std::ranges::all_of(GroupsAtRisk(absl::MakeSpan(*folded)),
                                       [&](Items part) {
                                         return AreApart(part, folds_left - 1);
                                       });
}

bool PairIsApart(const Item& a, const Item& b) {
  Item pair[] = {a, b};
  return GroupsAtRisk(pair).empty() || AreApart(pair, kMaxRank);
}

}  // namespace

std::optional<std::pair<const Operand*, const Operand*>> FindOverlap(
    absl::Span<const Operand* const> written,
    absl::Span<const Operand* const> read) {
  std::vector<Item> items;
  for (const bool is_written : {true, false}) {
    for (const Operand* operand : is_written ? written : read) {
      if (operand->shape.num_elements() == 0) continue;
      items.push_back({operand, is_written, Footprint::Of(*operand)});
    }
  }
  for (const Items group : GroupsAtRisk(absl::MakeSpan(items))) {
    if (AreApart(group, kMaxRank)) continue;
    for (const Item& output : group) {
      if (!output.written) continue;
      for (const Item& other : group) {
        if (&other != &output && !PairIsApart(output, other)) {
          return std::pair(output.operand, other.operand);
        }
      }
      if (group.size() > kMaxPairwiseGroup &&
          std::ranges::count(group, true, &Item::written) > 1) {
        const Item& other = group[&output == &group.front() ? 1 : 0];
        return std::pair(output.operand, other.operand);
      }
    }
  }
  return std::nullopt;
}

}  // namespace thunkrt
