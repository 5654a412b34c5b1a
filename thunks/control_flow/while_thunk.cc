#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "base/scalar_bits.h"
#include "base/status.h"
#include "runtime/create_thunk.h"
#include "runtime/nested_run.h"
#include "thunks/control_flow/control_flow_thunk.h"

namespace thunkrt {
namespace {

using generated::ScalarWriter;
using generated::Value;

constexpr int kCondition = 0;
constexpr int kBody = 1;

// For the schedule's estimate, where the count is not known.
constexpr double kAssumedTrips = 16;

// Trips that are known to run are written out, up to so many instructions and
// trips, since their indices and what they read from constants then fold.
constexpr int64_t kMostPeeledSize = 1024;
constexpr int64_t kMostPeeledTrips = 16;

// In nanoseconds, writing a function and each of its instructions. A loop gets
// one if that is made up for within so many runs.
constexpr double kFunctionCost = 30'000;
constexpr double kInstructionCost = 150;
constexpr double kMostRunsToRepay = 200;

class WhileThunk final : public ControlFlowThunk {
 public:
  WhileThunk(ThunkSetup info, std::optional<int64_t> trip_count,
             std::vector<Body> sequences)
      : ControlFlowThunk(std::move(info), std::move(sequences),
                         trip_count ? *trip_count : kAssumedTrips),
        trip_count_(trip_count) {
    set_generates(unrolled_size() > 0 && RepaysItsCode());
  }

  absl::Status Prepare(const PrepareParams& params) override {
    if (!generates()) return absl::OkStatus();
    ScalarWriter writer(params);
    Unroll(writer);
    code_ = std::move(writer).Finish("loop:" + info().name);
    if (code_ != nullptr) set_implementation("generated:loop");
    return absl::OkStatus();
  }

  int64_t unrolled_size() const override {
    if (!trip_count_)
      return UnrolledSizeGiven(2 * SizeOf(kCondition) + SizeOf(kBody));
    if (!outputs().empty() && !outputs()[0].dynamic_offsets.empty()) return 0;
    return UnrolledSizeGiven(SizeOf(kBody) * (IsShort() ? *trip_count_ : 1));
  }

  void Unroll(ScalarWriter& writer) const override {
    trip_count_ ? UnrollCounted(writer) : UnrollWhileTrue(writer);
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    if (code_ != nullptr && !IsObserved(params)) {
      // The cause of a failure is already recorded.
      return code_->As<generated::LoopFunction>()(params.allocations, &params)
                 ? absl::OkStatus()
                 : absl::CancelledError();
    }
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

  bool RepaysItsCode() const {
    return !trip_count_ || generated::IsEager(settings()) ||
           kFunctionCost + kInstructionCost * unrolled_size() <=
               kMostRunsToRepay * saved_nanoseconds() * *trip_count_;
  }

  bool MayPeel(int64_t trips) const {
    return is_straight() && trips <= kMostPeeledTrips &&
           trips * (SizeOf(kCondition) + SizeOf(kBody)) <= kMostPeeledSize;
  }
  bool IsShort() const { return *trip_count_ <= 1 || MayPeel(*trip_count_); }

  // `trip` has 64 bits.
  void UnrollTrip(ScalarWriter& writer, Value trip) const {
    if (!outputs().empty()) {
      const int width = ByteWidth(outputs()[0].shape.type);
      if (width < 8) trip = writer.Convert(generated::Op::kTruncate, 4, trip);
      writer.Write(
          writer.Locate(outputs()[0]), 0,
          writer.Integer(generated::Op::kAnd, trip, LowBits(8 * width)));
    }
    UnrollSequence(writer, kBody);
  }

  void UnrollCounted(ScalarWriter& writer) const {
    if (IsShort()) {
      for (int64_t trip = 0; trip < *trip_count_; ++trip)
        UnrollTrip(writer, writer.Constant(8, trip));
      return;
    }
    // The body may overwrite the counter that it is given, but not this one.
    const generated::Address trips = writer.NewCell(8);
    writer.StoreCounter(trips, writer.Constant(8, 0));
    writer.Forget({trips.space, trips.offset, trips.offset + 8});
    writer.ForgetWrites(*this);
    const int64_t start = writer.size();
    const auto loop = writer.BeginLoop();
    UnrollTrip(writer, writer.LoadCounter(trips));
    const Value next = writer.Integer(generated::Op::kAdd,
                                      writer.LoadCounter(trips), uint64_t{1});
    writer.StoreCounter(trips, next);
    writer.PollSince(start);
    writer.RepeatIf(writer.Compare(generated::Condition::kLess, next,
                                   writer.Constant(8, *trip_count_)),
                    loop);
  }

  Value UnrollCondition(ScalarWriter& writer) const {
    UnrollSequence(writer, kCondition);
    const Value pred = writer.Read(writer.Locate(inputs()[0]));
    return writer.Compare(generated::Condition::kNotEqual, pred,
                          writer.Like(pred, 0));
  }

  void UnrollWhileTrue(ScalarWriter& writer) const {
    Value holds = UnrollCondition(writer);
    for (int64_t trips = 1; writer.BitsOf(holds).value_or(0) != 0 &&
                            MayPeel(trips) && writer.size() < kLargestUnrolled;
         ++trips) {
      UnrollSequence(writer, kBody);
      holds = UnrollCondition(writer);
    }
    if (writer.BitsOf(holds) == 0) return;
    const auto done = writer.NewLabel();
    writer.JumpIf(writer.Not(holds), done);
    writer.ForgetWrites(*this);
    const int64_t start = writer.size();
    const auto loop = writer.BeginLoop();
    UnrollSequence(writer, kBody);
    holds = UnrollCondition(writer);
    writer.PollSince(start);
    writer.RepeatIf(holds, loop);
    writer.Bind(done);
    writer.ForgetWrites(*this);
  }

  const std::optional<int64_t> trip_count_;
  std::shared_ptr<const generated::Code> code_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const spec::While& spec) {
  std::vector<Body> sequences(2);
  ASSIGN_OR_RETURN(sequences[kCondition],
                   Body::Create(spec.condition, info.settings));
  ASSIGN_OR_RETURN(sequences[kBody], Body::Create(spec.body, info.settings));
  return std::make_unique<WhileThunk>(
      std::move(info),
      spec.trip_count ? spec.trip_count->known() : std::nullopt,
      std::move(sequences));
}

}  // namespace thunkrt
