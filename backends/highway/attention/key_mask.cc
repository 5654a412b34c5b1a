#include "backends/highway/attention/key_mask.h"

#include <algorithm>

namespace thunkrt::attention {
namespace {

// The mildest constant that models choose in order to hide a key.
constexpr float kHighestChosen = -1e4F;
// A score so far below the greatest has a weight of 0 in f32.
constexpr float kVanishingGap = 110;
// No product outweighs an addend this low, short of overflowing on the way.
constexpr float kHighestAdded = -1e30F;
constexpr float kAddedBar = kHighestAdded / 10;

// A loop of this fixed length becomes vector code.
constexpr int64_t kScannedAtOnce = 64;

// One past the last visible key of a row, or `least` if that is more.
template <typename T, typename IsVisible>
int64_t EndOfVisible(const std::byte* row, int64_t stride, int64_t least,
                     int64_t end, IsVisible is_visible) {
  while (stride == sizeof(T) && end - kScannedAtOnce >= least) {
    const T* elements = reinterpret_cast<const T*>(row) + end - kScannedAtOnce;
    int any = 0;
    for (int64_t i = 0; i < kScannedAtOnce; ++i) any |= is_visible(elements[i]);
    if (any != 0) break;
    end -= kScannedAtOnce;
  }
  while (end > least &&
         !is_visible(*reinterpret_cast<const T*>(row + (end - 1) * stride))) {
    --end;
  }
  return end;
}

}  // namespace

KeyMask::KeyMask(const Expression& scores, int first_extra,
                 DimsView row_strides, DimsView column_strides) {
  if (scores.empty()) return;
  const Term& last = scores.terms[scores.results[0]];
  const auto argument = [&](int i) -> const Term& {
    return scores.terms[last.arguments[i]];
  };
  const auto take = [&](const Term& term, Kind kind, float bar) {
    if (term.op != ScalarOp::kInput || term.index == 0) return;
    kind_ = kind;
    operand_ = first_extra + term.index - 1;
    row_stride_ = row_strides[operand_];
    column_stride_ = column_strides[operand_];
    bar_ = bar;
  };
  for (const int i : {0, 1}) {
    if (last.op == ScalarOp::kAdd) take(argument(i), Kind::kAdded, kAddedBar);
    if (last.op != ScalarOp::kSelect) continue;
    const Term& chosen = argument(1 + i);
    if (chosen.op == ScalarOp::kConstant &&
        chosen.constant.AsDouble() <= kHighestChosen) {
      take(argument(0), i == 0 ? Kind::kTrueHides : Kind::kFalseHides,
           static_cast<float>(chosen.constant.AsDouble() + kVanishingGap));
    }
  }
}

int64_t KeyMask::KeysInUse(const std::byte* mask, int64_t rows,
                           int64_t keys) const {
  if (kind_ == Kind::kNone) return keys;
  int64_t used = std::min<int64_t>(keys, 1);
  // The last query of a causal mask sees the most.
  for (int64_t row = row_stride_ == 0 ? 1 : rows; row-- > 0 && used < keys;) {
    const std::byte* first = mask + row * row_stride_;
    if (kind_ == Kind::kAdded) {
      used = EndOfVisible<float>(first, column_stride_, used, keys,
                                 [](float x) { return !(x <= kHighestAdded); });
    } else {
      used =
          EndOfVisible<uint8_t>(first, column_stride_, used, keys,
                                [hiding = kind_ == Kind::kTrueHides](
                                    uint8_t x) { return (x != 0) != hiding; });
    }
  }
  return used;
}

}  // namespace thunkrt::attention
