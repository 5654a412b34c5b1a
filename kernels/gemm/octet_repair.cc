#include "kernels/gemm/octet_repair.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/octet_repair.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "kernels/gemm/byte_formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// Calls `function` with the offset of each octet at risk among `count` bytes.
template <class Function>
HWY_INLINE void ForEachRisk(const std::byte* data, int64_t count,
                            int16_t safe_sum, const Function& function) {
  const hn::ScalableTag<uint8_t> bytes;
  const hn::ScalableTag<int16_t> words;
  const hn::ScalableTag<uint64_t> octets;
  constexpr int64_t kLanes = hn::MaxLanes(bytes);
  const auto check = [&](auto values, int64_t offset) HWY_ATTR {
    const auto pairs = hn::SatWidenMulPairwiseAdd(
        words, values, hn::Set(hn::ScalableTag<int8_t>(), 1));
    const auto later = hn::ShiftRight<32>(hn::BitCast(octets, pairs));
    const auto large = hn::Gt(hn::Add(pairs, hn::BitCast(words, later)),
                              hn::Set(words, safe_sum));
    if (HWY_LIKELY(hn::AllFalse(words, large))) return;
    uint64_t bits = hn::BitsFromMask(
        octets, hn::Ne(hn::BitCast(octets, hn::VecFromMask(words, large)),
                       hn::Zero(octets)));
    for (; bits != 0; bits &= bits - 1)
      function(offset + kOctetBytes * hwy::Num0BitsBelowLS1Bit_Nonzero64(bits));
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    check(hn::LoadU(bytes, As<uint8_t>(data + i)), i);
  if (i < count) check(hn::LoadN(bytes, As<uint8_t>(data + i), count - i), i);
}

int64_t CountRisks(const SliceRows& rows, int64_t bytes, int16_t safe_sum) {
  int64_t count = 0;
  for (int64_t r = 0; r < rows.count; ++r) {
    ForEachRisk(rows.lhs + rows.offsets[r], bytes, safe_sum,
                [&count](int64_t) { ++count; });
  }
  return count;
}

// One step of one row, in every panel.
HWY_NOINLINE void RepairOctet(const Panel& panel, const std::byte* octet,
                              const std::byte* step, int32_t* sums) {
  const Octets::D d;
  constexpr int64_t kLanes = Octets::kLanes;
  const int64_t stride = panel.panel_stride;
  for (const int32_t* end = sums + panel.columns; sums < end;
       sums += 2 * kLanes, step += stride) {
    auto first = hn::Zero(d);
    auto second = first;
    Octets::Accumulate(octet, Octets().Load(step), first, second);
    first = hn::Sub(hn::LoadU(d, sums), first);
    second = hn::Sub(hn::LoadU(d, sums + kLanes), second);
    HWY_UNROLL(2)
    for (int i = 0; i < 2; ++i) {
      WidenedQuads::Accumulate(
          octet + i * sizeof(WidenedQuads::Lhs),
          WidenedQuads().Load(step + i * WidenedQuads::kStepBytes), first,
          second);
    }
    hn::StoreU(first, d, sums);
    hn::StoreU(second, d, sums + kLanes);
  }
}

void Repair(const Block& block, int16_t safe_sum, std::byte* sums,
            int64_t sums_stride) {
  constexpr int64_t kWeightsPerByte = Octets::kStepBytes / kOctetBytes;
  const Panel& panel = block.panel;
  for (int64_t r = 0; r < block.rows; ++r, sums += sums_stride) {
    const std::byte* steps = panel.rhs;
    for (const Segment& segment : panel.segments) {
      const std::byte* row = panel.lhs + block.row_offsets[r] + segment.begin;
      const int64_t bytes = segment.end - segment.begin;
      ForEachRisk(row, bytes, safe_sum, [&](int64_t offset) HWY_ATTR {
        RepairOctet(panel, row + offset, steps + offset * kWeightsPerByte,
                    reinterpret_cast<int32_t*>(sums));
      });
      steps += bytes * kWeightsPerByte;
    }
  }
}

OctetRepair SelectForTarget() { return {CountRisks, Repair}; }

#else

OctetRepair SelectForTarget() { return {}; }

#endif

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(SelectForTarget);

OctetRepair SelectOctetRepair() {
  return HWY_DYNAMIC_DISPATCH(SelectForTarget)();
}

}  // namespace thunkrt::gemm
#endif
