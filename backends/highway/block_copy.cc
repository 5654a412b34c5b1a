#include "backends/highway/block_copy.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/block_copy.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
const T* As(const std::byte* data) {
  return reinterpret_cast<const T*>(data);
}
template <typename T>
T* As(std::byte* data) {
  return reinterpret_cast<T*>(data);
}

template <int kBytes>
HWY_NOINLINE void CopyElements(const std::byte* source, std::byte* target,
                               int64_t rows, int64_t columns,
                               const BlockStrides& strides) {
  const BlockStrides s = strides;
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* from = source + row * s.source_row;
    std::byte* to = target + row * s.target_row;
    HWY_UNROLL(2)
    for (int64_t i = 0; i < columns; ++i) {
      std::memcpy(to + i * s.target_column, from + i * s.source_column, kBytes);
    }
  }
}

// Finishes the columns from `first` on, which a vector kernel has left.
template <int kBytes>
void CopyLastColumns(const std::byte* source, std::byte* target, int64_t rows,
                     int64_t first, int64_t columns, const BlockStrides& s) {
  if (first == columns) return;
  CopyElements<kBytes>(source + first * s.source_column,
                       target + first * s.target_column, rows, columns - first,
                       s);
}

void CopyRows(const std::byte* source, std::byte* target, int64_t rows,
              int64_t columns, const BlockStrides& s) {
  for (int64_t row = 0; row < rows; ++row) {
    std::memcpy(target + row * s.target_row, source + row * s.source_row,
                columns * s.target_column);
  }
}

#if HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR

template <typename T>
using Tag = hn::CappedTag<T, 32 / sizeof(T)>;

// Loads elements that are `kStep` apart. Steps above 1 also read the gap after
// the last.
template <int kStep, typename T>
HWY_INLINE hn::Vec<Tag<T>> LoadEvery(const std::byte* from) {
  const Tag<T> d;
  hn::Vec<Tag<T>> wanted, b, c, e;
  if constexpr (kStep == 0) {
    T value;
    std::memcpy(&value, from, sizeof(T));
    wanted = hn::Set(d, value);
  } else if constexpr (kStep == -1) {
    wanted = hn::Reverse(d, hn::LoadU(d, As<T>(from) - (hn::Lanes(d) - 1)));
  } else if constexpr (kStep == 2) {
    hn::LoadInterleaved2(d, As<T>(from), wanted, b);
  } else if constexpr (kStep == 3) {
    hn::LoadInterleaved3(d, As<T>(from), wanted, b, c);
  } else {
    hn::LoadInterleaved4(d, As<T>(from), wanted, b, c, e);
  }
  return wanted;
}

// Writes contiguous rows from elements that are `kStep` apart.
template <typename T, int kStep>
void GatherRows(const std::byte* source, std::byte* target, int64_t rows,
                int64_t columns, const BlockStrides& strides) {
  const BlockStrides s = strides;
  const Tag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const int64_t safe = kStep > 1 ? columns - 1 : columns;
  if (safe < kLanes)
    return CopyElements<sizeof(T)>(source, target, rows, columns, s);
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* from = source + row * s.source_row;
    T* to = As<T>(target + row * s.target_row);
    const auto copy = [&](int64_t i) HWY_ATTR {
      hn::StoreU(LoadEvery<kStep, T>(from + i * kStep * int64_t{sizeof(T)}), d,
                 to + i);
    };
    for (int64_t i = 0; i < safe - kLanes; i += kLanes) copy(i);
    copy(safe - kLanes);
  }
  CopyLastColumns<sizeof(T)>(source, target, rows, safe, columns, s);
}

// Weaves `kRows` contiguous rows into one run, as from planes to pixels.
template <typename T, int kRows>
void InterleaveRows(const std::byte* source, std::byte* target, int64_t rows,
                    int64_t columns, const BlockStrides& strides) {
  const BlockStrides s = strides;
  const Tag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  int64_t i = 0;
  for (; rows == kRows && i + kLanes <= columns; i += kLanes) {
    const auto row = [&](int number) HWY_ATTR {
      return hn::LoadU(d, As<T>(source + number * s.source_row) + i);
    };
    T* to = As<T>(target) + i * kRows;
    if constexpr (kRows == 2) {
      hn::StoreInterleaved2(row(0), row(1), d, to);
    } else if constexpr (kRows == 3) {
      hn::StoreInterleaved3(row(0), row(1), row(2), d, to);
    } else {
      hn::StoreInterleaved4(row(0), row(1), row(2), row(3), d, to);
    }
  }
  CopyLastColumns<sizeof(T)>(source, target, rows, i, columns, s);
}

// Reads 16 bytes of as many source lines as a vector has lanes, and writes each
// position in them as one vector. Every round of interleaving moves one bit of
// an element's line number into its lane number.
template <typename T>
HWY_INLINE void TransposePatch(const std::byte* source, int64_t source_line,
                               std::byte* target, int64_t target_line) {
  const Tag<T> d;
  const hn::Full128<T> block;
  constexpr int kCount = 16 / sizeof(T);
  hn::Vec<Tag<T>> lines[kCount];
  HWY_UNROLL(16)
  for (int i = 0; i < kCount; ++i) {
    const auto low = hn::LoadU(block, As<T>(source + i * source_line));
#if HWY_MAX_BYTES > 16
    lines[i] = hn::Combine(
        d, hn::LoadU(block, As<T>(source + (i + kCount) * source_line)), low);
#else
    lines[i] = low;
#endif
  }
  HWY_UNROLL(4)
  for (int round = 0; round < hwy::FloorLog2(kCount); ++round) {
    hn::Vec<Tag<T>> mixed[kCount];
    HWY_UNROLL(8)
    for (int i = 0; i < kCount / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(d, lines[i], lines[i + kCount / 2]);
      mixed[2 * i + 1] =
          hn::InterleaveUpper(d, lines[i], lines[i + kCount / 2]);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kCount; ++i) lines[i] = mixed[i];
  }
  HWY_UNROLL(16)
  for (int i = 0; i < kCount; ++i) {
    hn::StoreU(lines[i], d, As<T>(target + i * target_line));
  }
}

// The source is contiguous down its columns, and the target along its rows.
// Ragged edges are covered by patches that overlap their neighbours.
template <typename T>
void Transpose(const std::byte* source, std::byte* target, int64_t rows,
               int64_t columns, const BlockStrides& strides) {
  const BlockStrides s = strides;
  constexpr int64_t kRows = 16 / sizeof(T);
  constexpr int64_t kColumns = hn::MaxLanes(Tag<T>());
  if (rows < kRows || columns < kColumns) {
    return CopyElements<sizeof(T)>(source, target, rows, columns, s);
  }
  for (int64_t next_row = 0; next_row < rows; next_row += kRows) {
    const int64_t row = HWY_MIN(next_row, rows - kRows);
    for (int64_t next = 0; next < columns; next += kColumns) {
      const int64_t column = HWY_MIN(next, columns - kColumns);
      TransposePatch<T>(
          source + row * sizeof(T) + column * s.source_column, s.source_column,
          target + row * s.target_row + column * sizeof(T), s.target_row);
    }
  }
}

// The same with the roles of rows and columns exchanged.
template <typename T>
void TransposeBack(const std::byte* source, std::byte* target, int64_t rows,
                   int64_t columns, const BlockStrides& s) {
  Transpose<T>(source, target, columns, rows,
               {s.source_column, s.source_row, s.target_column, s.target_row});
}

template <typename T>
BlockCopy::Function ChooseKernel(const BlockStrides& s) {
  constexpr int64_t kBytes = sizeof(T);
  if (s.target_column == kBytes) {
    if (s.source_column == 0) return GatherRows<T, 0>;
    if (s.source_column == -kBytes) return GatherRows<T, -1>;
    if (s.source_column == 2 * kBytes) return GatherRows<T, 2>;
    if (s.source_column == 3 * kBytes) return GatherRows<T, 3>;
    if (s.source_column == 4 * kBytes) return GatherRows<T, 4>;
    if (s.source_row == kBytes) return Transpose<T>;
  }
  if (s.source_column == kBytes && s.target_row == kBytes) {
    if (s.target_column == 2 * kBytes) return InterleaveRows<T, 2>;
    if (s.target_column == 3 * kBytes) return InterleaveRows<T, 3>;
    if (s.target_column == 4 * kBytes) return InterleaveRows<T, 4>;
    return TransposeBack<T>;
  }
  return CopyElements<kBytes>;
}

#else  // Emulated shuffles are slower than moving elements one by one.

template <typename T>
BlockCopy::Function ChooseKernel(const BlockStrides&) {
  return CopyElements<sizeof(T)>;
}

#endif

BlockCopy::Function ChooseBlockKernel(int64_t bytes, const BlockStrides& s) {
  if (s.source_column == bytes && s.target_column == bytes) return CopyRows;
  if (bytes == 1) return ChooseKernel<uint8_t>(s);
  if (bytes == 2) return ChooseKernel<uint16_t>(s);
  if (bytes == 4) return ChooseKernel<uint32_t>(s);
  if (bytes == 8) return ChooseKernel<uint64_t>(s);
  return CopyElements<16>;
}

}  // namespace
}  // namespace thunkrt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt {

HWY_EXPORT(ChooseBlockKernel);

BlockCopy::BlockCopy(int64_t element_bytes, const BlockStrides& strides)
    : kernel_(HWY_DYNAMIC_DISPATCH(ChooseBlockKernel)(element_bytes, strides)),
      strides_(strides) {}

}  // namespace thunkrt
#endif
