#include "backends/highway/gemm/tiny_product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/gemm/tiny_product.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
struct Matrices {
  const T* lhs;
  const T* rhs;  // Its rows are contiguous.
  int64_t rhs_stride;
  std::byte* out;
  int64_t out_stride;
};

// One vector of each of kRows rows, for as many such groups as fit from `row`.
template <class D, int kRows, typename T = hn::TFromD<D>>
HWY_INLINE void MultiplyRows(const TinyShape& shape, const Matrices<T>& m,
                             int64_t column, int64_t& row) {
  const D d;
  for (; row + kRows <= shape.rows; row += kRows) {
    hn::Vec<D> sums[kRows];
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) sums[r] = hn::Zero(d);
    const T* lhs = m.lhs + row * shape.lhs_row_stride;
    const T* rhs = m.rhs + column;
    for (int64_t k = 0; k < shape.depth; ++k) {
      const auto weights = hn::LoadU(d, rhs);
      HWY_UNROLL(6)
      for (int r = 0; r < kRows; ++r) {
        const auto element = hn::Set(d, lhs[r * shape.lhs_row_stride]);
        sums[r] = hn::MulAdd(element, weights, sums[r]);
      }
      lhs += shape.lhs_depth_stride;
      rhs += m.rhs_stride;
    }
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) {
      auto* out = reinterpret_cast<T*>(m.out + (row + r) * m.out_stride);
      hn::StoreU(sums[r], d, out + column);
    }
  }
}

// The columns from `column` on, with ever narrower vectors.
template <class D, typename T = hn::TFromD<D>>
HWY_INLINE void MultiplyColumns(const TinyShape& shape, const Matrices<T>& m,
                                int64_t column) {
  constexpr int kLanes = hn::MaxLanes(D());
  for (; column + kLanes <= shape.columns; column += kLanes) {
    int64_t row = 0;
    MultiplyRows<D, 6>(shape, m, column, row);
    MultiplyRows<D, 2>(shape, m, column, row);
    MultiplyRows<D, 1>(shape, m, column, row);
  }
  if constexpr (kLanes > 1) MultiplyColumns<hn::Half<D>>(shape, m, column);
}

template <typename T>
void MultiplyTiny(const TinyShape& shape, const std::byte* lhs,
                  const std::byte* rhs, std::byte* out, int64_t out_stride) {
  Matrices<T> m{reinterpret_cast<const T*>(lhs),
                reinterpret_cast<const T*>(rhs), shape.rhs_depth_stride, out,
                out_stride};
  T copy[kMaxTinyRhsElements];
  if (shape.rhs_column_stride != 1 && shape.columns > 1) {
    for (int64_t k = 0; k < shape.depth; ++k) {
      for (int64_t c = 0; c < shape.columns; ++c) {
        copy[k * shape.columns + c] =
            m.rhs[k * m.rhs_stride + c * shape.rhs_column_stride];
      }
    }
    m.rhs = copy;
    m.rhs_stride = shape.columns;
  }
  MultiplyColumns<hn::CappedTag<T, 32 / sizeof(T)>>(shape, m, 0);
}

TinyKernel SelectForTarget(ElementType type) {
  return type == ElementType::kF64 ? MultiplyTiny<double> : MultiplyTiny<float>;
}

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(SelectForTarget);

TinyKernel SelectTinyKernel(ElementType type) {
  return HWY_DYNAMIC_DISPATCH(SelectForTarget)(type);
}

}  // namespace thunkrt::gemm
#endif
