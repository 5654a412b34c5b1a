#ifndef THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_PACKING_H_
#define THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_PACKING_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "backends/highway/quantized/kernels.h"
#include "program/operand.h"

namespace thunkrt::quantized {

Storage StorageOf(ElementType weights);
// What packing adds to weights, to make them unsigned.
int32_t SignOffset(ElementType weights);

// Moves one of a product's three matrices to and from the arrays of a Panel.
class Packer {
 public:
  enum class Part : uint8_t { kWeights, kPairedWeights, kBlockValues };

  Packer() = default;
  Packer(Part part, const Operand& matrix, const Pieces& pieces,
         int64_t panel_columns);

  int64_t panel_bytes() const { return panel_bytes_; }
  int64_t panels() const { return CeilDiv(columns_, panel_columns_); }
  // Differs between packers of one operand that write other bytes.
  std::string format() const;

  // `matrix` is the operand's first element.
  void Pack(const std::byte* matrix, int64_t panel, std::byte* packed) const;
  // The reverse, for integers of up to eight bits and for block values. An
  // element of four bits gets zeros in the rest of its byte.
  void Unpack(const std::byte* packed, int64_t panel, std::byte* matrix) const;

 private:
  // These two are for `count` weights from row `k` on: one lane's worth.
  uint32_t ReadLane(const std::byte* column, int64_t k, int64_t count) const;
  void WriteLane(uint32_t lane, std::byte* column, int64_t k,
                 int64_t count) const;
  // Calls `visit(packed offset, offset of the column, row, count)`.
  template <typename Visit>
  void ForEachElement(int64_t panel, const Visit& visit) const;

  Part part_ = Part::kWeights;
  ElementType type_ = ElementType::kU8;
  Storage storage_ = Storage::kBytes;
  Pieces pieces_;
  int64_t columns_ = 0;
  int64_t row_stride_ = 0;  // In bytes.
  int64_t column_stride_ = 0;
  int64_t panel_columns_ = 1;
  int64_t panel_bytes_ = 0;
};

}  // namespace thunkrt::quantized

#endif  // THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_PACKING_H_
