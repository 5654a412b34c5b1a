#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "base/status.h"
#include "program/operations/message_format.h"
#include "runtime/create_thunk.h"

namespace thunkrt {
namespace {

class AssertThunk final : public Thunk {
 public:
  AssertThunk(ThunkSetup info, op::Assert op)
      : Thunk(std::move(info)), op_(std::move(op)) {
    set_implementation("runtime");
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const int64_t count = inputs()[0].shape.num_elements();
    if (count == 0) return absl::OkStatus();
    const std::byte* holds = params.Data(inputs()[0]);
    const auto* failed =
        static_cast<const std::byte*>(std::memchr(holds, 0, count));
    if (failed == nullptr) return absl::OkStatus();
    if (op_.formatted) return FormattedFailure(params);
    if (inputs().size() == 1) return op_.Failure(std::nullopt);
    const ElementType type = inputs()[1].shape.type;
    return op_.Failure(Scalar::Load(
        type, params.Data(inputs()[1]) + (failed - holds) * ByteWidth(type)));
  }

 private:
  absl::Status FormattedFailure(const ExecuteParams& params) const {
    ASSIGN_OR_RETURN(
        const op::MessageFormat format,
        op::MessageFormat::Parse(op_.message, inputs().size() - 1));
    return absl::InvalidArgumentError(format.Fill([&](size_t field) {
      const Operand& value = inputs()[field + 1];
      return op::MessageFormat::Array{value.shape, params.Data(value)};
    }));
  }

  const op::Assert op_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::Assert& op) {
  return std::make_unique<AssertThunk>(std::move(info), op);
}

}  // namespace thunkrt
