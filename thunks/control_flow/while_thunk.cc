#include <cstring>
#include <utility>
#include <vector>

#include "base/status.h"
#include "runtime/create_thunk.h"
#include "thunks/control_flow/control_flow_thunk.h"

namespace thunkrt {
namespace {

constexpr int kCondition = 0;
constexpr int kBody = 1;

// For the schedule's estimate, where the count is not known.
constexpr double kAssumedTrips = 16;

class WhileThunk final : public ControlFlowThunk {
 public:
  WhileThunk(ThunkSetup info, std::optional<int64_t> trip_count,
             std::vector<ThunkSequence> sequences)
      : ControlFlowThunk(std::move(info), std::move(sequences),
                         trip_count ? *trip_count : kAssumedTrips),
        trip_count_(trip_count) {}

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

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const spec::While& spec) {
  std::vector<ThunkSequence> sequences(2);
  ASSIGN_OR_RETURN(sequences[kCondition],
                   CreateThunks(spec.condition, info.settings));
  ASSIGN_OR_RETURN(sequences[kBody], CreateThunks(spec.body, info.settings));
  return std::make_unique<WhileThunk>(
      std::move(info),
      spec.trip_count ? spec.trip_count->known() : std::nullopt,
      std::move(sequences));
}

}  // namespace thunkrt
