#ifndef THUNKRT_CLI_PEER_ONNX_RUNTIME_H_
#define THUNKRT_CLI_PEER_ONNX_RUNTIME_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/bench/timing.h"
#include "cli/options.h"
#include "cli/peer/child_process.h"
#include "cli/report/format.h"
#include "cli/run/caller.h"

namespace thunkrt::cli {

// Whether --reference or --against names it.
inline bool IsOnnxRuntime(const std::string& name) {
  return name == "onnxruntime";
}

// The ONNX Runtime that $THUNKRT_PYTHON, or else python3, has installed, with
// one model and one set of inputs. It runs worker.py.
class OnnxRuntime {
 public:
  // Refuses options with which it would not compute what thunkrt does.
  static absl::Status CheckOptions(const Options& options);

  // Loads options.models[0], with the inputs and threads of `caller`. Its
  // results are the caller's, and then the intermediate `values`.
  static absl::StatusOr<OnnxRuntime> Open(
      const Options& options, const Caller& caller,
      const std::vector<std::string>& values = {});

  const std::string& name() const { return name_; }  // With its version.
  double load_ms() const { return load_ms_; }

  // Results are called outN. A value that is no tensor of numbers is left out.
  absl::StatusOr<std::vector<NamedTensor>> Run();
  // Its times include the few microseconds of a call from Python.
  absl::StatusOr<Timings> Time(const Pace& pace);

 private:
  struct Message {
    Json fields = Json::object();
    std::vector<NamedTensor> tensors;
  };

  OnnxRuntime() = default;

  absl::StatusOr<Message> Ask(Message request);

  std::unique_ptr<ChildProcess> worker_;
  std::string name_;
  double load_ms_ = 0;
};

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_PEER_ONNX_RUNTIME_H_
