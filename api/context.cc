#include <algorithm>
#include <chrono>
#include <cstdio>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "api/errors.h"
#include "api/handles.h"

namespace thunkrt::api {
namespace {

// A longer timeout is as good as none, and could overflow the clock.
constexpr auto kMaxTimeout = std::chrono::years(100);

absl::StatusOr<thunkrt_arena*> NewArena(size_t size) {
  if (size > kMaxBytes) return InvalidArgument("`size` cannot be ", size);
  ASSIGN_OR_RETURN(auto arena, Arena::Create(size));
  return new thunkrt_arena{std::move(arena)};
}

absl::StatusOr<thunkrt_context*> NewContext(const thunkrt_executable* source,
                                            const thunkrt_arena* arena) {
  RETURN_IF_ERROR(NotNull(source, "executable"));
  // Runs and calls take turns in it.
  std::shared_ptr<Arena> memory = arena == nullptr ? nullptr : arena->arena;
  if (memory == nullptr) {
    ASSIGN_OR_RETURN(memory,
                     Arena::Create(thunkrt_executable_arena_size(source)));
  }
  ASSIGN_OR_RETURN(auto context, Context::Create(source->prepared, memory));
  std::vector<void*> addresses(source->entry->num_parameters +
                               source->entry->num_results);
  std::vector<Argument> arguments;
  arguments.reserve(source->entry->num_parameters);
  auto bound = source->entry->has_free_sizes
                   ? std::make_unique<Entry>(source->prepared->def())
                   : nullptr;
  return new thunkrt_context{*source,
                             std::move(context),
                             std::move(addresses),
                             std::move(arguments),
                             std::move(bound),
                             std::move(memory)};
}

// Calls `function` unless another thread is using the context.
template <typename Function>
absl::Status Exclusively(thunkrt_context* self, const Function& function) {
  RETURN_IF_ERROR(NotNull(self, "context"));
  if (self->running.exchange(true, std::memory_order_acquire)) {
    return InvalidArgument(
        "the context is already running; give each thread its own");
  }
  const absl::Cleanup done = [self] {
    self->running.store(false, std::memory_order_release);
  };
  return function();
}

const thunkrt_entry& EntryOf(const thunkrt_context& self) {
  return self.bound != nullptr ? *self.bound : *self.source.entry;
}

absl::Status ReadArguments(absl::Span<const thunkrt_argument> given,
                           std::vector<Argument>& arguments) {
  if (!given.empty()) RETURN_IF_ERROR(NotNull(given.data(), "arguments"));
  arguments.clear();
  for (const auto& [dims, rank, data] : given) {
    if (rank > kMaxRank)
      return InvalidArgument("an argument cannot have rank ", rank);
    if (rank > 0) RETURN_IF_ERROR(NotNull(dims, "dims"));
    arguments.push_back({{dims, rank}, data});
  }
  return absl::OkStatus();
}

absl::Status OnlyForCalls(const thunkrt_entry& entry) {
  return InvalidArgument("the sizes in entry '", entry.name,
                         "' depend on data, so it cannot be bound or given "
                         "buffers for its results; use thunkrt_context_call, "
                         "which is Context::Call in C++");
}

absl::Status Bind(thunkrt_context& self,
                  absl::Span<const thunkrt_argument> given) {
  const thunkrt_entry& entry = *self.source.entry;
  if (entry.sizes_depend_on_data) return OnlyForCalls(entry);
  self.context->Unbind();
  RETURN_IF_ERROR(ReadArguments(given, self.arguments));
  RETURN_IF_ERROR(self.context->Bind(self.arguments));
  if (self.bound != nullptr)
    self.bound->Bind(self.context->executable().signature());
  return absl::OkStatus();
}

absl::Status TakeAddresses(const char* kind, const thunkrt_port* const* ports,
                           absl::Span<const thunkrt_buffer> buffers,
                           absl::Span<void*> addresses) {
  if (buffers.size() != addresses.size()) {
    return InvalidArgument("expected ", addresses.size(), " ", kind,
                           " buffers, but got ", buffers.size());
  }
  if (!buffers.empty()) RETURN_IF_ERROR(NotNull(buffers.data(), "buffers"));
  for (size_t i = 0; i < buffers.size(); ++i) {
    RETURN_IF_ERROR(CheckBuffer(kind, *ports[i], buffers[i]));
    addresses[i] = buffers[i].data;
  }
  return absl::OkStatus();
}

RunOptions ToRunOptions(const thunkrt_run_options& given) {
  RunOptions options;
  if (given.canceller != nullptr) options.cancel = &given.canceller->cancelled;
  if (given.seed != nullptr) options.seed = *given.seed;
  if (given.timeout_ns != 0) {
    options.deadline =
        std::chrono::steady_clock::now() +
        std::clamp<std::chrono::nanoseconds>(
            std::chrono::nanoseconds(given.timeout_ns), {}, kMaxTimeout);
  }
  return options;
}

// Takes `run(options)`, and `record(options, path)`, which also runs.
template <typename Run, typename Record>
absl::Status RunOrRecord(const thunkrt_executable& source,
                         const thunkrt_run_options& given, const Run& run,
                         const Record& record) {
  const RunOptions options = ToRunOptions(given);
  if (given.record_path != nullptr) {
    const RecordedRun outcome = record(options, given.record_path);
    RETURN_IF_ERROR(outcome.run);
    return Annotate(outcome.recording, "the call ran, but was not recorded");
  }
  const auto path = source.trigger == nullptr
                        ? std::nullopt
                        : source.trigger->NextCall(source.entry->name);
  if (!path) return run(options);

  // The host did not ask for this recording, so it must not fail the call.
  const RecordedRun outcome = record(options, *path);
  if (!outcome.recording.ok()) {
    const std::string_view cause = outcome.recording.message();
    std::fprintf(stderr, "thunkrt: THUNKRT_RECORD: %.*s\n",
                 static_cast<int>(cause.size()), cause.data());
  }
  return outcome.run;
}

absl::Status Run(thunkrt_context& self,
                 absl::Span<const thunkrt_buffer> parameters,
                 absl::Span<const thunkrt_buffer> results,
                 const thunkrt_run_options* given) {
  ASSIGN_OR_RETURN(const auto options, ReadOptions(given));
  const thunkrt_entry& entry = EntryOf(self);
  if (entry.sizes_depend_on_data) return OnlyForCalls(entry);
  if (!self.context->is_bound()) return SizesAreUnbound(entry.name);
  const absl::Span<void*> addresses = absl::MakeSpan(self.addresses);
  const auto inputs = addresses.first(entry.num_parameters);
  const auto outputs = addresses.last(entry.num_results);
  RETURN_IF_ERROR(
      TakeAddresses("parameter", entry.parameters, parameters, inputs));
  RETURN_IF_ERROR(TakeAddresses("result", entry.results, results, outputs));
  return RunOrRecord(
      self.source, options,
      [&](const RunOptions& how) {
        return self.context->Run(inputs, outputs, how);
      },
      [&](const RunOptions& how, const std::string& path) {
        return RunAndRecord(*self.context, entry.name, inputs, outputs, how,
                            self.source.loaded->program, path);
      });
}

// What thunkrt_context_call takes and gives.
const Entry& CalledEntry(const thunkrt_context& self) {
  return self.stateless != nullptr
             ? *self.stateless
             : static_cast<const Entry&>(*self.source.entry);
}

absl::Status Call(thunkrt_context& self,
                  absl::Span<const thunkrt_array> arguments,
                  absl::Span<thunkrt_array> results,
                  const thunkrt_run_options* given) {
  ASSIGN_OR_RETURN(const auto options, ReadOptions(given));
  const thunkrt_executable& source = self.source;
  const Entry& entry = CalledEntry(self);
  if (results.size() != entry.num_results) {
    return InvalidArgument("expected room for ", entry.num_results,
                           " results, but got ", results.size());
  }
  if (!results.empty()) RETURN_IF_ERROR(NotNull(results.data(), "results"));
  if (self.runner == nullptr) {
    ASSIGN_OR_RETURN(self.runner,
                     ScriptRunner::Create(source.prepared, self.arena));
  }
  CallArrays& arrays = self.arrays;
  RETURN_IF_ERROR(arrays.Start(entry, arguments));
  RETURN_IF_ERROR(RunOrRecord(
      source, options,
      [&](const RunOptions& how) { return arrays.Run(*self.runner, how); },
      [&](const RunOptions& how, const std::string& path) {
        return CallAndRecord(*self.runner, arrays, how, source.loaded->program,
                             path);
      }));
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& result = arrays.results()[entry.result_positions()[i]];
    results[i] = ArrayOf(result.shape(), result.data());
  }
  return absl::OkStatus();
}

absl::StatusOr<thunkrt_kept_result*> KeepResult(thunkrt_context* self,
                                                size_t index) {
  std::shared_ptr<const std::byte> elements;
  RETURN_IF_ERROR(Exclusively(self, [&]() -> absl::Status {
    const std::vector<Tensor>& results = self->arrays.results();
    const std::vector<int32_t>& positions =
        CalledEntry(*self).result_positions();
    const size_t count = results.empty() ? 0 : positions.size();
    if (index >= count) {
      return InvalidArgument("there is no result ", index,
                             ": the last call gave ", count);
    }
    elements = results[positions[index]].shared_data();
    return absl::OkStatus();
  }));
  return new thunkrt_kept_result{std::move(elements)};
}

absl::Status KeepState(thunkrt_context& self, int64_t capacity) {
  const PreparedEntry& prepared = *self.source.prepared;
  ASSIGN_OR_RETURN(HeldState state, HeldState::Create(prepared, capacity));
  if (self.stateless == nullptr)
    self.stateless = std::make_unique<Entry>(prepared.def(), state.pairs());
  self.arrays.state() = std::move(state);
  return absl::OkStatus();
}

template <typename Function>
thunkrt_error* WithState(thunkrt_context* self, const Function& function) {
  return Guard([&] {
    return Exclusively(self, [&]() -> absl::Status {
      if (std::optional<HeldState>& state = self->arrays.state())
        return function(*state);
      return InvalidArgument(
          "the context keeps no state: see thunkrt_context_keep_state");
    });
  });
}

}  // namespace
}  // namespace thunkrt::api

namespace api = thunkrt::api;

thunkrt_error* thunkrt_arena_create(size_t size, thunkrt_arena** arena) {
  return api::CreateHandle(arena, [&] { return api::NewArena(size); });
}

void thunkrt_arena_destroy(thunkrt_arena* arena) { delete arena; }

thunkrt_error* thunkrt_context_create(const thunkrt_executable* executable,
                                      thunkrt_arena* arena,
                                      thunkrt_context** context) {
  return api::CreateHandle(context,
                           [&] { return api::NewContext(executable, arena); });
}

void thunkrt_context_destroy(thunkrt_context* context) { delete context; }

thunkrt_error* thunkrt_context_bind(thunkrt_context* context,
                                    const thunkrt_argument* arguments,
                                    size_t num_arguments,
                                    const thunkrt_entry** bound) {
  if (bound != nullptr) *bound = nullptr;
  return api::GuardLocking([&] {
    return api::Exclusively(context, [&]() -> absl::Status {
      RETURN_IF_ERROR(api::Bind(*context, {arguments, num_arguments}));
      if (bound != nullptr) *bound = &api::EntryOf(*context);
      return absl::OkStatus();
    });
  });
}

thunkrt_error* thunkrt_canceller_create(thunkrt_canceller** canceller) {
  return api::CreateHandle(canceller, [] {
    return absl::StatusOr<thunkrt_canceller*>(new thunkrt_canceller);
  });
}

void thunkrt_canceller_cancel(thunkrt_canceller* canceller) {
  if (canceller != nullptr) canceller->cancelled = true;
}

void thunkrt_canceller_reset(thunkrt_canceller* canceller) {
  if (canceller != nullptr) canceller->cancelled = false;
}

void thunkrt_canceller_destroy(thunkrt_canceller* canceller) {
  delete canceller;
}

thunkrt_error* thunkrt_context_run(thunkrt_context* context,
                                   const thunkrt_buffer* parameters,
                                   size_t num_parameters,
                                   const thunkrt_buffer* results,
                                   size_t num_results,
                                   const thunkrt_run_options* options) {
  return api::Guard([&]() -> absl::Status {
    return api::Exclusively(context, [&] {
      return api::Run(*context, {parameters, num_parameters},
                      {results, num_results}, options);
    });
  });
}

thunkrt_error* thunkrt_context_call(thunkrt_context* context,
                                    const thunkrt_array* arguments,
                                    size_t num_arguments,
                                    thunkrt_array* results, size_t num_results,
                                    const thunkrt_run_options* options) {
  thunkrt_error* error = api::GuardLocking([&] {
    return api::Exclusively(context, [&] {
      absl::Status status = api::Call(*context, {arguments, num_arguments},
                                      {results, num_results}, options);
      if (!status.ok()) context->arrays.DropResults();
      return status;
    });
  });
  if (error != nullptr && results != nullptr)
    std::fill_n(results, num_results, thunkrt_array{});
  return error;
}

thunkrt_error* thunkrt_context_keep_result(thunkrt_context* context,
                                           size_t index,
                                           thunkrt_kept_result** kept) {
  return api::CreateHandle(kept,
                           [&] { return api::KeepResult(context, index); });
}

void thunkrt_kept_result_destroy(thunkrt_kept_result* kept) { delete kept; }

thunkrt_error* thunkrt_context_keep_state(thunkrt_context* context,
                                          int64_t capacity,
                                          const thunkrt_entry** entry) {
  if (entry != nullptr) *entry = nullptr;
  return api::GuardLocking([&] {
    return api::Exclusively(context, [&]() -> absl::Status {
      RETURN_IF_ERROR(api::KeepState(*context, capacity));
      if (entry != nullptr) *entry = context->stateless.get();
      return absl::OkStatus();
    });
  });
}

thunkrt_error* thunkrt_context_state_length(thunkrt_context* context,
                                            int64_t* length) {
  return api::WithState(context,
                        [&](thunkrt::HeldState& state) -> absl::Status {
                          RETURN_IF_ERROR(api::NotNull(length, "length"));
                          *length = state.length();
                          return absl::OkStatus();
                        });
}

thunkrt_error* thunkrt_context_cut_state(thunkrt_context* context,
                                         int64_t length) {
  return api::WithState(
      context, [&](thunkrt::HeldState& state) { return state.Cut(length); });
}
