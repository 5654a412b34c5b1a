#include "cli/run/request.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/names.h"
#include "base/status.h"
#include "cli/run/seeded_inputs.h"
#include "cli/run/tensor_arguments.h"
#include "tensor_io/storage.h"

namespace thunkrt::cli {
namespace {

// A message lists no more parameters than this.
constexpr size_t kMaxListedPorts = 8;

std::string ListPorts(absl::Span<const Port> ports) {
  std::string text =
      absl::StrJoin(ports.subspan(0, kMaxListedPorts), ", ",
                    [](std::string* out, const Port& port) {
                      absl::StrAppend(out, DescribeParameter(port), " ",
                                      port.shape.ToString());
                    });
  if (ports.size() > kMaxListedPorts) {
    absl::StrAppend(&text, " and ", ports.size() - kMaxListedPorts, " more");
  }
  return text;
}

bool Fits(const Signature& signature, const TensorArguments& given,
          bool may_be_partial) {
  const auto taken = MatchTensors(signature.parameters, given.tensors);
  if (!taken.ok()) return false;
  for (size_t i = 0; i < taken->size(); ++i) {
    if ((*taken)[i] < 0) {
      if (may_be_partial) continue;
      return false;
    }
    const Tensor& tensor = given.tensors[(*taken)[i]].tensor;
    if (!given.CanFit(tensor, signature.parameters[i].shape)) return false;
  }
  return true;
}

absl::StatusOr<int> ChooseEntry(const Program& program, const Options& options,
                                const TensorArguments& given) {
  const std::vector<EntryDef>& entries = program.outline().entries;
  if (!options.entry.empty() || entries.size() == 1 || given.tensors.empty()) {
    ASSIGN_OR_RETURN(const int entry, program.FindEntry(options.entry),
                     Annotate(_, "--entry"));
    return entry;
  }
  std::vector<int> fitting;
  std::string listing;
  for (int i = 0; i < entries.size(); ++i) {
    const Signature signature = Fixed(entries[i].signature);
    absl::StrAppend(&listing, "\n  ", signature.name, ": ",
                    ListPorts(signature.parameters));
    if (!Fits(signature, given, options.seed.has_value())) continue;
    if (signature.name == "main") return i;
    fitting.push_back(i);
  }
  if (fitting.size() == 1) return fitting[0];
  if (!fitting.empty()) {
    return InvalidArgument("the inputs fit several entry points; choose one ",
                           "with --entry:", listing);
  }
  const auto show = [](std::string* out, const NamedTensor& item) {
    absl::StrAppend(out, item.name, item.name.empty() ? "" : " ",
                    item.tensor.shape().ToString());
  };
  return InvalidArgument(
      "no entry point takes ",
      absl::StrJoin(absl::MakeSpan(given.tensors).subspan(0, kMaxListedPorts),
                    ", ", show),
      "; there are:", listing);
}

absl::StatusOr<std::vector<Tensor>> BindInputs(const EntryDef& entry,
                                               const TensorArguments& given,
                                               std::optional<uint64_t> seed) {
  const std::vector<Port> ports = Fixed(entry.signature).parameters;
  ASSIGN_OR_RETURN(const std::vector<int> taken,
                   MatchTensors(ports, given.tensors));
  const SeededInputs seeded(entry, seed.value_or(0));
  std::vector<Tensor> inputs(ports.size());
  std::vector<Port> missing;
  for (size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    if (taken[i] >= 0) {
      const Tensor& tensor = given.tensors[taken[i]].tensor;
      ASSIGN_OR_RETURN(const Tensor fitted,
                       given.Fit(tensor, port.shape,
                                 "the input for " + DescribeParameter(port)));
      ASSIGN_OR_RETURN(inputs[i], ToLayout(fitted, port.host_layout));
    } else if (seed) {
      ASSIGN_OR_RETURN(inputs[i], seeded.Make(port));
    } else {
      missing.push_back(port);
    }
  }
  if (missing.empty()) return inputs;
  return InvalidArgument("the input is missing for ", ListPorts(missing),
                         "; give --input NAME=FILE, or --seed N to make it up");
}

// A small file can describe huge ports, whose buffers we would have to fill.
absl::Status CheckPortBytes(const Signature& signature, const Limits& limits) {
  int64_t bytes = 0;
  for (const auto* ports : {&signature.parameters, &signature.results}) {
    for (const Port& port : *ports) {
      bytes = std::min(bytes + port.shape.num_bytes(), kMaxBytes);
    }
  }
  return Annotate(
      CheckLimit("max_context_bytes", bytes, limits.max_context_bytes),
      "the size of the parameters and results");
}

// So that one file can serve as --input and as --expect.
bool IsForAResult(const std::string& name, const ProgramDef& program) {
  return NumberAfter(name, "out") &&
         std::ranges::none_of(program.entries, [&](const EntryDef& entry) {
           return std::ranges::count(entry.signature.parameters, name,
                                     &SymbolicPort::name) > 0;
         });
}

}  // namespace

absl::StatusOr<Request> OpenRequest(const Options& options,
                                    std::optional<uint64_t> usual_seed) {
  ASSIGN_OR_RETURN(Model opened, OpenModel(options));
  Request request{.model = std::move(opened),
                  .threads = options.threads.empty() ? 0 : options.threads[0]};
  const Model& model = request.model;
  const Program& program = model.program;
  const std::vector<EntryDef>& entries = program.outline().entries;

  if (!std::ranges::all_of(entries, &EntryDef::is_fixed))
    return Unimplemented("the command cannot bind free sizes");
  const RecordedCall* recorded = program.recorded_call();
  if (recorded != nullptr && options.inputs.empty() && !options.seed &&
      (options.entry.empty() || options.entry == recorded->entry)) {
    ASSIGN_OR_RETURN(request.entry, program.FindEntry(recorded->entry));
    RETURN_IF_ERROR(
        CheckPortBytes(Fixed(entries[request.entry].signature), model.limits));
    request.inputs = recorded->inputs;
    if (request.threads == 0) request.threads = recorded->num_threads;
    request.is_recorded = true;
    return request;
  }
  ASSIGN_OR_RETURN(TensorArguments given,
                   TensorArguments::Read(options.inputs, model.limits));
  std::erase_if(given.tensors, [&](const NamedTensor& item) {
    return IsForAResult(item.name, program.outline());
  });
  ASSIGN_OR_RETURN(request.entry, ChooseEntry(program, options, given));
  const EntryDef& entry = entries[request.entry];
  RETURN_IF_ERROR(CheckPortBytes(Fixed(entry.signature), model.limits));
  const bool unspecified = options.inputs.empty() && !options.seed && !recorded;
  ASSIGN_OR_RETURN(
      request.inputs,
      BindInputs(entry, given, unspecified ? usual_seed : options.seed));
  return request;
}

absl::StatusOr<Caller> MakeCaller(const Request& request,
                                  const Options& options) {
  const Model& model = request.model;
  ASSIGN_OR_RETURN(const auto runtime,
                   Runtime::Create({request.threads, model.limits}));
  ASSIGN_OR_RETURN(const auto executable,
                   PrepareEntry(model, request.entry, runtime, options));
  return Caller::Create(executable, request.inputs);
}

}  // namespace thunkrt::cli
