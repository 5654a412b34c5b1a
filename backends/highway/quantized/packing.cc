#include "backends/highway/quantized/packing.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/scalar.h"

namespace thunkrt::quantized {
namespace {

constexpr int64_t kLaneBytes = sizeof(uint32_t);

// Exchanges the bits under `mask` with those `distance` above.
uint32_t SwapBits(uint32_t bits, uint32_t mask, int distance) {
  const uint32_t differing = (bits ^ bits >> distance) & mask;
  return bits ^ differing ^ differing << distance;
}

// From eight nibbles in order to those of Storage::kNibbles, and back.
uint32_t Interleaved(uint32_t nibbles) {
  return SwapBits(SwapBits(nibbles, 0x0000FF00, 8), 0x00F000F0, 4);
}
uint32_t InOrder(uint32_t lane) {
  return SwapBits(SwapBits(lane, 0x00F000F0, 4), 0x0000FF00, 8);
}

uint32_t SignBits(ElementType type) {
  return SignOffset(type) * (BitWidth(type) == 4 ? 0x11111111U : 0x01010101U);
}

}  // namespace

Storage StorageOf(ElementType weights) {
  if (BitWidth(weights) == 4) return Storage::kNibbles;
  return IsByte(weights) ? Storage::kBytes : Storage::kFloats;
}

int32_t SignOffset(ElementType weights) {
  if (weights == ElementType::kS4) return 8;
  return weights == ElementType::kS8 ? 128 : 0;
}

Packer::Packer(Part part, const Operand& matrix, const Pieces& pieces,
               int64_t panel_columns)
    : part_(part),
      type_(matrix.shape.type),
      storage_(part == Part::kPairedWeights ? Storage::kNibbles
                                            : StorageOf(type_)),
      pieces_(pieces),
      columns_(matrix.shape.dims[1]),
      row_stride_(
          matrix.shape.dims[0] > 1 ? matrix.strides[0] * ByteWidth(type_) : 0),
      column_stride_(columns_ > 1 ? matrix.strides[1] * ByteWidth(type_) : 0),
      panel_columns_(panel_columns) {
  const int64_t column_bytes =
      part == Part::kBlockValues
          ? ByteWidth(type_)
          : pieces.groups() * LanesInGroup(storage_) * kLaneBytes;
  panel_bytes_ = pieces.count() * column_bytes * panel_columns;
}

std::string Packer::format() const {
  return absl::StrCat("quantized:", static_cast<int>(part_), ":",
                      pieces_.depth(), "/", pieces_.block_size(), ":",
                      panel_columns_);
}

template <typename Visit>
void Packer::ForEachElement(int64_t panel, const Visit& visit) const {
  const int64_t first = panel * panel_columns_;
  const int64_t columns = std::min(panel_columns_, columns_ - first);
  int64_t offset = 0;
  const auto visit_row = [&](int64_t width, int64_t row, int64_t count) {
    for (int64_t c = 0; c < columns && count > 0; ++c)
      visit(offset + c * width, (first + c) * column_stride_, row, count);
    offset += panel_columns_ * width;
  };
  const int64_t in_lane = kGroup / LanesInGroup(storage_);
  for (int64_t piece = 0; piece < pieces_.count(); ++piece) {
    if (part_ == Part::kBlockValues) {
      visit_row(ByteWidth(type_), pieces_.Block(piece), 1);
      continue;
    }
    const int64_t begin = pieces_.Begin(piece);
    const int64_t end = pieces_.End(piece);
    for (int64_t k = begin; k < begin + pieces_.size(); k += in_lane)
      visit_row(kLaneBytes, k, std::min(in_lane, end - k));
  }
}

inline uint32_t Packer::ReadLane(const std::byte* column, int64_t k,
                                 int64_t count) const {
  const bool paired = part_ == Part::kPairedWeights;
  const int bits = storage_ == Storage::kNibbles ? 4 : 8;
  uint32_t lane = 0;
  if (row_stride_ == 1 && count * bits == 32 &&
      (paired ? k % 2 == 0 : bits == 8)) {
    std::memcpy(&lane, column + (paired ? k / 2 : k), kLaneBytes);
  } else if (storage_ == Storage::kFloats) {
    const Scalar weight = Scalar::Load(type_, column + k * row_stride_);
    return std::bit_cast<uint32_t>(static_cast<float>(weight.AsDouble()));
  } else {
    for (int64_t row = k; row < k + count; ++row) {
      const auto byte =
          static_cast<uint32_t>(column[(paired ? row / 2 : row) * row_stride_]);
      const uint32_t weight = byte >> (paired ? row % 2 * 4 : 0);
      lane |= (weight & ((1U << bits) - 1)) << ((row - k) * bits);
    }
  }
  lane ^= SignBits(type_);
  return bits == 4 ? Interleaved(lane) : lane;
}

void Packer::WriteLane(uint32_t lane, std::byte* column, int64_t k,
                       int64_t count) const {
  const bool paired = part_ == Part::kPairedWeights;
  const int bits = storage_ == Storage::kNibbles ? 4 : 8;
  lane = (bits == 4 ? InOrder(lane) : lane) ^ SignBits(type_);
  for (int64_t row = k; row < k + count; ++row, lane >>= bits) {
    const auto weight = static_cast<std::byte>(lane & ((1U << bits) - 1));
    std::byte& byte = column[(paired ? row / 2 : row) * row_stride_];
    byte = paired && row % 2 == 1 ? byte | weight << 4 : weight;
  }
}

void Packer::Pack(const std::byte* matrix, int64_t panel,
                  std::byte* packed) const {
  std::memset(packed, 0, panel_bytes_);
  if (part_ == Part::kBlockValues) {
    return ForEachElement(
        panel, [&](int64_t to, int64_t column, int64_t row, int64_t) {
          std::memcpy(packed + to, matrix + column + row * row_stride_,
                      ByteWidth(type_));
        });
  }
  // A copy of the members, which the stores then cannot be taken to change.
  ForEachElement(panel, [=, self = *this](int64_t to, int64_t column, int64_t k,
                                          int64_t count) {
    const uint32_t lane = self.ReadLane(matrix + column, k, count);
    std::memcpy(packed + to, &lane, kLaneBytes);
  });
}

void Packer::Unpack(const std::byte* packed, int64_t panel,
                    std::byte* matrix) const {
  ForEachElement(panel,
                 [&](int64_t from, int64_t column, int64_t row, int64_t count) {
                   if (part_ == Part::kBlockValues) {
                     std::memcpy(matrix + column + row * row_stride_,
                                 packed + from, ByteWidth(type_));
                   } else {
                     uint32_t lane = 0;
                     std::memcpy(&lane, packed + from, kLaneBytes);
                     WriteLane(lane, matrix + column, row, count);
                   }
                 });
}

}  // namespace thunkrt::quantized
