#include "backends/highway/gemm/softmax.h"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/gemm/softmax.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int kLanes = hn::MaxLanes(D());
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// exp(x) for x <= 0 or NaN, which saves a general exp's care for overflow.
// Results below the least normal number are 0.
HWY_INLINE V ExpOfNonPositive(V x) {
  const D d;
  const hn::RebindToSigned<D> di;
  // Adding this rounds to an integer, and leaves it biased in the low bits.
  const V shifter = hn::Set(d, 0x1.8p23F + 127);
  const V shifted = hn::MulAdd(x, hn::Set(d, 1.44269504F), shifter);
  const V n = hn::Sub(shifted, shifter);
  V r = hn::NegMulAdd(n, hn::Set(d, 0.693359375F), x);
  r = hn::NegMulAdd(n, hn::Set(d, -2.12194440e-4F), r);
  V p = hn::MulAdd(hn::Set(d, 0.00828929059F), r, hn::Set(d, 0.0418978221F));
  p = hn::MulAdd(p, r, hn::Set(d, 0.166676521F));
  p = hn::MulAdd(p, r, hn::Set(d, 0.499991506F));
  p = hn::MulAdd(p, r, hn::Set(d, 0.999999701F));
  p = hn::MulAdd(p, r, hn::Set(d, 1.0F));
  const V power = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(di, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, hn::Set(d, -87.3F)), hn::Mul(p, power));
}

// May pass over a NaN, which the subtraction then spreads.
HWY_INLINE float Maximum(const float* row, int64_t padded) {
  const D d;
  V even = hn::Load(d, row + padded - kLanes);
  V odd = even;
  for (int64_t i = 0; i + 2 * kLanes <= padded; i += 2 * kLanes) {
    even = hn::Max(even, hn::Load(d, row + i));
    odd = hn::Max(odd, hn::Load(d, row + i + kLanes));
  }
  return hn::ReduceMax(d, hn::Max(even, odd));
}

// Blocks of so many weights are added up in f64, so that long rows do not
// stall.
constexpr int64_t kSumBlock = 4096;

void Softmax(float* scores, int64_t stride, int64_t rows, int64_t columns,
             float* sums) {
  if (columns == 0) return;
  const D d;
  const int64_t padded = (columns + kLanes - 1) / kLanes * kLanes;
  const auto real = hn::FirstN(d, columns - (padded - kLanes));
  for (int64_t r = 0; r < rows; ++r) {
    float* last = scores + r * stride + padded - kLanes;
    hn::Store(hn::IfThenElse(real, hn::Load(d, last), hn::Set(d, -kInfinity)),
              d, last);
    sums[r] = Maximum(scores + r * stride, padded);
  }
  for (int64_t r = 0; r < rows; ++r) {
    float* row = scores + r * stride;
    const V maximum = hn::Set(d, sums[r]);
    double total = 0;
    for (int64_t i = 0; i < padded;) {
      V sum = hn::Zero(d);
      for (const int64_t end = std::min(i + kSumBlock, padded); i < end;
           i += kLanes) {
        const V weight =
            ExpOfNonPositive(hn::Sub(hn::Load(d, row + i), maximum));
        hn::Store(weight, d, row + i);
        sum = hn::Add(sum, weight);
      }
      total += hn::ReduceSum(d, sum);
    }
    sums[r] = static_cast<float>(total);
  }
}

SoftmaxKernel SelectForTarget() { return Softmax; }

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(SelectForTarget);

SoftmaxKernel SelectSoftmaxKernel() {
  return HWY_DYNAMIC_DISPATCH(SelectForTarget)();
}

}  // namespace thunkrt::gemm
#endif
