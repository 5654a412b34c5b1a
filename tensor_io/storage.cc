#include "tensor_io/storage.h"

#include <cstring>

#include "base/status.h"

namespace thunkrt {

absl::StatusOr<Tensor> TensorAt(const FileBytes& bytes, int64_t begin,
                                int64_t end, const Shape& shape) {
  RETURN_IF_ERROR(ValidateShape(shape));
  if (begin < 0 || begin > end || end > bytes.size) {
    return absl::DataLossError(
        absl::StrCat("the file is cut short or damaged: it has ", bytes.size,
                     " bytes, and the data runs from ", begin, " to ", end));
  }
  if (end - begin != shape.num_bytes()) {
    return absl::DataLossError(absl::StrCat(
        "the file is cut short or damaged: ", shape.ToString(), " takes ",
        shape.num_bytes(), " bytes, but there are ", end - begin));
  }
  const std::byte* data = bytes.data.get() + begin;
  if (reinterpret_cast<uintptr_t>(data) % ByteWidth(shape.type) != 0) {
    return Tensor::CopyOf(shape, data);
  }
  return Tensor(shape, bytes.At(begin));
}

absl::StatusOr<Tensor> GatherStrided(const Shape& shape, const std::byte* first,
                                     DimsView strides) {
  if (shape.num_elements() == 0 || strides == RowMajorStrides(shape.dims)) {
    return Tensor::CopyOf(shape, first);
  }
  ASSIGN_OR_RETURN(Tensor dense, Tensor::Zeros(shape));
  const int64_t width = ByteWidth(shape.type);
  const int64_t row_length = shape.dims.back();
  const int64_t step = strides.back() * width;
  const DimsView rows = DimsView(shape.dims).first(shape.rank() - 1);
  std::byte* to = dense.mutable_data();
  Dims row(rows.size());
  do {
    const std::byte* from = first;
    for (size_t d = 0; d < row.size(); ++d) from += row[d] * strides[d] * width;
    for (int64_t i = 0; i < row_length; ++i, to += width) {
      std::memcpy(to, from + i * step, width);
    }
  } while (NextIndex(rows, absl::MakeSpan(row)));
  return dense;
}

absl::StatusOr<Tensor> ToLayout(const Tensor& logical, const Layout& layout) {
  const Shape& shape = logical.shape();
  if (layout == Layout::RowMajor(shape.rank())) return logical;
  const Dims order(layout.minor_to_major.rbegin(),
                   layout.minor_to_major.rend());
  ASSIGN_OR_RETURN(
      const Tensor stored,
      GatherStrided({shape.type, Pick(shape.dims, order)}, logical.data(),
                    Pick(RowMajorStrides(shape.dims), order)));
  return stored.Reshaped(shape.dims);
}

absl::StatusOr<Tensor> FromLayout(const Tensor& stored, const Layout& layout) {
  const Shape& shape = stored.shape();
  if (layout == Layout::RowMajor(shape.rank())) return stored;
  return GatherStrided(shape, stored.data(), layout.Strides(shape.dims));
}

}  // namespace thunkrt
