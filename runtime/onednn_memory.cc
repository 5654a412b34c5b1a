#include "runtime/onednn_memory.h"

#include <algorithm>

#include "base/catch_exceptions.h"
#include "base/status.h"

namespace thunkrt {

absl::Status CatchOneDnn(absl::FunctionRef<void()> function) {
  return CatchExceptions([&] {
    try {
      function();
      return absl::OkStatus();
    } catch (const dnnl::error& error) {
      absl::StatusCode code = absl::StatusCode::kInternal;
      if (error.status == dnnl_out_of_memory) {
        code = absl::StatusCode::kResourceExhausted;
      } else if (error.status == dnnl_unimplemented ||
                 error.status == dnnl_invalid_arguments) {
        // oneDNN calls many valid shapes that it does not take invalid.
        code = absl::StatusCode::kUnimplemented;
      }
      return absl::Status(code, absl::StrCat("oneDNN: ", error.what()));
    }
  });
}

std::optional<dnnl::memory::data_type> OneDnnType(ElementType type) {
  using DataType = dnnl::memory::data_type;
  switch (type) {
    case ElementType::kS8:
      return DataType::s8;
    case ElementType::kU8:
      return DataType::u8;
    case ElementType::kS32:
      return DataType::s32;
    case ElementType::kF8E4M3FN:
      return DataType::f8_e4m3;
    case ElementType::kF8E5M2:
      return DataType::f8_e5m2;
    case ElementType::kF16:
      return DataType::f16;
    case ElementType::kBF16:
      return DataType::bf16;
    case ElementType::kF32:
      return DataType::f32;
    case ElementType::kF64:
      return DataType::f64;
    default:
      return std::nullopt;
  }
}

absl::StatusOr<dnnl::memory::desc> OneDnnDesc(const Operand& operand,
                                              int min_rank) {
  const auto type = OneDnnType(operand.shape.type);
  const int rank = std::max({operand.shape.rank(), min_rank, 1});
  if (!type || rank > DNNL_MAX_NDIMS) {
    return Unimplemented("oneDNN does not take ", operand.shape.ToString());
  }
  dnnl::memory::dims dims(rank - operand.shape.rank(), 1);
  dnnl::memory::dims strides(dims.size());
  dims.insert(dims.end(), operand.shape.dims.begin(), operand.shape.dims.end());
  strides.insert(strides.end(), operand.strides.begin(), operand.strides.end());

  // oneDNN recognises a layout by all of its strides, so those that mean
  // nothing get the values that a dense array would have.
  const bool empty = operand.shape.num_elements() == 0;
  int64_t inner_extent = 1;
  for (int d = rank - 1; d >= 0; --d) {
    if (dims[d] == 1 || empty) strides[d] = inner_extent;
    if (strides[d] < 0) {
      return Unimplemented("oneDNN does not take negative strides");
    }
    inner_extent = std::max(inner_extent, strides[d] * dims[d]);
  }
  dnnl::memory::desc desc;
  RETURN_IF_ERROR(
      CatchOneDnn([&] { desc = dnnl::memory::desc(dims, *type, strides); }));
  return desc;
}

}  // namespace thunkrt
