#include <memory>
#include <utility>

#include "api/errors.h"
#include "api/handles.h"
#include "api/user_data.h"

struct thunkrt_call {
  const thunkrt::CustomCallFrame& frame;
};

namespace thunkrt::api {
namespace {

thunkrt_array ArrayAt(absl::Span<const CustomCallBuffer> buffers,
                      size_t index) {
  if (index >= buffers.size()) return {.type = THUNKRT_UNTYPED};
  return ArrayOf(*buffers[index].shape, buffers[index].data);
}

const CustomCallFrame& FrameOf(const thunkrt_call* call) {
  static constexpr CustomCallFrame kEmpty;
  return call == nullptr ? kEmpty : call->frame;
}

CustomCallFunction Wrap(thunkrt_custom_call function, UserData user_data) {
  return [function, data = std::make_shared<UserData>(std::move(user_data))](
             const CustomCallFrame& frame) {
    const thunkrt_call call{frame};
    const std::unique_ptr<thunkrt_error, void (*)(thunkrt_error*)> error(
        function(data->get(), &call), thunkrt_error_destroy);
    if (error == nullptr) return absl::OkStatus();
    return absl::AbortedError(thunkrt_error_message(error.get()));
  };
}

}  // namespace
}  // namespace thunkrt::api

using thunkrt::api::ArrayAt;
using thunkrt::api::FrameOf;

size_t thunkrt_call_num_inputs(const thunkrt_call* call) {
  return FrameOf(call).inputs.size();
}

size_t thunkrt_call_num_outputs(const thunkrt_call* call) {
  return FrameOf(call).outputs.size();
}

thunkrt_array thunkrt_call_input(const thunkrt_call* call, size_t index) {
  return ArrayAt(FrameOf(call).inputs, index);
}

thunkrt_array thunkrt_call_output(const thunkrt_call* call, size_t index) {
  return ArrayAt(FrameOf(call).outputs, index);
}

const char* thunkrt_call_config(const thunkrt_call* call, size_t* size) {
  if (size != nullptr) *size = FrameOf(call).config.size();
  return FrameOf(call).config.data();
}

thunkrt_error* thunkrt_runtime_register_custom_call(
    thunkrt_runtime* runtime, const char* target, thunkrt_custom_call function,
    void* user_data, void (*release)(void* user_data)) {
  namespace api = thunkrt::api;
  api::UserData owned(user_data, release);
  return api::GuardLocking([&]() -> absl::Status {
    RETURN_IF_ERROR(api::NotNull(runtime, "runtime"));
    RETURN_IF_ERROR(api::NotNull(target, "target"));
    RETURN_IF_ERROR(api::NotNull(function, "function"));
    return runtime->runtime->RegisterCustomCall(
        target, api::Wrap(function, std::move(owned)));
  });
}
