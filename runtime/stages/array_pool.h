#ifndef THUNKRT_RUNTIME_STAGES_ARRAY_POOL_H_
#define THUNKRT_RUNTIME_STAGES_ARRAY_POOL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "base/tensor.h"

namespace thunkrt {

// Memory for arrays whose sizes are known only as a call runs. A block comes
// back when its last tensor goes, on any thread, and is used again: fresh pages
// cost more than most thunks that fill them. Tensors may outlive the pool.
class ArrayPool : public std::enable_shared_from_this<ArrayPool> {
 public:
  // A call's arrays, and what it sets aside, may take `limit` bytes.
  explicit ArrayPool(int64_t limit) : limit_(limit) {}

  // Its elements are unspecified.
  absl::StatusOr<Tensor> New(const Shape& shape);
  // Says how much other memory the call has now.
  absl::Status SetAside(int64_t bytes);
  // The arrays that are left are the host's, and no longer count.
  void EndCall();

 private:
  void GiveBack(int64_t call, int64_t size,
                std::shared_ptr<std::byte> block) noexcept;
  void ShrinkSpareTo(int64_t bytes);

  const int64_t limit_;
  std::atomic<int64_t> call_ = 0;
  std::mutex mutex_;
  int64_t aside_bytes_ = 0;
  int64_t used_bytes_ = 0;
  int64_t most_used_bytes_ = 0;
  int64_t spare_bytes_ = 0;
  std::multimap<int64_t, std::shared_ptr<std::byte>> spare_;  // By size.
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_STAGES_ARRAY_POOL_H_
