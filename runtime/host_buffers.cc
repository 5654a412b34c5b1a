#include "runtime/host_buffers.h"

#include <algorithm>
#include <cstring>

#include "base/status.h"

namespace thunkrt {
namespace {

// Stands for empty buffers, so that no kernel is given a null pointer.
alignas(kAlignment) std::byte empty_buffer[1];

}  // namespace

HostBuffers::HostBuffers(const Signature& signature,
                         absl::Span<const Allocation> allocations)
    : signature_(signature) {
  for (const Port& port : signature.parameters) {
    buffers_.push_back({&port, false, port.shape.num_bytes()});
  }
  const auto first_result = static_cast<int32_t>(buffers_.size());
  for (const Port& port : signature.results) {
    buffers_.push_back({&port, true, port.shape.num_bytes()});
  }
  for (int32_t index = 0; index < allocations.size(); ++index) {
    const Allocation& allocation = allocations[index];
    if (allocation.kind == Allocation::Kind::kParameter) {
      buffers_[allocation.index].allocation = index;
    } else if (allocation.kind == Allocation::Kind::kResult) {
      buffers_[first_result + allocation.index].allocation = index;
    }
  }
  for (const Alias& alias : signature.aliases) {
    buffers_[alias.parameter].aliased_result = first_result + alias.result;
  }
  by_address_.reserve(buffers_.size());
}

std::string HostBuffers::Buffer::Describe() const {
  return absl::StrCat(is_result ? "result '" : "parameter '", port->name, "'");
}

bool HostBuffers::IsDonated(const Buffer& buffer) const {
  return buffer.aliased_result != kNone &&
         buffers_[buffer.aliased_result].data == buffer.data;
}

absl::Status HostBuffers::CheckAddresses() const {
  for (const Buffer& buffer : buffers_) {
    if (buffer.size == 0) continue;
    if (buffer.data == nullptr) {
      return InvalidArgument("the buffer of ", buffer.Describe(), " is null");
    }
    const int64_t alignment = ByteWidth(RealType(buffer.port->shape.type));
    if (buffer.begin() % alignment != 0) {
      return InvalidArgument("the buffer of ", buffer.Describe(),
                             " is not aligned to ", alignment, " bytes");
    }
  }
  return absl::OkStatus();
}

absl::Status HostBuffers::CheckOverlaps() {
  by_address_.clear();
  for (const Buffer& buffer : buffers_) {
    if (buffer.size > 0 && !IsDonated(buffer)) by_address_.push_back(&buffer);
  }
  std::ranges::sort(by_address_, {}, &Buffer::begin);
  // Of the buffers so far, and of the results, the one that ends last.
  const Buffer* last = nullptr;
  const Buffer* last_result = nullptr;
  for (const Buffer* buffer : by_address_) {
    const Buffer* rival = buffer->is_result ? last : last_result;
    if (rival != nullptr && buffer->begin() < rival->end()) {
      return InvalidArgument("the buffers of ", rival->Describe(), " and ",
                             buffer->Describe(), " overlap");
    }
    if (last == nullptr || buffer->end() > last->end()) last = buffer;
    if (buffer->is_result) last_result = buffer;
  }
  return absl::OkStatus();
}

absl::Status HostBuffers::Bind(absl::Span<const void* const> parameters,
                               absl::Span<void* const> results,
                               absl::Span<std::byte*> addresses) {
  if (parameters.size() != signature_.parameters.size() ||
      results.size() != signature_.results.size()) {
    return InvalidArgument("expected ", signature_.parameters.size(),
                           " parameters and ", signature_.results.size(),
                           " results, but got ", parameters.size(), " and ",
                           results.size());
  }
  Buffer* next = buffers_.data();
  const auto take = [&](const void* data) {
    checked_ &= next->data == data;
    (next++)->data = static_cast<std::byte*>(const_cast<void*>(data));
  };
  for (const void* data : parameters) take(data);
  for (const void* data : results) take(data);

  if (!checked_) {
    RETURN_IF_ERROR(CheckAddresses());
    RETURN_IF_ERROR(CheckOverlaps());
    for (const Buffer& buffer : buffers_) {
      if (buffer.allocation == kNone) continue;
      addresses[buffer.allocation] =
          buffer.size > 0 ? buffer.data : empty_buffer;
    }
    checked_ = true;
  }
  for (const Alias& alias : signature_.aliases) {
    const Buffer& parameter = buffers_[alias.parameter];
    if (parameter.size == 0 || IsDonated(parameter)) continue;
    std::memcpy(results[alias.result], parameter.data, parameter.size);
  }
  return absl::OkStatus();
}

}  // namespace thunkrt
