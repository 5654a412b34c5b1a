#include "cli/run/request.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/names.h"
#include "base/status.h"
#include "cli/run/tensor_arguments.h"
#include "program/bind.h"
#include "runtime/random_draws.h"
#include "tensor_io/storage.h"

namespace thunkrt::cli {
namespace {

// A message lists no more parameters than this.
constexpr size_t kMaxListedPorts = 8;

std::string ListPorts(absl::Span<const SymbolicPort> ports) {
  std::string text =
      absl::StrJoin(ports.subspan(0, kMaxListedPorts), ", ",
                    [](std::string* out, const SymbolicPort& port) {
                      absl::StrAppend(out, DescribeParameter(port), " ",
                                      port.shape.ToString());
                    });
  if (ports.size() > kMaxListedPorts) {
    absl::StrAppend(&text, " and ", ports.size() - kMaxListedPorts, " more");
  }
  return text;
}

// Whether the free sizes that the inputs and --dims give are within range.
bool AreInRange(const EntryDef& entry, const GivenDims& given,
                const NamedSizes& named) {
  const absl::StatusOr<NamedSizes> known = KnownSizes(entry, given, named);
  return known.ok() &&
         std::ranges::all_of(FreeSizesOf(entry), [&](const SizeVariable& size) {
           const auto value = known->find(size.name);
           return value == known->end() ||
                  (value->second >= size.least && value->second <= size.most);
         });
}

bool Fits(const EntryDef& entry, const TensorArguments& given,
          const NamedSizes& named, bool may_be_partial) {
  const std::vector<SymbolicPort>& ports = entry.signature.parameters;
  const auto taken = MatchTensors(ports, given.tensors);
  if (!taken.ok()) return false;
  GivenDims dims(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    if ((*taken)[i] < 0) {
      if (may_be_partial) continue;
      return false;
    }
    const Tensor& tensor = given.tensors[(*taken)[i]].tensor;
    if (!given.CanFit(tensor, ports[i].shape)) return false;
    if (!given.Fills(tensor)) dims[i] = tensor.shape().dims;
  }
  return AreInRange(entry, dims, named);
}

absl::StatusOr<int> ChooseEntry(const Model& model, const Options& options,
                                const TensorArguments& given) {
  const std::vector<EntryDef>& entries = model.program.outline().entries;
  if (!options.entry.empty() || entries.size() == 1 ||
      (given.tensors.empty() && model.dims.empty())) {
    ASSIGN_OR_RETURN(const int entry, model.program.FindEntry(options.entry),
                     Annotate(_, "--entry"));
    return entry;
  }
  const bool may_be_partial = options.seed || given.tensors.empty();
  std::vector<int> fitting, fixed;
  std::string listing;
  for (int i = 0; i < entries.size(); ++i) {
    const SymbolicSignature& signature = entries[i].signature;
    absl::StrAppend(&listing, "\n  ", signature.name, ": ",
                    ListPorts(signature.parameters));
    if (!Fits(entries[i], given, model.dims, may_be_partial)) continue;
    if (signature.name == "main") return i;
    fitting.push_back(i);
    if (entries[i].is_fixed()) fixed.push_back(i);
  }
  // One that was compiled for just these sizes is meant for them.
  if (fixed.size() == 1) return fixed[0];
  if (fitting.size() == 1) return fitting[0];
  if (!fitting.empty()) {
    return InvalidArgument("the inputs fit several entry points; choose one ",
                           "with --entry:", listing);
  }
  std::vector<std::string> asked;
  for (const auto& [name, value] : model.dims)
    asked.push_back(absl::StrCat(name, "=", value));
  for (const auto& [name, tensor] :
       absl::MakeSpan(given.tensors).subspan(0, kMaxListedPorts)) {
    asked.push_back(
        absl::StrCat(name, name.empty() ? "" : " ", tensor.shape().ToString()));
  }
  return InvalidArgument("no entry point takes ", absl::StrJoin(asked, ", "),
                         "; there are:", listing);
}

absl::StatusOr<GivenInput> FitInput(const SymbolicPort& port,
                                    const TensorArguments& given,
                                    const Tensor& tensor) {
  ASSIGN_OR_RETURN(const Tensor fitted,
                   given.Fit(tensor, port.shape,
                             "the input for " + DescribeParameter(port)));
  if (fitted.shape().rank() < port.shape.rank())
    return GivenInput{.fill = fitted};
  ASSIGN_OR_RETURN(const Tensor laid_out, ToLayout(fitted, port.host_layout));
  return GivenInput{.tensor = laid_out};
}

absl::StatusOr<std::vector<GivenInput>> MatchInputs(
    const EntryDef& entry, const TensorArguments& given, bool has_seed) {
  const std::vector<SymbolicPort>& ports = entry.signature.parameters;
  ASSIGN_OR_RETURN(const std::vector<int> taken,
                   MatchTensors(ports, given.tensors));
  std::vector<GivenInput> inputs(ports.size());
  std::vector<SymbolicPort> missing, deciding;
  for (int32_t i = 0; i < ports.size(); ++i) {
    if (taken[i] >= 0) {
      ASSIGN_OR_RETURN(
          inputs[i], FitInput(ports[i], given, given.tensors[taken[i]].tensor));
    } else if (DecidesShapes(entry, i)) {
      deciding.push_back(ports[i]);
    } else if (!has_seed) {
      missing.push_back(ports[i]);
    }
  }
  if (!deciding.empty()) {
    return InvalidArgument("the input is missing for ", ListPorts(deciding),
                           ": what decides a shape cannot be made up; give ",
                           "--input ", deciding[0].name, "=VALUE");
  }
  if (missing.empty()) return inputs;
  return InvalidArgument("the input is missing for ", ListPorts(missing),
                         "; give --input NAME=FILE, or --seed N to make it up");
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

absl::Status CheckPortBytes(const SymbolicSignature& signature,
                            const Limits& limits) {
  int64_t bytes = 0;
  for (const auto* ports : {&signature.parameters, &signature.results}) {
    for (const SymbolicPort& port : *ports) {
      if (!port.shape.is_fixed() ||
          std::ranges::count(port.shape.dims, Size(kFreeDimension)) > 0)
        continue;
      bytes = std::min(bytes + Fixed(port.shape).num_bytes(), kMaxBytes);
    }
  }
  return Annotate(
      CheckLimit("max_context_bytes", bytes, limits.max_context_bytes),
      "the size of the parameters and results");
}

absl::StatusOr<Request> MakeRequest(Model opened, const Options& options,
                                    std::optional<uint64_t> usual_seed) {
  Request request{.model = std::move(opened),
                  .threads = options.threads.empty() ? 0 : options.threads[0]};
  const Model& model = request.model;
  const Program& program = model.program;

  const RecordedCall* recorded = program.recorded_call();
  if (recorded != nullptr && options.inputs.empty() && !options.seed &&
      (options.entry.empty() || options.entry == recorded->entry)) {
    ASSIGN_OR_RETURN(request.entry, program.FindEntry(recorded->entry));
    RETURN_IF_ERROR(CheckPortBytes(request.def().signature, model.limits));
    for (const Tensor& input : recorded->inputs)
      request.inputs.push_back({.tensor = input});
    if (request.threads == 0) request.threads = recorded->num_threads;
    request.run_seed = recorded->seed;
    request.is_recorded = true;
    return request;
  }
  ASSIGN_OR_RETURN(TensorArguments given,
                   TensorArguments::Read(options.inputs, model.limits));
  std::erase_if(given.tensors, [&](const NamedTensor& item) {
    return IsForAResult(item.name, program.outline());
  });
  ASSIGN_OR_RETURN(request.entry, ChooseEntry(model, options, given));
  RETURN_IF_ERROR(CheckPortBytes(request.def().signature, model.limits));
  const bool unspecified = options.inputs.empty() && !options.seed && !recorded;
  const std::optional<uint64_t> seed = unspecified ? usual_seed : options.seed;
  request.seed = seed.value_or(0);
  // Models that are compared must draw the same numbers.
  static const uint64_t kSeedOfProcess = FreshSeed();
  request.run_seed = seed.value_or(kSeedOfProcess);
  ASSIGN_OR_RETURN(request.inputs,
                   MatchInputs(request.def(), given, seed.has_value()));
  return request;
}

absl::StatusOr<std::shared_ptr<const PreparedEntry>> Prepare(
    const Request& request, std::shared_ptr<Runtime> runtime,
    const Options& options) {
  ASSIGN_OR_RETURN(auto entry, PrepareEntry(request.model, request.entry,
                                            std::move(runtime), options));
  return request.stage ? entry->stages()[*request.stage] : entry;
}

absl::StatusOr<Request> OpenRequest(const Options& options) {
  ASSIGN_OR_RETURN(Model model, OpenModel(options));
  return MakeRequest(std::move(model), options);
}

}  // namespace thunkrt::cli
