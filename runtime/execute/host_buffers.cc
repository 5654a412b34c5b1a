#include "runtime/execute/host_buffers.h"

#include <algorithm>
#include <cstring>

#include "base/status.h"

namespace thunkrt {
namespace {

// Stands for empty buffers, so that no kernel is given a null pointer.
alignas(kAlignment) std::byte empty_buffer[1];

int64_t AlignmentOf(ElementType type) { return ByteWidth(RealType(type)); }

// Thunks may keep wider elements in a buffer than its port has, as when a
// result of bytes aliases a parameter of floats.
std::vector<int64_t> AlignmentsOfAllocations(const Executable& executable) {
  std::vector<int64_t> alignments(executable.allocations().size(), 1);
  for (const Thunk* thunk : executable.thunks()) {
    thunk->ForEachUse([&](const MemoryUse& use) {
      int64_t& alignment = alignments[use.slice.allocation];
      alignment = std::max(alignment, use.alignment);
    });
  }
  return alignments;
}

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
  const std::vector<int64_t> alignments = AlignmentsOfAllocations(executable);
  for (int32_t index = 0; index < alignments.size(); ++index) {
    const Allocation& allocation = executable.allocations()[index];
    const bool is_result = allocation.kind == Allocation::Kind::kResult;
    if (!is_result && allocation.kind != Allocation::Kind::kParameter) continue;
    Buffer& buffer =
        buffers_[(is_result ? first_result : 0) + allocation.index];
    buffer.allocation = index;
    buffer.alignment = std::max(buffer.alignment, alignments[index]);
  }
  for (const Alias& alias : signature_.aliases) {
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
    if (parameter.size == 0 || IsDonated(parameter)) continue;
    std::memcpy(results[alias.result], parameter.data, parameter.size);
  }
  return absl::OkStatus();
}

}  // namespace thunkrt
