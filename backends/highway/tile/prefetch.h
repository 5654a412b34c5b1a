#ifndef THUNKRT_BACKENDS_HIGHWAY_TILE_PREFETCH_H_
#define THUNKRT_BACKENDS_HIGHWAY_TILE_PREFETCH_H_

#include "backends/highway/tile/loop_nest.h"
#include "backends/highway/tile/plan.h"

namespace thunkrt::tile {

// A step touches its operands in one burst, and then memory idles while others
// compute. So where the operands outgrow the caches, this spreads requests for
// the next tile's lines among a tile's `steps`.
void AddPrefetches(const LoopNest& nest, Plan& plan, Steps& steps);

}  // namespace thunkrt::tile

#endif  // THUNKRT_BACKENDS_HIGHWAY_TILE_PREFETCH_H_
