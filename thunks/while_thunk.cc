#include "thunks/while_thunk.h"

#include <cstring>
#include <utility>
#include <vector>

#include "thunks/checks.h"
#include "thunks/control_flow_thunk.h"

namespace thunkrt {
namespace {

constexpr int kCondition = 0;
constexpr int kBody = 1;

// For the schedule's estimate, where the count is not known.
constexpr double kAssumedTrips = 16;

class WhileThunk final : public ControlFlowThunk {
 public:
  WhileThunk(ThunkInfo info, std::optional<int64_t> trip_count,
             std::vector<ThunkSequence> sequences)
      : ControlFlowThunk(std::move(info), std::move(sequences),
                         trip_count ? *trip_count : kAssumedTrips),
        trip_count_(trip_count) {}

  std::string_view kind() const override { return "while"; }

  absl::Status Execute(const ExecuteParams& params) const override {
    if (!trip_count_) return RunWhileTrue(params);
    if (outputs().empty()) return RunCounted<int64_t>(params, nullptr);
    std::byte* counter = params.Data(outputs()[0]);
    switch (ByteWidth(outputs()[0].shape.type)) {
      case 1:
        return RunCounted<int8_t>(params, counter);
      case 2:
        return RunCounted<int16_t>(params, counter);
      case 4:
        return RunCounted<int32_t>(params, counter);
      default:
        return RunCounted<int64_t>(params, counter);
    }
  }

 private:
  absl::Status RunWhileTrue(const ExecuteParams& params) const {
    while (true) {
      RETURN_IF_ERROR(params.RunSequence(*this, kCondition));
      if (*params.Data<uint8_t>(inputs()[0]) == 0) return absl::OkStatus();
      RETURN_IF_ERROR(params.RunSequence(*this, kBody));
    }
  }

  template <typename Counter>
  absl::Status RunCounted(const ExecuteParams& params,
                          std::byte* counter) const {
    for (int64_t trip = 0, trips = *trip_count_; trip < trips; ++trip) {
      const auto value = static_cast<Counter>(trip);
      if (counter != nullptr) std::memcpy(counter, &value, sizeof value);
      RETURN_IF_ERROR(params.RunSequence(*this, kBody));
    }
    return absl::OkStatus();
  }

  const std::optional<int64_t> trip_count_;
};

absl::Status ExpectCountedLoop(const ThunkInfo& info, int64_t trip_count,
                               const ThunkSequence& condition) {
  RETURN_IF_ERROR(ExpectCounts(info, 0, info.outputs.empty() ? 0 : 1));
  if (trip_count < 0) {
    return InvalidArgument("the trip count cannot be ", trip_count);
  }
  if (!condition.empty()) {
    return InvalidArgument("a loop with a trip count has no condition");
  }
  if (info.outputs.empty()) return absl::OkStatus();
  const Shape& counter = info.outputs[0].shape;
  const int bits = BitWidth(counter.type) - IsSignedInteger(counter.type);
  if (!IsInteger(counter.type) || counter.num_elements() != 1 ||
      (bits < 63 && trip_count > int64_t{1} << bits)) {
    return InvalidArgument("the counter must be an integer scalar that holds ",
                           trip_count, " values, not ", counter.ToString());
  }
  return absl::OkStatus();
}

absl::Status ExpectPredicate(const ThunkInfo& info) {
  RETURN_IF_ERROR(ExpectCounts(info, 1, 0));
  const Shape& shape = info.inputs[0].shape;
  if (shape.type != ElementType::kPred || shape.num_elements() != 1) {
    return InvalidArgument("the condition must be a pred scalar, not ",
                           shape.ToString());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ThunkPtr> CreateWhileThunk(ThunkInfo info,
                                          std::optional<int64_t> trip_count,
                                          ThunkSequence condition,
                                          ThunkSequence body) {
  RETURN_IF_ERROR(trip_count ? ExpectCountedLoop(info, *trip_count, condition)
                             : ExpectPredicate(info));
  std::vector<ThunkSequence> sequences(2);
  sequences[kCondition] = std::move(condition);
  sequences[kBody] = std::move(body);
  return std::make_unique<WhileThunk>(std::move(info), trip_count,
                                      std::move(sequences));
}

}  // namespace thunkrt
