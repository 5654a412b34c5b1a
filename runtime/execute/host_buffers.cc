#include "runtime/execute/host_buffers.h"

#include <algorithm>
#include <cstring>

#include "base/status.h"

namespace thunkrt {
namespace {

// Stands for empty buffers, so that no kernel is given a null pointer.
alignas(kAlignment) std::byte empty_buffer[1];

int64_t AlignmentOf(ElementType type) { return ByteWidth(RealType(type)); }

}  // namespace

HostBuffers::HostBuffers(const Executable& executable)
    : signature_(executable.signature()) {
  buffers_.reserve(signature_.parameters.size() + signature_.results.size());
  for (const Port& port : signature_.parameters) {
    buffers_.push_back(
        {&port, false, port.shape.num_bytes(), AlignmentOf(port.shape.type)});
  }
  const auto first_result = static_cast<int32_t>(buffers_.size());
  for (const Port& port : signature_.results) {
    buffers_.push_back(
        {&port, true, port.shape.num_bytes(), AlignmentOf(port.shape.type)});
  }
  for (const Allocation& allocation : executable.allocations()) {
    const bool is_result = allocation.kind == Allocation::Kind::kResult;
    int32_t& buffer = buffer_of_.emplace_back(kNone);
    if (!is_result && allocation.kind != Allocation::Kind::kParameter) continue;
    buffer = (is_result ? first_result : 0) + allocation.index;
    buffers_[buffer].allocation = static_cast<int32_t>(buffer_of_.size()) - 1;
  }
  for (const Thunk* thunk : executable.thunks()) AlignFor(*thunk);
  for (const Alias& alias : signature_.aliases) {
    buffers_[alias.parameter].aliased_result = first_result + alias.result;
  }
  by_address_.reserve(buffers_.size());
}

// Thunks may keep wider elements in a buffer than its port has, as when a
// result of bytes aliases a parameter of floats.
void HostBuffers::AlignFor(const Thunk& thunk) {
  thunk.ForEachUse([&](const MemoryUse& use) {
    const int32_t index = buffer_of_[use.slice.allocation];
    if (index == kNone) return;
    buffers_[index].alignment =
        std::max(buffers_[index].alignment, use.alignment);
  });
}

void HostBuffers::Refit(absl::Span<Thunk* const> replanned) {
  for (Buffer& buffer : buffers_) buffer.size = buffer.port->shape.num_bytes();
  for (const Thunk* thunk : replanned) AlignFor(*thunk);
  checked_ = false;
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
    if (buffer.begin() % buffer.alignment != 0) {
      return InvalidArgument("the buffer of ", buffer.Describe(),
                             " is not aligned to ", buffer.alignment, " bytes");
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
    const Buffer& result = buffers_[parameter.aliased_result];
    std::fill(result.data + parameter.size, result.data + result.size,
              std::byte{});
    if (parameter.size == 0 || IsDonated(parameter)) continue;
    std::memcpy(results[alias.result], parameter.data, parameter.size);
  }
  return absl::OkStatus();
}

}  // namespace thunkrt
