#include <algorithm>
#include <limits>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "api/errors.h"
#include "api/handles.h"

namespace thunkrt::api {
namespace {

using Loader = absl::FunctionRef<absl::StatusOr<Program>(
    const thunkrt_load_options&, LoadOptions)>;

absl::StatusOr<thunkrt_program*> NewProgram(const thunkrt_runtime* handle,
                                            const thunkrt_load_options* given,
                                            Loader load) {
  ASSIGN_OR_RETURN(const auto options, ReadOptions(given));
  if (options.reserved != 0) {
    return Unimplemented("the reserved load option must be 0");
  }
  ASSIGN_OR_RETURN(auto runtime, RuntimeOf(handle));
  ASSIGN_OR_RETURN(Program program,
                   load(options, {.limits = runtime->limits(),
                                  .check_weights = !options.skip_weight_check,
                                  .num_threads = runtime->num_threads()}));
  if (program.outline().timing_only) {
    return InvalidArgument(
        "this program was compiled with made-up weights, so its results mean "
        "nothing; only `thunkrt bench` runs it");
  }
  auto loaded = std::make_shared<LoadedProgram>(
      LoadedProgram{std::move(runtime), std::move(program)});
  for (const EntryDef& entry : loaded->program.outline().entries) {
    loaded->entries.push_back(std::make_unique<Entry>(entry));
  }
  return new thunkrt_program{std::move(loaded)};
}

absl::StatusOr<thunkrt_program*> LoadFile(const thunkrt_runtime* runtime,
                                          const char* path,
                                          const thunkrt_load_options* given) {
  RETURN_IF_ERROR(NotNull(path, "path"));
  return NewProgram(
      runtime, given,
      [&](const thunkrt_load_options& asked, LoadOptions options) {
        options.map = asked.map_file && !asked.copy_file;
        return Program::Load(path, options);
      });
}

absl::StatusOr<thunkrt_program*> LoadMemory(const thunkrt_runtime* runtime,
                                            const void* data, size_t size,
                                            const thunkrt_load_options* given) {
  RETURN_IF_ERROR(NotNull(data, "data"));
  if (size > kMaxBytes) return InvalidArgument("`size` cannot be ", size);
  const std::shared_ptr<const std::byte> unowned(
      std::shared_ptr<void>(), static_cast<const std::byte*>(data));
  return NewProgram(
      runtime, given,
      [&](const thunkrt_load_options& asked, LoadOptions options) {
        options.map = asked.borrow_memory;
        return Program::FromBytes(unowned, size, options);
      });
}

absl::StatusOr<ExecutableOptions> ReadPrepareOptions(
    const thunkrt_prepare_options* given) {
  ASSIGN_OR_RETURN(const auto asked, ReadOptions(given));
  ExecutableOptions options{.num_threads = asked.num_threads};
  if (asked.backend == THUNKRT_BACKEND_AUTO) options.backend = Backend::kAuto;
  if (asked.backend == THUNKRT_BACKEND_ONEDNN)
    options.backend = Backend::kOneDnn;
  if (asked.backend == THUNKRT_BACKEND_HIGHWAY)
    options.backend = Backend::kHighway;
  if (asked.backend != THUNKRT_BACKEND_DEFAULT && !options.backend) {
    return InvalidArgument("`backend` cannot be ", asked.backend);
  }
  if (asked.schedule == THUNKRT_SCHEDULE_TASK_GRAPH && !asked.sequential) {
    options.scheduling = Scheduling::kTaskGraph;
  } else if (asked.schedule == THUNKRT_SCHEDULE_IN_ORDER ||
             (asked.schedule == THUNKRT_SCHEDULE_AUTO && asked.sequential)) {
    options.scheduling = Scheduling::kInOrder;
  } else if (asked.schedule != THUNKRT_SCHEDULE_AUTO) {
    return InvalidArgument("`schedule` cannot be ", asked.schedule,
                           asked.sequential ? " if `sequential` is set" : "");
  }
  return options;
}

absl::Status CopyFile(const thunkrt_program* program, void* data, size_t size) {
  RETURN_IF_ERROR(NotNull(program, "program"));
  RETURN_IF_ERROR(NotNull(data, "data"));
  if (size != thunkrt_program_size(program)) {
    return InvalidArgument("the program has ", thunkrt_program_size(program),
                           " bytes, not ", size);
  }
  return program->loaded->program.WithConstants(
      [&](const ProgramDef&, std::string_view file) {
        file.copy(static_cast<char*>(data), size);
        return absl::OkStatus();
      });
}

absl::StatusOr<thunkrt_executable*> NewExecutable(
    const thunkrt_program* program, const char* entry,
    const thunkrt_prepare_options* given) {
  RETURN_IF_ERROR(NotNull(program, "program"));
  ASSIGN_OR_RETURN(const auto options, ReadPrepareOptions(given));
  const LoadedProgram& loaded = *program->loaded;
  ASSIGN_OR_RETURN(const int index,
                   loaded.program.FindEntry(entry == nullptr ? "" : entry));
  ASSIGN_OR_RETURN(auto executable,
                   loaded.program.PrepareEntry(loaded.runtime, index, options));
  ASSIGN_OR_RETURN(auto trigger, RecordingTrigger::FromEnvironment());
  return new thunkrt_executable{program->loaded, loaded.entries[index].get(),
                                std::move(executable), std::move(trigger)};
}

bool Fits(const Entry& entry, const thunkrt_extent& extent) {
  const absl::StatusOr<size_t> index = entry.FindParameter(extent.parameter);
  if (!index.ok()) return false;
  const thunkrt_port& port = *entry.parameters[*index];
  return std::equal(extent.dims, extent.dims + extent.rank, port.dims,
                    port.dims + port.rank, [](int64_t wanted, int64_t size) {
                      return size == THUNKRT_FREE || wanted <= size;
                    });
}

double ParameterBytes(const Entry& entry) {
  if (entry.has_free_sizes) return std::numeric_limits<double>::infinity();
  double bytes = 0;
  for (size_t i = 0; i < entry.num_parameters; ++i) {
    bytes += entry.parameters[i]->size;
  }
  return bytes;
}

// Says what was asked for, and what each candidate has.
absl::Status NothingFits(absl::Span<const Entry* const> candidates,
                         absl::Span<const thunkrt_extent> extents) {
  std::string text = "no entry is large enough for";
  for (const thunkrt_extent& extent : extents) {
    absl::StrAppend(&text, " ", extent.parameter,
                    DimsToString({extent.dims, extent.rank}));
  }
  for (const Entry* entry : candidates) {
    absl::StrAppend(&text, "; '", entry->name, "' takes");
    for (const thunkrt_extent& extent : extents) {
      const auto index = entry->FindParameter(extent.parameter);
      absl::StrAppend(&text, index.ok() ? " " : " no ", extent.parameter);
      if (!index.ok()) continue;
      const thunkrt_port& port = *entry->parameters[*index];
      text += DimsToString(DimsView(port.dims, port.rank));
    }
  }
  return absl::NotFoundError(text);
}

absl::StatusOr<const Entry*> FindSmallestEntry(
    const LoadedProgram& loaded, std::string_view prefix,
    absl::Span<const thunkrt_extent> extents) {
  for (const thunkrt_extent& extent : extents) {
    RETURN_IF_ERROR(NotNull(extent.parameter, "parameter"));
    if (extent.rank > 0) RETURN_IF_ERROR(NotNull(extent.dims, "dims"));
  }
  std::vector<const Entry*> candidates;
  const Entry* best = nullptr;
  for (const auto& entry : loaded.entries) {
    if (!absl::StartsWith(entry->name, prefix)) continue;
    candidates.push_back(entry.get());
    const auto fits = [&](const auto& extent) { return Fits(*entry, extent); };
    if (std::ranges::all_of(extents, fits) &&
        (best == nullptr || ParameterBytes(*entry) < ParameterBytes(*best))) {
      best = entry.get();
    }
  }
  if (best != nullptr) return best;
  if (!candidates.empty()) return NothingFits(candidates, extents);
  return absl::NotFoundError(
      absl::StrCat("no entry's name starts with '", prefix, "'"));
}

}  // namespace
}  // namespace thunkrt::api

namespace api = thunkrt::api;

thunkrt_error* thunkrt_program_load(thunkrt_runtime* runtime, const char* path,
                                    const thunkrt_load_options* options,
                                    thunkrt_program** program) {
  return api::CreateHandle(
      program, [&] { return api::LoadFile(runtime, path, options); });
}

thunkrt_error* thunkrt_program_from_memory(thunkrt_runtime* runtime,
                                           const void* data, size_t size,
                                           const thunkrt_load_options* options,
                                           thunkrt_program** program) {
  return api::CreateHandle(
      program, [&] { return api::LoadMemory(runtime, data, size, options); });
}

void thunkrt_program_destroy(thunkrt_program* program) { delete program; }

size_t thunkrt_program_size(const thunkrt_program* program) {
  return program == nullptr ? 0 : program->loaded->program.file_size();
}

thunkrt_error* thunkrt_program_to_memory(const thunkrt_program* program,
                                         void* data, size_t size) {
  return api::GuardLocking([&] { return api::CopyFile(program, data, size); });
}

size_t thunkrt_program_num_entries(const thunkrt_program* program) {
  return program == nullptr ? 0 : program->loaded->entries.size();
}

const thunkrt_entry* thunkrt_program_entry(const thunkrt_program* program,
                                           size_t index) {
  if (index >= thunkrt_program_num_entries(program)) return nullptr;
  return program->loaded->entries[index].get();
}

const char* thunkrt_program_metadata(const thunkrt_program* program,
                                     const char* key) {
  if (program == nullptr || key == nullptr) return nullptr;
  // The map's own search would allocate, and this function cannot fail.
  for (const auto& [name, value] :
       program->loaded->program.outline().metadata) {
    if (name == key) return value.c_str();
  }
  return nullptr;
}

const char* thunkrt_program_metadata_key(const thunkrt_program* program,
                                         size_t index) {
  if (program == nullptr) return nullptr;
  const auto& metadata = program->loaded->program.outline().metadata;
  if (index >= metadata.size()) return nullptr;
  return std::next(metadata.begin(), index)->first.c_str();
}

thunkrt_error* thunkrt_program_find_smallest_entry(
    const thunkrt_program* program, const char* prefix,
    const thunkrt_extent* extents, size_t num_extents,
    const thunkrt_entry** entry) {
  return api::Guard([&]() -> absl::Status {
    RETURN_IF_ERROR(api::NotNull(entry, "entry"));
    *entry = nullptr;
    RETURN_IF_ERROR(api::NotNull(program, "program"));
    if (num_extents > 0) RETURN_IF_ERROR(api::NotNull(extents, "extents"));
    ASSIGN_OR_RETURN(
        *entry, api::FindSmallestEntry(*program->loaded, prefix ? prefix : "",
                                       {extents, num_extents}));
    return absl::OkStatus();
  });
}

thunkrt_error* thunkrt_program_prepare(const thunkrt_program* program,
                                       const char* entry,
                                       const thunkrt_prepare_options* options,
                                       thunkrt_executable** executable) {
  return api::CreateHandle(
      executable, [&] { return api::NewExecutable(program, entry, options); });
}

void thunkrt_executable_destroy(thunkrt_executable* executable) {
  delete executable;
}

const thunkrt_entry* thunkrt_executable_entry(
    const thunkrt_executable* executable) {
  return executable == nullptr ? nullptr : executable->entry;
}

size_t thunkrt_executable_arena_size(const thunkrt_executable* executable) {
  if (executable == nullptr || executable->entry->has_free_sizes) return 0;
  return executable->prepared->fixed()->arena_bytes();
}
