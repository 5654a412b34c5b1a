#include "backends/highway/linalg/vector_kernels.h"

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/linalg/vector_kernels.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

// Arrays of vectors stay in registers only if their loops are unrolled.
#undef THUNKRT_UNROLLED
#define THUNKRT_UNROLLED _Pragma("GCC unroll 8")

HWY_BEFORE_NAMESPACE();
namespace thunkrt::linalg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Six rows of two vectors fill AVX2's registers.
constexpr int kTileRows = 6;
// A tile's columns of b, this deep, stay in L1 while the rows of a pass.
constexpr int64_t kDepthBlock = 256;
// Dot products spread this many terms over their lanes before they add them up.
constexpr int64_t kDotBlock = 8192;
// A shallower update is bound by the traffic to c, so it goes along c's rows.
constexpr int64_t kShallowDepth = 8;

// The lanes of a tile's vectors that it updates.
enum class Lanes : uint8_t {
  kAll,
  kLast,   // The vector reaches back over columns that are done.
  kFirst,  // The matrix is narrower than a vector.
};

template <Lanes kLanes, class D, typename R>
HWY_INLINE hn::Vec<D> LoadLanes(D d, const R* from, int64_t count) {
  if constexpr (kLanes == Lanes::kFirst) return hn::LoadN(d, from, count);
  return hn::LoadU(d, from);
}

template <Lanes kLanes, class D, typename R>
HWY_INLINE void AddTo(D d, hn::Vec<D> product, hn::Vec<D> signs, bool times_i,
                      int64_t count, R* c) {
#if HWY_TARGET != HWY_SCALAR
  if (times_i) product = hn::Reverse2(d, product);
#else
  static_cast<void>(times_i);
#endif
  const auto before = LoadLanes<kLanes>(d, c, count);
  const auto after = hn::MulAdd(product, signs, before);
  if constexpr (kLanes == Lanes::kAll) {
    hn::StoreU(after, d, c);
  } else if constexpr (kLanes == Lanes::kLast) {
    const auto done = hn::FirstN(d, hn::Lanes(d) - count);
    hn::StoreU(hn::IfThenElse(done, before, after), d, c);
  } else {
    hn::StoreN(after, d, c, count);
  }
}

// Updates the tiles of kRows by kVectors that cover `block` of c, which starts
// at (row, column). Unless kLanes is kAll there is one vector, of `count`
// lanes.
template <int kRows, int kVectors, Lanes kLanes, typename R>
HWY_NOINLINE void UpdateTiles(const Update<R>& u, int64_t row, int64_t row_end,
                              int64_t column, int64_t column_end,
                              int64_t count) {
  const hn::ScalableTag<R> d;
  const int64_t lanes = hn::Lanes(d);
  const bool times_i = u.times_i;
  const auto signs =
      hn::OddEven(hn::Set(d, u.sign), hn::Set(d, times_i ? -u.sign : u.sign));
  const View<R> a = u.a;
  const Matrix<R> b = u.b;
  const Matrix<R> c = u.c;
  for (; row < row_end; row += kRows) {
    for (int64_t j = column; j < column_end; j += kVectors * lanes) {
      hn::Vec<decltype(d)> sums[kRows][kVectors];
      THUNKRT_UNROLLED for (int r = 0; r < kRows; ++r) {
        THUNKRT_UNROLLED for (int v = 0; v < kVectors; ++v) sums[r][v] =
            hn::Zero(d);
      }
      const R* a_column = a.data + row * a.row_stride;
      const R* b_row = b.data + j;
      for (int64_t p = 0; p < b.rows; ++p) {
        THUNKRT_UNROLLED for (int r = 0; r < kRows; ++r) {
          const auto factor = hn::Set(d, a_column[r * a.row_stride]);
          THUNKRT_UNROLLED for (int v = 0; v < kVectors; ++v) {
            sums[r][v] = hn::MulAdd(
                factor, LoadLanes<kLanes>(d, b_row + v * lanes, count),
                sums[r][v]);
          }
        }
        a_column += a.column_stride;
        b_row += b.stride;
      }
      THUNKRT_UNROLLED for (int r = 0; r < kRows; ++r) {
        THUNKRT_UNROLLED for (int v = 0; v < kVectors; ++v) {
          AddTo<kLanes>(d, sums[r][v], signs, times_i, count,
                        c[row + r] + j + v * lanes);
        }
      }
    }
  }
}

// Updates some rows from `column` on, a vector at a time.
template <int kRows, typename R>
void UpdateLastColumns(const Update<R>& u, int64_t row, int64_t row_end,
                       int64_t column) {
  const int64_t lanes = hn::Lanes(hn::ScalableTag<R>());
  const int64_t columns = u.c.columns;
  const int64_t rest = columns % lanes;
  if (column < columns - rest) {
    UpdateTiles<kRows, 1, Lanes::kAll>(u, row, row_end, column, columns - rest,
                                       0);
  }
  if (columns < lanes) {
    UpdateTiles<kRows, 1, Lanes::kFirst>(u, row, row_end, 0, 1, rest);
  } else if (rest > 0) {
    UpdateTiles<kRows, 1, Lanes::kLast>(u, row, row_end, columns - lanes,
                                        columns - lanes + 1, rest);
  }
}

template <typename R>
void UpdateBlock(const Update<R>& u) {
  const int64_t lanes = hn::Lanes(hn::ScalableTag<R>());
  const int64_t tall = u.c.rows - u.c.rows % kTileRows;
  if (tall > 0) {
    const int64_t wide = u.c.columns - u.c.columns % (2 * lanes);
    const int64_t panel = u.b.rows < kShallowDepth ? wide : 2 * lanes;
    for (int64_t j = 0; j < wide; j += panel) {
      UpdateTiles<kTileRows, 2, Lanes::kAll>(u, 0, tall, j, j + panel, 0);
    }
    UpdateLastColumns<kTileRows>(u, 0, tall, wide);
  }
  if (tall == u.c.rows) return;
  const int64_t widest = u.c.columns - u.c.columns % (8 * lanes);
  const int64_t wide = u.c.columns - u.c.columns % (4 * lanes);
  if (widest > 0)
    UpdateTiles<1, 8, Lanes::kAll>(u, tall, u.c.rows, 0, widest, 0);
  if (wide > widest)
    UpdateTiles<1, 4, Lanes::kAll>(u, tall, u.c.rows, widest, wide, 0);
  UpdateLastColumns<1>(u, tall, u.c.rows, wide);
}

// The terms [p, depth) of kRows rows of a, times a consecutive column of at
// least a vector's length.
template <int kRows, typename R>
HWY_INLINE void UpdateByDots(const Update<R>& u, int64_t row, int64_t p,
                             int64_t depth) {
  const hn::ScalableTag<R> d;
  constexpr int kVectors = kRows == 1 ? 4 : 2;
  const int64_t lanes = hn::Lanes(d);
  const int64_t stride = u.a.row_stride;
  const R* a = u.a.data + row * stride;
  const R* b = u.b.data;
  hn::Vec<decltype(d)> sums[kRows][kVectors];
  THUNKRT_UNROLLED for (int r = 0; r < kRows; ++r) {
    THUNKRT_UNROLLED for (int v = 0; v < kVectors; ++v) sums[r][v] =
        hn::Zero(d);
  }
  for (; p + kVectors * lanes <= depth; p += kVectors * lanes) {
    THUNKRT_UNROLLED for (int v = 0; v < kVectors; ++v) {
      const auto x = hn::LoadU(d, b + p + v * lanes);
      THUNKRT_UNROLLED for (int r = 0; r < kRows; ++r) {
        sums[r][v] = hn::MulAdd(hn::LoadU(d, a + r * stride + p + v * lanes), x,
                                sums[r][v]);
      }
    }
  }
  for (; p < depth; p += lanes) {
    const int64_t first = std::min(p, depth - lanes);
    const auto done = hn::FirstN(d, p - first);
    const auto x = hn::LoadU(d, b + first);
    THUNKRT_UNROLLED for (int r = 0; r < kRows; ++r) {
      const auto product = hn::Mul(hn::LoadU(d, a + r * stride + first), x);
      sums[r][0] = hn::Add(sums[r][0], hn::IfThenZeroElse(done, product));
    }
  }
  THUNKRT_UNROLLED for (int r = 0; r < kRows; ++r) {
    THUNKRT_UNROLLED for (int v = 1; v < kVectors; ++v) {
      sums[r][0] = hn::Add(sums[r][0], sums[r][v]);
    }
    *u.c[row + r] += u.sign * hn::ReduceSum(d, sums[r][0]);
  }
}

template <typename R>
void UpdateMatrix(const Update<R>& update) {
  const int64_t lanes = hn::Lanes(hn::ScalableTag<R>());
  const auto& [c, a, b, sign, times_i] = update;
  const bool by_column = c.columns == 1 && b.stride == 1;
  if (by_column && a.column_stride == 1 && b.rows >= lanes) {
    for (int64_t p = 0; p < b.rows; p += kDotBlock) {
      const int64_t end = std::min(p + kDotBlock, b.rows);
      int64_t row = 0;
      for (; row + 4 <= c.rows; row += 4) UpdateByDots<4>(update, row, p, end);
      for (; row < c.rows; ++row) UpdateByDots<1>(update, row, p, end);
    }
    return;
  }
  Update<R> whole = update;
  if (by_column && a.row_stride == 1 && c.stride == 1) {  // Transposed, a row.
    whole = {Matrix<R>::Row(c.data, c.rows),
             {b.data},
             {const_cast<R*>(a.data), b.rows, c.rows, a.column_stride},
             sign};
  }
  for (int64_t p = 0; p < b.rows; p += kDepthBlock) {
    Update<R> part = whole;
    part.a = whole.a.From(0, p);
    part.b =
        whole.b.Block(p, 0, std::min(kDepthBlock, b.rows - p), whole.b.columns);
    UpdateBlock(part);
  }
}

template <typename R>
void DivideValues(R* values, int64_t count, R divisor) {
  const hn::ScalableTag<R> d;
  const int64_t lanes = hn::Lanes(d);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    hn::StoreU(hn::Div(hn::LoadU(d, values + i), hn::Set(d, divisor)), d,
               values + i);
  }
  for (; i < count; ++i) values[i] /= divisor;
}

// Most rotations start from the row that the last one went to, so that row is
// carried in registers.
template <int kVectors, typename R>
HWY_INLINE void RotateStrip(const Matrix<R> strip,
                            absl::Span<const Rotation<R>> rotations) {
  const hn::ScalableTag<R> d;
  const int64_t lanes = hn::Lanes(d);
  for (size_t i = 0; i < rotations.size();) {
    int32_t row = rotations[i].from;
    hn::Vec<decltype(d)> carried[kVectors];
    THUNKRT_UNROLLED for (int v = 0; v < kVectors; ++v) {
      carried[v] = hn::Load(d, strip[row] + v * lanes);
    }
    for (; i < rotations.size() && rotations[i].from == row; ++i) {
      const auto cosine = hn::Set(d, rotations[i].cosine);
      const auto sine = hn::Set(d, rotations[i].sine);
      R* from = strip[row];
      row = rotations[i].to;
      THUNKRT_UNROLLED for (int v = 0; v < kVectors; ++v) {
        const auto to = hn::Load(d, strip[row] + v * lanes);
        hn::Store(hn::MulAdd(cosine, carried[v], hn::Mul(sine, to)), d,
                  from + v * lanes);
        carried[v] = hn::NegMulAdd(sine, carried[v], hn::Mul(cosine, to));
      }
    }
    THUNKRT_UNROLLED for (int v = 0; v < kVectors; ++v) {
      hn::Store(carried[v], d, strip[row] + v * lanes);
    }
  }
}

template <typename R>
void RotateRows(const Matrix<R>& matrix,
                absl::Span<const Rotation<R>> rotations) {
  constexpr int kLanes = hn::MaxLanes(hn::ScalableTag<R>());
  constexpr int kLineVectors =
      std::min<int>(kAlignment / (kLanes * sizeof(R)), 4);
  int64_t j = 0;
  for (; j + 4 * kLanes <= matrix.columns; j += 4 * kLanes) {
    RotateStrip<4>(matrix.From(0, j), rotations);
  }
  for (; j < matrix.columns; j += kLineVectors * kLanes) {
    RotateStrip<kLineVectors>(matrix.From(0, j), rotations);
  }
}

template <typename R>
constexpr VectorKernels<R> kKernels = {UpdateMatrix<R>, DivideValues<R>,
                                       RotateRows<R>, HWY_TARGET != HWY_SCALAR};

}  // namespace

const VectorKernels<float>* FloatKernels() { return &kKernels<float>; }
const VectorKernels<double>* DoubleKernels() { return &kKernels<double>; }

}  // namespace thunkrt::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::linalg {

HWY_EXPORT(FloatKernels);
HWY_EXPORT(DoubleKernels);

template <typename R>
const VectorKernels<R>& GetVectorKernels() {
  if constexpr (std::is_same_v<R, float>) {
    return *HWY_DYNAMIC_DISPATCH(FloatKernels)();
  } else {
    return *HWY_DYNAMIC_DISPATCH(DoubleKernels)();
  }
}

template const VectorKernels<float>& GetVectorKernels();
template const VectorKernels<double>& GetVectorKernels();

}  // namespace thunkrt::linalg
#endif  // HWY_ONCE
