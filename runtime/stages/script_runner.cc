#include "runtime/stages/script_runner.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "base/catch_exceptions.h"
#include "base/status.h"

namespace thunkrt {
namespace {

using Kind = Statement::Kind;

// What a place in a list costs: a tensor, its dimensions, and room to grow.
constexpr int64_t kBytesPerHeldArray = 2 * sizeof(Tensor) + 32;

int64_t CountIn(const std::vector<Arrays>& values) {
  int64_t count = 0;
  for (const Arrays& value : values) count += std::ssize(value);
  return count;
}

// Whether it leaves its list as it is, so that it need not have a copy.
bool OnlyReadsList(Kind kind) {
  return kind == Kind::kAt || kind == Kind::kLength || kind == Kind::kJoin ||
         kind == Kind::kStack;
}

// A loop's body need not run any thunk.
absl::Status CheckStillWanted(const RunOptions& options) {
  if (options.cancel != nullptr && options.cancel->load())
    return absl::CancelledError("the run was cancelled");
  if (options.deadline && std::chrono::steady_clock::now() >= *options.deadline)
    return absl::DeadlineExceededError("the run passed its deadline");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<ScriptRunner>> ScriptRunner::Create(
    std::shared_ptr<const PreparedEntry> entry, std::shared_ptr<Arena> arena) {
  return CatchExceptions(
      [&]() -> absl::StatusOr<std::unique_ptr<ScriptRunner>> {
        std::unique_ptr<ScriptRunner> self(new ScriptRunner);
        self->entry_ = entry;
        self->pool_ = std::make_shared<ArrayPool>(
            std::min(entry->runtime().limits().max_context_bytes, kMaxBytes));
        if (!entry->def().is_staged()) {
          ASSIGN_OR_RETURN(self->contexts_.emplace_back(),
                           Context::Create(entry, arena));
          return self;
        }
        // A fixed stage cannot make an arena grow.
        int64_t fixed_bytes = 0;
        for (const auto& stage : entry->stages()) {
          if (stage->fixed() == nullptr) continue;
          fixed_bytes = std::max(fixed_bytes, stage->fixed()->arena_bytes());
        }
        if (arena == nullptr || arena->size() < fixed_bytes) {
          ASSIGN_OR_RETURN(arena, Arena::Create(fixed_bytes));
        }
        for (const auto& stage : entry->stages()) {
          ASSIGN_OR_RETURN(self->contexts_.emplace_back(),
                           Context::Create(stage, arena));
        }
        self->script_ = NumberedScript::Of(entry->def());
        self->variables_.resize(self->script_.num_variables);
        return self;
      });
}

absl::StatusOr<std::vector<Tensor>> ScriptRunner::Call(
    absl::Span<const Argument> arguments, const RunOptions& options) {
  return Call(arguments, options, PlaceNone);
}

absl::StatusOr<std::vector<Tensor>> ScriptRunner::Call(
    absl::Span<const Argument> arguments, const RunOptions& options,
    Placer place) {
  const absl::Cleanup forget = [&] {
    for (Arrays& variable : variables_) variable = Arrays();
    arena_bytes_ = num_arrays_ = 0;
    pool_->EndCall();
  };
  return CatchExceptions([&] {
    return entry_->def().is_staged() ? RunScript(arguments, options)
                                     : RunStage(0, arguments, options, place);
  });
}

absl::StatusOr<Arrays> ScriptRunner::RunStage(
    int32_t stage, absl::Span<const Argument> arguments,
    const RunOptions& options, Placer place) {
  Context& context = *contexts_[stage];
  RETURN_IF_ERROR(context.Bind(arguments));
  arena_bytes_ = std::max(arena_bytes_, context.executable().arena_bytes());
  RETURN_IF_ERROR(CountArrays(0));
  std::vector<const void*> parameters;
  parameters.reserve(arguments.size());
  for (const Argument& argument : arguments)
    parameters.push_back(argument.data);
  const std::vector<Port>& ports = context.executable().signature().results;
  std::vector<std::optional<Tensor>> placed(ports.size());
  RETURN_IF_ERROR(place(ports, placed));
  Arrays results(ports.size());
  std::vector<void*> buffers(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    if (placed[i]) {
      results[i] = *std::move(placed[i]);
    } else {
      ASSIGN_OR_RETURN(results[i], pool_->New(ports[i].shape));
    }
    buffers[i] = results[i].mutable_data();
  }
  if (listener_) listener_(stage, context.executable());
  RETURN_IF_ERROR(context.Run(parameters, buffers, options));
  return results;
}

absl::StatusOr<Arrays> ScriptRunner::RunScript(
    absl::Span<const Argument> arguments, const RunOptions& options) {
  const EntryDef& def = entry_->def();
  RETURN_IF_ERROR(SolveSizes(def, arguments).status());
  RETURN_IF_ERROR(CountArrays(std::ssize(arguments)));
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto& [dims, data] = arguments[i];
    const SymbolicPort& port = def.signature.parameters[i];
    const Shape shape{port.shape.type, {dims.begin(), dims.end()}};
    RETURN_IF_ERROR(ValidateShape(shape));
    if (data == nullptr && shape.num_elements() > 0)
      return InvalidArgument("the buffer of '", port.name, "' is null");
    // It owns nothing, which is how a result knows to copy it.
    variables_[i] = {Tensor(
        shape, {std::shared_ptr<void>(), static_cast<const std::byte*>(data)})};
  }
  RandomDraws draws{options.seed};
  RunOptions of_stages = options;
  if (of_stages.draws == nullptr) of_stages.draws = &draws;
  RETURN_IF_ERROR(Run(script_.statements, of_stages));
  Arrays results;
  for (size_t i = 0; i < script_.results.size(); ++i) {
    ASSIGN_OR_RETURN(results.emplace_back(), TakeResult(i));
  }
  return results;
}

absl::StatusOr<Tensor> ScriptRunner::TakeResult(size_t index) {
  const SymbolicPort& port = entry_->def().signature.results[index];
  Tensor value = std::move(variables_[script_.results[index]].front());
  if (!MayFit(value.shape(), port.shape)) {
    return InvalidArgument(
        "the result '", port.name, "' is ", value.shape().ToString(), ", not ",
        absl::StrReplaceAll(port.shape.ToString(),
                            {{absl::StrCat(kFreeDimension), "?"}}));
  }
  // No two results share memory, so that a host may write to them.
  const bool comes_again =
      std::count(script_.results.begin() + index + 1, script_.results.end(),
                 script_.results[index]) > 0;
  if (comes_again) variables_[script_.results[index]] = {value};
  if (value.shared_data().use_count() == 1) return value;
  ASSIGN_OR_RETURN(Tensor copy, pool_->New(value.shape()));
  std::copy_n(value.data(), value.shape().num_bytes(), copy.mutable_data());
  return copy;
}

absl::Status ScriptRunner::Run(const Statements& statements,
                               const RunOptions& options) {
  for (const NumberedStatement& statement : statements) {
    const absl::Status status = Run(statement, options);
    if (status.ok()) continue;
    const std::string& source = statement.def->source;
    return source.empty() ? status : Annotate(status, source);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ScriptRunner::IsTrue(
    const NumberedStatement& statement) const {
  const Tensor& condition = variables_[statement.inputs[0].variable].front();
  const Shape& shape = condition.shape();
  if (shape.type == ElementType::kPred && shape.num_elements() == 1)
    return condition.Get(0).AsInt() != 0;
  return InvalidArgument("the condition must be one pred, not ",
                         shape.ToString());
}

absl::Status ScriptRunner::Run(const NumberedStatement& statement,
                               const RunOptions& options) {
  const Statement& def = *statement.def;
  if (def.kind == Kind::kIf) {
    ASSIGN_OR_RETURN(const bool holds, IsTrue(statement));
    return Run(holds ? statement.body : statement.otherwise, options);
  }
  while (def.kind == Kind::kWhile) {
    ASSIGN_OR_RETURN(const bool holds, IsTrue(statement));
    if (!holds) return absl::OkStatus();
    RETURN_IF_ERROR(CheckStillWanted(options));
    RETURN_IF_ERROR(Run(statement.body, options));
  }

  ASSIGN_OR_RETURN(std::vector<Arrays> inputs, TakeInputs(statement));
  int64_t released = CountIn(inputs);
  ASSIGN_OR_RETURN(std::vector<Arrays> outputs,
                   Compute(statement, std::move(inputs), options));
  const int64_t made = CountIn(outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Arrays& variable = variables_[statement.outputs[i]];
    released += std::ssize(variable);
    variable = std::move(outputs[i]);
  }
  return CountArrays(made - released);
}

absl::Status ScriptRunner::CountArrays(int64_t more) {
  num_arrays_ += more;
  return pool_->SetAside(arena_bytes_ + num_arrays_ * kBytesPerHeldArray);
}

absl::StatusOr<std::vector<Arrays>> ScriptRunner::TakeInputs(
    const NumberedStatement& statement) {
  std::vector<Arrays> inputs(statement.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [variable, is_last] = statement.inputs[i];
    Arrays& value = variables_[variable];
    if (is_last) {
      inputs[i].swap(value);
    } else if (i > 0 || !OnlyReadsList(statement.def->kind)) {
      RETURN_IF_ERROR(CountArrays(std::ssize(value)));
      inputs[i] = value;
    }
  }
  return inputs;
}

absl::StatusOr<std::vector<Arrays>> ScriptRunner::Compute(
    const NumberedStatement& statement, std::vector<Arrays> inputs,
    const RunOptions& options) {
  const Statement& def = *statement.def;
  if (def.kind == Kind::kMove) return inputs;
  std::vector<Arrays> outputs(statement.outputs.size());
  if (def.kind != Kind::kRun) {
    // A list that stays in its variable is lent.
    Arrays* lender = OnlyReadsList(def.kind) && !statement.inputs[0].is_last
                         ? &variables_[statement.inputs[0].variable]
                         : nullptr;
    if (lender != nullptr) lender->swap(inputs[0]);
    ASSIGN_OR_RETURN(outputs[0],
                     RunListStatement(def, absl::MakeSpan(inputs), *pool_));
    if (lender != nullptr) lender->swap(inputs[0]);
    return outputs;
  }
  const auto& ports = entry_->def().stages[def.stage].signature.parameters;
  std::vector<Argument> arguments;
  arguments.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& array = inputs[i].front();
    if (array.shape().type != ports[i].shape.type) {
      return InvalidArgument("'", def.inputs[i], "' is ",
                             array.shape().ToString(), ", not ",
                             ports[i].shape);
    }
    arguments.push_back({array.shape().dims, array.data()});
  }
  ASSIGN_OR_RETURN(Arrays results, RunStage(def.stage, arguments, options));
  for (size_t i = 0; i < results.size(); ++i)
    outputs[i].push_back(std::move(results[i]));
  return outputs;
}

}  // namespace thunkrt
