#ifndef THUNKRT_COMPILER_LOWERING_ARENA_PLAN_H_
#define THUNKRT_COMPILER_LOWERING_ARENA_PLAN_H_

#include <bitset>
#include <cstdint>
#include <map>
#include <vector>

#include "program/sizes/symbolic_shape.h"

namespace thunkrt {

// Thunks further apart than this are taken to be ordered anyway.
inline constexpr int64_t kOverlapWindow = 512;

// Bit i is set if a thunk follows from the one i places before it.
using Ancestors = std::bitset<kOverlapWindow>;

// Places blocks in an arena, in the order of the thunks that first use them.
// Free sizes are planned for at their typical values. At any other, each block
// lies above the same ones, as low as they let it.
class ArenaPlan {
 public:
  ArenaPlan(bool reuse, bool has_free_sizes)
      : reuse_(reuse), has_free_sizes_(has_free_sizes) {}

  // Returns the block's number. `users` are the positions of its thunks, in
  // order, and must last while blocks are added.
  size_t Add(Size bytes, const std::vector<int64_t>& users,
             const Ancestors& ancestors);

  struct Places {
    Sizes offsets;  // By number.
    Size bytes;
  };
  Places Finish() const;

 private:
  struct Block {
    Size bytes;
    int64_t start = 0;  // At typical sizes, as is the end.
    int64_t end = 0;
    const std::vector<int64_t>* users = nullptr;
    std::vector<size_t> beneath;  // The blocks that it must lie above.

    // Whether the thunk at `now` must, or had better, leave its memory alone.
    bool IsBusy(int64_t now, const Ancestors* ancestors) const;
  };

  int64_t FindGap(int64_t bytes, int64_t now, const Ancestors* ancestors);
  void KeepApart(size_t number, const Ancestors* ancestors);

  const bool reuse_;
  const bool has_free_sizes_;
  int64_t end_ = 0;
  std::vector<Block> blocks_;
  std::multimap<int64_t, size_t> recent_;  // By start.
};

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_LOWERING_ARENA_PLAN_H_
