// The finish of a quantised layer, from s32 sums to bytes. Such layers are
// often so shallow that it takes longer than their products. So where the steps
// come in their usual order, they run as one loop with their operands in
// registers.

#if defined(THUNKRT_BACKENDS_HIGHWAY_GEMM_REQUANTIZE_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef THUNKRT_BACKENDS_HIGHWAY_GEMM_REQUANTIZE_INL_H_
#undef THUNKRT_BACKENDS_HIGHWAY_GEMM_REQUANTIZE_INL_H_
#else
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_REQUANTIZE_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "backends/highway/gemm/finish.h"
#include "backends/highway/gemm/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {

// Adding this rounds to an integer, and leaves that in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

// FinishStep::Op::kQuantize, in two halves.
template <class D>
class Quantizer {
 public:
  using V = hn::Vec<D>;
  using Integers = hn::RebindToSigned<D>;

  HWY_INLINE explicit Quantizer(const Quantization& q)
      : scale_(hn::Set(D(), q.scale)),
        low_(hn::Set(D(), q.low - q.zero)),
        high_(hn::Set(D(), q.high - q.zero)),
        origin_(hn::Set(D(), kRounder - q.zero)),
        divides_(q.scale != 1),
        // x86's maximum takes NaN to its second operand, which may be right.
        tests_for_nan_(!(HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) ||
                       q.low != 0) {}

  // Leaves each result, less the zero point, plus kRounder.
  template <int kCount>
  HWY_INLINE void Round(V (&values)[kCount]) const {
    if (divides_) {
      HWY_UNROLL(12)
      for (V& value : values) value = hn::Div(value, scale_);
    }
    const V rounder = hn::Set(D(), kRounder);
    if (tests_for_nan_) {
      HWY_UNROLL(12)
      for (V& value : values) {
        value = hn::IfThenElse(hn::IsNaN(value), origin_,
                               hn::Add(Clamp(value), rounder));
      }
    } else {
      HWY_UNROLL(12)
      for (V& value : values) value = hn::Add(Clamp(value), rounder);
    }
  }

  HWY_INLINE hn::Vec<Integers> Integer(V rounded) const {
    return hn::Sub(hn::BitCast(Integers(), rounded),
                   hn::BitCast(Integers(), origin_));
  }

 private:
  HWY_INLINE V Clamp(V value) const {
    return hn::Min(hn::Max(value, low_), high_);
  }

  V scale_, low_, high_, origin_;
  bool divides_, tests_for_nan_;
};

// The steps in their usual order. The operands of the first three are the same
// for every row.
struct Requantization {
  const FinishStep* zero = nullptr;  // May be null.
  const FinishStep* scale = nullptr;
  const FinishStep* bias = nullptr;  // May be null.
  const FinishStep* quantize = nullptr;
  // If not null, the bytes are dequantized, and quantized again with these
  // added. Those steps are its neighbours.
  const FinishStep* residual = nullptr;

  bool Match(const Finish& finish, int first_step) {
    using Op = FinishStep::Op;
    const FinishStep* next = finish.steps.data() + first_step;
    const FinishStep* end = finish.steps.data() + finish.num_steps;
    const auto take = [&](Op op) {
      return next != end && next->op == op && next->row_stride == 0 ? next++
                                                                    : nullptr;
    };
    zero = take(Op::kSubtractInteger);
    scale = take(Op::kConvertAndScale);
    if (scale == nullptr) scale = take(Op::kDequantize);
    if (scale == nullptr || scale->quantization->zero != 0) return false;
    bias = take(Op::kAdd);
    quantize = take(Op::kQuantize);
    if (quantize == nullptr) return false;
    if (next == end) return true;
    residual = next + 1;
    return end - next == 3 && next[0].op == Op::kDequantize &&
           next[0].quantization->zero == quantize->quantization->zero &&
           (next[1].op == Op::kAddU8 || next[1].op == Op::kAddS8) &&
           next[2].op == Op::kQuantize;
  }
};

// kVectors of columns, of which on AVX-512 the last need not be whole.
template <int kVectors>
class RequantizedColumns {
 public:
  HWY_INLINE RequantizedColumns(const Requantization& steps,
                                const SumsView& view, int64_t column)
      : last_(hn::FirstN(
            D(), std::min<int64_t>(
                     view.columns - column - (kVectors - 1) * kLanes, kLanes))),
        sums_(view.data + column * sizeof(int32_t)),
        column_(view.column + column) {
    Hoist(steps.zero, 0, zeros_);
    const bool is_constant = steps.scale->op == FinishStep::Op::kDequantize;
    Hoist(is_constant ? nullptr : steps.scale, steps.scale->quantization->scale,
          scales_);
    Hoist(steps.bias, 0, biases_);
  }

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  // Without a residual, to the whole of u8 with a zero point of 0, as after a
  // relu. The conversions then round and saturate by themselves.
  template <bool kHasZeros>
  HWY_INLINE void RunToUnsigned(const Finish& finish,
                                const SumsView& view) const {
    const int64_t sums_stride = view.stride;
    const int64_t out_stride = finish.out_stride;
    std::byte* out = finish.out + view.row * out_stride + column_;
    const std::byte* sums = sums_;
    for (int64_t rows = view.rows; rows > 0; --rows) {
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        const V value = hn::Max(Scaled<kHasZeros>(sums, v), hn::Zero(D()));
        StoreBytes({_mm512_cvtusepi32_epi8(_mm512_cvtps_epu32(value.raw))}, out,
                   v);
      }
      sums += sums_stride;
      out += out_stride;
    }
  }
#endif

  template <bool kHasResidual>
  HWY_INLINE void Run(const Requantization& steps, const Finish& finish,
                      const SumsView& view) const {
    const Quantizer<D> first(*steps.quantize->quantization);
    const Quantizer<D> last(*finish.steps[finish.num_steps - 1].quantization);
    const FinishStep added = kHasResidual ? *steps.residual : *steps.quantize;
    const V own_scale =
        hn::Set(D(), steps.quantize[kHasResidual].quantization->scale);
    const V added_scale = hn::Set(D(), added.quantization->scale);
    const V added_zero = hn::Set(D(), added.quantization->zero);
    const int64_t sums_stride = view.stride;
    const int64_t out_stride = finish.out_stride;
    std::byte* const out = finish.out + column_;
    const std::byte* sums = sums_;
    for (int64_t row = view.row, end = row + view.rows; row < end; ++row) {
      V values[kVectors];
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) values[v] = Scaled<true>(sums, v);
      first.Round(values);
      if constexpr (kHasResidual) {
        V others[kVectors];
        const std::byte* bytes =
            added.operand + row * added.row_stride + column_;
        if (added.op == FinishStep::Op::kAddU8) {
          LoadBytes<uint8_t>(bytes, others);
        } else {
          LoadBytes<int8_t>(bytes, others);
        }
        HWY_UNROLL(4)
        for (int v = 0; v < kVectors; ++v) {
          values[v] = hn::Add(
              hn::Mul(hn::Sub(others[v], added_zero), added_scale),
              hn::Mul(hn::Sub(values[v], hn::Set(D(), kRounder)), own_scale));
        }
        last.Round(values);
      }
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        StoreBytes(Truncate((kHasResidual ? last : first).Integer(values[v])),
                   out + row * out_stride, v);
      }
      sums += sums_stride;
    }
  }

 private:
  using D = hn::ScalableTag<float>;
  using V = hn::Vec<D>;
  using Integers = hn::RebindToSigned<D>;
  using Bytes = hn::Rebind<uint8_t, D>;
  static constexpr int kLanes = hn::MaxLanes(D());

  static constexpr bool IsMasked(int v) {
    return kIsAvx512 && v == kVectors - 1;
  }

  HWY_INLINE V Load(const std::byte* row, int v) const {
    const float* from = As<float>(row) + v * kLanes;
    return IsMasked(v) ? hn::MaskedLoad(last_, D(), from)
                       : hn::LoadU(D(), from);
  }

  template <bool kHasZeros>
  HWY_INLINE V Scaled(const std::byte* row, int v) const {
    auto sum = hn::BitCast(Integers(), Load(row, v));
    if (kHasZeros) sum = hn::Sub(sum, hn::BitCast(Integers(), zeros_[v]));
    return hn::Add(hn::Mul(hn::ConvertTo(D(), sum), scales_[v]), biases_[v]);
  }

  HWY_INLINE void Hoist(const FinishStep* step, float otherwise,
                        V (&vectors)[kVectors]) const {
    const bool varies = step != nullptr && step->column_stride != 0;
    if (step != nullptr && !varies)
      hwy::CopyBytes<4>(step->operand, &otherwise);
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      vectors[v] = varies ? Load(step->operand + column_ * sizeof(float), v)
                          : hn::Set(D(), otherwise);
    }
  }

  template <typename Byte>
  HWY_INLINE void LoadBytes(const std::byte* row,
                            V (&vectors)[kVectors]) const {
    const hn::Rebind<Byte, D> d;
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      const Byte* from = As<Byte>(row) + v * kLanes;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
      const auto bytes =
          IsMasked(v)
              ? hn::MaskedLoad(hn::Mask<decltype(d)>{last_.raw}, d, from)
              : hn::LoadU(d, from);
#else
      const auto bytes = hn::LoadU(d, from);
#endif
      vectors[v] = hn::ConvertTo(D(), hn::PromoteTo(Integers(), bytes));
    }
  }

  static HWY_INLINE hn::Vec<Bytes> Truncate(hn::Vec<Integers> values) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    return {_mm512_cvtepi32_epi8(values.raw)};  // Highway's takes two shuffles.
#else
    return hn::TruncateTo(Bytes(),
                          hn::BitCast(hn::RebindToUnsigned<D>(), values));
#endif
  }

  HWY_INLINE void StoreBytes(hn::Vec<Bytes> bytes, std::byte* row,
                             int v) const {
    auto* to = reinterpret_cast<uint8_t*>(row) + v * kLanes;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    if (IsMasked(v))
      return hn::BlendedStore(bytes, hn::Mask<Bytes>{last_.raw}, Bytes(), to);
#endif
    hn::StoreU(bytes, Bytes(), to);
  }

  hn::Mask<D> last_;
  const std::byte* sums_;
  int64_t column_;
  V zeros_[kVectors], scales_[kVectors], biases_[kVectors];
};

template <int kVectors>
HWY_NOINLINE HWY_FLATTEN void RequantizeColumns(const Requantization& steps,
                                                const Finish& finish,
                                                const SumsView& view,
                                                int64_t column) {
  const RequantizedColumns<kVectors> columns(steps, view, column);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  const Quantization& q = *steps.quantize->quantization;
  if (steps.residual == nullptr && q.zero == 0 && q.scale == 1 && q.low == 0 &&
      q.high == UINT8_MAX) {
    return steps.zero != nullptr
               ? columns.template RunToUnsigned<true>(finish, view)
               : columns.template RunToUnsigned<false>(finish, view);
  }
#endif
  if (steps.residual != nullptr) {
    columns.template Run<true>(steps, finish, view);
  } else {
    columns.template Run<false>(steps, finish, view);
  }
}

// Returns how many of the view's columns it has finished.
inline int64_t Requantize(const Finish& finish, const SumsView& view) {
  Requantization steps;
  if (!steps.Match(finish, view.first_step)) return 0;
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<float>());
  const int64_t vectors =
      (view.columns + (kIsAvx512 ? kLanes - 1 : 0)) / kLanes;
  int64_t v = 0;
  if constexpr (kIsAvx512) {
    for (; v + 4 <= vectors; v += 4)
      RequantizeColumns<4>(steps, finish, view, v * kLanes);
  }
  for (; v + 2 <= vectors; v += 2)
    RequantizeColumns<2>(steps, finish, view, v * kLanes);
  if (v < vectors) RequantizeColumns<1>(steps, finish, view, v * kLanes);
  return std::min(view.columns, vectors * kLanes);
}

}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_REQUANTIZE_INL_H_
