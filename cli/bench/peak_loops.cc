#include "cli/bench/machine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cli/bench/peak_loops.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "hwy/highway.h"
#include "hwy/nanobenchmark.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::cli::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Each of `chains` is a register; twelve hide the latency of two or three
// units.
template <typename... Vectors>
HWY_INLINE double RunChains(int64_t steps, Vectors... chains) {
  const hn::ScalableTag<float> d;
  const auto factor = hn::Set(d, 0.5f * hwy::Unpredictable1());
  for (int64_t i = 0; i < steps; ++i) {
    ((chains = hn::MulAdd(chains, factor, factor)), ...);
  }
  (hwy::PreventElision(hn::GetLane(chains)), ...);
  return 2.0 * sizeof...(chains) * hn::Lanes(d) * steps;
}

double MultiplyAddLoop(int64_t steps) {
  const hn::ScalableTag<float> d;
  return RunChains(steps, hn::Iota(d, 0), hn::Iota(d, 1), hn::Iota(d, 2),
                   hn::Iota(d, 3), hn::Iota(d, 4), hn::Iota(d, 5),
                   hn::Iota(d, 6), hn::Iota(d, 7), hn::Iota(d, 8),
                   hn::Iota(d, 9), hn::Iota(d, 10), hn::Iota(d, 11));
}

void ReadLoop(const std::byte* bytes, int64_t size) {
  // One stream would leave the prefetchers partly idle.
  constexpr int kStreams = 4;
  const hn::ScalableTag<uint8_t> d;
  const int64_t lanes = hn::Lanes(d);
  const int64_t length = size / kStreams / lanes * lanes;
  const auto* data = reinterpret_cast<const uint8_t*>(bytes);
  auto bits = hn::Zero(d);
  for (int64_t i = 0; i < length; i += lanes) {
    HWY_UNROLL(4)
    for (int stream = 0; stream < kStreams; ++stream) {
      bits = hn::Or(bits, hn::Load(d, data + stream * length + i));
    }
  }
  hwy::PreventElision(hn::GetLane(bits));
}

}  // namespace
}  // namespace thunkrt::cli::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::cli {

HWY_EXPORT(MultiplyAddLoop);
HWY_EXPORT(ReadLoop);

double MultiplyAdd(int64_t steps) {
  return HWY_DYNAMIC_DISPATCH(MultiplyAddLoop)(steps);
}

void ReadBytes(const std::byte* bytes, int64_t size) {
  HWY_DYNAMIC_DISPATCH(ReadLoop)(bytes, size);
}

}  // namespace thunkrt::cli
#endif
