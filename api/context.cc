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
  ASSIGN_OR_RETURN(auto context,
                   Context::Create(source->prepared,
                                   arena == nullptr ? nullptr : arena->arena));
  std::vector<void*> addresses(source->entry->num_parameters +
                               source->entry->num_results);
  std::vector<Argument> arguments;
  arguments.reserve(source->entry->num_parameters);
  auto bound = source->entry->has_free_sizes
                   ? std::make_unique<Entry>(source->prepared->def())
                   : nullptr;
  return new thunkrt_context{*source, std::move(context), std::move(addresses),
                             std::move(arguments), std::move(bound)};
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

absl::Status Bind(thunkrt_context& self,
                  absl::Span<const thunkrt_argument> given) {
  self.context->Unbind();
  RETURN_IF_ERROR(ReadArguments(given, self.arguments));
  RETURN_IF_ERROR(self.context->Bind(self.arguments));
  if (self.bound != nullptr)
    self.bound->Bind(self.context->executable().signature());
  return absl::OkStatus();
}

absl::Status BufferMismatch(const char* kind, const thunkrt_port& port,
                            const thunkrt_buffer& buffer) {
  const std::string given = buffer.data == nullptr ? "null"
                            : buffer.type == THUNKRT_UNTYPED
                                ? absl::StrCat(buffer.size, " bytes")
                                : absl::StrCat(buffer.size, " bytes of ",
                                               thunkrt_type_name(buffer.type));
  return InvalidArgument(kind, " '", port.name, "' is ", ShapeText(port), ", ",
                         port.size, " bytes, but its buffer is ", given);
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
    const thunkrt_buffer& buffer = buffers[i];
    if (buffer.size != ports[i]->size ||
        (buffer.type != ports[i]->type && buffer.type != THUNKRT_UNTYPED) ||
        (buffer.data == nullptr && buffer.size > 0)) {
      return BufferMismatch(kind, *ports[i], buffer);
    }
    addresses[i] = buffer.data;
  }
  return absl::OkStatus();
}

RunOptions ToRunOptions(const thunkrt_run_options& given) {
  RunOptions options;
  if (given.canceller != nullptr) options.cancel = &given.canceller->cancelled;
  if (given.timeout_ns != 0) {
    options.deadline =
        std::chrono::steady_clock::now() +
        std::clamp<std::chrono::nanoseconds>(
            std::chrono::nanoseconds(given.timeout_ns), {}, kMaxTimeout);
  }
  return options;
}

absl::Status RunOnAddresses(thunkrt_context& self,
                            absl::Span<void* const> parameters,
                            absl::Span<void* const> results,
                            const thunkrt_run_options& given) {
  const thunkrt_executable& source = self.source;
  const auto record = [&](const std::string& path) {
    return RunAndRecord(*self.context, parameters, results, ToRunOptions(given),
                        source.loaded->program, path);
  };
  if (given.record_path != nullptr) {
    const RecordedRun outcome = record(given.record_path);
    RETURN_IF_ERROR(outcome.run);
    return Annotate(outcome.recording, "the call ran, but was not recorded");
  }
  const auto path = source.trigger == nullptr
                        ? std::nullopt
                        : source.trigger->NextCall(source.entry->name);
  if (!path) return self.context->Run(parameters, results, ToRunOptions(given));

  // The host did not ask for this recording, so it must not fail the call.
  const RecordedRun outcome = record(*path);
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
  if (!self.context->is_bound()) return SizesAreUnbound(entry.name);
  const absl::Span<void*> addresses = absl::MakeSpan(self.addresses);
  const auto inputs = addresses.first(entry.num_parameters);
  const auto outputs = addresses.last(entry.num_results);
  RETURN_IF_ERROR(
      TakeAddresses("parameter", entry.parameters, parameters, inputs));
  RETURN_IF_ERROR(TakeAddresses("result", entry.results, results, outputs));
  return RunOnAddresses(self, inputs, outputs, options);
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
