#include "backends/highway/gemm/converting_copy.h"

#include "base/shape.h"
#include "base/status.h"
#include "base/tensor.h"

namespace thunkrt::gemm {

absl::StatusOr<ConvertingCopy> ConvertingCopy::Create(
    const ThunkSettings& settings, ElementType from, ElementType to,
    const BlockStrides& strides, int64_t columns) {
  ConvertingCopy copy;
  if (from == to) {
    copy.copy_ = BlockCopy(ByteWidth(to), strides);
    return copy;
  }
  if (IsByte(from) && to == ElementType::kS16 && strides.source_column == 1 &&
      strides.target_column == ByteWidth(to)) {
    copy.widen_ = SelectWidenKernel(from);
    copy.strides_ = strides;
    return copy;
  }
  Expression convert;
  convert.results = {
      convert.AddOp(ScalarOp::kConvert, to, {convert.AddInput(0, from)})};
  const BlockAccess source{from, strides.source_row / ByteWidth(from),
                           strides.source_column / ByteWidth(from)};
  const BlockAccess target{to, strides.target_row / ByteWidth(to),
                           strides.target_column / ByteWidth(to)};
  ASSIGN_OR_RETURN(
      copy.conversion_,
      TileProgram::Compile(settings, convert, {source}, {target}, columns));
  return copy;
}

int64_t ConvertingCopy::scratch_bytes() const {
  return conversion_ ? RoundUp(conversion_->scratch_bytes(), kAlignment) : 0;
}

}  // namespace thunkrt::gemm
