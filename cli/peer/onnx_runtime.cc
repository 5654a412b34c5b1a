#include "cli/peer/onnx_runtime.h"

#include <cstdlib>
#include <utility>

#include "base/status.h"
#include "cli/terminal.h"
#include "compiler/onnx/description.h"
#include "tensor_io/storage.h"

namespace thunkrt::cli {
namespace {

constexpr char kWorker[] =
#include "cli/peer/worker.inc"
    ;

std::string Python() {
  const char* chosen = std::getenv("THUNKRT_PYTHON");
  return chosen != nullptr && *chosen != 0 ? chosen : "python3";
}

absl::Status NoAnswer() {
  return InvalidArgument("ONNX Runtime gave no answer through ", Python(),
                         "; set THUNKRT_PYTHON to a Python that has it");
}

}  // namespace

absl::Status OnnxRuntime::CheckOptions(const Options& options) {
  const std::string& path = options.models[0];
  RETURN_IF_ERROR(Annotate(DescribeOnnx({path}).status(),
                           "ONNX Runtime needs the ONNX model itself"));
  const std::pair<bool, const char*> refused[] = {
      {!options.compile.weights.empty(), "--weights"},
      {!options.compile.cut_from.empty(), "--from"},
      {options.stage.has_value(), "--stage"},
      {options.bench.cold, "--cold"}};
  for (const auto& [is_given, flag] : refused) {
    if (is_given) return InvalidArgument(flag, " cannot apply to ONNX Runtime");
  }
  return absl::OkStatus();
}

absl::StatusOr<OnnxRuntime> OnnxRuntime::Open(
    const Options& options, const Caller& caller,
    const std::vector<std::string>& values) {
  const Progress progress("loading the model in ONNX Runtime");
  const Signature signature = caller.signature();
  Json outputs = Json::array();
  for (const Port& port : signature.results) {
    outputs.push_back({{"name", port.name},
                       {"as", absl::StrCat("out", port.number)},
                       {"labels", port.labels}});
  }
  for (const std::string& value : values)
    outputs.push_back({{"name", value}, {"as", value}, {"labels", nullptr}});
  Message request{
      {{"do", "open"},
       {"path", options.models[0]},
       {"threads", caller.num_threads()},
       {"outputs", outputs},
       {"adds_outputs", !values.empty() || !options.compile.cut_to.empty()}}};
  for (size_t i = 0; i < signature.parameters.size(); ++i) {
    const Port& port = signature.parameters[i];
    ASSIGN_OR_RETURN(Tensor input,
                     FromLayout(caller.inputs()[i], port.host_layout));
    request.tensors.push_back({port.name, std::move(input)});
  }
  OnnxRuntime runtime;
  ASSIGN_OR_RETURN(runtime.worker_,
                   ChildProcess::Start({Python(), "-c", kWorker}));
  ASSIGN_OR_RETURN(const Message reply, runtime.Ask(std::move(request)));
  runtime.name_ = "ONNX Runtime " + reply.fields.value("version", "");
  runtime.load_ms_ = reply.fields.value("load_ms", 0.0);
  return runtime;
}

absl::StatusOr<std::vector<NamedTensor>> OnnxRuntime::Run() {
  const Progress progress("running ONNX Runtime");
  ASSIGN_OR_RETURN(Message reply, Ask({{{"do", "run"}}}));
  return std::move(reply.tensors);
}

absl::StatusOr<Timings> OnnxRuntime::Time(const Pace& pace) {
  ASSIGN_OR_RETURN(const Message reply,
                   Ask({{{"do", "time"},
                         {"seconds", pace.seconds},
                         {"runs", pace.runs ? Json(*pace.runs) : Json()}}}));
  const auto calls = reply.tensors.at(0).tensor.elements<float>();
  return Timings{{calls.begin(), calls.end()},
                 reply.fields.value("seconds", 0.0)};
}

// A message is a line of JSON, and then the elements of the tensors it lists.
absl::StatusOr<OnnxRuntime::Message> OnnxRuntime::Ask(Message request) {
  Json& listed = request.fields["tensors"] = Json::array();
  for (const auto& [name, tensor] : request.tensors) {
    listed.push_back({{"name", name},
                      {"type", ElementTypeName(tensor.shape().type)},
                      {"dims", tensor.shape().dims}});
  }
  // If the worker has ended early, it may still have said why.
  std::string line = ToJson(request.fields) + "\n";
  worker_->Write(line.data(), line.size());
  for (const auto& [name, tensor] : request.tensors)
    worker_->Write(tensor.data(), tensor.shape().num_bytes());

  if (!worker_->ReadLine(line)) return NoAnswer();
  Message reply{Json::parse(line, nullptr, /*allow_exceptions=*/false)};
  if (!reply.fields.is_object()) return NoAnswer();
  if (reply.fields.contains("error"))
    return InvalidArgument(reply.fields.value("error", ""));
  for (const Json& item : reply.fields["tensors"]) {
    const auto type = ParseElementType(item.value("type", ""));
    if (!type) return NoAnswer();
    ASSIGN_OR_RETURN(Tensor tensor,
                     Tensor::Zeros({*type, item.at("dims").get<Dims>()}));
    if (!worker_->Read(tensor.mutable_data(), tensor.shape().num_bytes()))
      return NoAnswer();
    reply.tensors.push_back({item.value("name", ""), std::move(tensor)});
  }
  worker_->Pause();
  return reply;
}

}  // namespace thunkrt::cli
