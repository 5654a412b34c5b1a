#include "tests/fuzz/run_entries.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/stages/script_runner.h"
#include "tests/fuzz/guarded_buffer.h"
#include "tests/fuzz/targets.h"
#include "tests/testing/arena_guard.h"

namespace thunkrt::fuzz {
namespace {

constexpr int64_t kMaxPortBytes = 1 << 20;
constexpr std::chrono::milliseconds kDeadline(20);
// The deadline cannot stop a thunk, so those expected to be slow are not run.
constexpr double kMaxThunkNanoseconds = 2e7;

// Variable i is `first` + i * `step`, as far as its range allows.
struct Trial {
  int64_t first = 0;
  int64_t step = 0;

  int64_t ValueOf(const SizeVariable& variable, int64_t index) const {
    return std::clamp(first + index * step, variable.least, variable.most);
  }
};
constexpr Trial kTrials[] = {{4, 0}, {3, 2}, {1, 0}, {0, 0}};

absl::Span<const SizeVariable> VariablesIn(const EntryDef& entry) {
  if (entry.sizes == nullptr) return {};
  return entry.sizes->variables();
}

absl::Status CheckSmall(const Shape& shape) {
  RETURN_IF_ERROR(ValidateShape(shape));
  return CheckLimit("port bytes", shape.num_bytes(), kMaxPortBytes);
}

absl::Status CheckQuick(const Thunk& thunk) {
  const bool is_slow = thunk.sequences().empty() &&
                       thunk.cost().nanoseconds > kMaxThunkNanoseconds;
  return is_slow ? absl::ResourceExhaustedError("too slow to run")
                 : absl::OkStatus();
}

// For stages, whose thunks exist only once the call has come to them.
class SlowThunkStopper final : public RunObserver {
 public:
  absl::Status BeforeThunk(const Thunk& thunk, int,
                           const ExecuteParams&) override {
    return CheckQuick(thunk);
  }
  absl::Status AfterThunk(const Thunk&, int, const ExecuteParams&) override {
    return absl::OkStatus();
  }
};

RunOptions UsualOptions() {
  return {.deadline = std::chrono::steady_clock::now() + kDeadline, .seed = 0};
}

// Read-only arguments. Their bytes are mostly zero, which makes both valid and
// wild indices.
class Inputs {
 public:
  absl::Status Make(const EntryDef& entry, const Trial& trial) {
    const absl::Span<const SizeVariable> variables = VariablesIn(entry);
    std::map<std::string, int64_t> named;
    for (int64_t i = 0; i < variables.size(); ++i) {
      if (variables[i].is_dimension())
        named[variables[i].name] = trial.ValueOf(variables[i], i);
    }
    ASSIGN_OR_RETURN(dims_, ParameterDims(entry, named));
    const std::vector<SymbolicPort>& ports = entry.signature.parameters;
    for (size_t i = 0; i < ports.size(); ++i)
      RETURN_IF_ERROR(Add(ports[i].shape.type, dims_[i]));
    for (int64_t i = 0; i < variables.size(); ++i) {
      if (variables[i].is_dimension()) continue;
      const SymbolicPort& port = ports[variables[i].parameter];
      Scalar::FromInt(port.shape.type, trial.ValueOf(variables[i], i))
          .Store(buffers_[variables[i].parameter].data() +
                 OffsetOfElement(port, variables[i].element));
    }
    for (GuardedBuffer& buffer : buffers_) buffer.MakeReadOnly();
    return absl::OkStatus();
  }

  const std::vector<Argument>& arguments() const { return arguments_; }

 private:
  absl::Status Add(ElementType type, const Dims& dims) {
    const Shape shape{type, dims};
    RETURN_IF_ERROR(CheckSmall(shape));
    char* data = buffers_.emplace_back(shape.num_bytes()).data();
    for (int64_t i = 0; i < shape.num_bytes(); i += 1 + random_() % 8)
      data[i] = random_() % 2 == 0 ? random_() % 4 : random_();
    arguments_.push_back({dims, data});
    return absl::OkStatus();
  }

  Random random_{0};
  std::vector<Dims> dims_;
  std::deque<GuardedBuffer> buffers_;
  std::vector<Argument> arguments_;
};

// Runs in a new context.
absl::StatusOr<std::vector<Tensor>> RunOnce(
    const std::shared_ptr<const Executable>& executable, const Inputs& inputs,
    bool guard_arena) {
  std::vector<const void*> parameters;
  for (const Argument& argument : inputs.arguments())
    parameters.push_back(argument.data);
  const std::vector<Port>& ports = executable->signature().results;
  std::deque<GuardedBuffer> buffers;
  std::vector<void*> results;
  for (const Port& port : ports) {
    RETURN_IF_ERROR(CheckSmall(port.shape));
    results.push_back(buffers.emplace_back(port.shape.num_bytes()).data());
    std::memset(results.back(), guard_arena, port.shape.num_bytes());
  }
  ASSIGN_OR_RETURN(const auto context, Context::Create(executable));
  const RunOptions options = UsualOptions();
  const absl::Status status =
      guard_arena
          ? testing::RunWithArenaGuard(*context, parameters, results, options)
          : context->Run(parameters, results, options);
  if (std::ranges::any_of(buffers, &GuardedBuffer::underrun))
    return absl::InternalError("the run wrote before a buffer");
  RETURN_IF_ERROR(status);
  std::vector<Tensor> copies;
  for (size_t i = 0; i < ports.size(); ++i) {
    ASSIGN_OR_RETURN(copies.emplace_back(),
                     Tensor::CopyOf(ports[i].shape, results[i]));
  }
  return copies;
}

// Generated code need not give a NaN the same sign and payload.
bool AreSame(const Tensor& a, const Tensor& b) {
  if (a == b) return true;
  if (a.shape() != b.shape()) return false;
  const auto is_nan = [](const Scalar& x) {
    return std::isnan(x.AsComplex().real()) || std::isnan(x.AsComplex().imag());
  };
  for (int64_t i = 0; i < a.shape().num_elements(); ++i) {
    if (a.Get(i) != b.Get(i) && !(is_nan(a.Get(i)) && is_nan(b.Get(i))))
      return false;
  }
  return true;
}

// They differ if a thunk shows what its results or scratch space held before,
// if the order of thunks matters, or if a generated loop differs from the
// thunks that an observed run takes in its place.
absl::Status ExpectSame(const std::vector<Tensor>& first,
                        const std::vector<Tensor>& second) {
  return std::ranges::equal(first, second, AreSame)
             ? absl::OkStatus()
             : absl::InternalError("two runs gave different bits");
}

absl::Status RunBound(const PreparedEntry& entry, const Inputs& inputs) {
  ASSIGN_OR_RETURN(const auto executable, entry.Bind(inputs.arguments()));
  for (const Thunk* thunk : executable->thunks())
    RETURN_IF_ERROR(CheckQuick(*thunk));
  ASSIGN_OR_RETURN(const auto first, RunOnce(executable, inputs, true));
  ASSIGN_OR_RETURN(const auto second, RunOnce(executable, inputs, false));
  return ExpectSame(first, second);
}

// The second call finds memory that the first has used.
absl::Status RunStaged(std::shared_ptr<const PreparedEntry> entry,
                       const Inputs& inputs) {
  ASSIGN_OR_RETURN(const auto runner, ScriptRunner::Create(std::move(entry)));
  SlowThunkStopper stopper;
  RunOptions watched = UsualOptions();
  watched.observer = &stopper;
  ASSIGN_OR_RETURN(const auto first, runner->Call(inputs.arguments(), watched));
  ASSIGN_OR_RETURN(const auto second,
                   runner->Call(inputs.arguments(), UsualOptions()));
  return ExpectSame(first, second);
}

// `kept` sees every trial, so that the binding of an entry that grows is moved.
absl::Status RunTrial(const std::shared_ptr<const PreparedEntry>& entry,
                      const Trial& trial, std::unique_ptr<ScriptRunner>& kept) {
  Inputs inputs;
  RETURN_IF_ERROR(inputs.Make(entry->def(), trial));
  if (entry->def().is_staged()) return RunStaged(entry, inputs);
  RETURN_IF_ERROR(RunBound(*entry, inputs));
  if (!entry->grows()) return absl::OkStatus();
  if (kept == nullptr) {
    ASSIGN_OR_RETURN(kept, ScriptRunner::Create(entry));
  }
  return kept->Call(inputs.arguments(), UsualOptions()).status();
}

// Preparing alone can be slow for huge ports.
absl::Status CheckFixedPorts(const EntryDef& entry) {
  for (const EntryDef& stage : entry.stages)
    RETURN_IF_ERROR(CheckFixedPorts(stage));
  if (!entry.is_fixed()) return absl::OkStatus();
  const Signature signature = Fixed(entry.signature);
  for (const auto* ports : {&signature.parameters, &signature.results}) {
    for (const Port& port : *ports) RETURN_IF_ERROR(CheckSmall(port.shape));
  }
  return absl::OkStatus();
}

absl::Status RunEntry(const Program& program, int index) {
  static const auto* const kRuntime =
      new std::shared_ptr<Runtime>(Runtime::Create({2, kLimits}).value());
  const EntryDef& def = program.def().entries[index];
  RETURN_IF_ERROR(CheckFixedPorts(def));
  ASSIGN_OR_RETURN(const auto entry, program.PrepareEntry(*kRuntime, index));
  std::unique_ptr<ScriptRunner> kept;
  absl::Status best = RunTrial(entry, kTrials[0], kept);
  if (VariablesIn(def).empty()) return best;
  for (const Trial& trial : absl::MakeSpan(kTrials).subspan(1)) {
    if (IsFault(best)) break;
    const absl::Status status = RunTrial(entry, trial, kept);
    if (status.ok() || IsFault(status)) best = status;
  }
  return best;
}

}  // namespace

absl::Status RunEntries(const Program& program) {
  for (int entry = 0; entry < program.def().entries.size(); ++entry)
    RETURN_IF_ERROR(RunEntry(program, entry));
  return absl::OkStatus();
}

}  // namespace thunkrt::fuzz
