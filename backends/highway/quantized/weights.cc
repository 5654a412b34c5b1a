#include "backends/highway/quantized/weights.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/status.h"
#include "runtime/scratch_layout.h"

namespace thunkrt::quantized {
namespace {

using Part = Packer::Part;

// Whether Packer::Unpack would give back every bit of the operand's slice.
bool PacksEveryBit(const ProductSpec& product, int index,
                   const PrepareParams& params) {
  const Operand& matrix = product.operand(index);
  const ElementType type = matrix.shape.type;
  const Slice slice = matrix.slice();
  if (slice.offset != matrix.offset || slice.size != matrix.shape.num_bytes() ||
      !HasDistinctElements(matrix)) {
    return false;
  }
  if (index != 1 || IsByte(type))
    return index != 1 || !product.paired || product.depth() % 2 == 0;
  return BitWidth(type) == 4 &&
         params.ConstantPasses(
             matrix, "has no spare bits", [&](const std::byte* first) {
               std::byte all{};
               for (const std::byte byte : std::span(first, slice.size))
                 all |= byte;
               return all <= std::byte{15};
             });
}

absl::StatusOr<PackedConstant> Prepack(const ProductSpec& product, int index,
                                       const Packer& packer,
                                       const PrepareParams& params) {
  const auto pack = [&](const std::byte* matrix, std::byte* packed) {
    for (int64_t panel = 0; panel < packer.panels(); ++panel)
      packer.Pack(matrix, panel, packed + panel * packer.panel_bytes());
    return absl::OkStatus();
  };
  Unpack unpack;
  if (PacksEveryBit(product, index, params)) {
    unpack = [packer](const std::byte* packed, std::byte* matrix) {
      for (int64_t panel = 0; panel < packer.panels(); ++panel)
        packer.Unpack(packed + panel * packer.panel_bytes(), panel, matrix);
    };
  }
  return params.PackConstant(product.operand(index), packer.format(),
                             packer.panels() * packer.panel_bytes(), pack,
                             std::move(unpack));
}

bool IsOneByte(const Operand& matrix) {
  return IsByte(matrix.shape.type) && matrix.shape.num_elements() > 0 &&
         matrix.slice().size == 1;
}

}  // namespace

absl::StatusOr<Weights> Weights::Create(const ProductSpec& product,
                                        int64_t panel_columns,
                                        const PrepareParams& params) {
  Weights self;
  self.pieces_ = Pieces(product.depth(), product.block_size);
  if (1.0 * self.pieces_.count() * self.pieces_.size() * sizeof(float) *
          RoundUp(product.shape.dims.back(), panel_columns) >
      kMaxBytes) {
    return absl::ResourceExhaustedError("the packed weights are too large");
  }
  self.sign_offset_ = SignOffset(product.type(1));
  self.scale_type_ = product.type(2);
  self.zero_point_type_ = product.type(3);
  if (IsOneByte(product.operand(3))) self.num_matrices_ = 2;
  ScratchLayout scratch;
  for (int i = 0; i < self.num_matrices_; ++i) {
    const Operand& operand = product.operand(1 + i);
    const Part integers =
        product.paired ? Part::kPairedWeights : Part::kWeights;
    Matrix& matrix = self.matrices_[i];
    matrix.packer = Packer(i == 0 ? integers : Part::kBlockValues, operand,
                           self.pieces_, panel_columns);
    if (product.depth() > 0 && params.IsConstant(operand)) {
      ASSIGN_OR_RETURN(matrix.packed,
                       Prepack(product, 1 + i, matrix.packer, params));
    } else {
      matrix.scratch_offset = scratch.Add(matrix.packer.panel_bytes()).offset;
    }
  }
  self.scratch_bytes_ = scratch.bytes();
  return self;
}

double Weights::bytes() const {
  double bytes = 0;
  for (const Matrix& matrix : matrices_)
    bytes += 1.0 * matrix.packer.panels() * matrix.packer.panel_bytes();
  return bytes;
}

Weights::Located Weights::Locate(const ExecuteParams& params,
                                 std::byte* const* data) const {
  Located located{.form = {.pieces = &pieces_,
                           .zero_points = data[3],
                           .scale_type = scale_type_,
                           .zero_point_type = zero_point_type_,
                           .common_zero = sign_offset_}};
  for (int i = 0; i < num_matrices_; ++i) {
    const PackedConstant& packed = matrices_[i].packed;
    located.arrays[i] = packed ? packed.Data(params) : data[1 + i];
  }
  if (num_matrices_ == 2) {
    const std::byte zero = *std::exchange(located.form.zero_points, nullptr);
    located.form.common_zero += zero_point_type_ == ElementType::kS8
                                    ? static_cast<int8_t>(zero)
                                    : static_cast<uint8_t>(zero);
  }
  return located;
}

Panel Weights::PanelAt(const Located& located, int64_t panel,
                       std::byte* scratch) const {
  const auto array = [&](int i) -> const std::byte* {
    const auto& [packer, packed, scratch_offset] = matrices_[i];
    if (packed) return located.arrays[i] + panel * packer.panel_bytes();
    packer.Pack(located.arrays[i], panel, scratch + scratch_offset);
    return scratch + scratch_offset;
  };
  Panel result = located.form;
  result.weights = array(0);
  result.scales = array(1);
  if (num_matrices_ == 3) result.zero_points = array(2);
  return result;
}

}  // namespace thunkrt::quantized
