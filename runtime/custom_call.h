#ifndef THUNKRT_RUNTIME_CUSTOM_CALL_H_
#define THUNKRT_RUNTIME_CUSTOM_CALL_H_

#include <cstddef>
#include <functional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/shape.h"

namespace thunkrt {

// A dense row-major array, lent for the length of a call.
struct CustomCallBuffer {
  std::byte* data = nullptr;
  const Shape* shape = nullptr;
};

struct CustomCallFrame {
  absl::Span<const CustomCallBuffer> inputs;  // Not to be written.
  absl::Span<const CustomCallBuffer> outputs;
  std::string_view config;
};

// May be called on any thread, and on several at once. A failure or an
// exception ends the run with the status Aborted.
using CustomCallFunction = std::function<absl::Status(const CustomCallFrame&)>;

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_CUSTOM_CALL_H_
