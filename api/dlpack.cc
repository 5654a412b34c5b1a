#include <dlpack/dlpack.h>

#include <algorithm>
#include <optional>

#include "api/entry.h"
#include "api/errors.h"
#include "base/shape.h"

namespace thunkrt::api {
namespace {

// None for s4 and u4, which DLPack packs two to a byte.
std::optional<DLDataTypeCode> CodeOf(ElementType type) {
  if (BitWidth(type) == 4) return std::nullopt;
  if (type == ElementType::kPred) return kDLBool;
  if (type == ElementType::kBF16) return kDLBfloat;
  if (type == ElementType::kF8E4M3FN) return kDLFloat8_e4m3fn;
  if (type == ElementType::kF8E5M2) return kDLFloat8_e5m2;
  if (IsSignedInteger(type)) return kDLInt;
  if (IsUnsignedInteger(type)) return kDLUInt;
  return IsComplex(type) ? kDLComplex : kDLFloat;
}

bool IsHostMemory(DLDeviceType device) {
  return device == kDLCPU || device == kDLCUDAHost || device == kDLROCMHost;
}

// Null strides are row-major.
int64_t StrideOf(const DLTensor& tensor, int dimension) {
  if (tensor.strides != nullptr) return tensor.strides[dimension];
  return Product(DimsView(tensor.shape, tensor.ndim).subspan(dimension + 1));
}

bool HasHostLayout(const DLTensor& tensor, const thunkrt_port& port) {
  if (port.size == 0) return true;
  int64_t stride = 1;
  for (const int64_t d : DimsView(port.host_layout, port.rank)) {
    if (port.dims[d] != 1 && StrideOf(tensor, d) != stride) return false;
    stride *= port.dims[d];
  }
  return true;
}

absl::Status CheckTensor(const DLTensor& tensor, const thunkrt_port& port) {
  const auto type = static_cast<ElementType>(port.type);
  const DimsView dims(port.dims, port.rank);
  const auto mismatch = [&](const auto&... what) {
    return InvalidArgument("'", port.name, "' is ", ShapeText(port),
                           ", but its DLPack tensor ", what...);
  };
  if (port.formulas != nullptr)
    return mismatch("can be checked only against a bound port");
  if (!IsHostMemory(tensor.device.device_type)) {
    return mismatch("is on a device of type ", tensor.device.device_type);
  }
  if (tensor.dtype.code != CodeOf(type) ||
      tensor.dtype.bits != 8 * ByteWidth(type) || tensor.dtype.lanes != 1) {
    return mismatch("has type code ", tensor.dtype.code, " with ",
                    tensor.dtype.bits * tensor.dtype.lanes, " bits");
  }
  if (tensor.ndim != port.rank) return mismatch("has rank ", tensor.ndim);
  if ((port.rank > 0 && tensor.shape == nullptr) ||
      (port.size > 0 && tensor.data == nullptr)) {
    return mismatch("has no shape or no data");
  }
  if (!std::equal(dims.begin(), dims.end(), tensor.shape)) {
    return mismatch("is ", DimsToString(DimsView(tensor.shape, tensor.ndim)));
  }
  if (!HasHostLayout(tensor, port)) {
    const Layout layout{{port.host_layout, port.host_layout + port.rank}};
    return mismatch("is not dense in the layout ", layout.ToString());
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace thunkrt::api

thunkrt_error* thunkrt_buffer_from_dlpack(const thunkrt_port* port,
                                          const void* dl_tensor,
                                          thunkrt_buffer* buffer) {
  namespace api = thunkrt::api;
  return api::Guard([&]() -> absl::Status {
    RETURN_IF_ERROR(api::NotNull(port, "port"));
    RETURN_IF_ERROR(api::NotNull(dl_tensor, "dl_tensor"));
    RETURN_IF_ERROR(api::NotNull(buffer, "buffer"));
    const auto& tensor = *static_cast<const DLTensor*>(dl_tensor);
    RETURN_IF_ERROR(api::CheckTensor(tensor, *port));
    char* data = static_cast<char*>(tensor.data);
    *buffer = {port->size == 0 ? data : data + tensor.byte_offset, port->size,
               port->type};
    return absl::OkStatus();
  });
}
