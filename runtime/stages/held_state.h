#ifndef THUNKRT_RUNTIME_STAGES_HELD_STATE_H_
#define THUNKRT_RUNTIME_STAGES_HELD_STATE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/tensor.h"
#include "runtime/stages/script_runner.h"

namespace thunkrt {

// Carries an entry's state from call to call: see program/state_names.h. State
// starts as zeros, with a length of 0 along an axis that grows. A pair that has
// an alias stays in one buffer; any other result becomes the next argument.
class HeldState {
 public:
  // No axis may grow beyond `capacity`. `entry` must outlive it.
  static absl::StatusOr<HeldState> Create(const PreparedEntry& entry,
                                          int64_t capacity);

  const std::vector<Alias>& pairs() const { return pairs_; }

  // Given the other arguments, sets those that are state. They last until the
  // state next changes.
  absl::Status Complete(absl::Span<Argument> arguments);
  // Takes those arguments, and gives every result. A failure leaves the state
  // as it was, unless part of it was being rewritten in place: calls are then
  // refused until it is reset.
  absl::StatusOr<std::vector<Tensor>> Call(ScriptRunner& runner,
                                           absl::Span<const Argument> arguments,
                                           const RunOptions& options);

  // Of the first array that grows, or else 0.
  int64_t length() const;
  // 0 resets it. Other lengths need every array to be appended to in place.
  absl::Status Cut(int64_t length);

 private:
  struct Array {
    Shape shape;
    std::shared_ptr<const std::byte> data;
    int64_t room = 0;  // The bytes of a buffer that it stays in.
    bool is_aliased = false;
    std::optional<int> axis;  // Along which it grows.
  };

  HeldState(const PreparedEntry& entry, int64_t capacity);

  std::optional<int64_t> GivenSize(absl::Span<const Argument> arguments,
                                   bool of_result, int32_t port,
                                   int axis) const;
  absl::Status Start(absl::Span<const Argument> arguments, size_t pair,
                     int64_t& total_bytes);
  absl::Status CheckRoom(size_t pair, const Shape& next) const;

  const PreparedEntry* entry_;
  int64_t capacity_;
  std::vector<Alias> pairs_;
  std::vector<Array> arrays_;   // By pair.
  std::vector<bool> is_state_;  // By parameter.
  bool has_started_ = false;
  bool is_spoilt_ = false;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_STAGES_HELD_STATE_H_
