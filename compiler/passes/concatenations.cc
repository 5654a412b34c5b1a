#include "compiler/passes/passes.h"

namespace thunkrt {

std::optional<Values> JoinConcatenations(const Site& site) {
  // A chain that adds one piece at a time would take quadratic time.
  constexpr size_t kMaxPieces = 1024;
  const auto* whole = site.node.As<op::Concatenate>();
  if (whole == nullptr) return std::nullopt;
  Values pieces;
  for (size_t i = 0; i < site.operands.size(); ++i) {
    const Value piece = site.operands[i];
    const auto* inner = piece->As<op::Concatenate>();
    if (inner != nullptr && *inner == *whole &&
        site.copy.uses().NumUsers(site.node.operands[i]) == 1 &&
        pieces.size() + piece->operands.size() <= kMaxPieces) {
      pieces.insert(pieces.end(), piece->operands.begin(),
                    piece->operands.end());
    } else {
      pieces.push_back(piece);
    }
  }
  if (pieces.size() == site.operands.size()) return std::nullopt;
  return Values{site.copy.builder().Concatenate(pieces, whole->dimension)};
}

}  // namespace thunkrt
