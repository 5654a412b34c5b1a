#ifndef THUNKRT_RUNTIME_EXECUTE_HOST_BUFFERS_H_
#define THUNKRT_RUNTIME_EXECUTE_HOST_BUFFERS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "program/signature.h"
#include "runtime/load/executable.h"

namespace thunkrt {

// Checks the buffers of each call, and makes allocations point at them.
class HostBuffers {
 public:
  // `executable` must outlive this.
  explicit HostBuffers(const Executable& executable);

  // Follows Executable::Refit.
  void Refit(absl::Span<Thunk* const> replanned);

  // Sets the host's entries of `addresses`, which is the same table each time,
  // and copies each aliased parameter that is not donated into its result,
  // whose further bytes it zeroes. Allocates only to report an error, and then
  // has written no buffer.
  absl::Status Bind(absl::Span<const void* const> parameters,
                    absl::Span<void* const> results,
                    absl::Span<std::byte*> addresses);

 private:
  static constexpr int32_t kNone = -1;

  struct Buffer {
    const Port* port = nullptr;
    bool is_result = false;
    int64_t size = 0;
    int64_t alignment = 1;
    int32_t allocation = kNone;
    int32_t aliased_result = kNone;  // A position in buffers_.
    std::byte* data = nullptr;       // As last passed.

    uintptr_t begin() const { return reinterpret_cast<uintptr_t>(data); }
    uintptr_t end() const { return begin() + size; }
    std::string Describe() const;
  };

  bool IsDonated(const Buffer& buffer) const;
  absl::Status CheckAddresses() const;
  absl::Status CheckOverlaps();

  void AlignFor(const Thunk& thunk);

  const Signature& signature_;
  std::vector<Buffer> buffers_;     // Parameters, then results.
  std::vector<int32_t> buffer_of_;  // By allocation, or kNone.
  std::vector<const Buffer*> by_address_;
  bool checked_ = false;  // Whether the addresses last passed were good.
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_EXECUTE_HOST_BUFFERS_H_
