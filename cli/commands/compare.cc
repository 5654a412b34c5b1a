#include <optional>
#include <string>
#include <vector>

#include "absl/strings/strip.h"
#include "base/names.h"
#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/debug/divergence.h"
#include "cli/flag_values.h"
#include "cli/peer/onnx_runtime.h"
#include "cli/run/call.h"
#include "cli/run/outline.h"
#include "cli/run/tensor_arguments.h"
#include "cli/terminal.h"
#include "compiler/onnx/description.h"

namespace thunkrt::cli {
namespace {

bool IsProgram(const std::string& path) {
  for (const char* suffix : {".hlo", ".mlir", ".txt", ".onnx", ".json"}) {
    if (path.ends_with(suffix)) return true;
  }
  return IsThunkFile(path);
}

// One of the two that are compared.
struct Side {
  Caller caller;
  EntryDef def;
};

absl::StatusOr<Side> MakeSide(const Model& model, const Options& options,
                              std::optional<uint64_t> usual_seed = {}) {
  ASSIGN_OR_RETURN(const Request request,
                   MakeRequest(model, options, usual_seed));
  ASSIGN_OR_RETURN(const Call call, Call::Create(request));
  ASSIGN_OR_RETURN(Caller caller, call.MakeCaller(options));
  return Side{std::move(caller), call.def()};
}

absl::StatusOr<Divergence> AgainstProgram(const Options& options) {
  const std::string& path = options.models[0];
  if (options.reference.empty() && IsThunkFile(path)) {
    return InvalidArgument(
        path, " cannot be compiled again at -O0: give its source instead, or ",
        "with --reference, or give --reference a file of values");
  }
  const std::string& other =
      options.reference.empty() ? path : options.reference;
  Options plain = OptionsForOneOfTwo(options, other, path);
  if (!IsThunkFile(other)) plain.compile.optimization = 0;
  ASSIGN_OR_RETURN(const Tolerances tolerances,
                   Tolerances::Create(options.check));
  ASSIGN_OR_RETURN(
      const std::vector<Model> models,
      OpenModels({OptionsForOneOfTwo(options, path, other), plain}));
  ASSIGN_OR_RETURN(Side subject, MakeSide(models[0], options));
  ASSIGN_OR_RETURN(Side reference, MakeSide(models[1], options));
  const Progress progress("comparing");
  return CompareWithProgram(subject.caller, subject.def, reference.caller,
                            reference.def, tolerances);
}

absl::StatusOr<Divergence> AgainstTensors(Options options) {
  ASSIGN_OR_RETURN(const Limits limits, ParseLimits(options));
  ASSIGN_OR_RETURN(const TensorArguments reference,
                   TensorArguments::Read({options.reference}, limits));
  ASSIGN_OR_RETURN(const Tolerances tolerances,
                   Tolerances::Create(options.check, reference.metadata));
  if (!IsThunkFile(options.models[0])) {
    for (const auto& [name, tensor] : reference.tensors) {
      if (!NumberAfter(name, "arg") && !NumberAfter(name, "out")) {
        options.compile.keep.push_back(name);
      }
    }
  }
  ASSIGN_OR_RETURN(const Model model, OpenModel(options));
  ASSIGN_OR_RETURN(Side subject, MakeSide(model, options));
  const Progress progress("comparing");
  ASSIGN_OR_RETURN(Divergence divergence,
                   CompareWithTensors(subject.caller, reference, tolerances));
  if (divergence.compared < reference.tensors.size()) {
    PrintNote(absl::StrCat(reference.tensors.size() - divergence.compared,
                           " of the reference's ", reference.tensors.size(),
                           " tensors name no value that this run has in "
                           "memory; inspect --values lists those"));
  }
  return divergence;
}

// The values of the model's main graph that `entry` has in memory, but for its
// results.
absl::StatusOr<std::vector<std::string>> IntermediatesOf(const EntryDef& entry,
                                                         const Model& model) {
  ASSIGN_OR_RETURN(OnnxDescription source,
                   DescribeOnnx({model.path}, model.limits));
  for (const SymbolicPort& port : entry.signature.results)
    source.values.erase(port.name);
  std::vector<std::string> names;
  for (const std::string& kept : ValueNamesOf(entry)) {
    const std::string name(absl::StripSuffix(kept, kReshapedSuffix));
    if (source.values.erase(name) > 0) names.push_back(name);
  }
  return names;
}

absl::StatusOr<Divergence> CompareWithOnnxRuntime(const Options& options,
                                                  bool with_intermediates) {
  ASSIGN_OR_RETURN(const Tolerances tolerances,
                   Tolerances::Create(options.check));
  ASSIGN_OR_RETURN(const Model model, OpenModel(options));
  ASSIGN_OR_RETURN(Side subject, MakeSide(model, options, /*usual_seed=*/0));
  std::vector<std::string> values;
  if (with_intermediates) {
    ASSIGN_OR_RETURN(values, IntermediatesOf(subject.def, model));
  }
  ASSIGN_OR_RETURN(OnnxRuntime runtime,
                   OnnxRuntime::Open(options, subject.caller, values));
  TensorArguments reference;
  ASSIGN_OR_RETURN(reference.tensors, runtime.Run());
  const Progress progress("comparing");
  return CompareWithTensors(subject.caller, reference, tolerances);
}

// The verdict is on the results, since asking for more undoes ONNX Runtime's
// fusions. The cause is looked for at -O0, where no step of a node can be taken
// for its value.
absl::StatusOr<Divergence> AgainstOnnxRuntime(Options options) {
  RETURN_IF_ERROR(OnnxRuntime::CheckOptions(options));
  ASSIGN_OR_RETURN(
      const Divergence results,
      CompareWithOnnxRuntime(options, /*with_intermediates=*/false));
  if (results.differing == 0) return results;
  options.compile.optimization = 0;
  const absl::StatusOr<Divergence> all =
      CompareWithOnnxRuntime(options, /*with_intermediates=*/true);
  if (!all.ok()) return results;
  if (all->differing > 0) return all;
  PrintNote(
      "at -O0 all values match; compare without --reference finds where the "
      "two part");
  return results;
}

absl::StatusOr<Divergence> FindDivergence(const Options& options) {
  if (IsOnnxRuntime(options.reference)) return AgainstOnnxRuntime(options);
  return options.reference.empty() || IsProgram(options.reference)
             ? AgainstProgram(options)
             : AgainstTensors(options);
}

}  // namespace

Outcome Compare(const Options& given) {
  Options options = given;
  options.sequential = true;
  ASSIGN_OR_RETURN(const Divergence divergence, FindDivergence(options));
  if (divergence.compared == 0) {
    return InvalidArgument("the reference has no value in common with the run");
  }
  if (divergence.differing == 0) {
    Print(absl::StrCat("all ", divergence.compared, " values match\n"));
    return kDone;
  }
  Print(absl::StrCat("first to differ: ", divergence.first, "\n"));
  PrintMessage(absl::StrCat(divergence.differing, " of ", divergence.compared,
                            " values differ"));
  return kResultsDiffer;
}

}  // namespace thunkrt::cli
