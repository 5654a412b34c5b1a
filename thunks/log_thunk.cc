#include <memory>
#include <utility>

#include "base/status.h"
#include "program/operations/message_format.h"
#include "runtime/create_thunk.h"
#include "runtime/runtime.h"

namespace thunkrt {
namespace {

// Unlike other thunks it allocates as it runs, since text has no fixed length.
class LogThunk final : public Thunk {
 public:
  LogThunk(ThunkSetup info, op::MessageFormat format)
      : Thunk(std::move(info)), format_(std::move(format)) {
    set_implementation("runtime");
  }

  absl::Status Prepare(const PrepareParams& params) override {
    runtime_ = &params.runtime();
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    runtime_->Log(format_.Fill([&](size_t field) {
      const Operand& value = inputs()[field];
      return op::MessageFormat::Array{value.shape, params.Data(value)};
    }));
    return absl::OkStatus();
  }

 private:
  const op::MessageFormat format_;
  const Runtime* runtime_ = nullptr;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::Log& op) {
  ASSIGN_OR_RETURN(op::MessageFormat format,
                   op::MessageFormat::Parse(op.format, info.inputs.size()));
  return std::make_unique<LogThunk>(std::move(info), std::move(format));
}

}  // namespace thunkrt
