#include "backends/highway/gemm/finish.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/gemm/finish.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backends/highway/gemm/formats-inl.h"
#include "backends/highway/gemm/requantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

using Op = FinishStep::Op;

template <Op kOp, class D, class V = hn::Vec<D>>
HWY_INLINE V Combine(D d, V sum, V operand) {
  const hn::RebindToSigned<D> di;
  if constexpr (kOp == Op::kAdd) {
    return hn::Add(sum, operand);
  } else if constexpr (kOp == Op::kSubtract) {
    return hn::Sub(sum, operand);
  } else if constexpr (kOp == Op::kSubtractFrom) {
    return hn::Sub(operand, sum);
  } else if constexpr (kOp == Op::kMultiply) {
    return hn::Mul(sum, operand);
  } else if constexpr (kOp == Op::kConvertAndScale) {
    return hn::Mul(hn::ConvertTo(d, hn::BitCast(di, sum)), operand);
  } else if constexpr (kOp == Op::kDivide) {
    return hn::Div(sum, operand);
  } else if constexpr (kOp == Op::kAtLeast) {
    return AtLeast(sum, operand);
  } else if constexpr (kOp == Op::kAtMost) {
    return AtMost(sum, operand);
  } else if constexpr (kOp == Op::kAddInteger) {
    return hn::BitCast(d,
                       hn::Add(hn::BitCast(di, sum), hn::BitCast(di, operand)));
  } else {
    return hn::BitCast(d,
                       hn::Sub(hn::BitCast(di, sum), hn::BitCast(di, operand)));
  }
}

// kRows by kVectors of sums, held in registers through all the steps.
template <class D, int kRows, int kVectors>
class Registers {
 public:
  static HWY_INLINE void Run(const Finish& finish, const SumsView& view,
                             int64_t row, int64_t column) {
    Registers registers;
    registers.Load(view.data + row * view.stride + column * sizeof(T),
                   view.stride);
    row += view.row;
    column += view.column;
    for (int i = view.first_step; i < finish.num_steps; ++i) {
      registers.Apply(finish.steps[i], row, column);
    }
    std::byte* out = finish.out + row * finish.out_stride;
    if constexpr (kIsF32) {
      if (finish.narrows)
        return registers.StoreBytes(out + column, finish.out_stride);
    }
    registers.Store(out + column * sizeof(T), finish.out_stride);
  }

 private:
  using T = hn::TFromD<D>;
  static constexpr int kLanes = hn::MaxLanes(D());
  static constexpr int kCount = kRows * kVectors;
  static constexpr bool kIsF32 = sizeof(T) == sizeof(float);
  using Integers = hn::RebindToSigned<D>;

  static HWY_INLINE hn::Vec<D> LoadOne(const std::byte* data, int64_t stride,
                                       int i) {
    const auto* row = reinterpret_cast<const T*>(data + i / kVectors * stride);
    return hn::LoadU(D(), row + i % kVectors * kLanes);
  }

  HWY_INLINE void Load(const std::byte* data, int64_t stride) {
    HWY_UNROLL(12)
    for (int i = 0; i < kCount; ++i) sums_[i] = LoadOne(data, stride, i);
  }

  HWY_INLINE void Store(std::byte* data, int64_t stride) const {
    HWY_UNROLL(12)
    for (int i = 0; i < kCount; ++i) {
      auto* row = reinterpret_cast<T*>(data + i / kVectors * stride);
      hn::StoreU(sums_[i], D(), row + i % kVectors * kLanes);
    }
  }

  HWY_INLINE void StoreBytes(std::byte* data, int64_t stride) const {
    const hn::Rebind<uint8_t, D> bytes;
    HWY_UNROLL(12)
    for (int i = 0; i < kCount; ++i) {
      auto* row = reinterpret_cast<uint8_t*>(data + i / kVectors * stride);
      const auto words = hn::BitCast(hn::RebindToUnsigned<D>(), sums_[i]);
      hn::StoreU(hn::TruncateTo(bytes, words), bytes,
                 row + i % kVectors * kLanes);
    }
  }

  HWY_INLINE void Dequantize(const Quantization& q) {
    const D d;
    const auto zero = hn::Set(d, q.zero);
    const auto scale = hn::Set(d, q.scale);
    HWY_UNROLL(12)
    for (auto& sum : sums_) {
      const auto value = hn::ConvertTo(d, hn::BitCast(Integers(), sum));
      sum = hn::Mul(hn::Sub(value, zero), scale);
    }
  }

  HWY_INLINE void Quantize(const Quantization& q) {
    const Quantizer<D> quantizer(q);
    quantizer.Round(sums_);
    HWY_UNROLL(12)
    for (auto& sum : sums_) sum = hn::BitCast(D(), quantizer.Integer(sum));
  }

  template <typename Byte>
  HWY_INLINE void AddBytes(const FinishStep& step, const std::byte* data) {
    const D d;
    const auto zero = hn::Set(d, step.quantization->zero);
    const auto scale = hn::Set(d, step.quantization->scale);
    HWY_UNROLL(12)
    for (int i = 0; i < kCount; ++i) {
      const auto* row =
          reinterpret_cast<const Byte*>(data + i / kVectors * step.row_stride);
      const auto bytes =
          hn::LoadU(hn::Rebind<Byte, D>(), row + i % kVectors * kLanes);
      const auto values = hn::ConvertTo(d, hn::PromoteTo(Integers(), bytes));
      sums_[i] = hn::Add(hn::Mul(hn::Sub(values, zero), scale), sums_[i]);
    }
  }

  template <Op kOp>
  HWY_INLINE void Update(const FinishStep& step, const std::byte* data) {
    const D d;
    const int64_t stride = step.row_stride;
    if (step.column_stride == 0) {
      HWY_UNROLL(12)
      for (int i = 0; i < kCount; ++i) {
        const auto* one =
            reinterpret_cast<const T*>(data + i / kVectors * stride);
        sums_[i] = Combine<kOp>(d, sums_[i], hn::Set(d, *one));
      }
    } else {
      HWY_UNROLL(12)
      for (int i = 0; i < kCount; ++i) {
        sums_[i] = Combine<kOp>(d, sums_[i], LoadOne(data, stride, i));
      }
    }
  }

  HWY_INLINE void Apply(const FinishStep& step, int64_t row, int64_t column) {
    const std::byte* data =
        step.operand + row * step.row_stride + column * step.column_stride;
    if (step.op == Op::kAdd) return Update<Op::kAdd>(step, data);
    if (step.op == Op::kMultiply) return Update<Op::kMultiply>(step, data);
    if (step.op == Op::kAtLeast) return Update<Op::kAtLeast>(step, data);
    if constexpr (kIsF32) {
      if (step.op == Op::kConvertAndScale)
        return Update<Op::kConvertAndScale>(step, data);
      if (step.op == Op::kDequantize) return Dequantize(*step.quantization);
      if (step.op == Op::kQuantize) return Quantize(*step.quantization);
      if (step.op == Op::kAddU8) return AddBytes<uint8_t>(step, data);
      if (step.op == Op::kAddS8) return AddBytes<int8_t>(step, data);
      if (step.op == Op::kAddInteger)
        return Update<Op::kAddInteger>(step, data);
      if (step.op == Op::kSubtractInteger)
        return Update<Op::kSubtractInteger>(step, data);
    }
    if (step.op == Op::kAtMost) return Update<Op::kAtMost>(step, data);
    if (step.op == Op::kSubtract) return Update<Op::kSubtract>(step, data);
    if (step.op == Op::kDivide) return Update<Op::kDivide>(step, data);
    Update<Op::kSubtractFrom>(step, data);
  }

  hn::Vec<D> sums_[kCount];
};

// The columns from `column` on, which are fewer than two of D's vectors. Ever
// narrower vectors stand in for masked stores, which are slow on some CPUs.
template <class D>
HWY_INLINE void FinishRemainder(const Finish& finish, const SumsView& view,
                                int64_t column) {
  constexpr int kLanes = hn::MaxLanes(D());
  if (column + kLanes <= view.columns) {
    int64_t row = 0;
    for (; row + 3 <= view.rows; row += 3) {
      Registers<D, 3, 1>::Run(finish, view, row, column);
    }
    for (; row < view.rows; ++row) {
      Registers<D, 1, 1>::Run(finish, view, row, column);
    }
    column += kLanes;
  }
  if constexpr (kLanes > 1) {
    FinishRemainder<hn::Half<D>>(finish, view, column);
  }
}

template <typename T>
HWY_NOINLINE void FinishSums(const Finish& finish, const SumsView& view) {
  using D = hn::ScalableTag<T>;
  constexpr int kWidth = 2 * hn::MaxLanes(D());
  int64_t column = view.columns / (4 * kWidth) * (4 * kWidth);
  for (int64_t row = 0; column > 0 && row < view.rows; ++row) {
    for (int64_t first = 0; first < column; first += 4 * kWidth) {
      Registers<D, 1, 8>::Run(finish, view, row, first);
    }
  }
  for (; column + kWidth <= view.columns; column += kWidth) {
    int64_t row = 0;
    for (; row + 6 <= view.rows; row += 6) {
      Registers<D, 6, 2>::Run(finish, view, row, column);
    }
    for (; row + 4 <= view.rows; row += 4) {
      Registers<D, 4, 2>::Run(finish, view, row, column);
    }
    for (; row < view.rows; ++row) {
      Registers<D, 1, 2>::Run(finish, view, row, column);
    }
  }
  if (column < view.columns) FinishRemainder<D>(finish, view, column);
}

void FinishWords(const Finish& finish, const SumsView& view) {
  const int64_t done = finish.narrows ? Requantize(finish, view) : 0;
  if (done == view.columns) return;
  SumsView rest = view;
  rest.data += done * sizeof(float);
  rest.column += done;
  rest.columns -= done;
  FinishSums<float>(finish, rest);
}

void StorePairsOfDoubles(const Finish& finish, const SumsView& view) {
  SumsView halves = view;
  halves.column *= 2;
  halves.columns *= 2;
  FinishSums<double>(finish, halves);
}

FinishKernel SelectForTarget(int64_t sum_bytes) {
  if (sum_bytes == sizeof(float)) return FinishWords;
  return sum_bytes == sizeof(double) ? FinishSums<double> : StorePairsOfDoubles;
}

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(SelectForTarget);

FinishKernel SelectFinishKernel(int64_t sum_bytes) {
  return HWY_DYNAMIC_DISPATCH(SelectForTarget)(sum_bytes);
}

}  // namespace thunkrt::gemm
#endif
